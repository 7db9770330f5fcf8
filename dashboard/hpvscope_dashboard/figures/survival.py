"""Curves over time with their risk table: Kaplan-Meier and cumulative incidence, alone or side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import INK, MUTED, translucent
from hpvscope_dashboard.figures.figure import Figure, Spec, axis, label, layout, shortened, values, width_px

_STEPS_MONTHS = (1, 3, 6, 12, 24, 36, 60, 120)
ROUND_MONTHS = tuple(sorted({float(step * n) for step in _STEPS_MONTHS for n in range(11)}))  # any axis's ticks
_ROW_PX, _AXIS_PX, _HEADING_PX, _ROW_GAP_PX = 19, 64, 24, 22
_REMARK_PX = 18
_COLUMN_GAP, _TICK = 0.05, 0.013
_LONGEST_NAME = 26


@dataclass(frozen=True)
class Panel:
    """`curves`: group, months, the value, low, high. `risk_table`: group, months, at_risk."""

    curves: pl.DataFrame
    risk_table: pl.DataFrame
    censored: pl.DataFrame | None = None
    competing: pl.DataFrame | None = None  # drawn dashed
    heading: str = ""
    remarks: Sequence[str] = ()  # such as the log-rank p, printed above the plot


def time_ticks(last_months: float, panels: int = 1) -> tuple[float, ...]:
    """Round times from zero up to `last_months`, few enough for the risk table's numbers to stay apart."""
    most = {1: 10, 2: 6}.get(_columns(panels), 4)
    step = next((s for s in _STEPS_MONTHS if last_months / s <= most), 120 * math.ceil(last_months / most / 120))
    return tuple(float(months) for months in range(0, int(last_months) + 1, step))


def kaplan_meier(
    title: str,
    panels: Sequence[Panel],
    colors: Mapping[str, str],
    *,
    time_axis: str,
    value_axis: str,
    value: str = "survival",
    until_months: float | None = None,
    bands: bool = True,
    plot_px: int = 285,
) -> Figure:
    """Groups are drawn in the order of `colors`. With `value="incidence"` the scale fits the curves."""
    drawn = {group for panel in panels for group in panel.curves.get_column("group").unique()}
    groups = {group: color for group, color in colors.items() if group in drawn}
    columns = _columns(len(panels))
    # Remarks stand above the plot, where no curve can run through them.
    remark_lines = min(max(len(panel.remarks) for panel in panels), 1 if columns == 1 else 3)
    heading_px = _HEADING_PX * any(panel.heading for panel in panels) + _REMARK_PX * remark_lines
    cell_px = heading_px + plot_px + _AXIS_PX + _ROW_PX * len(groups) + _ROW_GAP_PX
    total_px = cell_px * math.ceil(len(panels) / columns) - _ROW_GAP_PX
    last = until_months or max(_largest(panel.curves, "months") for panel in panels) or 1
    top = 1.0 if value == "survival" else _ceiling(panels, value, last)
    names = [
        f'<span style="color:{c}"><b>{text.plotly(shortened(g, _LONGEST_NAME))}</b></span>' for g, c in groups.items()
    ]

    traces: list[Spec] = []
    parts: Spec = {"annotations": []}
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        width = (1 - _COLUMN_GAP * (columns - 1)) / columns
        left = column * (width + _COLUMN_GAP)
        plot_top = 1 - (row * cell_px + heading_px) / total_px
        table_top = plot_top - (plot_px + _AXIS_PX) / total_px
        x, y, table_y = _name("x", index), _name("y", 2 * index), _name("y", 2 * index + 1)
        ticks = panel.risk_table.get_column("months").unique().sort().to_list()
        span = [-0.035 * columns * last, 1.025 * last]
        parts[f"xaxis{x[1:]}"] = axis(
            time_axis, domain=[left, min(left + width, 1)], anchor=y, range=span, tickvals=ticks
        )
        parts[f"yaxis{y[1:]}"] = axis(
            "" if column else value_axis,
            grid=True,
            domain=[plot_top - plot_px / total_px, plot_top],
            anchor=x,
            range=[0, 1.02 * top],
            tickformat=".0%",
            showticklabels=not column,
        )
        parts[f"yaxis{table_y[1:]}"] = axis(
            domain=[max(table_top - _ROW_PX * len(groups) / total_px, 0), table_top],
            anchor=x,
            range=[len(groups) - 0.5, -0.5],
            tickvals=list(range(len(groups))),
            ticktext=names,
            showticklabels=not column,
            showline=False,
            ticks="",
        )
        traces += _curves(panel, groups, value, bands, {"xaxis": x, "yaxis": y})
        traces.append(_risk_numbers(panel.risk_table, list(groups)) | {"xaxis": x, "yaxis": table_y})
        parts["annotations"] += _labels(panel, x, y, table_y, remark_lines=remark_lines, first=not column)

    legend_px = 8 + 20 * math.ceil(sum(len(shortened(group, 40)) + 9 for group in groups) / 110)
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemclick": False, "itemdoubleclick": False}
    _list_once(traces)
    left_px = max(width_px(list(groups), _LONGEST_NAME) + 14, 104)
    page = layout(
        total_px + legend_px + 6, left=left_px, top=legend_px, bottom=6, showlegend=True, legend=legend, **parts
    )
    return Figure(title, traces, page, _numbers(panels))


def _columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _name(letter: str, index: int) -> str:
    return f"{letter}{index + 1}" if index else letter


