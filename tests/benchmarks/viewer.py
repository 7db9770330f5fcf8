"""The viewer on a slide of 100,000 x 100,000 px with a million cells, beside one of 4,096 px at the same density."""

import statistics
import time

import imagecodecs
import numpy as np
import polars as pl
import tifffile
from playwright.sync_api import sync_playwright
from scipy import ndimage

from tests.benchmarks.measure import Row
from tests.browser.driving import at_rest, launch_chromium, running_server
from tests.dashboard.slide_studies import write_study

MPP = 0.25
CELLS_PER_MM2 = 1600  # a million on the large slide
PAN = """async (root) => {
    const viewport = root.viewer.osd.viewport, frames = [];
    for (let frame = 0; frame < 120; frame++) {
        const step = viewport.getBounds().width / 200 * (frame < 60 ? 1 : -1);
        viewport.panBy(new OpenSeadragon.Point(step, step / 2), true);
        frames.push(await new Promise(requestAnimationFrame));
    }
    return frames.slice(1).map((at, index) => (at - frames[index]) / 1000);
}"""


def run(scratch):
    small, large = (_measure(simulated_study(scratch / f"viewer-{side}", side)) for side in (4096, 100_000))
    for work, seconds in large.items():
        yield Row(f"Viewer, 100,000 px slide: {work}", seconds, "a 4,096 px slide", small[work])


def _measure(folder):
    seconds = {}
    with running_server(folder, folder / "log.txt") as server, sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page(viewport={"width": 1920, "height": 1080})
        server.open(page, "slides?slides_tab=quality")

        def timed(work, act):
            start = time.perf_counter()
            act()
            at_rest(page)
            seconds[work] = time.perf_counter() - start - 0.3  # what `at_rest` waits to be sure

        def pan(work):
            seconds[work] = statistics.mean(page.locator(".slide-viewer").evaluate(PAN))

        timed("first view", page.get_by_text("One slide").click)
        pan("a frame of panning the heatmap")
        timed("TIL density", page.get_by_role("button", name="TIL density").click)
        page.get_by_label("Cells", exact=True).check()
        page.get_by_label("Clusters", exact=True).check()
        timed("going to a patch", page.get_by_title("Go to this patch").first.click)
        pan("a frame of panning cells and clusters")
    return seconds


def simulated_study(folder, side_px):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    _write_repeating_slide(folder / "slide.tif", side_px, random)
    n_cells = round(CELLS_PER_MM2 * (side_px * MPP / 1000) ** 2)
    cells = pl.DataFrame(
        {
            "x": random.uniform(0, side_px, n_cells),
            "y": random.uniform(0, side_px, n_cells),
            "label": random.choice(["lymphocyte", "tumor", "other"], n_cells),
            "area_um2": random.uniform(20, 60, n_cells),
        }
    )
    blobs = ndimage.zoom(random.random((25, 25)), side_px / 32 / 25, order=1)
    masks = [np.uint8(255) * (blobs > 0.1), np.uint8(255) * (blobs > 0.5), np.uint8(1) * (blobs < 0.1)]
    patches = _grid(side_px, 1024)
    patches = patches.with_columns(logit=random.normal(0, 2, len(patches)))
    write_study(
        folder, (side_px, side_px), MPP, 32, masks, cells, patches, _grid(side_px, 2048).with_columns(used=True)
    )
    return folder


def _grid(side_px, size_px):
    x, y = np.meshgrid(*[np.arange(0, side_px - size_px + 1, size_px)] * 2)
    return pl.DataFrame({"x_px": x.ravel(), "y_px": y.ravel(), "size_px": size_px})


def _write_repeating_slide(path, side_px, random):
    """Every tile points at the same JPEG, so the file is small and costs as much to decode as a scan."""
    noise = ndimage.gaussian_filter(random.normal(0, 150, (256, 256)), 2, mode="wrap")
    jpeg = imagecodecs.jpeg8_encode((noise[..., None] + (200, 140, 190)).clip(0, 255).astype(np.uint8), level=85)
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (each for each in (1, 4, 16, 32) if side_px // each >= 512):
            side, per_cm = side_px // downsample, 1e4 / MPP / downsample
            tiles = [jpeg] + [b"0"] * ((-(-side // 256)) ** 2 - 1)
            tiff.write(
                iter(tiles), shape=(side, side, 3), dtype="uint8", tile=(256, 256), compression="jpeg",
                photometric="rgb", subfiletype=int(downsample > 1), resolution=(per_cm, per_cm),
                resolutionunit="CENTIMETER", metadata=None,
            )  # fmt: skip
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page in tiff.pages:
            for name in ("TileOffsets", "TileByteCounts"):
                values = page.tags[name].value
                page.tags[name].overwrite([values[0]] * len(values))
