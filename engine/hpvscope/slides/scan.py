"""One pass over a slide, block by block. Only coarse masks, points and embeddings outlive their block."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from hpvscope.progress import Progress, no_progress
from hpvscope.slides.blocks import CELL, BlockMeasurer, BlockResult
from hpvscope.slides.grid import Box, Grid
from hpvscope.slides.masks import Mask
from hpvscope.slides.networks import Encoder, Networks
from hpvscope.slides.patches import PATCH, PatchLayout, PatchReader
from hpvscope.slides.settings import SlideSettings
from hpvscope.slides.survey import slide_stain, survey
from hpvscope.slides.tissue import BINNING, Flags, shrink

_GPU_PATCH_BATCH = 64
# The network leaves out a cluster of lymphocytes inside a nest, and those are the ones that infiltrate the tumor.
_MAX_HOLE_UM2 = 5000
# Each thread on the CPU holds a network's activations, about 130 MB; this many stay within 3 GB.
_MAX_CPU_THREADS = 8


@dataclass(frozen=True)
class SlideMasks:
    tissue: Mask
    tumor: Mask
    quality: Mask

    @classmethod
    def blank(cls, grid: Grid) -> "SlideMasks":
        shape = math.ceil(grid.height / grid.mask_step), math.ceil(grid.width / grid.mask_step)
        return cls(*(Mask(np.zeros(shape, np.uint8), grid.mask_downsample) for _ in range(3)))


@dataclass(frozen=True)
class Scan:
    masks: SlideMasks
    cells: np.ndarray  # of CELL, block by block
    patches: np.ndarray  # of PATCH
    embeddings: np.ndarray


def scan_slide(
    grid: Grid,
    networks: Networks,
    settings: SlideSettings,
    outlines: shapely.Geometry | None = None,
    threads: int = 1,
    progress: Progress = no_progress,
) -> Scan:
    """Raises NotScorable if the slide is not H&E. `outlines` stand in for the tumor network.

    Each thread decodes and measures whole blocks, so decoding overlaps inference and the result is the same for
    any number of threads.
    """
    cv2.setNumThreads(1)
    threads = threads if networks.on_gpu else min(threads, _MAX_CPU_THREADS)
    found = survey(grid)
    stain = slide_stain(grid, found) if settings.stain == "macenko" else None
    masks = SlideMasks.blank(grid)
    if outlines is not None:
        masks = replace(masks, tumor=masks.tumor.filled(outlines))
    measure = BlockMeasurer(grid, networks, found.glass, stain)
    cells = [np.empty(0, CELL)]
    pool = ThreadPoolExecutor(threads)
    try:
        embedder = _Embedder(pool, networks, PatchReader(grid, stain), PatchLayout(grid, settings.patch_um))
        blocks = grid.blocks()
        results = _in_order(pool, measure, [block for block in blocks if block in found.occupied], threads + 1)
        for block in blocks:
            if block in found.occupied:
                result = next(results)
                _paste(masks, block, result, grid.mask_step)
                cells.append(result.cells)
                progress(grid.slide.path.name, len(cells) - 1, len(found.occupied))
            else:
                masks.tumor.pixels[block.slices(grid.mask_step)] = 0
            embedder.add(block, masks)
        patches, embeddings = embedder.finish()
    finally:
        pool.shutdown(cancel_futures=True)
    if outlines is None:
        masks.tumor.fill_holes(_MAX_HOLE_UM2 / grid.slide_mpp**2, masks.tissue)
    return Scan(masks, np.concatenate(cells), patches, embeddings)


def _in_order(
    pool: ThreadPoolExecutor, measure: Callable[[Box], BlockResult], blocks: Sequence[Box], ahead: int
) -> Iterator[BlockResult]:
    """As `pool.map`, which would queue every block before any patch and hold all the results."""
    running: deque[Future[BlockResult]] = deque()
    for block in blocks:
        running.append(pool.submit(measure, block))
        if len(running) >= ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _paste(masks: SlideMasks, block: Box, result: BlockResult, step: int) -> None:
    where = block.slices(step)
    height, width = masks.tissue.pixels[where].shape
    factor = step // BINNING

    def majority(flags: Flags) -> Flags:
        return shrink(flags.view(np.uint8) * np.uint8(255), factor)[:height, :width] > 127

    tissue = majority(result.tissue.tissue)
    tumor = masks.tumor.pixels[where] > 0 if result.tumor is None else majority(result.tumor)
    artifact = result.tissue.artifact[factor // 2 :: factor, factor // 2 :: factor][:height, :width]
    masks.tissue.pixels[where] = tissue * np.uint8(255)
    masks.tumor.pixels[where] = (tumor & tissue) * np.uint8(255)
    masks.quality.pixels[where] = artifact * ~tissue


class _Embedder:
    def __init__(self, pool: ThreadPoolExecutor, networks: Networks, reader: PatchReader, layout: PatchLayout) -> None:
        self._pool, self._encoder, self._reader, self._layout = pool, networks.encoder, reader, layout
        self._batch = _GPU_PATCH_BATCH if networks.on_gpu else 4
        self._rows: list[tuple[int, int, int, float]] = []
        self._jobs: list[Future[np.ndarray]] = []

    def add(self, block: Box, masks: SlideMasks) -> None:
        if self._encoder:
            self._rows += self._layout.ending_in(block, masks.tumor, masks.quality)
            self._submit(self._encoder, len(self._rows) // self._batch)

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        if self._encoder:
            self._submit(self._encoder, math.ceil(len(self._rows) / self._batch))
        none = np.empty((0, self._encoder.dimension if self._encoder else 1), np.float32)
        return np.array(self._rows, PATCH), np.concatenate([none, *(job.result() for job in self._jobs)])

    def _submit(self, encoder: Encoder, batches: int) -> None:
        for index in range(len(self._jobs), batches):
            rows = self._rows[index * self._batch : (index + 1) * self._batch]
            self._jobs.append(self._pool.submit(self._embed, encoder, rows))

    def _embed(self, encoder: Encoder, rows: list[tuple[int, int, int, float]]) -> np.ndarray:
        return encoder.embed(np.stack([self._reader.read(x, y, size, encoder.input_px) for x, y, size, _ in rows]))
