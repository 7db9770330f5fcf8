"""A slide's figures, and the verdict on whether it can be scored."""

from typing import Any

import numpy as np

from hpvscope.pipeline.slide_keys import SlideTask
from hpvscope.pipeline.slide_tiles import LYMPHOCYTE
from hpvscope.slides.grid import Grid
from hpvscope.slides.patches import MIN_TUMOR_SHARE
from hpvscope.slides.quality import measure_quality
from hpvscope.slides.reader import ICC_POLICY, Slide
from hpvscope.slides.scan import SlideMasks
from hpvscope.slides.summary import SlideSummary


def unmeasured(task: SlideTask, slide: Slide, reason: str) -> SlideSummary:
    return SlideSummary(status="not scorable", reason=reason, **_facts(task, slide))


def summarize(
    task: SlideTask, grid: Grid, masks: SlideMasks, cells: np.ndarray, n_patches: int, tile_is_used: np.ndarray
) -> SlideSummary:
    quality = measure_quality(masks, grid.slide_mpp)
    reason = quality.problem(task.settings.min_focus)
    if reason is None and not len(cells):
        reason = "No nuclei were found in the tissue."
    lymphocytes = cells[cells["label"] == LYMPHOCYTE]
    n_tiles = int(np.count_nonzero(tile_is_used))
    return SlideSummary(
        status="not scorable" if reason else "scored",
        reason=reason,
        no_patches_reason=None if n_patches else reason or _why_no_patches(task, quality.tumor_mm2),
        no_tiles_reason=None if n_tiles else reason or _why_no_tiles(task, len(tile_is_used)),
        mask_downsample=masks.tissue.downsample,
        n_cells=len(cells),
        n_lymphocytes=len(lymphocytes),
        n_lymphocytes_in_tumor=int(np.count_nonzero(masks.tumor.holds(lymphocytes["x"], lymphocytes["y"]))),
        n_tiles=n_tiles,
        n_patches=n_patches,
        **vars(quality),
        **_facts(task, grid.slide),
    )


def _facts(task: SlideTask, slide: Slide) -> dict[str, Any]:
    names = "width_px", "height_px", "mpp", "mpp_source", "reader", "simulated", "has_icc_profile"
    return {name: getattr(slide, name) for name in names} | {
        "icc_policy": ICC_POLICY,
        "stain": task.settings.stain,
        "tumor_source": "network" if task.annotation is None else "outlines",
    }


def _why_no_patches(task: SlideTask, tumor_mm2: float) -> str:
    if tumor_mm2 == 0:
        return "No tumor was found." if task.annotation is None else "The outlines hold no tumor tissue."
    return (
        f"Too little tumor ({tumor_mm2:.2g} mm²): no {task.settings.patch_um:g} µm patch is at least "
        f"{MIN_TUMOR_SHARE:.0%} tumor and free of ink."
    )


def _why_no_tiles(task: SlideTask, n_with_tissue: int) -> str:
    tiles = task.tiles
    if n_with_tissue == 0:
        return f"No {tiles.tile_um:g} µm tile is at least {tiles.min_tissue:.0%} tissue."
    return "No tile with enough tissue " + ("is in or beside tumor." if tiles.region == "tumor" else "has nuclei.")
