import json
from dataclasses import replace

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely

from hpvscope.errors import InputError
from hpvscope.pipeline import slide_task
from hpvscope.pipeline.slide_keys import SlideTask, slide_files
from hpvscope.pipeline.slide_task import process_slide
from hpvscope.slides.masks import Mask
from hpvscope.slides.qupath import write_geojson
from hpvscope.slides.settings import SlideSettings
from hpvscope.slides.summary import SlideSummary
from hpvscope.slides.writer import write_pyramid
from hpvscope.til import FEATURE_NAMES, tile_features
from hpvscope.til.settings import TileSettings
from tests.engine.slides.synthetic import draw_slide, rule_networks

# Three whole tiles in a row, the first of them tumor, then half a tile of tissue.
RGB, CENTERS = draw_slide(4096, 1024, tissue=(0, 0, 3584, 1024), tumor=(0, 0, 1024, 1024))


@pytest.fixture
def asked(monkeypatch):
    """The networks that each pass asked for; rule-based ones answer."""
    passes = []

    def load(settings, device, **wanted):
        passes.append({name for name, is_wanted in wanted.items() if is_wanted})
        return rule_networks(**wanted)

    monkeypatch.setattr(slide_task, "load_networks", load)
    return passes


def task_for(folder, rgb=RGB, mpp=0.5):
    write_pyramid(folder / "a.tif", rgb, mpp)
    return SlideTask(folder / "a.tif", folder / "cache", SlideSettings(), TileSettings())


def outlined(task, region):
    write_geojson(task.path.with_suffix(".geojson"), outlines=region)
    return replace(task, annotation=task.path.with_suffix(".geojson"))


def test_products_match_what_was_drawn(tmp_path, asked):
    task = task_for(tmp_path)
    summary, files = process_slide(task), slide_files(task)
    assert summary == SlideSummary.load(files.summary)
    assert (summary.status, summary.n_cells, summary.n_patches, summary.n_tiles) == ("scored", len(CENTERS), 4, 2)
    assert summary.n_lymphocytes_in_tumor == pytest.approx((CENTERS[:, 0] < 1024).sum(), abs=10)
    assert (summary.tissue_mm2, summary.tumor_mm2) == pytest.approx((3.5 * 0.512**2, 0.512**2), rel=0.01)
    tiles = pq.read_table(files.tiles).to_pylist()
    assert [(tile["x_px"], tile["used"]) for tile in tiles] == [(0, True), (1024, True), (2048, False)]

    cells = pq.read_table(files.cells)
    xy = np.column_stack([cells["x"], cells["y"]]).astype(float) + 0.5 - (1024, 0)
    xy = 2 * xy[(xy[:, 0] >= 0) & (xy[:, 0] < 1024)]
    expected = tile_features(xy, np.empty((0, 2)), np.full(len(xy), 20 * 16), 2048**2)
    np.testing.assert_allclose([tiles[1][name] for name in FEATURE_NAMES], list(expected.values()))


def test_each_change_redoes_only_what_depends_on_it(tmp_path, asked):
    task = task_for(tmp_path)
    process_slide(task)
    asked.clear()
    moved = replace(task, path=task.path.rename(tmp_path / "moved.tif"))
    process_slide(moved)
    assert process_slide(replace(moved, tiles=TileSettings(region="tissue"))).n_tiles == 3
    process_slide(replace(moved, settings=SlideSettings(min_focus=0.5)))
    assert asked == []

    assert process_slide(replace(moved, settings=SlideSettings(patch_um=128))).n_patches == 16
    corrected = process_slide(outlined(moved, shapely.box(2560, 0, 3072, 512)))
    assert (corrected.tumor_source, corrected.n_patches, corrected.n_cells) == ("outlines", 1, len(CENTERS))
    assert asked == [{"tumor", "encoder"}, {"encoder"}]
    assert not set(slide_files(replace(moved, mpp=0.4)).paths()) & set(slide_files(moved).paths())


def test_resuming_with_any_file_missing_gives_the_same_files(tmp_path, asked):
    task = task_for(tmp_path, RGB[:, :1200])
    process_slide(task)
    contents = {path: path.read_bytes() for path in slide_files(task).paths()}
    for path in contents:
        path.unlink()
        process_slide(task)
        assert {path: path.read_bytes() for path in contents} == contents


@pytest.mark.parametrize(
    ("rgb", "mpp", "reason", "is_measured"),
    [
        (RGB[:600, :600], None, "does not state", False),
        (RGB[:600, :600], 2.0, "too coarse", False),
        (RGB[:, 3600:], 0.5, "No tissue", True),
        (cv2.GaussianBlur(RGB[:640, :640], (0, 0), 5), 0.5, "in focus", True),
    ],
)
def test_not_scorable_has_a_reason(tmp_path, asked, rgb, mpp, reason, is_measured):
    task = task_for(tmp_path, rgb, mpp)
    summary = process_slide(task)
    assert summary.status == "not scorable"
    assert reason in summary.reason
    assert (summary.n_cells is not None) == is_measured
    assert slide_files(task).complete()


def test_a_slide_without_tumor_keeps_its_cells_and_says_why_it_has_no_patches(tmp_path, asked):
    summary = process_slide(task_for(tmp_path, RGB[:, 1100:2200]))
    assert (summary.status, summary.no_patches_reason) == ("scored", "No tumor was found.")
    assert "beside tumor" in summary.no_tiles_reason
    assert summary.n_cells > 1000


def test_outlines_of_another_slide_are_refused(tmp_path, asked):
    with pytest.raises(InputError, match=r"outside a\.tif"):
        process_slide(outlined(task_for(tmp_path, RGB[:, :600]), shapely.box(9000, 0, 9900, 900)))


def test_a_newer_summary_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer hpvscope"):
        SlideSummary.load(tmp_path / "summary.json")


def test_real_skin_with_the_shipped_networks(shared, tmp_path):
    task = SlideTask(shared / "imaging/wsi-formats/CMU-1-Small-Region.svs", tmp_path, SlideSettings(), TileSettings())
    summary, files = process_slide(task), slide_files(task)
    cells = pq.read_table(files.cells)
    tissue = Mask.load(files.tissue, summary.mask_downsample)
    assert (summary.status, summary.mpp, summary.simulated) == ("scored", 0.499, False)
    assert 0.5 < summary.tissue_mm2 < 0.65
    assert summary.n_cells > 800
    assert tissue.holds(cells["x"].to_numpy(), cells["y"].to_numpy()).mean() > 0.98
