import json
import shutil
from io import BytesIO

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

from hpvscope import open_study
from hpvscope.errors import InputError
from hpvscope.exports.qupath import slide_geojson
from hpvscope.slides.reader import open_slide
from hpvscope_dashboard.server.routes import routes
from hpvscope_dashboard.viewer import cells, layers, pictures
from hpvscope_dashboard.viewer.opened import OpenedSlide, opened_slide
from tests.dashboard.slide_studies import INK, LANDMARK, SIZE, SLIDE_ID, TISSUE, landmark_study

URL = f"/viewer/build/{SLIDE_ID}"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return open_study(landmark_study(tmp_path_factory.mktemp("land[mark]s")))


@pytest.fixture(scope="module")
def slide(study):
    return opened_slide(study, SLIDE_ID)


@pytest.fixture
def client(study, monkeypatch):
    monkeypatch.setenv("HPVSCOPE_STUDY", str(study.folder.root))
    return TestClient(Starlette(routes=routes()))


def edges(marked):
    return np.array(Image.fromarray(marked).getbbox())


@pytest.mark.parametrize("halvings", range(5))
def test_tiles_of_every_level_put_the_landmark_in_its_place(slide, halvings):
    step = 2**halvings
    columns, rows = (range(-(-side // (512 * step))) for side in SIZE)
    whole = np.vstack([np.hstack([pictures.tile(slide, halvings, column, row) for column in columns]) for row in rows])
    assert whole.shape[1::-1] == tuple(-(-side // step) for side in SIZE)
    assert edges(whole[:-1, :-1, 0] < 137) * step == pytest.approx(LANDMARK, abs=step / 2)


@pytest.mark.parametrize(("layer", "place"), [("tumor", LANDMARK), ("quality", INK), ("til", TISSUE)])
def test_an_overview_changes_just_the_pixels_of_its_layer(study, layer, place):
    plain, layered = (np.asarray(pictures.overview(study, SLIDE_ID, name, 700)) for name in (None, layer))
    assert edges((plain != layered).any(axis=2)) == pytest.approx(np.array(place) * 700 / SIZE[0], abs=0.6)


def test_a_slide_too_large_for_one_picture_is_thinned_in_place(slide, monkeypatch):
    monkeypatch.setattr(layers, "MAX_RASTER_PX", 200)
    raster = layers.raster(slide, "tumor")
    assert max(raster.image.size) <= 200
    assert np.array(raster.image.getbbox()) * raster.pixel_px == pytest.approx(LANDMARK, abs=raster.pixel_px / 2)


def test_density_is_in_lymphocytes_per_mm2(slide):
    codes = np.asarray(layers.raster(slide, "til").image)
    per_mm2 = ((codes - 1.0) / (layers.SHADES - 1)) ** 2 * layers.DENSITY_LIMIT
    assert per_mm2[1792 // 8, 2816 // 8] == pytest.approx(1e6 / 16**2, rel=0.03)
    assert per_mm2[1000 // 8, 1000 // 8] == 0


def test_patch_colors_follow_the_models_scale_not_the_slides(study, slide):
    assert layers.legend(study, "hpv").labels[-1].endswith("+3")
    assert [square[4] for square in layers.patch_squares(slide)] == ["#2166ac", "#f7f7f7", "#b2182b"]


def test_the_scale_bar_has_its_stated_length(study):
    picture = np.asarray(pictures.overview(study, SLIDE_ID, None, 1000))
    bar = (picture[-16, :, 0] < 60).sum()
    assert bar * SIZE[0] / 1000 * 0.5 == pytest.approx(200, abs=2)


@given(x=st.integers(2400, 3200), y=st.integers(1400, 2200), size=st.integers(1, 700))
def test_a_square_holds_exactly_its_cells(slide, x, y, size):
    inside = [cell for cell in slide.cells.tolist() if x <= cell[0] < x + size and y <= cell[1] < y + size]
    assert slide.cells_in(x, y, size).tolist() == inside


def test_blocks_hold_each_cell_and_cluster_once(slide):
    blocks = [(column, row) for column in range(5) for row in range(3)]
    assert sum(len(cells.cell_block(slide, *block)[0]) for block in blocks) == 3 * 256
    (outline,) = [outline for block in blocks for outline in cells.cluster_block(slide, *block)[0]]
    assert shapely.Polygon(np.reshape(outline, (-1, 2))).bounds == (2576, 1552, 3056, 2032)


def test_qupath_files_are_in_slide_pixels(study):
    (outline,) = json.loads(slide_geojson(study, SLIDE_ID))["features"]
    assert shapely.geometry.shape(outline["geometry"]).bounds == pytest.approx(LANDMARK, abs=4)
    assert len(json.loads(slide_geojson(study, SLIDE_ID, cells=True))["features"]) == 256


@pytest.mark.parametrize(
    "path",
    [
        "/viewer/build/slide.tif/tiles/0/0/0",
        f"/viewer/older/{SLIDE_ID}/tiles/0/0/0",
        "/viewer/build/ffffffffffff/tiles/0/0/0",
        "/viewer/static/%2e%2e/routes.py",
        f"{URL}/tiles/5/0/0",
        f"{URL}/tiles/0/9/0",
        f"{URL}/cells/0/{10**400}",
        f"{URL}/layers/label",
        f"{URL}/patches/3",
    ],
    ids=lambda path: path[:60],
)
def test_only_a_known_slide_and_its_own_parts_are_served(client, path):
    assert client.get(f"{URL}/tiles/0/0/0").status_code == 200
    assert client.get(path).status_code == 404


def test_the_highest_patch_shows_its_tissue(client):
    assert np.asarray(Image.open(BytesIO(client.get(f"{URL}/patches/2").content))).max() < 90


def test_label_and_macro_photos_are_in_no_tile(study, tmp_path):
    path = tmp_path / "labeled.svs"
    with tifffile.TiffWriter(path) as tiff:
        header = "Aperio Image Library v1\n"
        tiff.write(
            np.full((1024, 1024, 3), 200, np.uint8),
            tile=(256, 256),
            description=f"{header}1024x1024|MPP = 0.5",
            metadata=None,
        )
        tiff.write(np.full((128, 128, 3), 200, np.uint8), description=f"{header}1024x1024 -> 128x128", metadata=None)
        for name, kind in (("label", 1), ("macro", 9)):  # of the very size of a level
            tiff.write(
                np.zeros((512, 512, 3), np.uint8),
                description=f"{header}{name} 512x512",
                subfiletype=kind,
                metadata=None,
            )
    slide = OpenedSlide(study, SLIDE_ID)
    slide.image = open_slide(path)
    assert [np.asarray(pictures.tile(slide, halvings, 0, 0)).min() for halvings in (0, 1)] == [200, 200]


def test_a_replaced_or_missing_file_is_named_and_not_drawn(study, tmp_path):
    copy = shutil.copytree(study.folder.root, tmp_path / "copy")
    with (copy / "slide.tif").open("ab") as file:
        file.write(b"rescanned")
    with pytest.raises(InputError, match=r"slide\.tif has changed"):
        OpenedSlide(open_study(copy), SLIDE_ID)
    (copy / "slide.tif").unlink()
    with pytest.raises(InputError, match="is not there"):
        OpenedSlide(open_study(copy), SLIDE_ID)
