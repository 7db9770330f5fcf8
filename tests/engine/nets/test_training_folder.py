import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from hpvscope.errors import InputError
from hpvscope.nets.training.augment import random_crop
from hpvscope.nets.training.folder import list_entries, read_samples
from hpvscope.nets.training.regions import regions_from_nuclei
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNLABELED, Sample
from hpvscope.nets.training.scores import count_matches, tumor_scores

NUCLEI = "x,y,label,area_um2\n20.5,40.5,lymphocyte,12.5\n100.5,60.5,tumor,\n"


def geojson(*labeled):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(geometry),
            "properties": {"objectType": "annotation"} | ({"classification": {"name": name}} if name else {}),
        }
        for name, geometry in labeled
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def fill(folder, suffix, content, names=("a", "b"), size=(200, 160)):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", size, (200, 130, 190)).save(folder / f"{name}.png")
        if isinstance(content, str):
            (folder / f"{name}{suffix}").write_text(content, encoding="utf-8")
        else:
            Image.fromarray(content).save(folder / f"{name}{suffix}")


def read(folder, kind="cells", mpp=0.5, classes=None):
    return read_samples(list_entries(folder, kind)[0], kind, mpp, classes)


@pytest.mark.parametrize(
    "text",
    [
        NUCLEI,
        "\ufeffLabel;X;Y;Area_um2\r\nImmune cells;20,5;40,5;12,5\r\n;;;\r\n TUMOR ;100,5;60,5;\r\n\r\n",
        NUCLEI.replace(",", "\t"),
    ],
)
def test_nuclei_move_to_the_networks_resolution_however_the_table_was_saved(tmp_path, text):
    fill(tmp_path, ".cells.csv", text)
    sample = read(tmp_path, mpp=0.25)[0]
    assert sample.rgb.shape == (80, 100, 3)
    np.testing.assert_array_equal(sample.nuclei, [[10, 20, 0, 12.5], [50, 30, 1, np.nan]])


def test_qupath_nuclei_count_only_inside_the_marked_field(tmp_path):
    marks = [
        ("Immune cells", shapely.MultiPoint([(30, 30), (50, 50), (115, 115)])),
        ("Plasma cell", shapely.box(70, 70, 80, 80)),
        (None, shapely.box(0, 0, 100, 100)),
    ]
    fill(tmp_path, ".geojson", geojson(*marks))
    with pytest.raises(InputError, match='--class "Plasma cell=other"'):
        read(tmp_path)
    sample = read(tmp_path, classes={"plasma cell": "other"})[0]
    np.testing.assert_array_equal(
        sample.nuclei, [[29.5, 29.5, 0, np.nan], [49.5, 49.5, 0, np.nan], [74.5, 74.5, 2, 25]]
    )
    assert (sample.mask != UNLABELED).sum() == 100 * 100


def test_a_large_image_must_say_where_its_nuclei_are_all_marked(tmp_path):
    fill(tmp_path, ".geojson", geojson(("Tumor", shapely.Point(30, 30))), size=(1300, 1300))
    with pytest.raises(InputError, match="Draw a rectangle"):
        read(tmp_path, mpp=1.0)


@pytest.mark.parametrize(
    ("others", "not_tumor_px"),
    [
        ([], 200 * 160 - 3000),
        ([("Stroma", shapely.box(60, 0, 100, 50))], 2000),
        ([("Region*", shapely.box(0, 0, 100, 100))], 7000),
        ([("Ignore*", shapely.box(100, 0, 200, 160))], 100 * 160 - 3000),
    ],
)
def test_what_counts_as_not_tumor_around_outlines(tmp_path, others, not_tumor_px):
    fill(tmp_path, ".geojson", geojson(("Tumor", shapely.box(0, 0, 60, 50)), *others))
    mask = read(tmp_path, "tumor", mpp=1.0)[0].mask
    assert (mask[:50, :60] == TUMOR).all()
    assert ((mask == TUMOR).sum(), (mask == NOT_TUMOR).sum()) == (3000, not_tumor_px)


@pytest.mark.parametrize("value", [1, 255])
def test_a_small_mask_covers_a_large_image_across_tiles(tmp_path, value):
    mask = np.zeros((8, 100), np.uint8)
    mask[:, :75] = value
    fill(tmp_path, ".tumor.png", mask, size=(1000, 80))
    left, right = read(tmp_path, "tumor", mpp=1.0)[:2]
    assert np.hstack([left.mask, right.mask])[0].tolist() == [TUMOR] * 750 + [NOT_TUMOR] * 250


def test_masks_may_have_a_folder_of_their_own(tmp_path):
    for name, mode in (("images", "RGB"), ("masks", "L")):
        (tmp_path / name).mkdir()
        for stem in ("a", "b.1"):
            Image.new(mode, (40, 40), "white").save(tmp_path / name / f"{stem}.png")
    samples = read(tmp_path, "tumor", mpp=1.0)
    assert [(sample.patient, sample.mask.min()) for sample in samples] == [("a.png", TUMOR), ("b.1.png", TUMOR)]


