from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.spatial import KDTree

from hpvscope.nets.cells import CellDetector
from hpvscope.slides import grid as grid_module
from hpvscope.slides.grid import Grid, cover
from hpvscope.slides.networks import Networks
from hpvscope.slides.quality import measure_quality
from hpvscope.slides.reader import open_slide
from hpvscope.slides.scan import scan_slide
from hpvscope.slides.settings import SlideSettings
from hpvscope.slides.tissue import Artifact
from hpvscope.slides.writer import write_pyramid
from tests.engine.slides.synthetic import TUMOR, draw_slide, rule_networks

RGB, CENTERS = draw_slide(1600, 1200, tissue=(100, 0, 1536, 1100), tumor=(512, 0, 1536, 700))


@pytest.fixture
def scan(tmp_path):
    def run(rgb, mpp=0.5, networks=None, block_px=2048, settings=None, **options):
        write_pyramid(tmp_path / "a.tif", rgb, mpp)
        with open_slide(tmp_path / "a.tif") as slide:
            return scan_slide(
                Grid.of(slide, block_px), networks or rule_networks(), settings or SlideSettings(), **options
            )

    return run


@pytest.fixture(scope="module")
def real_tissue(shared):
    with open_slide(shared / "imaging/wsi-formats/OS-1-detail.ome.tif") as slide:
        return slide.read(0, 0, 1024, 1024, 2)


def places(cells):
    return np.column_stack([cells["x"], cells["y"]])


def assert_same_points(found, expected, tolerance):
    distance, nearest = KDTree(expected).query(found)
    assert len(found) == len(expected) == len(set(nearest))
    assert distance.max() < tolerance


@pytest.mark.parametrize(("mpp", "block_px"), [(0.5, 256), (0.25, 512), (0.2527, 2048), (0.46, 384), (0.8, 512)])
def test_each_nucleus_is_found_once_in_the_slides_own_pixels(scan, mpp, block_px):
    zoom = 0.5 / mpp
    found = scan(cv2.resize(RGB, None, fx=zoom, fy=zoom), mpp, block_px=block_px)
    assert_same_points(places(found.cells), (CENTERS + 0.5) * zoom - 0.5, 0.8 * zoom)
    quality = measure_quality(found.masks, mpp)
    assert quality.tissue_mm2 == pytest.approx(0.718 * 0.55, rel=0.015)
    assert quality.tumor_mm2 == pytest.approx(0.512 * 0.35, rel=0.02)
    assert (quality.focus_share, quality.ink_share) == (1, 0)


def test_the_shipped_network_agrees_across_seams_on_real_tissue(scan, shared):
    with open_slide(shared / "imaging/wsi-formats/CMU-1-Small-Region.svs") as slide:
        rgb = slide.read(700, 800, 1024, 1024)
    networks = Networks(CellDetector.load())
    whole, cut = (scan(rgb, networks=networks, block_px=side).cells for side in (2048, 256))
    assert len(whole) > 200
    assert_same_points(places(cut), places(whole), 1)


@pytest.mark.parametrize(
    "change", [{"threads": 3}, {"block_px": 256}, {"networks": replace(rule_networks(), on_gpu=True)}]
)
def test_how_the_work_is_cut_changes_nothing(scan, change):
    one, other = scan(RGB, block_px=512), scan(RGB, **{"block_px": 512} | change)
    assert np.array_equal(np.sort(one.cells), np.sort(other.cells))
    assert np.array_equal(one.masks.tumor.pixels, other.masks.tumor.pixels)
    assert np.array_equal(one.embeddings[np.argsort(one.patches)], other.embeddings[np.argsort(other.patches)])


@pytest.mark.parametrize(
    ("patch_um", "corners"), [(256, [(512, 0), (1024, 0)]), (200, [(x, y) for x in (400, 800) for y in (0, 400)])]
)
def test_patches_are_at_least_half_tumor_and_show_their_own_place(scan, patch_um, corners):
    found = scan(RGB, block_px=256, settings=SlideSettings(patch_um=patch_um))
    kept = found.patches[found.patches["x_px"] < 1200]
    assert sorted(zip(kept["x_px"], kept["y_px"], strict=True)) == corners
    for (x, y, size, _), embedding in zip(found.patches, found.embeddings, strict=True):
        assert embedding == pytest.approx(RGB[y : y + size, x : x + size].mean(axis=(0, 1)), abs=1)


def test_outlines_replace_the_network_and_stop_at_the_tissue(scan):
    outline = shapely.box(0, 600, 600, 1200).difference(shapely.box(200, 700, 300, 800))
    masks = scan(RGB, networks=rule_networks(tumor=False), block_px=256, outlines=outline).masks
    assert measure_quality(masks, 0.5).tumor_mm2 == pytest.approx(0.25 * 0.25 - 0.05 * 0.05, rel=0.02)


