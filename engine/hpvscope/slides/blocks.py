"""Everything that is measured in one block of a slide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from hpvscope.slides.grid import WORK_MPP, Box, Grid, cover, round_up
from hpvscope.slides.networks import Detector, Networks, Segmenter
from hpvscope.slides.sources.base import Pixels
from hpvscope.slides.stain import StainMap
from hpvscope.slides.tissue import BINNING, CONTEXT_PX, Flags, TissueMap, find_tissue, shrink

CELL = np.dtype([("x", np.float32), ("y", np.float32), ("label", np.uint8), ("area_um2", np.float32)])
_WINDOW_UNIT_PX = 64  # windows start on this grid, a multiple of both networks' strides
_MAX_WINDOW_PX = 1024  # of a network's input: a larger one saves less margin than it costs in memory traffic


@dataclass(frozen=True)
class BlockResult:
    tissue: TissueMap
    tumor: Flags | None  # on the tissue map's grid
    cells: np.ndarray  # of CELL, in the slide's own pixels


@dataclass(frozen=True)
class BlockMeasurer:
    grid: Grid
    networks: Networks
    glass: tuple[float, float, float]
    stain: StainMap | None

    @property
    def _margin(self) -> int:
        cells, tumor = self.networks.cells, self.networks.tumor
        margins = CONTEXT_PX, cells.margin_px if cells else 0, tumor.margin_px * _scale(tumor) if tumor else 0
        return round_up(max(margins), _WINDOW_UNIT_PX)

    def __call__(self, block: Box) -> BlockResult:
        rgb = self.grid.read(block.grown(self._margin))
        core = Box(self._margin, self._margin, block.width, block.height)
        # Beyond the slide's edge, regions are judged best against more of the same, and nuclei against glass.
        mirrored = self._mirrored(rgb, block)
        tissue = find_tissue(mirrored[core.grown(CONTEXT_PX).slices()], self.glass)
        for plane in (tissue.tissue, tissue.artifact, tissue.may_hold_cells):
            plane[math.ceil((self.grid.height - block.y) / BINNING) :] = 0
            plane[:, math.ceil((self.grid.width - block.x) / BINNING) :] = 0
        cells, tumor = self.networks.cells, self.networks.tumor
        if self.stain and tissue.may_hold_cells.any():
            rgb = self.stain.apply(rgb)
            mirrored = self._mirrored(rgb, block)
        return BlockResult(
            tissue,
            self._tumor(tumor, mirrored, tissue.tissue) if tumor else None,
            self._cells(cells, rgb, tissue.may_hold_cells, block) if cells else np.empty(0, CELL),
        )

    def _mirrored(self, rgb: Pixels, block: Box) -> Pixels:
        read, slide = block.grown(self._margin), self.grid.slide
        whole_width, whole_height = (
            max(1, int(side / self.grid.downsample)) for side in (slide.width_px, slide.height_px)
        )
        top, bottom = max(0, -read.y), max(0, read.y + read.height - whole_height)
        left, right = max(0, -read.x), max(0, read.x + read.width - whole_width)
        if not (top or bottom or left or right):
            return rgb
        inside = rgb[top : read.height - bottom, left : read.width - right]
        return np.asarray(cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_REFLECT))

    def _windows(self, wanted: Flags, margin_px: int, scale: int = 1) -> list[Box]:
        height, width = wanted.shape
        if self.networks.on_gpu:  # where one large call costs less than several small ones
            return [Box(0, 0, width * BINNING, height * BINNING)] if wanted.any() else []
        side = _WINDOW_UNIT_PX // BINNING
        rows = np.asarray(wanted.reshape(height // side, side, width).any(axis=1))
        squares = np.asarray(rows.reshape(height // side, -1, side).any(axis=2))
        return cover(squares, _WINDOW_UNIT_PX, margin_px, _MAX_WINDOW_PX * scale)

    def _crop(self, rgb: Pixels, window: Box, margin_px: int) -> Pixels:
        return rgb[window.moved(self._margin, self._margin).grown(margin_px).slices()]

    def _tumor(self, network: Segmenter, rgb: Pixels, tissue: Flags) -> Flags:
        scale = _scale(network)
        margin = network.margin_px * scale
        tumor = np.zeros_like(tissue)
        for window in self._windows(tissue, margin, scale):
            crop = self._crop(rgb, window, margin)
            probability = network.probability(shrink(crop, scale)[None])[0]
            probability = cv2.resize(probability, (crop.shape[1] // BINNING, crop.shape[0] // BINNING))
            core = Box(margin, margin, window.width, window.height)
            tumor[window.slices(BINNING)] = probability[core.slices(BINNING)] >= 0.5
        return tumor & tissue

    def _cells(self, network: Detector, rgb: Pixels, allowed: Flags, block: Box) -> np.ndarray:
        """Windows overlap, and a nucleus belongs to the one whose core holds its center."""
        slide, margin = self.grid.slide, network.margin_px
        parts = [np.empty(0, CELL)]
        for window in self._windows(allowed, margin):
            found = network.detect(self._crop(rgb, window, margin)[None])[0]
            # Rounded so that a center on a seam falls on the same side for both windows, whatever their offsets.
            in_core = np.round((found.xy.astype(float) + 0.5 - margin) * 16) / 16
            in_block = in_core + window[:2]
            xy = (in_block + block[:2]) * self.grid.downsample
            keep = ((in_core >= 0) & (in_core < window[2:]) & (xy < (slide.width_px, slide.height_px))).all(axis=1)
            columns, rows = (in_block[keep] // BINNING).astype(int).T
            keep[keep] = allowed[rows, columns]
            cells = np.empty(np.count_nonzero(keep), CELL)
            cells["x"], cells["y"] = (xy[keep] - 0.5).clip(0, (slide.width_px - 1, slide.height_px - 1)).T
            cells["label"] = found.label[keep]
            cells["area_um2"] = found.area_um2[keep] * (self.grid.mpp / WORK_MPP) ** 2
            parts.append(cells)
        return np.concatenate(parts)


def _scale(network: Segmenter) -> int:
    return round(network.mpp / WORK_MPP)
