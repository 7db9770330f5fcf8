"""The viewer in a real browser. Positions are read from the pixels that it draws."""

import json
import shutil
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy import ndimage

from hpvscope import open_study
from tests.browser.driving import at_rest, choose_layer, settle
from tests.commands import hpvscope
from tests.dashboard.slide_studies import MPP, PATIENT, landmark_study


@pytest.fixture(scope="module")
def landmarks(tmp_path_factory):
    return landmark_study(tmp_path_factory.mktemp("landmarks"))


@pytest.fixture(scope="module")
def skin(shared, tmp_path_factory):
    """A real slide through the real pipeline."""
    folder = tmp_path_factory.mktemp("skin")
    (folder / "slides").mkdir()
    shutil.copy(shared / "imaging" / "wsi-formats" / "CMU-1-Small-Region.svs", folder / "slides")
    (folder / "study.toml").write_text('[[cohort]]\nname = "Skin"\nslides = "slides"\n')
    hpvscope("run", folder)
    return folder


def on_screen(page, opacity):
    """What the user sees of the slide, without the buttons and labels over it."""
    page.get_by_label("Opacity").fill(str(opacity))
    hidden = ".sv-tools, .sv-scale-bar, .sv-message, .navigator { visibility: hidden }"
    return np.asarray(Image.open(BytesIO(page.locator(".sv-tissue").screenshot(style=hidden))).convert("RGB"), int)


def edges(marked):
    """Those of the largest marked region."""
    regions, _ = ndimage.label(marked)
    return np.array(Image.fromarray(regions == np.bincount(regions[marked]).argmax()).getbbox())


def view_of(page):
    return page.locator(".slide-viewer").evaluate("(root) => root.viewer.view")


def test_layers_cells_and_scale_bar_line_up_with_a_landmark(serve, page, landmarks):
    serve(landmarks).open(page, "slides")
    at_rest(page)
    for zoomed in (False, True):
        if zoomed:
            page.get_by_title("Go to this patch").first.click()
        for layer, color in (("Tumor", (213, 94, 0)), ("HPV heatmap", (178, 24, 43))):
            choose_layer(page, layer)
            landmark = edges(abs(on_screen(page, 0) - (40, 20, 60)).max(axis=2) < 90)
            drawn = edges(abs(on_screen(page, 1) - color).max(axis=2) < 60)
            assert drawn == pytest.approx(landmark, abs=1)
        bar = page.locator(".sv-scale-bar")
        um_per_px = float(bar.inner_text().removesuffix(" µm")) / bar.bounding_box()["width"]
        assert landmark[2] - landmark[0] == pytest.approx(512 * MPP / um_per_px, abs=2)

    page.get_by_label("Cells", exact=True).check()
    at_rest(page)
    lymphocytes = abs(on_screen(page, 0) - (0, 229, 255)).max(axis=2) < 80
    marks = ndimage.find_objects(ndimage.label(lymphocytes)[0])
    centers = np.array([((x.start + x.stop) / 2, (y.start + y.stop) / 2) for y, x in marks])
    assert len(centers) == 256
    assert centers.mean(axis=0) == pytest.approx((landmark[:2] + landmark[2:]) / 2, abs=1)


def test_no_control_and_no_rerun_moves_the_view(serve, page, landmarks):
    serve(landmarks).open(page, "slides")
    at_rest(page)
    whole = view_of(page)
    page.get_by_title("Zoom in").click()
    at_rest(page)
    zoomed = view_of(page)
    assert zoomed["scale"] == pytest.approx(2 * whole["scale"])
    choose_layer(page, "TIL density")
    page.get_by_label("Opacity").fill("0.3")
    page.get_by_label("Cells", exact=True).check()
    page.get_by_label("Clusters", exact=True).check()
    page.get_by_test_id("stSidebar").get_by_role("slider").press("ArrowRight")
    settle(page)
    at_rest(page)
    assert view_of(page) == zoomed
    expect(page.locator(".sv-legends")).to_contain_text("Lymphocytes per mm²")


