"""ROC curves with operating points, and calibration plots: the two square figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import INK
from hpvscope_dashboard.figures.figure import Figure, Spec, axis, error_bars, guide, layout, shortened, values

_SIDE_PX = 340


@dataclass(frozen=True)
class Line:
    """A ROC `table` has sensitivity and specificity; a calibration one predicted, observed, low and high."""

    name: str
    color: str
    table: pl.DataFrame
    remark: str = ""  # such as the AUC, printed in the legend


@dataclass(frozen=True)
class Point:
    name: str
    sensitivity: float
    specificity: float
    color: str = INK
    named: bool = False  # a pathologist, whose name stands beside the point


def roc_figure(title: str, lines: Sequence[Line], points: Sequence[Point] = ()) -> Figure:
    hover = "sensitivity %{y:.1%}, false positives %{x:.1%}<extra></extra>"
    traces = [guide([0, 1], [0, 1])]
    for line in lines:
        xy = {"x": values(1 - line.table.get_column("specificity")), "y": values(line.table.get_column("sensitivity"))}
        traces.append({**xy, **_entry(line), "mode": "lines", "hovertemplate": hover})
    if points:
        traces.append(
            {
                "x": [1 - point.specificity for point in points],
                "y": [point.sensitivity for point in points],
                "mode": "markers+text",
                "text": [
                    text.plotly(point.name.removeprefix("Pathologist ")) if point.named else "" for point in points
                ],
                "hovertext": [text.plotly(point.name) for point in points],
                "textposition": "middle right",
                "textfont": {"size": 12},
                "marker": {
                    "size": 11,
                    "color": [point.color for point in points],
                    "symbol": ["diamond" if point.named else "circle" for point in points],
                    "line": {"color": "#FFFFFF", "width": 1.5},
                },
                "cliponaxis": False,
                "showlegend": False,
                "hovertemplate": "%{hovertext}: " + hover,
            }
        )
    marked = [{"curve": p.name, "sensitivity": p.sensitivity, "specificity": p.specificity} for p in points]
    table = _numbers(lines, *([pl.DataFrame(marked)] if marked else []))
    return Figure(title, traces, _square("1 − specificity", "Sensitivity", len(lines)), table)


def calibration_figure(title: str, lines: Sequence[Line], what: str) -> Figure:
    traces = [guide([0, 1], [0, 1])]
    for line in lines:
        traces.append(
            {
                **_entry(line),
                "x": values(line.table.get_column("predicted")),
                "y": values(line.table.get_column("observed")),
                "error_y": error_bars(line.table, "observed", line.color),
                "mode": "lines+markers",
                "hovertemplate": "predicted %{x:.1%}, observed %{y:.1%}<extra></extra>",
            }
        )
    return Figure(title, traces, _square(f"Predicted {what}", f"Observed {what}", len(lines)), _numbers(lines))


def _entry(line: Line) -> Spec:
    name = ": ".join(filter(None, (shortened(line.name, 30), line.remark)))
    return {"name": text.plotly(name), "line": {"color": line.color, "width": 2.2}}


def _square(x_title: str, y_title: str, entries: int) -> Spec:
    scale: Spec = {"range": [-0.01, 1.01], "dtick": 0.2, "tickformat": ".0%", "constrain": "domain", "grid": True}
    legend_px = 20 * entries + 12
    return layout(
        _SIDE_PX + 48 + legend_px,
        top=legend_px,
        xaxis=axis(x_title, constraintoward="left", **scale),
        yaxis=axis(y_title, scaleanchor="x", constraintoward="top", **scale),
        showlegend=True,
        legend={"x": 0, "y": 1, "yanchor": "bottom", "itemclick": False, "itemdoubleclick": False},
    )


def _numbers(lines: Sequence[Line], *more: pl.DataFrame) -> pl.DataFrame:
    tables = [line.table.select(pl.lit(line.name).alias("curve"), pl.all()) for line in lines]
    return pl.concat([*tables, *more], how="diagonal_relaxed")
