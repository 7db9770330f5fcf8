import json

import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path as Outline

from hpvscope.errors import InputError
from hpvscope.slides.annotations import read_annotations, tumor_region
from hpvscope.slides.masks import Mask
from hpvscope.slides.qupath import write_geojson


def square(left, top, side):
    return [[left, top], [left + side, top], [left + side, top + side], [left, top + side], [left, top]]


def feature(rings, label=None, **properties):
    classification = {"classification": {"name": label}} if label else {}
    geometry = {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "geometry": geometry, "properties": classification | properties}


def asap(*outlines):
    annotations = "".join(
        f'<Annotation Name="Annotation 0" Type="Polygon" PartOfGroup="{label}"><Coordinates>'
        + "".join(f'<Coordinate Order="{order}" X="{x}" Y="{y}"/>' for order, (x, y) in reversed([*enumerate(ring)]))
        + "</Coordinates></Annotation>"
        for ring, label in outlines
    )
    return f"<ASAP_Annotations><Annotations>{annotations}</Annotations></ASAP_Annotations>"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlines")

    def save(content, encoding="utf-8"):
        path = folder / ("a.xml" if isinstance(content, str) else "a.geojson")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
        return path

    return save


def test_real_qupath_export(shared):
    path = shared / "imaging/annotation-formats/qupath05.geojson"
    expected = shapely.from_geojson(path.read_text()).geoms
    assert [each.name for each in read_annotations(path)] == ["UT", "I", "I"]
    assert tumor_region(path, ["ut"]).area == pytest.approx(expected[0].area)
    with pytest.raises(InputError, match=r"'I', 'UT'.*tumor_classes"):
        tumor_region(path)


def test_real_asap_export(shared):
    path = shared / "imaging/annotation-formats/asap1.xml"
    assert [each.geometry.area > 0 for each in read_annotations(path)] == [False, True, True, True, False]
    assert read_annotations(path)[1].geometry.area == pytest.approx(2381.99804 * 2302.5957)
    assert len(tumor_region(path).geoms) == 3


@pytest.mark.parametrize(
    ("features", "area"),
    [
        ([], 0),
        ([feature([square(0, 0, 10)])], 100),
        ([feature([square(0, 0, 10), square(2, 2, 3)], "Tumor")], 91),
        ([feature([square(0, 0, 10)], " TUMOUR "), feature([square(2, 2, 3)], "Necrosis")], 91),
        ([feature([square(0, 0, 50)], "Stroma"), feature([square(2, 2, 3)], "Tumor: Positive")], 9),
        (
            [
                feature([square(0, 0, 9)], "Tumor"),
                feature([square(1, 1, 5)], "Ignore*"),
                feature([square(2, 2, 1)], "SCC"),
            ],
            57,
        ),
        ([feature([square(0, 0, 50)]), feature([square(2, 2, 3)], "Invasive carcinoma")], 9),
        ([feature([square(0, 0, 50)], "Region*"), feature([square(2, 2, 3)])], 9),
        ([feature([square(0, 0, 10)], "Tumor"), feature([square(2, 2, 3)], "Other", objectType="detection")], 100),
        ([feature([square(0, 0, 10)], "Tumor"), feature([square(20, 0, 5)], "Non-tumor")], 100),
        ([feature([square(0, 0, 10)], "Tumor"), feature([square(20, 0, 5)], "tumor_stroma")], 100),
        ([feature([square(0, 0, 10)], "Tumor"), feature([square(2, 2, 3)], name="nice mitosis")], 100),
        ([feature([square(0, 0, 10)], "Tumor (non-keratinizing)")], 100),
        ([feature([[[0, 0], [10, 10], [10, 0], [0, 10]]], "Tumor")], 50),
    ],
)
def test_what_counts_as_tumor(saved, features, area):
    assert tumor_region(saved(features)).area == pytest.approx(area)
    assert tumor_region(saved({"type": "FeatureCollection", "features": features}, "utf-16")).area == pytest.approx(
        area
    )