def test_flags_refusals_and_markup_in_ids_show_as_text(serve, page, landmarks):
    serve(landmarks).open(page, "slides")
    expect(page.get_by_text("Only 3 patches")).to_be_visible()
    assert PATIENT in page.get_by_test_id("stMain").get_by_role("combobox").input_value()
    page.locator(".st-key-slides_first_chevron_right button:visible").click()
    expect(page.get_by_text("This slide enters no score. The file is damaged.")).to_be_visible()
    assert "P2" not in page.url
    page.get_by_text("Quality of all slides").click()
    expect(page.get_by_text("2 slides in the study: 1 refused, 1 scored")).to_be_visible()
    page.get_by_role("row").filter(has_text=PATIENT).get_by_role("button", name="Open").click()
    expect(page.get_by_text("Only 3 patches")).to_be_visible()


def test_til_density_lines_up_with_real_tissue(serve, page, skin):
    serve(skin).open(page, "slides")
    at_rest(page)
    expect(page.get_by_text("Why there is no HPV score")).to_be_visible()
    expect(page.get_by_role("button", name="TIL density")).to_have_attribute("aria-pressed", "true")
    plain, layered = on_screen(page, 0), on_screen(page, 1)
    stained = ndimage.gaussian_filter(np.ptp(plain, axis=2).astype(float), 1) > 20
    covered = (plain != layered).any(axis=2)

    def overlap(shift):
        moved = np.roll(covered, shift, axis=(0, 1))
        return (moved & stained).sum() / (moved | stained).sum()

    shifts = [(down, across) for down in range(-6, 7) for across in range(-6, 7)]
    best = max(shifts, key=overlap)
    print(f"overlap {overlap((0, 0)):.3f}, best shift {best}")
    assert overlap((0, 0)) > 0.85
    assert np.abs(best).max() <= 1

    study, view = open_study(skin), view_of(page)
    cells = pl.read_parquet(study.slide(study.table("slides")["slide_id"][0]).files.cells)
    x, y = (cells.filter(label="lymphocyte").select("x", "y").to_numpy() * view["scale"] + (view["x"], view["y"])).T
    darkness = 255 - layered[..., 0]
    assert np.median(darkness[y.astype(int), x.astype(int)]) > np.percentile(darkness[covered], 75)

    page.get_by_role("button", name="For QuPath").click()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Cells").click()
    assert saved.value.suggested_filename == "CMU-1-Small-Region.cells.geojson"
    assert len(json.loads(saved.value.path().read_bytes())["features"]) == len(cells)


def test_demo_patches_gradcam_and_two_slides(serve, page, demo_study):
    serve(demo_study).open(page, "slides")
    at_rest(page)
    slide_id = page.locator(".slide-viewer").evaluate("(root) => root.viewer.slide.url.split('/').pop()")
    highest = open_study(demo_study).table("patch_scores", slide_id=slide_id)["logit"].max()
    shown = f"{highest:+.2f}".replace("-", "−")
    patch = page.get_by_title("Go to this patch").first
    expect(patch).to_have_text(shown)
    patch.click()
    at_rest(page)
    page.locator(".sv-stage").hover()
    expect(page.locator(".sv-message")).to_have_text(f"Patch score {shown}")

    page.get_by_label("Grad-CAM").check()
    expect(page.get_by_text("Red raised the score")).to_be_visible(timeout=120_000)
    strongest = "(c) => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some((value) => value > 100)"
    assert patch.locator("canvas").evaluate(strongest)

    page.get_by_text("Side by side").click()
    expect(page.locator(".slide-viewer")).to_have_count(2)
    at_rest(page)
    assert len(set(page.locator(".slide-viewer").evaluate_all("(all) => all.map((r) => r.viewer.slide.url)"))) == 2


def test_an_example_tile_opens_at_its_place(serve, page, demo_study):
    serve(demo_study).open(page, "tils?tils_tab=tiles")
    page.locator("[class*=st-key-tile_high_0] button:visible").click()
    at_rest(page)
    shown = page.locator(".slide-viewer").evaluate("({ viewer }) => viewer.slide.url.split('/').pop()")
    view = view_of(page)
    center = [(view[extent] / 2 - view[axis]) / view["scale"] for axis, extent in (("x", "width"), ("y", "height"))]
    tiles = open_study(demo_study).table("til_examples", slide_id=shown, end="high", rank=0)
    centers = tiles.select(pl.col("x_px", "y_px") + pl.col("size_px") / 2).to_numpy()
    assert abs(centers - center).max(axis=1).min() < 2
    expect(page.get_by_role("button", name="TIL density")).to_have_attribute("aria-pressed", "true")
