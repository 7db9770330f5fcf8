"""A first look at 8 µm a pixel: the color of the glass, the blocks worth reading, and whether this is H&E at all."""

from dataclasses import dataclass

import cv2
import numpy as np

from hpvscope.errors import NotScorable
from hpvscope.slides.grid import Box, Grid
from hpvscope.slides.sources.base import Pixels
from hpvscope.slides.stain import StainMap, fit_macenko
from hpvscope.slides.tissue import GLASS_GRAY, Colors

_SHRINK = 16
_GLASS_SAMPLES = 48
_MIN_GLASS_PX = 400
_STAIN_SAMPLES = 12
# Of the colored pixels. Nearly all of H&E has the tint of its own dyes; little of an immunostain does.
_MIN_STAINED_SHARE = 0.15
_MAX_BROWN_SHARE = 0.25


@dataclass(frozen=True)
class Survey:
    glass: tuple[float, float, float]
    occupied: frozenset[Box]


def survey(grid: Grid) -> Survey:
    """Raises NotScorable if the slide is not H&E."""
    blocks = grid.blocks()
    sampled = np.unique(np.linspace(0, len(blocks) - 1, _GLASS_SAMPLES).astype(int))
    glass = _glass_color([grid.read(blocks[index], _SHRINK) for index in sampled])
    occupied, counts = set(), np.zeros(6, np.int64)
    for block in blocks:
        rgb = grid.read(block, _SHRINK)
        rgb = rgb[: -((block.y - grid.height) // _SHRINK), : -((block.x - grid.width) // _SHRINK)]
        if rgb.min() >= min(*glass, GLASS_GRAY) - 12:
            continue
        colors = Colors.of(rgb, glass)
        if ((colors.gray < GLASS_GRAY - 6) & (colors.gray > 0)).any():
            occupied.add(block)
        counts += _color_counts(colors)
    _check_stain(*counts)
    return Survey(glass, frozenset(occupied))


def slide_stain(grid: Grid, found: Survey) -> StainMap | None:
    """One Macenko fit for the whole slide, so that neighboring blocks agree at their seam. Ink is left out."""
    blocks = sorted(found.occupied)
    samples = [np.empty((0, 3), np.uint8)]
    for block in blocks[:: max(1, len(blocks) // _STAIN_SAMPLES)]:
        rgb = np.ascontiguousarray(grid.read(block)[::5, ::5])
        colors = Colors.of(rgb, found.glass)
        samples.append(rgb[colors.stained() & ~colors.green_or_blue_ink() & ~colors.black_ink()])
    return fit_macenko(np.concatenate(samples))


def _glass_color(views: list[Pixels]) -> tuple[float, float, float]:
    """Of pixels that are bright, nearly neutral and featureless. Pure white is padding, not glass."""
    found = []
    for rgb in views:
        gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        flat = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) <= 4
        pixels = rgb[flat & (gray > 170) & (gray < 254)][::2]
        red, green, blue = pixels.T.astype(np.int16)
        found.append(pixels[(red + blue - 2 * green < 24) & (np.abs(red - blue) < 40)])
    glass = np.concatenate(found)
    red, green, blue = np.median(glass, axis=0) if 2 * len(glass) >= _MIN_GLASS_PX else (GLASS_GRAY,) * 3
    return float(red), float(green), float(blue)


def _color_counts(colors: Colors) -> list[int]:
    red, green, blue = colors.red, colors.green, colors.blue
    colored = (colors.gray <= 220) & (colors.chroma >= 12) & ~colors.green_or_blue_ink()
    brown = (red > green + 10) & (green > blue + 12) & (red - green < 3 * (green - blue))
    # Under fluorescence one channel or two stay dark, which no absorbing dye manages across a section.
    glowing = (colors.brightest > 8) & (np.minimum(np.minimum(red, green), blue) * 8 <= colors.brightest)
    lit = colors.brightest > 8
    kinds = colored, colored & colors.stained(), colored & brown, lit, glowing, colors.brightest < 48
    return [int(np.count_nonzero(kind)) for kind in kinds]


def _check_stain(colored: int, stained: int, brown: int, lit: int, glowing: int, dark: int) -> None:
    if glowing > 0.5 * lit and dark > 0.25 * lit:
        raise NotScorable("The image glows on a dark ground, as a fluorescence scan does. It is not H&E.")
    if stained < _MIN_STAINED_SHARE * colored or brown > _MAX_BROWN_SHARE * colored:
        raise NotScorable("The colors are not those of H&E. This may be an immunostain or another special stain.")
