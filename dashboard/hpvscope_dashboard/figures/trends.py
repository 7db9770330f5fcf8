"""A hazard ratio that changes along something: the cut-off, or time."""

import math
from collections.abc import Mapping

import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import BLUE, INK, MUTED, translucent
from hpvscope_dashboard.figures.figure import Figure, Spec, axis, error_bars, guide, label, layout, ratio_ticks, values


def sweep_figure(title: str, table: pl.DataFrame, marker: str, marks: Mapping[str, float]) -> Figure:
    """`table`: cut, hr, low, high. `marks` names cut-offs to draw. A click gives the cut-off under it."""
    drawn = table.filter(pl.all_horizontal(pl.col("hr", "low", "high").is_between(1e-3, 1e3)))
    cuts, lows, highs = (values(drawn.get_column(name)) for name in ("cut", "low", "high"))
    bottom, top = min([*lows, 0.8]) / 1.1, max([*highs, 1.25]) * 1.1
    band = {"x": cuts + cuts[::-1], "y": highs + lows[::-1], "fill": "toself", "fillcolor": translucent(BLUE, 0.15)}
    ends = [*cuts, *marks.values()] or [0]
    traces: list[Spec] = [
        {**band, "mode": "none", "hoverinfo": "skip"},
        guide([min(ends), max(ends)], [1, 1], dash="solid"),
        *(guide([cut, cut], [bottom, top], color=INK) for cut in marks.values()),
        {
            "x": cuts,
            "y": values(drawn.get_column("hr")),
            "customdata": drawn.get_column("cut").to_list(),
            "mode": "lines",
            "line": {"color": BLUE, "width": 2},
            "hovertemplate": "cut-off %{x:.4g}: hazard ratio %{y:.2f}<extra></extra>",
        },
    ]
    names = [
        label(text.plotly(name), x=cut, xref="x", y=1, yshift=-16 * index, xanchor="left", size=12, color=MUTED)
        for index, (name, cut) in enumerate(marks.items())
    ]
    ticks = ratio_ticks(bottom, top)
    scale: Spec = {"type": "log", "range": [math.log10(bottom), math.log10(top)], "tickvals": ticks}
    page = layout(
        400,
        xaxis=axis(f"Cut-off of {marker}"),
        yaxis=axis("Hazard ratio, high against low", grid=True, ticktext=[f"{t:g}" for t in ticks], **scale),
        annotations=names,
        hovermode="x",
    )
    return Figure(title, traces, page, table)


def hazard_over_time(title: str, table: pl.DataFrame, time_axis: str) -> Figure:
    """`table`: months, log_hr, low, high, for one term."""
    months = values(table.get_column("months"))
    trace = {
        "x": months,
        "y": values(table.get_column("log_hr")),
        "error_y": error_bars(table, "log_hr", BLUE),
        "mode": "lines+markers",
        "line": {"color": BLUE, "width": 2},
        "hovertemplate": "%{y:.2f} near %{x:.0f} months<extra></extra>",
    }
    page = layout(340, xaxis=axis(time_axis), yaxis=axis("Log hazard ratio", grid=True))
    return Figure(title, [guide([0, max(months, default=1)], [0, 0]), trace], page, table)