def test_an_unknown_outline_is_never_taken_for_healthy_tissue(tmp_path):
    fill(tmp_path, ".geojson", geojson(("Invasive", shapely.box(0, 0, 60, 50))))
    with pytest.raises(InputError, match='class "Invasive"'):
        read(tmp_path, "tumor", mpp=1.0)
    for label, value in (("tumor", TUMOR), ("other", NOT_TUMOR)):
        assert (read(tmp_path, "tumor", 1.0, {"invasive": label})[0].mask == value).sum() == 3000


def test_patients_are_never_split(tmp_path):
    fill(tmp_path, ".cells.csv", NUCLEI, [f"patient{p}/field{f}" for p in range(10) for f in range(3)])
    Image.new("RGB", (9, 9)).save(tmp_path / "unmarked.png")
    entries, notes = list_entries(tmp_path, "cells")
    splits = sorted(split for _, split in {(entry.patient, entry.split) for entry in entries})
    assert splits == ["test"] * 2 + ["train"] * 7 + ["validation"]
    assert "unmarked.png" in notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("images.csv", "image,patient,split\na.png,P1,train\nb.png,p1,test", "patient p1 in test and train"),
        ("images.csv", "image,patient\na.png,1\nb.png,1", "another to hold out"),
        ("images.csv", "image\nc.png", "lists c.png, which is not in"),
        ("images.csv", "image,mpp\na.png,0.5\nb.png,fine", "row 3, column mpp"),
        ("images.csv", "image,mpp\na.png,0.5\nb.png,8", "8 µm per pixel"),
        ("a.cells.csv", "My nuclei\nx,y\n1,2", "first row must name the columns"),
        ("a.cells.csv", "x,y\n1,nan", "row 2, column y"),
        ("a.cells.csv", "x,y\n900,20", "outside its image"),
        ("a.geojson", geojson(("Tumor", shapely.box(0, 0, 150, 150))), "holds no nuclei"),
    ],
)
def test_bad_folders_name_the_cause(tmp_path, name, text, message):
    fill(tmp_path, ".cells.csv", NUCLEI)
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_a_missing_scale_and_a_mask_of_classes_are_refused(tmp_path):
    fill(tmp_path, ".tumor.png", np.tile(np.arange(4, dtype=np.uint8), (16, 5)))
    with pytest.raises(InputError, match="Give --mpp"):
        read(tmp_path, "tumor", mpp=None)
    with pytest.raises(InputError, match=r"gray values \[0, 1, 2, 3\]"):
        read(tmp_path, "tumor")


def test_regions_follow_the_nuclei():
    grid = np.mgrid[5:200:10, 5:100:10].reshape(2, -1).T
    nuclei = np.column_stack([grid, grid[:, 0] < 100, np.zeros(len(grid))])
    mask = regions_from_nuclei(nuclei, (100, 300), 1.0)
    assert (mask[10:90, 10:90] == TUMOR).all()
    assert (mask[:, 112:] == NOT_TUMOR).all()


@given(st.integers(0, 10_000))
def test_augmented_labels_stay_on_their_pixels(seed):
    rgb, mask = np.full((70, 90, 3), 255, np.uint8), np.zeros((70, 90), np.uint8)
    rgb[27:34, 47:54], mask[27:34, 47:54] = 0, TUMOR
    sample = Sample("a", "a", "all", "train", rgb, np.array([[50, 30, 0, 49]], np.float32), mask)
    rgb, nuclei, mask = random_crop(sample, 160, 0.3, np.random.default_rng(seed))
    for blob in (rgb[..., 0] < 128, mask == TUMOR):
        np.testing.assert_allclose(np.argwhere(blob).mean(axis=0)[::-1], nuclei[0, :2], atol=0.6)
        assert blob.sum() == pytest.approx(nuclei[0, 3], rel=0.3)


@given(st.integers(0, 10_000), st.integers(1, 25), st.integers(1, 25))
def test_matching_is_the_best_assignment(seed, n_found, n_labeled):
    rng = np.random.default_rng(seed)
    found, labeled = rng.integers(0, 30, (n_found, 2)), rng.integers(0, 30, (n_labeled, 2))
    near = cdist(found, labeled) <= 6
    assert count_matches(found, labeled, 6) == near[linear_sum_assignment(near, maximize=True)].sum()


def test_dice_leaves_out_unlabeled_pixels():
    mask = np.array([[TUMOR, TUMOR, TUMOR, NOT_TUMOR, NOT_TUMOR, UNLABELED]])
    sample = Sample("a", "a", "all", "test", np.zeros((1, 6, 3)), np.empty((0, 4)), mask)
    called = np.array([[1, 1, 0, 1, 0, 1]], bool)
    assert tumor_scores([called], [sample]) == {"Dice": 4 / 6, "sensitivity": 2 / 3, "specificity": 1 / 2}
