"""Matrices with a number in each cell: task relationships, importance, the confusion table."""

import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import DIVERGING, SEQUENTIAL
from hpvscope_dashboard.figures.figure import Figure, layout, named_axis, values, width_px

_MOST_PRINTED = 400  # cells; beyond this the numbers show on hover only


def matrix_figure(
    title: str,
    table: pl.DataFrame,
    *,
    row: str,
    column: str,
    value: str,
    scale: str,
    signed: bool,
    limit: float | None = 1,
) -> Figure:
    """Rows and columns stand in the order of `table`. `limit=None` fits the colors to the data."""
    rows, columns = (table.get_column(name).unique(maintain_order=True).to_list() for name in (row, column))
    cells = dict(zip(table.select(row, column).iter_rows(), values(table.get_column(value)), strict=True))
    limit = limit or max((abs(cell) for cell in cells.values() if cell), default=1)
    lowest = min((cell for cell in cells.values() if cell is not None), default=0)
    both_signs = signed and lowest < 0
    digits = ".2f" if 0.1 <= limit < 100 else ".2g"
    heatmap = {
        "type": "heatmap",
        "z": [[cells.get((r, c)) for c in columns] for r in rows],
        "hovertext": [[text.plotly(f"{r}, {c}") for c in columns] for r in rows],
        "hovertemplate": "%{hovertext}: %{z:.3g}<extra></extra>",
        "hoverongaps": False,
        "texttemplate": f"%{{z:{digits}}}" if len(cells) <= _MOST_PRINTED else "",
        "textfont": {"size": 12},
        "colorscale": DIVERGING if both_signs else SEQUENTIAL,
        "zmin": -limit if both_signs else min(lowest, 0.9 * limit) if signed else 0,
        "zmax": limit,
        "xgap": 2,
        "ygap": 2,
        "colorbar": {
            "title": {"text": text.plotly(scale), "side": "right", "font": {"size": 13}},
            "thickness": 12,
            "outlinewidth": 0,
        },
    }
    slanted = len(columns) * width_px(columns) > 640
    bottom = round(0.5 * width_px(columns)) + 22 if slanted else 30
    page = layout(
        max(min((32 if len(rows) < 11 else 26) * len(rows), 900), 200) + bottom + 8,
        left=width_px(rows),
        right=96,
        top=8,
        bottom=bottom,
        xaxis=named_axis(columns, tickangle=-30 if slanted else 0),
        yaxis=named_axis(rows, downward=True),
    )
    return Figure(title, [heatmap], page, table)
