"""Cutting a slide into blocks at the networks' scale, and a block into windows that leave out its glass."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from hpvscope.errors import NotScorable
from hpvscope.slides.reader import Slide
from hpvscope.slides.sources.base import Pixels
from hpvscope.slides.tissue import BINNING, FOCUS_SQUARE_PX, Flags

WORK_MPP = 0.5
MAX_MPP = 1.05  # a 10x scan
BLOCK_PX = 2048
# A scan this close to the working scale is used as it is: interpolating would only blur it.
_SCALE_TOLERANCE = 0.03
_MAX_MASK_PX = 32_000_000
# Going down stripes this many blocks wide keeps the tiles that neighbors share in the reader's cache.
_STRIPE_BLOCKS = 3
_MPP_REMEDY = "Give the scanner's value as this slide's mpp in study.toml, or as --mpp for predict."


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def grown(self, margin: int) -> "Box":
        return Box(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def moved(self, right: int, down: int) -> "Box":
        return Box(self.x + right, self.y + down, self.width, self.height)

    def slices(self, step: int = 1) -> tuple[slice, slice]:
        """Where the box lies in an array that has one pixel for every `step`."""
        rows = slice(self.y // step, (self.y + self.height) // step)
        return rows, slice(self.x // step, (self.x + self.width) // step)


@dataclass(frozen=True)
class Grid:
    """A slide in working pixels of about 0.5 µm, each `downsample` of the slide's own."""

    slide: Slide
    slide_mpp: float
    downsample: float
    block_px: int = BLOCK_PX

    @classmethod
    def of(cls, slide: Slide, block_px: int = BLOCK_PX) -> "Grid":
        if slide.fluorescence:
            raise NotScorable("This is a fluorescence scan, not H&E.")
        if slide.mpp is None:
            raise NotScorable(f"{slide.mpp_problem} {_MPP_REMEDY}")
        if slide.mpp > MAX_MPP:
            raise NotScorable(
                f"At {slide.mpp:.3g} µm per pixel the scan is too coarse for nuclei, which need {MAX_MPP} or finer. "
                f"Use the full-resolution scan. Is that figure wrong? {_MPP_REMEDY}"
            )
        return cls(slide, slide.mpp, slide.native_downsample(WORK_MPP / slide.mpp, _SCALE_TOLERANCE), block_px)

    @property
    def mpp(self) -> float:
        return self.slide_mpp * self.downsample

    @property
    def width(self) -> int:
        return math.ceil(self.slide.width_px / self.downsample)

    @property
    def height(self) -> int:
        return math.ceil(self.slide.height_px / self.downsample)

    @property
    def mask_step(self) -> int:
        """Working pixels to a side of one pixel of the slide-wide masks."""
        step = BINNING
        while self.width * self.height > _MAX_MASK_PX * step**2:
            step *= 2
        return step

    @property
    def mask_downsample(self) -> float:
        return self.mask_step * self.downsample

    def blocks(self) -> list[Box]:
        """Every block comes after those to its left and above it. Sides are whole focus squares."""
        width, height = round_up(self.width, FOCUS_SQUARE_PX), round_up(self.height, FOCUS_SQUARE_PX)
        side = self.block_px
        blocks = [
            Box(x, y, min(side, width - x), min(side, height - y))
            for y in range(0, height, side)
            for x in range(0, width, side)
        ]
        return sorted(blocks, key=lambda block: block.x // (side * _STRIPE_BLOCKS))

    def read(self, box: Box, shrink: int = 1) -> Pixels:
        x, y, width, height = (length * self.downsample for length in box)
        return self.slide.read(x, y, width, height, self.downsample * shrink)


def round_up(length: float, multiple: int) -> int:
    return math.ceil(length / multiple) * multiple


def cover(wanted: Flags, unit_px: int, margin_px: int, max_side_px: int) -> list[Box]:
    """Disjoint boxes over every wanted square of `unit_px`, split wherever the glass saved outweighs a new margin."""

    def cost(boxes: list[Box]) -> int:
        return sum((box.width + 2 * margin_px) * (box.height + 2 * margin_px) for box in boxes)

    def best(part: Flags, left: int, top: int) -> list[Box]:
        rows, columns = np.flatnonzero(part.any(axis=1)), np.flatnonzero(part.any(axis=0))
        if not len(rows):
            return []
        part = part[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        left, top, (height, width) = left + int(columns[0]), top + int(rows[0]), part.shape
        whole = [Box(left * unit_px, top * unit_px, width * unit_px, height * unit_px)]
        glass_px = (part.size - np.count_nonzero(part)) * unit_px**2
        if glass_px <= 2 * margin_px * min(height, width) * unit_px:
            return whole
        if width >= height:
            halves = best(part[:, : width // 2], left, top) + best(part[:, width // 2 :], left + width // 2, top)
        else:
            halves = best(part[: height // 2], left, top) + best(part[height // 2 :], left, top + height // 2)
        return min(whole, halves, key=cost)

    side = max_side_px // unit_px
    corners = product(range(0, wanted.shape[0], side), range(0, wanted.shape[1], side))
    return [box for top, left in corners for box in best(wanted[top : top + side, left : left + side], left, top)]


def square_starts(length_px: int, size_px: float) -> np.ndarray:
    """Where whole squares start along one side of a slide. One that overhangs by under 2% counts as whole."""
    return np.round(np.arange(int(length_px / size_px + 0.02)) * size_px).astype(np.int64)
