import shutil
import struct
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from hpvscope.errors import InputError, NotScorable
from hpvscope.slides import reader
from hpvscope.slides.formats import one_file_per_slide
from hpvscope.slides.grid import Grid
from hpvscope.slides.reader import fingerprint, open_slide
from hpvscope.slides.survey import survey
from hpvscope.slides.writer import write_pyramid
from tests.engine.slides.synthetic import draw_slide

RGB = draw_slide(1100, 700)[0]


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


@pytest.fixture(scope="module")
def pyramid(tmp_path_factory):
    path = tmp_path_factory.mktemp("slides") / "a slide::µ.tif"
    write_pyramid(path, RGB, 0.5, "hpvscope simulated")
    return path


@pytest.mark.parametrize(
    ("name", "size", "mpp", "refusal"),
    [
        ("CMU-1-Small-Region.svs", (2220, 2967), 0.499, None),
        ("OS-1-detail.ome.tif", (1101, 1101), 0.2271, None),
        ("OS-2-ndpi.ome.tif", (2202, 2202), 0.2271, "immunostain"),
        ("tcga-cr-7395-01a-01-ts1.svs", (4443, 3567), None, "does not state its µm per pixel"),
        ("test3-TRITC-2-560.ndpi", (3968, 4864), 0.2282, "fluorescence"),
        ("multi_frame_jpeg_camelyon_challenge_image.dcm", (1152, 700), 28.97, "too coarse"),
        ("multi_frame_jpeg2000_camelyon_challenge_image.dcm", (1696, 812), 28.97, "too coarse"),
    ],
)
def test_real_files_open_and_are_refused_for_the_true_reason(shared, name, size, mpp, refusal):
    with open_slide(shared / "imaging/wsi-formats" / name) as slide:
        assert (slide.width_px, slide.height_px) == size
        assert slide.mpp == (mpp and pytest.approx(mpp, rel=1e-3))
        assert slide.read(300, 200, 400, 400, 2).std() > 0
        if refusal:
            with pytest.raises(NotScorable, match=refusal):
                survey(Grid.of(slide))
        else:
            assert survey(Grid.of(slide)).occupied


@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "tcga-cr-7395-01a-01-ts1.svs"])
def test_pixels_equal_openslides_and_no_color_profile_is_applied(shared, name):
    path = shared / "imaging/wsi-formats" / name
    expected = np.asarray(openslide.OpenSlide(path).read_region((901, 1003), 0, (500, 300)))[..., :3]
    with open_slide(path) as slide:
        assert difference(slide.read(901, 1003, 500, 300), expected) < 0.1
        assert slide.has_icc_profile == name.startswith("tcga")


def test_the_files_of_a_dicom_series_are_one_slide(shared, tmp_path):
    one, other = (path.read_bytes() for path in sorted((shared / "imaging/wsi-formats").glob("*.dcm")))
    contents = {"level-1.dcm": one[:-1000], "level-0.dcm": one, "other.dcm": other, "bad.dcm": b"", "a.svs": b""}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    assert [path.name for path in one_file_per_slide(tmp_path / name for name in contents)] == list(contents)[1:]


def test_label_and_macro_are_no_level(shared):
    with open_slide(shared / "imaging/wsi-formats/CMU-1-Small-Region.svs") as slide:
        whole = cv2.resize(slide.read(0, 0, 2208, 2944), (138, 184), interpolation=cv2.INTER_AREA)
        assert difference(slide.read(0, 0, 2208, 2944, 16), whole) < 1.5


def test_fluorescence_is_known_by_its_pixels_too(shared, tmp_path):
    with open_slide(shared / "imaging/wsi-formats/test3-TRITC-2-560.ndpi") as slide:
        Image.fromarray(slide.thumbnail(1000)).save(tmp_path / "export.jpg")
    with open_slide(tmp_path / "export.jpg", 1.0) as slide, pytest.raises(NotScorable, match="fluorescence"):
        survey(Grid.of(slide))


def test_an_ndpi_that_openslide_refuses_goes_to_the_second_reader(shared, monkeypatch):
    path = shared / "imaging/wsi-formats/test3-TRITC-2-560.ndpi"
    with open_slide(path) as slide:
        expected = slide.read(2000, 4000, 300, 300)

    def refuse(path):
        raise openslide.OpenSlideError("Can't validate JPEG")

    monkeypatch.setattr(openslide, "OpenSlide", refuse)
    with open_slide(path) as slide:
        assert (slide.reader, slide.fluorescence) == ("tiffslide", True)
        assert difference(slide.read(2000, 4000, 300, 300), expected) < 0.1


@pytest.mark.parametrize("downsample", [1, 1.1, 2, 2.2, 3, 4, 8, 16])
def test_every_scale_shows_the_same_place(pyramid, downsample):
    side = round(528 / downsample)
    expected = cv2.resize(RGB[96:624, 48:576], (side, side), interpolation=cv2.INTER_AREA)
    with open_slide(pyramid) as slide:
        assert (slide.mpp, slide.mpp_source, slide.simulated) == (0.5, "file", True)
        assert difference(slide.read(48, 96, 528, 528, downsample), expected) < 6.5
        assert difference(slide.read(56, 96, 528, 528, downsample), expected) > 6.5


