"""Cells and cluster outlines, a square block at a time, so that the browser holds only those near the view."""

import math

import numpy as np

from hpvscope.til.clusters import cluster_outlines
from hpvscope_dashboard.viewer.opened import OpenedSlide

MIN_BLOCK_UM = 512


def block_px(slide: OpenedSlide) -> int:
    """No smaller than a TIL tile, so that an outline reaches at most into the next block."""
    return math.ceil(max(MIN_BLOCK_UM, slide.tile_settings.tile_um) / (slide.image.mpp or 1))


def cell_block(slide: OpenedSlide, column: int, row: int) -> list[list[float]]:
    """For each kind of cell, x, y and radius in turn."""
    size = block_px(slide)
    cells = slide.cells_in(column * size, row * size, size).astype(float).round(1)
    return [cells[cells[:, 3] == kind, :3].ravel().tolist() for kind in range(3)]


def cluster_block(slide: OpenedSlide, column: int, row: int) -> list[list[list[float]]]:
    """Outlines of lymphocyte clusters, then of the others, in the TIL tiles whose corner lies in the block."""
    tiles = slide.til_tiles
    kinds: list[list[list[float]]] = [[], []]
    for x, y, size in tiles[(tiles[:, :2] // block_px(slide) == (column, row)).all(axis=1)]:
        for kind, outlines in zip(kinds, tile_clusters(slide, x, y, size), strict=True):
            kind += [outline.round(1).ravel().tolist() for outline in outlines]
    return kinds


def tile_clusters(slide: OpenedSlide, x_px: float, y_px: float, size_px: float) -> list[list[np.ndarray]]:
    """Found within one tile, as the TIL features find them."""
    cells = slide.cells_in(x_px, y_px, size_px)
    link_px = slide.tile_settings.link_um / (slide.image.mpp or 1)
    is_lymphocyte = cells[:, 3] == 0
    return [cluster_outlines(cells[chosen, :2], link_px) for chosen in (is_lymphocyte, ~is_lymphocyte)]