def test_asap_with_decimal_commas(saved):
    assert tumor_region(saved(asap((square(0.5, 0.5, 10), "tumor")).replace(".", ","))).bounds == (0.5, 0.5, 10.5, 10.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"features": []}, "'type' is missing"),
        ({"type": "Point", "coordinates": [1, 2]}, "only points"),
        ([feature([[[0, 0], [float("nan"), 1], [1, 1]]])], "not a position"),
        ([feature([square(0, 0, 5)], "Stroma")], "no outline classed as tumor"),
        ("<Annotations/>", "not <ASAP_Annotations>"),
        ("<ASAP_Annotations>", "not valid ASAP XML"),
    ],
)
def test_bad_files_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        tumor_region(saved(content))


rings = st.lists(st.tuples(st.integers(-20, 120), st.integers(-20, 120)), max_size=8)


@given(st.lists(st.tuples(rings, st.sampled_from(["Tumor", "Stroma"])), max_size=4))
def test_both_formats_give_the_same_valid_region(saved, outlines):
    outlines = [(square(0, 0, 60), "Tumor"), *outlines]
    from_qupath = tumor_region(saved([feature([ring], label) for ring, label in outlines]))
    assert from_qupath.is_valid
    assert from_qupath.symmetric_difference(tumor_region(saved(asap(*outlines)))).area < 1e-6


keys = st.sampled_from(["type", "features", "geometry", "geometries", "coordinates", "properties", "classification"])
words = st.sampled_from(["Feature", "FeatureCollection", "Polygon", "MultiPolygon", "Point", "LineString", ""])
anything = st.recursive(
    st.none() | st.floats() | st.integers() | words,
    lambda inner: st.lists(inner) | st.dictionaries(keys, inner),
    max_leaves=20,
)


@given(words, anything, anything)
def test_any_json_is_read_or_refused(saved, kind, coordinates, properties):
    content = {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
    try:
        assert tumor_region(saved(content)).is_valid
    except InputError as error:
        assert "a.geojson" in str(error)


@given(st.data())
def test_any_damaged_xml_is_read_or_refused(saved, data):
    text = asap((square(0, 0, 10), "Tumor"))
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + data.draw(st.text('<>"/e-9,', max_size=3)) + text[start + data.draw(st.integers(0, 9)) :]
    try:
        assert tumor_region(saved(damaged)).is_valid
    except InputError as error:
        assert "a.xml" in str(error)


@given(st.lists(st.floats(3, 70), min_size=3, max_size=12))
def test_filling_marks_the_pixels_whose_centers_are_inside(radii):
    angles = np.linspace(0.1, 2 * np.pi + 0.1, len(radii), endpoint=False)
    ring = 50.123 + np.column_stack([np.cos(angles), np.sin(angles)]) * np.array(radii)[:, None]
    centers = (np.stack(np.meshgrid(np.arange(40), np.arange(30)), -1).reshape(-1, 2) + 0.5) * 2.5
    filled = Mask(np.zeros((30, 40), np.uint8), 2.5).filled(shapely.Polygon(ring))
    assert np.array_equal(filled.pixels.ravel() > 0, Outline(ring).contains_points(centers))


@given(arrays(bool, (9, 12), fill=st.nothing()), st.sampled_from([2.0, 4.0, 8.81]))
def test_written_outlines_read_back_as_the_same_mask(saved, flags, downsample):
    mask, path = Mask(flags * np.uint8(255), downsample), saved([])
    write_geojson(path, outlines=mask.outlines())
    assert all(each.is_valid for each in shapely.from_geojson(path.read_text()).geoms)
    assert np.array_equal(mask.filled(tumor_region(path)).pixels, mask.pixels)


def test_cells_are_detections_with_their_place_class_and_area(saved):
    cells = pa.table({"x": [10.0, 90.0], "y": [20.0, 5.0], "label": ["lymphocyte", "tumor"], "area_um2": [25.0, 80.0]})
    write_geojson(path := saved([]), outlines=shapely.box(0, 0, 50, 50), cells=cells, mpp=0.25)
    _, lymphocyte, tumor = read_annotations(path)
    assert (lymphocyte.label, tumor.label, tumor.is_detection) == ("Immune cells", "Tumor", True)
    assert lymphocyte.geometry.centroid.coords[0] == pytest.approx((10.5, 20.5), abs=0.05)
    assert tumor.geometry.area * 0.25**2 == pytest.approx(80, rel=0.02)
    assert tumor_region(path).area == 2500