def _largest(table: pl.DataFrame, column: str) -> float:
    return float(table.select(pl.max(column)).item() or 0)


def _ceiling(panels: Sequence[Panel], value: str, last_months: float) -> float:
    tables = [table for panel in panels for table in (panel.curves, panel.competing) if table is not None]
    highest = max(_largest(table.filter(pl.col("months") <= last_months), value) for table in tables)
    return min(math.ceil(highest * 13 + 0.5) / 10, 1.0)


def _curves(panel: Panel, groups: Mapping[str, str], value: str, bands: bool, axes: Spec) -> list[Spec]:
    curves, marks, competing = (
        table.partition_by("group", as_dict=True) if table is not None else {}
        for table in (panel.curves, panel.censored, panel.competing)
    )
    under, over = [], []
    quiet = {**axes, "hoverinfo": "skip", "showlegend": False}
    for rank, (group, color) in enumerate(groups.items()):
        if (curve := curves.get((group,))) is None:
            continue
        if bands:
            under.append({**quiet, **_band(curve, value), "fillcolor": translucent(color, 0.13)})
        name = text.plotly(shortened(group, 40))
        repeated = color in list(groups.values())[:rank]
        line = {"color": color, "width": 2, "shape": "hv", "dash": "dash" if repeated else "solid"}
        over.append(
            {
                **axes,
                **_points(curve, value),
                "mode": "lines",
                "line": line,
                "name": name,
                "legendrank": rank,
                "meta": {"clicked": group},
                "hovertemplate": f"{name}: %{{y:.1%}} at %{{x:.1f}} months<extra></extra>",
            }
        )
        if (other := competing.get((group,))) is not None:
            over.append(
                {**quiet, **_points(other, value), "mode": "lines", "line": {**line, "width": 1.3, "dash": "dot"}}
            )
        if (censored := marks.get((group,))) is not None:
            thin = {"color": color, "width": 1, "shape": "hv", "simplify": False}
            over.append({**quiet, **_ticks(curve, censored, value), "mode": "lines", "line": thin})
    return under + over


def _points(table: pl.DataFrame, value: str) -> Spec:
    return {"x": values(table.get_column("months")), "y": values(table.get_column(value))}


def _ticks(curve: pl.DataFrame, censored: pl.DataFrame, value: str) -> Spec:
    """Censoring marks as spikes on one line that retraces the curve: markers would each be an element to lay out."""
    steps, marks = (list(zip(*_points(table, value).values(), strict=True)) for table in (curve, censored))
    path = []
    for x, is_mark, y in sorted(
        [(x, False, y) for x, y in steps] + [(x, True, y) for x, y in marks], key=lambda p: p[:2]
    ):
        path += [(x, round(y + offset, 4)) for offset in (0, -_TICK, _TICK, 0)] if is_mark else [(x, y)]
    return {"x": [x for x, _ in path], "y": [y for _, y in path]}


def _band(curve: pl.DataFrame, value: str) -> Spec:
    """Where there is no interval, as once a curve reaches zero, the band closes on the curve."""
    months, middle, high, low = (values(curve.get_column(name)) for name in ("months", value, "high", "low"))
    x = [each for each in months for _ in range(2)][1:]
    upper, lower = (
        [own if end is None else end for end, own in zip(ends, middle, strict=True) for _ in range(2)][:-1]
        for ends in (high, low)
    )
    return {"x": x + x[::-1], "y": upper + lower[::-1], "mode": "none", "fill": "toself"}


def _risk_numbers(risk_table: pl.DataFrame, groups: list[str]) -> Spec:
    rows = [row for row in risk_table.select("group", "months", "at_risk").iter_rows() if row[0] in groups]
    return {
        "x": [months for _, months, _ in rows],
        "y": [groups.index(group) for group, _, _ in rows],
        "text": [f"{at_risk:,}" for _, _, at_risk in rows],
        "mode": "text",
        "textfont": {"size": 12, "color": INK},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _labels(panel: Panel, x: str, y: str, table_y: str, *, remark_lines: int, first: bool) -> list[Spec]:
    inside: Spec = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "xanchor": "left", "align": "left"}
    labels = []
    if panel.heading:
        heading = f"<b>{text.plotly(shortened(panel.heading, 40))}</b>"
        labels.append(label(heading, y=1, yanchor="bottom", yshift=2 + _REMARK_PX * remark_lines, **inside))
    if panel.remarks:
        remarks = ("<br>" if remark_lines > 1 else ";  ").join(map(text.plotly, panel.remarks))
        labels.append(label(remarks, size=12, y=1, yanchor="top", yshift=2 + _REMARK_PX * remark_lines, **inside))
    if first:
        above: Spec = {**inside, "yref": f"{table_y} domain", "y": 1, "yanchor": "bottom", "xanchor": "right"}
        labels.append(label("Number at risk", size=12, color=MUTED, **above))
    return labels


def _list_once(traces: list[Spec]) -> None:
    listed = set()
    for trace in traces:
        if "legendrank" in trace:
            trace["showlegend"] = trace["legendrank"] not in listed
            listed.add(trace["legendrank"])


def _numbers(panels: Sequence[Panel]) -> pl.DataFrame:
    tables = [
        table.select(pl.lit(panel.heading or None, pl.String).alias("panel"), pl.lit(part).alias("part"), pl.all())
        for panel in panels
        for part, table in (("curve", panel.curves), ("curve", panel.competing), ("risk table", panel.risk_table))
        if table is not None
    ]
    return pl.concat(tables, how="diagonal_relaxed")