def test_a_small_gap_in_a_nest_is_tumor_and_a_large_one_is_not(scan):
    rgb = RGB.copy()
    rgb[100:200, 700:800], rgb[300:600, 1000:1300] = RGB[800:900, 700:800], RGB[750:1050, 1000:1300]
    tumor = scan(rgb, block_px=256).masks.tumor
    assert tumor.holds(np.array([750, 1150]), np.array([150, 450])).tolist() == [True, False]


def test_masks_of_a_large_slide_are_coarser_and_measure_the_same(scan, monkeypatch):
    fine = scan(RGB).masks
    monkeypatch.setattr(grid_module, "_MAX_MASK_PX", 10_000)
    coarse = scan(RGB).masks
    assert (fine.tumor.downsample, coarse.tumor.downsample) == (4, 16)
    assert measure_quality(coarse, 0.5).tumor_mm2 == pytest.approx(measure_quality(fine, 0.5).tumor_mm2, rel=0.02)


@pytest.mark.parametrize("glass", [(243, 243, 243), (212, 205, 214), (225, 220, 195), (0, 0, 0)])
def test_glass_of_any_tint_is_no_tissue_and_reaches_no_network(scan, glass):
    rgb = np.full((2048, 2048, 3), glass, np.uint8)
    rgb[:256, :256] = rgb[-256:, -256:] = RGB[:256, 128:384]
    found = scan(rgb, networks=(networks := rule_networks()))
    quality = measure_quality(found.masks, 0.5)
    assert quality.tissue_mm2 == pytest.approx(2 * 0.128**2, rel=0.1)
    assert networks.cells.pixels_seen < 2.1 * 2 * 256**2


@pytest.mark.parametrize(
    ("transmits", "artifact"),
    [
        ((0.2, 0.6, 0.45), Artifact.INK),
        ((0.2, 0.35, 0.8), Artifact.INK),
        ((0.2, 0.2, 0.22), Artifact.INK),
        ((1.0, 0.2, 0.2), Artifact.BLOOD),
    ],
    ids=["green", "blue", "black", "red"],
)
def test_a_pen_stroke_over_real_tissue_is_masked_and_gives_no_cells(scan, real_tissue, transmits, artifact):
    rgb = real_tissue.copy()
    rgb[200:320] = rgb[200:320] * np.array(transmits)
    found = scan(rgb, networks=Networks(CellDetector.load()))
    assert (found.masks.quality.pixels[52:78] == artifact).mean() > 0.95
    assert not found.masks.quality.pixels[:42].any()
    assert not ((found.cells["y"] > 208) & (found.cells["y"] < 312)).any()
    assert (found.cells["y"] < 180).sum() > 50


def test_a_patch_with_ink_is_left_out(scan):
    rgb = RGB.copy()
    rgb[:100, 512:1024] = np.array(TUMOR) * (0.2, 0.7, 0.45)
    assert scan(rgb).patches["x_px"].tolist() == [1024]


@pytest.mark.parametrize("sigma_um", [1.5, 4, 10])
def test_blur_in_real_tissue_is_masked_and_measured(scan, real_tissue, sigma_um):
    rgb = real_tissue.copy()
    rgb[:, 384:] = cv2.GaussianBlur(rgb, (0, 0), 2 * sigma_um)[:, 384:]
    found = scan(rgb)
    quality = measure_quality(found.masks, 0.5)
    assert quality.focus_share == pytest.approx(0.75, abs=0.02)
    assert "of the tissue is in focus" in quality.problem(0.9)
    assert quality.problem(0.7) is None
    assert found.cells["x"].max() < 384


def test_sharp_real_tissue_is_kept_whole(scan, shared):
    networks = Networks()
    for path in sorted((shared / "imaging/brca-m2c/images").iterdir())[::6]:
        rgb = np.asarray(Image.open(path).convert("RGB"))
        quality = measure_quality(scan(rgb, networks=networks).masks, 0.5)
        assert quality.focus_share > 0.97
        assert quality.tissue_mm2 > 0.95 * (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) <= 220).sum() * 0.25e-6


def test_macenko_evens_out_a_paler_stain(scan, real_tissue):
    pale = (255 * (real_tissue / 255) ** 0.75).astype(np.uint8)
    gaps = []
    for stain in ("none", "macenko"):
        options = {"settings": SlideSettings(stain=stain), "outlines": shapely.box(0, 0, 512, 512)}
        one, other = (scan(rgb, networks=rule_networks(tumor=False), **options) for rgb in (real_tissue, pale))
        gaps.append(np.abs(one.embeddings - other.embeddings).max())
    assert gaps[1] < gaps[0] / 3


@given(arrays(bool, (11, 16)), st.sampled_from([0, 16, 64]))
def test_windows_cover_every_wanted_square_once(wanted, margin_px):
    times = np.zeros(wanted.shape, int)
    for window in cover(wanted, 64, margin_px, 640):
        times[window.slices(64)] += 1
    assert (times[wanted] == 1).all()
    assert times.max() <= 1