def test_beyond_the_edges_is_white(pyramid):
    with open_slide(pyramid) as slide:
        around = slide.read(-100, -100, 1300, 900)
        assert (slide.read(5000, -900, 64, 64, 1.3) == 255).all()
    assert difference(around[100:800, 100:1200], RGB) < 4
    around[100:800, 100:1200] = 255
    assert (around == 255).all()


def test_a_tiles_padding_never_shows_at_an_odd_edge(tmp_path):
    write_pyramid(tmp_path / "a.tif", np.full((301, 259, 3), 240, np.uint8), 0.25)
    with open_slide(tmp_path / "a.tif") as slide:
        assert slide.read(0, 0, 270, 310, 2).min() > 215


def test_wide_views_are_read_in_parts_with_the_same_result(pyramid, monkeypatch):
    with open_slide(pyramid) as slide:
        whole = slide.read(0, 0, 1100, 700, 3)
        monkeypatch.setattr(reader, "_MAX_DECODED_PX", 10_000)
        assert difference(slide.read(0, 0, 1100, 700, 3), whole) < 0.05


def test_threads_share_a_slide(pyramid):
    with open_slide(pyramid) as slide, ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda y: slide.read(0, y, 1100, 50), range(0, 700, 50)))
    assert np.array_equal(np.concatenate(rows), tifffile.imread(pyramid))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw", "rowsperstrip": 33},
        {"compression": "jpeg", "rowsperstrip": 48},
        {"compression": "zlib", "predictor": True, "tile": (128, 256)},
        {"compression": "zlib", "tile": (128, 128), "planarconfig": "separate"},
        {"compression": "webp", "tile": (256, 256)},
    ],
    ids=str,
)
def test_tiff_layouts(tmp_path, options):
    data = RGB.transpose(2, 0, 1) if "planarconfig" in options else RGB
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", **options)
    with open_slide(tmp_path / "a.tif") as slide:
        assert difference(slide.read(0, 0, 1100, 700), RGB) < 3
        assert difference(slide.read(0, 0, 1100, 700, 2), cv2.resize(RGB, (550, 350))) < 3


def test_pyramidal_ome_tiff_in_nanometers(tmp_path):
    scale = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(RGB, tile=(256, 256), subifds=1, metadata=scale)
        tiff.write(np.full((175, 275, 3), 7, np.uint8), tile=(256, 256), subfiletype=1)
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert slide.mpp == 0.25
        assert (slide.read(0, 0, 400, 400, 4) == 7).all()


def write_ome(path, images):
    with tifffile.TiffWriter(path) as tiff:
        for name, rgb, mpp in images:
            tiff.write(rgb, tile=(64, 64), metadata={"Name": name, "PhysicalSizeX": mpp, "PhysicalSizeY": mpp})
    return path


def test_an_ome_tiff_that_starts_with_its_label_gives_the_scan(tmp_path):
    images = [("label", RGB, 9), ("overview", RGB[:99], 3.5), ("20x_01", RGB[:300], 0.5), ("macro image", RGB[:50], 20)]
    with open_slide(write_ome(tmp_path / "a.ome.tif", images)) as slide:
        assert slide.mpp == 0.5
        assert np.array_equal(slide.thumbnail(2000), RGB[:300])


@pytest.mark.parametrize(("names", "reason"), [(["20x_01", "20x_02"], "2 scans"), (["label"], "only a label")])
def test_an_ome_tiff_without_exactly_one_scan_is_refused(tmp_path, names, reason):
    with pytest.raises(InputError, match=reason):
        open_slide(write_ome(tmp_path / "a.ome.tif", [(name, RGB[:99], 0.5) for name in names]))


def test_ink_on_white_is_not_taken_for_fluorescence(tmp_path):
    rgb = np.full((512, 512, 3), 255, np.uint8)
    rgb[100:400] = (0, 80, 30)
    Image.fromarray(rgb).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 0.5) as slide:
        assert survey(Grid.of(slide)).occupied


@pytest.mark.parametrize("name", ["clear.png", "clear.tif"])
def test_transparent_is_white(tmp_path, name):
    rgba = np.zeros((64, 64, 4), np.uint8)
    rgba[:32] = (200, 100, 150, 255)
    Image.fromarray(rgba).save(tmp_path / name)
    with open_slide(tmp_path / name) as slide:
        assert slide.read(0, 31, 1, 2).reshape(2, 3).tolist() == [[200, 100, 150], [255, 255, 255]]


