"""How values are spread: histograms and bars, boxes, and points by group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import BLUE, FADED, translucent
from hpvscope_dashboard.figures.figure import (
    Figure,
    Spec,
    axis,
    guide,
    label,
    layout,
    legend_above,
    named_axis,
    shortened,
    values,
    width_px,
)

_CELL_PX, _HEADING_PX, _UNDER_PX = 150, 26, 34
_MOST_BARS, _MOST_COLORS = 8, 5
_BAR = translucent(BLUE, 0.8)


@dataclass(frozen=True)
class Chart:
    """`table`: label, start, end, n. A category's bars have no start or end."""

    variable: str
    heading: str
    table: pl.DataFrame
    is_number: bool
    colors: Mapping[str, str]


def distribution_grid(title: str, charts: Sequence[Chart], columns: int = 2) -> Figure:
    """A click gives the variable and the bar's row in its table."""
    cell_px = _HEADING_PX + _CELL_PX + _UNDER_PX
    total_px = cell_px * math.ceil(len(charts) / columns)
    traces, headings, axes = [], [], {}
    for index, chart in enumerate(charts):
        row, column = divmod(index, columns)
        suffix = str(index + 1) if index else ""
        left, top = column / columns, 1 - (row * cell_px + _HEADING_PX) / total_px
        trace, x_axis, y_axis = _histogram(chart) if chart.is_number else _level_bars(chart)
        indent = (0.15 if chart.is_number else 0.38) / columns
        traces.append({**trace, "type": "bar", "xaxis": f"x{suffix}", "yaxis": f"y{suffix}"})
        axes[f"xaxis{suffix}"] = {**x_axis, "domain": [left + indent, left + 0.95 / columns], "anchor": f"y{suffix}"}
        axes[f"yaxis{suffix}"] = {**y_axis, "domain": [top - _CELL_PX / total_px, top], "anchor": f"x{suffix}"}
        heading = text.plotly(shortened(chart.heading, 50))
        headings.append(label(heading, x=left, y=top, xanchor="left", yanchor="bottom", yshift=6))
    page = layout(total_px + 2, left=2, right=2, top=2, bottom=0, annotations=headings, **axes)
    tables = [chart.table.select(pl.lit(chart.variable).alias("variable"), pl.all()) for chart in charts]
    return Figure(title, traces, page, pl.concat(tables, how="diagonal_relaxed"))


def _histogram(chart: Chart) -> tuple[Spec, Spec, Spec]:
    start, end = chart.table.get_column("start"), chart.table.get_column("end")
    trace = {
        "x": ((start + end) / 2).to_list(),
        "y": chart.table.get_column("n").to_list(),
        "width": [0.94 * width or 1 for width in end - start],
        "hovertext": [text.plotly(name) for name in chart.table.get_column("label")],
        "customdata": [[chart.variable, row] for row in range(chart.table.height)],
        "marker": {"color": _BAR},
        "hovertemplate": "%{hovertext}: %{y:,} patients<extra></extra>",
    }
    small: Spec = {"tickfont": {"size": 11}}
    return trace, axis(**small), axis(grid=True, showline=False, ticks="", nticks=4, **small)


def _level_bars(chart: Chart) -> tuple[Spec, Spec, Spec]:
    """The commonest levels, in the variable's own order."""
    table = chart.table.with_row_index("row").filter(pl.col("n") > 0)
    shown = table.sort("n", descending=True, maintain_order=True).head(_MOST_BARS).sort("row")
    names, counts = shown.get_column("label").to_list(), shown.get_column("n").to_list()
    colors = [chart.colors.get(name, BLUE) if len(chart.colors) <= _MOST_COLORS else _BAR for name in names]
    clicks: list[object] = [[chart.variable, row] for row in shown.get_column("row")]
    if others := table.height - shown.height:
        names, colors, clicks = [*names, f"{others} others"], [*colors, FADED], [*clicks, None]
        counts.append(int(table.get_column("n").sum()) - sum(counts))
    trace = {
        "orientation": "h",
        "x": counts,
        "y": list(range(len(names))),
        "width": min(0.75, 0.16 * len(names)),
        "text": [f"{n:,}" for n in counts],
        "textposition": "outside",
        "textfont": {"size": 11},
        "constraintext": "none",
        "cliponaxis": False,
        "hovertext": [text.plotly(name) for name in names],
        "customdata": clicks,
        "marker": {"color": colors},
        "hovertemplate": "%{hovertext}: %{x:,} patients<extra></extra>",
    }
    x_axis = axis(visible=False, range=[0, 1.3 * max(counts, default=1)])
    return trace, x_axis, named_axis(names, downward=True, longest=19, tickfont={"size": 12})


