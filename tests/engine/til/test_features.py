import json
import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.errors import InputError, NotScorable
from hpvscope.til import (
    FEATURE_NAMES,
    PATIENT_FEATURE_NAMES,
    cluster_outlines,
    describe_feature,
    patient_vector,
    tile_features,
)

TRIANGLE = np.array([[0.0, 0], [30, 0], [0, 30]])
NOBODY = np.empty((0, 2))


def clusters_at(*centers):
    return np.concatenate([TRIANGLE - 10 + center for center in centers])


def block(features, prefix):
    return np.array([value for name, value in features.items() if name.startswith(prefix)])


@st.composite
def tiles(draw):
    """Clumps of nuclei on a coarse grid, so that ties, duplicates and collinear points are common."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    step = draw(st.sampled_from([0.01, 2, 19, 50]))

    def nuclei():
        centers = rng.uniform(100, 1900, (draw(st.integers(0, 25)), 2))
        xy = np.repeat(centers, rng.integers(1, 9, len(centers)), axis=0)
        return (rng.normal(xy, 30) / step).round() * step

    til = nuclei()
    return til, nuclei(), rng.uniform(200, 600, len(til))


def test_matches_an_independent_implementation(shared):
    tile = json.loads((shared / "expected" / "optil_tile.json").read_text())
    found = tile_features(tile["til_xy"], tile["non_til_xy"], tile["til_area_px"], tile["tissue_area_px"])
    assert list(found) == list(tile["expected"]) == list(FEATURE_NAMES)
    assert found == pytest.approx(
        {name: math.nan if value is None else value for name, value in tile["expected"].items()},
        rel=1e-6,
        abs=1e-9,
        nan_ok=True,
    )


@given(tiles())
def test_row_order_changes_nothing(tile):
    til, non, areas = tile
    rng = np.random.default_rng(0)
    order = rng.permutation(len(til))
    np.testing.assert_equal(
        tile_features(til[order], rng.permutation(non), areas[order], 3e6), tile_features(til, non, areas, 3e6)
    )


@given(tiles(), st.floats(-500, 500), st.floats(-500, 500))
def test_translation_changes_only_the_grid(tile, dx, dy):
    til, non, areas = tile
    here, there = (
        tile_features(til, non, areas, 3e6),
        tile_features(np.add(til, (dx, dy)), np.add(non, (dx, dy)), areas, 3e6),
    )
    # The mode rounds at the last digits that a translation disturbs.
    names = [name for name in FEATURE_NAMES if not name.startswith("s7_grid") and name != "s7_group_mode"]
    assert {n: there[n] for n in names} == pytest.approx({n: here[n] for n in names}, rel=1e-5, abs=1e-6, nan_ok=True)


@given(tiles())
def test_only_shape_statistics_are_ever_undefined(tile):
    features = tile_features(*tile, 3e6)
    assert all(math.isfinite(v) or (math.isnan(v) and n.endswith(("kurt", "skew"))) for n, v in features.items())


def test_an_empty_tile_is_all_zero():
    assert set(tile_features([], [], [], 0).values()) == {0}


@pytest.mark.parametrize(
    ("xy", "clusters"),
    [
        ([[0, 0], [94.999, 0], [0, 50]], 1),
        ([[0, 0], [95, 0], [0, 50]], 0),
        ([[0, 0], [10, 10]], 0),
        ([[5, 5]] * 4, 0),
        ([[0.1, 0.3], [0.2, 0.6], [0.3, 0.9], [7.7, 23.1]], 0),
    ],
    ids=["linked", "at the link distance", "a pair", "coincident", "collinear"],
)
def test_what_makes_a_cluster(xy, clusters):
    assert tile_features(xy, NOBODY)["s1_n_clusters_til"] == clusters


def test_a_single_cluster():
    features = tile_features(TRIANGLE, NOBODY, [1, 2, 3], 100)
    np.testing.assert_equal(block(features, "s1_area_til"), [450, 450, 0, 450, 450, 450, np.nan, np.nan])
    np.testing.assert_equal(block(features, "s6_closeness_til"), [0] * 6 + [np.nan] * 2)
    for empty in ("s1_area_non", "s2", "s3_around_non", "s4", "s5", "s6_closeness_non", "s7_hull_overlap"):
        assert not block(features, empty).any()
    assert features["s3_around_til_k1_frac_til_mean"] == features["s3_around_til_k1_frac_non_mean"] == 0
    assert features["s7_til_area_per_tissue"] == 0.06


def test_a_point_on_an_edge_does_not_move_the_centroid():
    on_edge = np.vstack([clusters_at((100, 100), (250, 100)), [[105.1, 104.9]]])
    assert tile_features(on_edge, NOBODY)["s6_closeness_til_max"] == pytest.approx(1 / 150)


def test_touching_clusters_do_not_overlap():
    assert not block(tile_features(TRIANGLE, 30 - TRIANGLE), "s2").any()


@pytest.mark.parametrize(
    "centers",
    [[(0, 0), (300, 0), (0, 300)], [(0, 0), (300, 0), (0, 300), (300, 300)], [(300 * i, 200 * i) for i in range(5)]],
    ids=["three", "convex", "collinear"],
)
def test_graphs_need_a_bounded_cell(centers):
    assert not block(tile_features(clusters_at(*centers), NOBODY), "s5").any()


def test_graphs_of_a_square_lattice():
    features = tile_features(clusters_at(*((300 * i, 300 * j) for i in range(3) for j in range(3))), NOBODY)
    assert features["s5_til_vor_total_area"] == pytest.approx(300**2)
    assert features["s5_til_vor_edge_mean"] == features["s5_til_mst_mean"] == pytest.approx(300)
    assert features["s5_til_vor_chord_mean"] == pytest.approx(300 * (4 + 2 * 2**0.5) / 6)


def test_coincident_lymphocytes_and_missing_areas():
    features = tile_features([[2048, 2048], [2048, 2048]], TRIANGLE)
    assert (features["s7_group_max"], features["s7_n_highly_grouped"], features["s7_grid_max"]) == (1, 0, 2)
    assert features["s7_til_per_hull"] == 0
    assert np.isnan([features["s7_til_per_tissue"], features["s7_til_area_per_tissue"]]).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0, np.nan]], []), "til_xy"),
        (([], [1, 2, 3]), "non_til_xy"),
        ((TRIANGLE, [], [1]), "one area for each"),
        ((np.zeros((100_001, 2)), []), "one tile at a time"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        tile_features(*arguments)


def test_patient_vector_skips_undefined_tiles():
    tiles = np.random.default_rng(0).gamma(2, size=(7, 369))
    tiles[0, 0] = tiles[:, 1] = np.nan
    vector, x = patient_vector(tiles), tiles[1:, 0]
    shape = [scipy.stats.kurtosis(x, fisher=False), scipy.stats.skew(x)]
    assert len(vector) == len(PATIENT_FEATURE_NAMES) == 2952
    assert vector[:8] == pytest.approx([x.sum(), x.mean(), x.std(ddof=1), np.median(x), x.max(), x.min(), *shape])
    assert np.isnan(vector[8:16]).all()
    with pytest.raises(NotScorable):
        patient_vector(tiles[:0])


def test_every_feature_has_its_own_description():
    words = [describe_feature(name) for name in FEATURE_NAMES + PATIENT_FEATURE_NAMES]
    assert len(set(words)) == len(words)
    assert not any("_" in text or "None" in text for text in words)
    expected = "Area of lymphocyte clusters (highest in a tile; median across tiles)"
    assert describe_feature("s1_area_til_max__median") == expected


def test_outlines_are_closed_hulls_of_the_clusters():
    (outline,) = cluster_outlines(np.vstack([TRIANGLE, [[5, 5], [900, 900]]]), 95)
    assert len(outline) == 4
    assert set(map(tuple, outline)) == set(map(tuple, TRIANGLE))
