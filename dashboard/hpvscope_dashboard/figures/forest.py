"""Forest plots, with each row's numbers beside it."""

import math
from typing import Any

import polars as pl

from hpvscope_dashboard import formats, text
from hpvscope_dashboard.figures.colors import BLUE, INK, MUTED
from hpvscope_dashboard.figures.figure import Figure, Spec, axis, guide, layout, ratio_ticks, shortened

_ROW_PX = 25
_WIDEST = (0.01, 100.0)  # an interval beyond this ends in an arrow
_PLOT = [0.59, 0.77]
_TEXT_COLUMNS = ((0.0, "right"), (0.46, "left"), (0.58, "left"), (0.78, "right"), (1.0, "left"))
_HEADER = ("", "Patients", "Events", "Hazard ratio (95% CI)", "p")

Row = dict[str, Any]


def forest_plot(title: str, table: pl.DataFrame) -> Figure:
    """`table`: section, label, n, events, hr, low, high, p, reason.

    Optional: `main` marks the rows that stand out; `reference_n` and `reference_events` count the reference group.
    """
    lines: list[tuple[str, ...]] = [tuple(f"<b>{name}</b>" for name in _HEADER)]
    estimates: list[Row] = []
    reasons: list[str] = []
    for (section,), rows in table.partition_by("section", as_dict=True).items():
        lines.append((f"<b>{text.plotly(shortened(section, 90))}</b>", "", "", "", ""))
        for row in rows.iter_rows(named=True):
            if formats.known(row["hr"]) and row["hr"] > 0:
                estimates.append({**row, "y": len(lines)})
            elif row["reason"]:
                reasons.append(f"{row['label']}: {formats.sentence(row['reason'])}")
            lines.append(_cells(row))

    low, high = _span(estimates)
    ticks = ratio_ticks(low, high)
    traces = [
        guide([1, 1], [0.5, len(lines) - 0.5]),
        guide([0, 1], [0.5, 0.5], color=INK, dash="solid", xaxis="x2"),
        *_marks([row for row in estimates if row.get("main", True)], BLUE, low, high),
        *_marks([row for row in estimates if not row.get("main", True)], MUTED, low, high),
        *(_text_column([line[index] for line in lines], *place) for index, place in enumerate(_TEXT_COLUMNS)),
    ]
    scale: Spec = {"type": "log", "range": [math.log10(low), math.log10(high)], "tickvals": ticks}
    page = layout(
        _ROW_PX * len(lines) + 52,
        left=4,
        right=4,
        top=2,
        bottom=50,
        xaxis=axis("← lower risk    higher risk →", domain=_PLOT, ticktext=[f"{t:g}" for t in ticks], **scale),
        xaxis2=axis(range=[0, 1], visible=False, anchor="y"),
        yaxis=axis(range=[len(lines) - 0.5, -0.5], visible=False),
        plot_bgcolor="rgba(0,0,0,0)",
    )
    return Figure(title, traces, page, table.drop("main", strict=False)).with_notes(*reasons)


def _cells(row: Row) -> tuple[str, ...]:
    estimate = (
        formats.ratio_interval(row["hr"], row["low"], row["high"]) if formats.known(row["hr"]) else "not estimable"
    )
    counts = (
        " vs ".join(formats.count(n) for n in (row[name], row.get(f"reference_{name}")) if n is not None)
        for name in ("n", "events")
    )
    cells = (*counts, estimate, formats.p_value(row["p"]))
    return tuple(map(text.plotly, ("\u2003" + shortened(row["label"], 48), *cells)))


def _span(estimates: list[Row]) -> tuple[float, float]:
    ends = [row[end] for row in estimates for end in ("hr", "low", "high") if formats.known(row[end])]
    return max(min([*ends, 0.85]) / 1.1, _WIDEST[0]), min(max([*ends, 1.18]) * 1.1, _WIDEST[1])


def _marks(rows: list[Row], color: str, low: float, high: float) -> list[Spec]:
    def inside(ratio: float | None, absent: float) -> float:
        return min(max(ratio, low), high) if formats.known(ratio) else absent

    spans = [(inside(row["low"], low), inside(row["high"], high), row["y"]) for row in rows]
    points = [(inside(row["hr"], 1), row["y"], "square") for row in rows]
    points += [(left, y, "triangle-left") for left, _, y in spans if left == low]
    points += [(right, y, "triangle-right") for _, right, y in spans if right == high]
    quiet = {"hoverinfo": "skip", "cliponaxis": False}
    whiskers = {
        "x": [x for left, right, _ in spans for x in (left, right, None)],
        "y": [end for _, _, y in spans for end in (y, y, None)],
        "mode": "lines",
        "line": {"color": color, "width": 1.6},
    }
    marker = {"color": color, "size": 9, "symbol": [symbol for _, _, symbol in points]}
    squares = {"x": [x for x, _, _ in points], "y": [y for _, y, _ in points], "mode": "markers", "marker": marker}
    return [whiskers | quiet, squares | quiet] if rows else []


def _text_column(cells: list[str], x: float, side: str) -> Spec:
    return {
        "x": [x] * len(cells),
        "y": list(range(len(cells))),
        "text": cells,
        "xaxis": "x2",
        "mode": "text",
        "textposition": f"middle {side}",
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