def bar_figure(
    title: str, table: pl.DataFrame, *, name: str, value: str, value_axis: str, texts: Sequence[str], **scale: Any
) -> Figure:
    """One horizontal bar a row, with `texts` at their ends."""
    names, lengths = table.get_column(name).to_list(), values(table.get_column(value))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "y": list(range(len(names))),
        "text": [text.plotly(words) for words in texts],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": _BAR},
        "hoverinfo": "skip",
    }
    ends = [0, *filter(None, lengths)]
    room = 0.15 * (max(ends) - min(ends)) or 1
    span = [min(ends) - room * (min(ends) < 0), max(ends) + room]
    x_axis = axis(value_axis, grid=True, zeroline=True, **{"range": span, **scale})
    y_axis = named_axis(names, downward=True, longest=48)
    page = layout(24 * len(names) + 64, left=width_px(names, 48), right=110, xaxis=x_axis, yaxis=y_axis)
    return Figure(title, [bars], page, table)


def box_figure(
    title: str,
    table: pl.DataFrame,
    *,
    name: str,
    axes: tuple[str, str],
    colors: Mapping[str, str],
    group: str | None = None,
    height: int = 430,
) -> Figure:
    """`table`: min, q1, median, q3 and max for each `name`, and each `group` within it."""
    names = table.get_column(name).unique(maintain_order=True).to_list()
    parts = table.partition_by(group, as_dict=True) if group else {("",): table}
    traces = [
        {
            "type": "box",
            "name": text.plotly(key),
            "x": [names.index(value) for value in part.get_column(name)],
            **{field: values(part.get_column(field)) for field in ("q1", "median", "q3")},
            "lowerfence": values(part.get_column("min")),
            "upperfence": values(part.get_column("max")),
            "line": {"color": colors.get(key, BLUE), "width": 1.4},
            "hoverinfo": "y+name",
        }
        for (key,), part in parts.items()
    ]
    slanted = len(names) * width_px(names) > 850
    page = layout(
        height,
        left=110 if slanted else 64,
        top=32,
        bottom=round(0.5 * width_px(names)) + 26 if slanted else 48,
        boxmode="group",
        xaxis=named_axis(names, title=axes[0], showline=True, tickangle=-30 if slanted else 0),
        yaxis=axis(axes[1], grid=True),
        **(legend_above() if group else {}),
    )
    return Figure(title, traces, page, table)


def scatter_figure(
    title: str, table: pl.DataFrame, *, x: str, y: str, group: str, colors: Mapping[str, str], axes: tuple[Spec, Spec]
) -> Figure:
    """Points by `group`. Optional columns: `point` names each on hover, and `clicked` is what a click gives."""
    traces: list[Spec] = []
    for (key,), part in table.partition_by(group, as_dict=True).items():
        trace = {
            "x": values(part.get_column(x)),
            "y": values(part.get_column(y)),
            "name": text.plotly(key),
            "mode": "markers",
            "marker": {"color": colors.get(key, BLUE), "size": 9 if table.height < 400 else 5, "opacity": 0.8},
            "hoverinfo": "text+name",
        }
        if "point" in part.columns:
            trace["hovertext"] = [text.plotly(name) for name in part.get_column("point")]
        if "clicked" in part.columns:
            trace["customdata"] = part.get_column("clicked").to_list()
        traces.append(trace)
    page = layout(440, top=34, xaxis=axes[0], yaxis=axes[1], **legend_above())
    return Figure(title, traces, page, table.drop("clicked", "point", strict=False))


def rates_figure(title: str, rates: pl.DataFrame, benchmarks: Mapping[str, float], colors: Mapping[str, str]) -> Figure:
    """`rates`: group, survival, low, high, shown (the numbers as text). A benchmark is a line, not a pass mark."""
    rows = rates.to_dicts()
    lowest = min([*(row["low"] for row in rows if row["low"] is not None), *benchmarks.values(), 0.8])
    traces = [guide([rate, rate], [-0.5, len(rows) - 0.5]) for rate in benchmarks.values()]
    labels = [
        label(text.plotly(f"{name}: {rate:.1%}"), x=rate, xref="x", y=1, yanchor="bottom", yshift=16 * index, size=12)
        for index, (name, rate) in enumerate(benchmarks.items())
    ]
    for y, row in enumerate(rows):
        line = {"color": colors.get(row["group"], BLUE), "width": 2}
        traces.append({"x": [row["low"], row["high"]], "y": [y, y], "mode": "lines", "line": line, "hoverinfo": "skip"})
        marker = {"color": line["color"], "size": 11}
        traces.append({"x": [row["survival"]], "y": [y], "mode": "markers", "marker": marker, "hoverinfo": "skip"})
        labels.append(label(text.plotly(row["shown"]), x=1, xanchor="left", xshift=10, y=y, yref="y"))
    names = [row["group"] for row in rows]
    x_axis = axis("Alive and free of the event (95% CI)", range=[max(lowest - 0.04, 0), 1.005], tickformat=".0%")
    axes: Spec = {"xaxis": x_axis, "yaxis": named_axis(names, downward=True)}
    page = layout(40 * len(rows) + 100, left=width_px(names), right=250, top=44, annotations=labels, **axes)
    marks = pl.DataFrame({"group": list(benchmarks), "survival": list(benchmarks.values())})
    return Figure(
        title, traces, page, pl.concat([rates.drop("shown"), marks], how="diagonal_relaxed") if benchmarks else rates
    )
