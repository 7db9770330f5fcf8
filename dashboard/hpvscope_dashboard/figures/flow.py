"""The flow diagram of a selection: who remains after each step, and how many it left out."""

import textwrap

import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import BLUE, INK, MUTED, translucent
from hpvscope_dashboard.figures.figure import Figure, Spec, axis, label, layout

_LINE_PX, _ARROW_PX, _CHARACTERS = 17, 38, 34


def flow_diagram(title: str, steps: pl.DataFrame) -> Figure:
    """`steps`: label, n, excluded. The first row is everyone."""
    boxes: list[Spec] = []
    labels: list[Spec] = []
    y = 2.0
    for index, (name, n, excluded) in enumerate(steps.select("label", "n", "excluded").iter_rows()):
        if index:
            arrow = {"showarrow": True, "arrowhead": 2, "arrowwidth": 1.3, "arrowcolor": INK, "ax": 0, "ay": -_ARROW_PX}
            left_out = f"{excluded:,} left out"
            labels.append(label("", x=0.5, y=y + _ARROW_PX, yref="y") | arrow)
            labels.append(label(left_out, x=0.53, xanchor="left", y=y + _ARROW_PX / 2, yref="y", size=12, color=MUTED))
            y += _ARROW_PX
        lines = [*map(text.plotly, textwrap.wrap(name, _CHARACTERS, max_lines=4)), f"<b>n = {n:,}</b>"]
        height = _LINE_PX * len(lines) + 14
        fill = translucent(BLUE, 0.14 if index == steps.height - 1 else 0.03)
        corners = {"xref": "paper", "x0": 0, "x1": 1, "yref": "y", "y0": y, "y1": y + height}
        boxes.append({"type": "rect", **corners, "line": {"color": BLUE, "width": 1}, "fillcolor": fill})
        labels.append(label("<br>".join(lines), x=0.5, xanchor="center", y=y + height / 2, yref="y"))
        y += height
    axes: Spec = {"xaxis": axis(visible=False, range=[0, 1]), "yaxis": axis(visible=False, range=[y + 2, 0])}
    page = layout(round(y) + 14, left=2, right=2, top=6, bottom=6, shapes=boxes, annotations=labels, **axes)
    return Figure(title, [], page, steps)
