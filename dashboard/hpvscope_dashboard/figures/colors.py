"""One colorblind-safe palette (Okabe and Ito's, then Paul Tol's). A group's color follows from its name and place."""

from collections.abc import Iterable
from itertools import cycle

INK = "#1F2933"
MUTED = "#616E7C"
GRID = "#E9EDF1"
FADED = "#C5CDD6"
BLUE, VERMILION, GREEN, ORANGE, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, "#56B4E9", "#332288", "#882255", "#999933", "#444444")

SEQUENTIAL = [[0, "#F7FBFF"], [0.5, "#6BAED6"], [1, "#08306B"]]
DIVERGING = [[0, "#2166AC"], [0.25, "#92C5DE"], [0.5, "#F7F7F7"], [0.75, "#F4A582"], [1, "#B2182B"]]

_BY_NAME = {
    "negative": BLUE,
    "positive": VERMILION,
    "low": BLUE,
    "low risk": BLUE,
    "medium": ORANGE,
    "intermediate": ORANGE,
    "high": VERMILION,
    "high risk": VERMILION,
    "no": BLUE,
    "yes": VERMILION,
    "not applicable": MUTED,
    "unknown": FADED,
    "all": INK,
    "others": MUTED,
}


def group_colors(levels: Iterable[str]) -> dict[str, str]:
    """Pass every level that the variable has in the study, so that a filter recolors nobody."""
    levels = list(dict.fromkeys(levels))
    named: dict[str, str] = {}
    for level in levels:
        color = _BY_NAME.get(level.casefold())
        if color and color not in named.values():
            named[level] = color
    free = cycle(color for color in PALETTE if color not in named.values())
    return {level: named.get(level) or next(free) for level in levels}


def translucent(color: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(color[1:])
    return f"rgba({red},{green},{blue},{opacity})"
