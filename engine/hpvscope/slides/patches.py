"""The tumor patches of a slide, and their pixels as an encoder sees them."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from hpvscope.slides.grid import Box, Grid, square_starts
from hpvscope.slides.masks import Mask
from hpvscope.slides.reader import Slide
from hpvscope.slides.sources.base import Pixels
from hpvscope.slides.stain import StainMap
from hpvscope.slides.survey import slide_stain, survey
from hpvscope.slides.tissue import Artifact

MIN_TUMOR_SHARE = 0.5
_MAX_INK_SHARE = 0.05  # even a corner of ink dominates an embedding

PATCH = np.dtype([("x_px", np.int32), ("y_px", np.int32), ("size_px", np.int32), ("tumor_fraction", np.float32)])


@dataclass(frozen=True)
class PatchReader:
    grid: Grid
    stain: StainMap | None

    @classmethod
    def of(cls, slide: Slide, stain: Literal["none", "macenko"]) -> "PatchReader":
        """For reading a stored patch again."""
        grid = Grid.of(slide)
        return cls(grid, slide_stain(grid, survey(grid)) if stain == "macenko" else None)

    def read(self, x_px: int, y_px: int, size_px: int, input_px: int) -> Pixels:
        """Never from a coarser level than the working one, whose compression differs between scanners."""
        downsample = min(self.grid.downsample, size_px / input_px)
        rgb = self.grid.slide.read(x_px, y_px, size_px, size_px, downsample)
        rgb = np.asarray(cv2.resize(rgb, (input_px, input_px), interpolation=cv2.INTER_AREA))
        return self.stain.apply(rgb) if self.stain else rgb


class PatchLayout:
    """Hands out each patch once the last block under it has been measured, while its tiles are still decoded."""

    def __init__(self, grid: Grid, patch_um: float) -> None:
        self._grid = grid
        self._size_px = round(patch_um / grid.slide_mpp)
        self._lengths_px = grid.slide.width_px, grid.slide.height_px

    def ending_in(self, block: Box, tumor: Mask, quality: Mask) -> list[tuple[int, int, int, float]]:
        """Rows of PATCH."""
        size = self._size_px
        rows = []
        for y in self._starts(1, block.y, block.height):
            for x in self._starts(0, block.x, block.width):
                share = tumor.share(x, y, size)
                if share >= MIN_TUMOR_SHARE and quality.share(x, y, size, Artifact.INK) <= _MAX_INK_SHARE:
                    rows.append((x, y, size, share))
        return rows

    def _starts(self, axis: int, first: int, length: int) -> list[int]:
        starts = square_starts(self._lengths_px[axis], self._size_px)
        last = (np.minimum(starts + self._size_px, self._lengths_px[axis]) - 0.5) / self._grid.downsample
        return list(starts[(last >= first) & (last < first + length)].tolist())
