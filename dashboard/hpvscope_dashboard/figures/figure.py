"""A figure with its numbers and notes. Traces and layouts are plain Plotly dicts, which need no validation."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import GRID, INK, MUTED

Spec = dict[str, Any]

FONT = "Arial, Helvetica, sans-serif"
EXPORT_WIDTH_PX = 1000
_DIGITS = 6
_NOTE_CHARACTERS, _NOTE_LINE_PX = 165, 15
_TITLE_CHARACTERS, _TITLE_LINE_PX = 100, 22


@dataclass(frozen=True)
class Figure:
    """`title` and `notes` are plain text. Text inside `traces` and `layout` is already escaped."""

    title: str
    traces: list[Spec]
    layout: Spec
    table: pl.DataFrame
    notes: tuple[str, ...] = ()

    def with_notes(self, *lines: str) -> "Figure":
        return replace(self, notes=tuple(dict.fromkeys(line for line in (*self.notes, *lines) if line)))

    def spec(self) -> Spec:
        return {"data": self.traces, "layout": self.layout}

    def stamped(self, lines: Sequence[str]) -> Spec:
        """The figure as it leaves the app: with its title above, and its notes and `lines` below."""
        title = _wrapped(self.title, _TITLE_CHARACTERS)
        footer = _wrapped(" ".join(self.notes), _NOTE_CHARACTERS) + [f"<b>{text.plotly(line)}</b>" for line in lines]
        above, below = _TITLE_LINE_PX * len(title) + 16, _NOTE_LINE_PX * len(footer) + 20
        margin = self.layout["margin"]
        corner: Spec = {"x": 0, "xshift": 12 - margin["l"], "xanchor": "left", "align": "left"}
        heading = label("<br>".join(title), y=1, yshift=margin["t"] + 4, yanchor="bottom", size=17, **corner)
        foot = label("<br>".join(footer), y=0, yshift=-margin["b"] - 6, yanchor="top", size=11, color=MUTED, **corner)
        layout = {
            **self.layout,
            "width": EXPORT_WIDTH_PX,
            "height": self.layout["height"] + above + below,
            "margin": {**margin, "t": margin["t"] + above, "b": margin["b"] + below},
            "annotations": [*self.layout.get("annotations", ()), heading, foot],
        }
        return {"data": self.traces, "layout": layout}


def _wrapped(words: str, width: int) -> list[str]:
    return [text.plotly(line) for line in textwrap.wrap(words, width)]


def layout(height: int, *, left: int = 64, right: int = 20, top: int = 12, bottom: int = 48, **parts: Any) -> Spec:
    """Margins are fixed: Plotly's automatic ones draw a figure several times over."""
    return {
        "height": height,
        "margin": {"l": left, "r": right, "t": top, "b": bottom, "autoexpand": False},
        "font": {"family": FONT, "size": 13, "color": INK},
        "paper_bgcolor": "#FFFFFF",
        "plot_bgcolor": "#FFFFFF",
        "hovermode": "closest",
        "dragmode": False,
        "showlegend": False,
        **parts,
    }


def axis(title: str = "", *, grid: bool = False, **parts: Any) -> Spec:
    return {
        "title": {"text": text.plotly(title), "standoff": 8, "font": {"size": 13}},
        "showline": True,
        "linecolor": INK,
        "ticks": "outside",
        "ticklen": 4,
        "showgrid": grid,
        "gridcolor": GRID,
        "zeroline": False,
        "fixedrange": True,
        **parts,
    }


def named_axis(names: Sequence[object], *, downward: bool = False, longest: int = 30, **parts: Any) -> Spec:
    """An axis of positions 0, 1, 2 with names. Plotly's own would read "1" as a number and merge equal names."""
    ends = [-0.5, len(names) - 0.5]
    ticks = {"tickvals": list(range(len(names))), "ticktext": [text.plotly(shortened(n, longest)) for n in names]}
    return axis(
        **{
            "range": ends[::-1] if downward else ends,
            "ticks": "",
            "ticklabelstandoff": 5,
            "showline": False,
            **ticks,
            **parts,
        }
    )


def label(escaped: str, *, size: int = 13, color: str = INK, **place: Any) -> Spec:
    font = {"size": size, "color": color}
    return {"text": escaped, "showarrow": False, "xref": "paper", "yref": "paper", "font": font, **place}


def legend_above() -> Spec:
    place = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
    return {"showlegend": True, "legend": {**place, "itemclick": False, "itemdoubleclick": False}}


def guide(x: Sequence[float], y: Sequence[float], *, color: str = MUTED, dash: str = "dot", **parts: Any) -> Spec:
    """A reference line."""
    line = {"color": color, "width": 1, "dash": dash}
    return {
        "x": list(x),
        "y": list(y),
        "mode": "lines",
        "line": line,
        "hoverinfo": "skip",
        "showlegend": False,
        **parts,
    }


def values(column: pl.Series) -> list[Any]:
    """JSON has no NaN or infinity, and a screen needs few digits."""
    if not column.dtype.is_float():
        return column.to_list()
    numbers = column.to_numpy()
    finite = np.isfinite(numbers)
    largest = np.abs(numbers[finite]).max(initial=0) or 1
    return list(np.where(finite, numbers.round(_DIGITS - math.ceil(math.log10(largest))), np.array(None)))


def shortened(name: object, longest: int) -> str:
    name = str(name)
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


def width_px(names: Sequence[object], longest: int = 30) -> int:
    """The room that the longest of these labels needs."""
    return 16 + round(6.9 * min(longest, max((len(str(name)) for name in names), default=0)))


def error_bars(table: pl.DataFrame, value: str, color: str, low: str = "low", high: str = "high") -> Spec:
    middle = table.get_column(value)
    above, below = values(table.get_column(high) - middle), values(middle - table.get_column(low))
    return {"array": above, "arrayminus": below, "color": color, "thickness": 1.3, "width": 3}


def ratio_ticks(low: float, high: float) -> list[float]:
    """Round ratios for a logarithmic axis."""
    spread = high / low
    if spread > 300:
        ticks = [0.001, 0.01, 0.1, 1, 10, 100, 1000]
    elif spread > 5:
        ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50]
    else:
        ticks = [0.3, 0.5, 0.7, 1, 1.5, 2, 3] if spread > 2 else [0.6, 0.8, 1, 1.2, 1.5]
    return [tick for tick in ticks if low <= tick <= high]
