import csv
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from hpvscope.pipeline.slide_predict import output_stems, predict_image
from hpvscope.slides.annotations import read_annotations, tumor_region
from hpvscope.slides.settings import SlideSettings
from tests.engine.slides.synthetic import draw_slide, rule_networks


def read_cells(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("width", "height", "mpp"), [(333, 507, 0.5), (2301, 77, 0.5), (450, 301, 0.25)])
def test_outputs_cover_an_image_of_any_size_in_its_own_pixels(tmp_path, width, height, mpp):
    rgb, centers = draw_slide(width, height, tumor=(width // 2, 0, width, height))
    zoom = round(0.5 / mpp)
    Image.fromarray(cv2.resize(rgb, None, fx=zoom, fy=zoom)).save(tmp_path / "a.png")
    predict_image(tmp_path / "a.png", tmp_path, "a", rule_networks(encoder=False), SlideSettings(), mpp)
    cells = read_cells(tmp_path / "a.cells.csv")
    assert list(cells[0]) == ["x", "y", "label", "area_um2"]
    assert len(cells) == len(centers) == len(read_annotations(tmp_path / "a.cells.geojson"))
    assert np.mean([float(cell["x"]) for cell in cells]) == pytest.approx(
        (centers[:, 0].mean() + 0.5) * zoom - 0.5, abs=0.2
    )
    tumor = np.asarray(Image.open(tmp_path / "a.tumor.png"))
    assert tumor.shape == (height * zoom, width * zoom)
    assert (tumor[:, width * zoom // 2 :] == 255).mean() > 0.9
    assert (tumor[:, : width * zoom // 2] == 0).mean() > 0.95
    assert tumor_region(tmp_path / "a.tumor.geojson").area == pytest.approx((tumor > 0).sum(), rel=0.06)


@pytest.mark.parametrize("side", [1, 300])
def test_glass_gives_empty_results(tmp_path, side):
    Image.new("RGB", (side, side), "white").save(tmp_path / "a.png")
    predict_image(tmp_path / "a.png", tmp_path, "a", rule_networks(encoder=False), SlideSettings(), 0.5)
    assert (tmp_path / "a.cells.csv").read_text() == "x,y,label,area_um2\n"
    assert tumor_region(tmp_path / "a.tumor.geojson").is_empty


def test_stems_never_collide():
    names = ["x/a.png", "y/a.png", "x/A.jpg", "a-2.png", "x/a.png", "a.cells.png"]
    assert list(output_stems([Path(name) for name in names]).values()) == ["a", "a-3", "A-4", "a-2", "a.cells"]


def test_one_bad_image_does_not_lose_the_others(shared, tmp_path):
    (tmp_path / "broken.svs").write_text("not a slide")
    real = shared / "imaging/wsi-formats/OS-1-detail.ome.tif"
    Image.new("RGB", (50, 50), "pink").save(tmp_path / "no-scale.png")
    images = [tmp_path / "broken.svs", tmp_path / "no-scale.png", real]
    command = [sys.executable, "-m", "hpvscope", "predict", *images, "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "broken.svs is damaged" in done.stderr
    assert "--mpp" in done.stderr
    assert "Traceback" not in done.stderr
    cells = read_cells(tmp_path / "out/OS-1-detail.ome.cells.csv")
    assert len(cells) > 150
    assert {cell["label"] for cell in cells} <= {"lymphocyte", "tumor", "other"}
    assert 1000 < max(float(cell["x"]) for cell in cells) <= 1100
