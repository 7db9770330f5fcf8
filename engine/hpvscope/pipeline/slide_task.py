"""From one slide file to its stored products. This is the task that local and cluster workers run."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hpvscope.errors import NotScorable
from hpvscope.nets.cells import LABELS
from hpvscope.pipeline.slide_keys import SlideFiles, SlideTask, slide_files
from hpvscope.pipeline.slide_networks import load_networks
from hpvscope.pipeline.slide_summary import summarize, unmeasured
from hpvscope.pipeline.slide_tiles import TILE, measure_tiles, tile_table
from hpvscope.progress import Progress, no_progress
from hpvscope.slides.annotations import tumor_on_slide
from hpvscope.slides.blocks import CELL
from hpvscope.slides.grid import Grid
from hpvscope.slides.masks import QUALITY_PALETTE, Mask
from hpvscope.slides.patches import PATCH
from hpvscope.slides.reader import open_slide
from hpvscope.slides.scan import SlideMasks, scan_slide
from hpvscope.slides.settings import SlideSettings
from hpvscope.slides.summary import SlideSummary
from hpvscope.slides.tables import patch_table, read_cells, write_cells, write_table

__all__ = ["SlideTask", "prepare", "process_slide"]


def prepare(settings: SlideSettings, device: str) -> None:
    """Download and export the networks once, and fail here rather than on every slide if one cannot be loaded."""
    load_networks(settings, device)


def process_slide(
    task: SlideTask, device: str = "cpu", threads: int = 1, progress: Progress = no_progress
) -> SlideSummary:
    """Compute the products that are missing. The summary is written last; every file appears whole or not at all."""
    files = slide_files(task)
    if files.complete():
        return SlideSummary.load(files.summary)
    with open_slide(task.path, task.mpp) as slide:
        try:
            grid = Grid.of(slide)
            if not all(path.is_file() for path in _scanned(files)):
                _scan(task, files, grid, device, threads, progress)
            summary = _finish(task, files, grid)
        except NotScorable as refusal:
            _write_empty(files)
            summary = unmeasured(task, slide, str(refusal))
    summary.save(files.summary)
    return summary


def _scanned(files: SlideFiles) -> tuple[Path, ...]:
    return files.tissue, files.quality, files.tumor, files.cells, files.patches


def _scan(task: SlideTask, files: SlideFiles, grid: Grid, device: str, threads: int, progress: Progress) -> None:
    outlines = task.annotation and tumor_on_slide(task.annotation, grid.slide, task.settings.tumor_classes)
    networks = load_networks(
        task.settings,
        device,
        cells=not files.cells.is_file(),
        tumor=outlines is None and not (files.tumor.is_file() and files.patches.is_file()),
        encoder=not files.patches.is_file(),
    )
    scan = scan_slide(grid, networks, task.settings, outlines, threads, progress)
    if networks.cells:
        write_cells(files.cells, scan.cells, LABELS)
    _write_masks(files, scan.masks)
    if networks.encoder:
        write_table(files.patches, patch_table(scan.patches, scan.embeddings))


def _finish(task: SlideTask, files: SlideFiles, grid: Grid) -> SlideSummary:
    """From the stored files alone, so that a resumed run ends as an unbroken one does."""
    masks = SlideMasks(*(Mask.load(path, grid.mask_downsample) for path in (files.tissue, files.tumor, files.quality)))
    cells = read_cells(files.cells, LABELS)
    if not files.tiles.is_file():
        write_table(files.tiles, measure_tiles(grid, masks, cells, task.tiles))
    with pq.ParquetFile(files.tiles) as tiles:
        tile_is_used = tiles.read(["used"])["used"].to_numpy()
    return summarize(task, grid, masks, cells, pq.read_metadata(files.patches).num_rows, tile_is_used)


def _write_masks(files: SlideFiles, masks: SlideMasks) -> None:
    for path, mask, palette in (
        (files.tissue, masks.tissue, ()),
        (files.quality, masks.quality, QUALITY_PALETTE),
        (files.tumor, masks.tumor, ()),
    ):
        if not path.is_file():
            mask.save(path, palette)


def _write_empty(files: SlideFiles) -> None:
    _write_masks(files, SlideMasks(*[Mask(np.zeros((1, 1), np.uint8), 1)] * 3))
    write_cells(files.cells, np.empty(0, CELL), LABELS)
    write_table(files.patches, patch_table(np.empty(0, PATCH), np.empty((0, 1), np.float32)))
    write_table(files.tiles, tile_table(np.empty(0, TILE), np.empty(0)))