def test_missing_tiles_are_white(tmp_path):
    tiles = iter([RGB[:256, :256], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(256, 512, 3), dtype="uint8", tile=(256, 256), compression="jpeg")
    with open_slide(tmp_path / "a.tif") as slide:
        assert (slide.read(256, 0, 256, 256) == 255).all()


@pytest.mark.parametrize(
    ("options", "mpp", "problem"),
    [
        ({"description": "Aperio Image Library\n64x64|AppMag = 20|MPP = 0.2340"}, 0.234, None),
        ({"description": "Aperio Image Library\n64x64|AppMag = 20|MPP = 0,2340"}, 0.234, None),
        ({"description": "Aperio Image Library\n64x64|AppMag = 20"}, None, "does not state"),
        ({"description": "Aperio Image Library\n64x64|AppMag = 20|MPP = 1000"}, None, "not a plausible"),
        ({"resolution": (72, 72), "resolutionunit": "INCH"}, None, "not a plausible"),
        ({"resolution": (20000, 40000), "resolutionunit": "CENTIMETER"}, None, "not square"),
        ({"resolution": (4, 4), "imagej": True, "metadata": {"unit": "micron"}}, 0.25, None),
    ],
)
def test_scale_is_never_guessed_and_an_override_wins(tmp_path, options, mpp, problem):
    tifffile.imwrite(tmp_path / "a.svs", RGB[:64, :64], **{"metadata": None, "tile": (64, 64)} | options)
    with open_slide(tmp_path / "a.svs") as slide:
        assert slide.mpp == mpp
        if problem:
            with pytest.raises(NotScorable, match=f"{problem}.*--mpp"):
                Grid.of(slide)
    with open_slide(tmp_path / "a.svs", 0.46) as slide:
        assert (slide.mpp, slide.mpp_source, slide.mpp_problem) == (0.46, "override", None)


@pytest.mark.parametrize("mpp", [0, -1, 500, float("nan")])
def test_an_absurd_override_is_refused(pyramid, mpp):
    with pytest.raises(InputError, match="not a plausible"):
        open_slide(pyramid, mpp)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.svs", lambda good: b"", "is empty"),
        ("a.svs", lambda good: b"<html>Access denied</html>", "is damaged"),
        ("a.tif", lambda good: good[: len(good) // 2], "cut short"),
        ("a.png", lambda good: cv2.imencode(".png", RGB)[1].tobytes()[:9000], "is damaged"),
        ("a.mrxs", lambda good: cv2.imencode(".jpg", RGB)[1].tobytes(), "Copy the folder a"),
        ("a.bif", lambda good: good, "never read as a plain TIFF"),
        ("a.czi", lambda good: b"ZISRAWFILE" * 9, "not in a format"),
    ],
)
def test_bad_files_are_refused_by_name(pyramid, tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content(pyramid.read_bytes()))
    with pytest.raises(InputError, match=f"{name}.*{reason}"):
        open_slide(tmp_path / name)


def test_a_ventana_file_under_another_name_is_not_read_as_plain_tiff(tmp_path):
    xmp = b'<Metadata><iScan Magnification="40" ScanRes="0.25"/></Metadata>'
    tifffile.imwrite(
        tmp_path / "a.tif",
        RGB,
        tile=(256, 256),
        software="ScanOutputManager",
        extratags=[(700, 1, len(xmp), xmp, True)],
    )
    with pytest.raises(InputError, match="vendor's layout"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize("shape", [(64, 64), (5, 64, 64)])
def test_channels_are_not_brightfield(tmp_path, shape):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros(shape, np.uint16), photometric="minisblack")
    with pytest.raises(InputError, match="fluorescence"):
        open_slide(tmp_path / "a.ome.tif")


def test_a_damaged_tile_is_an_error_and_not_glass(pyramid, tmp_path):
    with tifffile.TiffFile(pyramid) as tiff:
        start, length = tiff.pages[0].dataoffsets[1], tiff.pages[0].databytecounts[1]
    for keep in (0, length // 2):
        data = bytearray(pyramid.read_bytes())
        data[start + keep : start + length] = bytes(length - keep)
        (tmp_path / "a.tif").write_bytes(data)
        with open_slide(tmp_path / "a.tif") as slide, pytest.raises(InputError, match="cannot be decoded"):
            slide.read(0, 0, 600, 100)


@pytest.mark.parametrize(("side", "tile", "limit"), [(200_001, (64, 64), "200,000 px a side"), (50_000, None, "tiles")])
def test_oversized_images_are_refused_from_the_header(tmp_path, side, tile, limit):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, RGB[:64, :64], tile=tile, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        offsets = [tiff.pages[0].tags[name].valueoffset for name in ("ImageWidth", "ImageLength")]
    data = bytearray(path.read_bytes())
    for offset in offsets:
        struct.pack_into("<I", data, offset, side)
    path.write_bytes(data)
    with pytest.raises(InputError, match=limit):
        open_slide(path)


@pytest.mark.parametrize("size", [1000, 6 << 20])
def test_fingerprint_follows_content_not_name(tmp_path, size):
    (tmp_path / "a.svs").write_bytes(bytes(size))
    shutil.copy(tmp_path / "a.svs", tmp_path / "b.tif")
    (tmp_path / "c.svs").write_bytes(bytes(size - 1) + b"1")
    a, b, c = (fingerprint(tmp_path / name) for name in ("a.svs", "b.tif", "c.svs"))
    assert a == b != c
