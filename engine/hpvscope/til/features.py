"""The 369 features of a tile (Corredor et al., JNCI 2022) and a patient's 2,952. Lengths are pixels of 0.25 µm."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from hpvscope.errors import InputError, NotScorable
from hpvscope.til.clusters import NO_AREA, NOISE, Clusters, closeness, find_clusters, hull, in_canonical_order
from hpvscope.til.graphs import graph_features
from hpvscope.til.names import FEATURE_NAMES, NEIGHBORHOOD_SIZES, NUCLEUS_NAMES
from hpvscope.til.summaries import is_constant, range_center_mode, ratio, s8

OVERLAP_CANDIDATES = 5
GRID_SQUARES = 5
MAX_NUCLEI = 100_000  # a tile of the default size has room for about 15,000


def tile_features(
    til_xy: ArrayLike,
    non_til_xy: ArrayLike,
    til_areas: ArrayLike | None = None,
    tissue_area: float | None = None,
    link_px: float = 95,
    tile_px: float = 2048,
) -> dict[str, float]:
    """The features of one tile, from nucleus centers measured from its corner.

    Features that need `til_areas` or `tissue_area` are NaN without them.
    """
    til, non = _checked_points(til_xy, "til_xy"), _checked_points(non_til_xy, "non_til_xy")
    til_area = np.nan if til_areas is None else _summed_area(til_areas, len(til))
    if not link_px > 0 or not tile_px > 0 or (tissue_area is not None and tissue_area < 0):
        raise InputError("link_px and tile_px must be above zero, and tissue_area cannot be negative.")
    both = til_clusters, non_clusters = find_clusters(til, link_px), find_clusters(non, link_px)
    values = np.concatenate(
        [
            [len(til_clusters), len(non_clusters)],
            *(s8(np.array([kind.areas, kind.cells / kind.areas])).ravel() for kind in both),
            _cluster_overlap(*both),
            _neighborhood_mix(*both),
            _territory_overlap(til_clusters.centroids, non_clusters.centroids),
            *(graph_features(kind.centroids) for kind in both),
            *(s8(closeness(kind.centroids)[None, :]).ravel() for kind in both),
            _single_nuclei(til, non, til_area, np.nan if tissue_area is None else tissue_area, tile_px),
        ]
    )
    return dict(zip(FEATURE_NAMES, values.tolist(), strict=True))


def patient_vector(tiles: np.ndarray) -> np.ndarray:
    """Eight statistics of each feature across a patient's tiles (one row each), as in PATIENT_FEATURE_NAMES."""
    if len(tiles) == 0:
        raise NotScorable("no tile is usable")
    return s8(np.asarray(tiles, float).T).ravel()


def _checked_points(given: ArrayLike, name: str) -> np.ndarray:
    xy = np.asarray(given, float)
    if xy.size == 0:
        return np.empty((0, 2))
    if xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all():
        raise InputError(f"{name} must hold one row of two finite numbers (x, y) for each nucleus.")
    if len(xy) > MAX_NUCLEI:
        raise InputError(f"{name} has {len(xy):,} nuclei; the limit is {MAX_NUCLEI:,}. Pass one tile at a time.")
    return in_canonical_order(xy)


def _summed_area(given: ArrayLike, n_til: int) -> float:
    areas = np.asarray(given, float).ravel()
    if len(areas) != n_til:
        raise InputError(f"til_areas has {len(areas)} values for {n_til} lymphocytes. Give one area for each.")
    return float(np.sort(areas).sum())


def _nearest_first(distances: np.ndarray, count: int) -> np.ndarray:
    return np.argsort((distances / NOISE).round(), axis=1, kind="stable")[:, :count]


def _overlap_measures(shared: ArrayLike, til_area: ArrayLike, non_area: ArrayLike) -> np.ndarray:
    shared, til_area, non_area = np.asarray(shared), np.asarray(til_area), np.asarray(non_area)
    return np.array([shared, shared / til_area, shared / non_area, 2 * shared / (til_area + non_area)])


def _cluster_overlap(til: Clusters, non: Clusters) -> np.ndarray:
    nearest = _nearest_first(cdist(til.centroids, non.centroids), OVERLAP_CANDIDATES)
    a, b = np.repeat(np.arange(len(til)), nearest.shape[1]), nearest.ravel()
    meet = shapely.intersects(til.polygons[a], non.polygons[b])
    a, b = a[meet], b[meet]
    shared = shapely.area(shapely.intersection(til.polygons[a], non.polygons[b]))
    kept = shared > NO_AREA
    return s8(_overlap_measures(shared[kept], til.areas[a[kept]], non.areas[b[kept]])).ravel()


def _neighborhood_mix(til: Clusters, non: Clusters) -> np.ndarray:
    centroids = np.concatenate([til.centroids, non.centroids])
    sizes = np.minimum(NEIGHBORHOOD_SIZES, min(len(centroids) - 1, max(len(til), len(non))))
    fractions = np.zeros((len(centroids), len(sizes), 2))
    if sizes[-1] > 0:
        distances = cdist(centroids, centroids)
        np.fill_diagonal(distances, np.inf)
        n_til = (_nearest_first(distances, sizes[-1]) < len(til)).cumsum(axis=1)[:, sizes - 1]
        fractions = np.stack([n_til / sizes, (sizes - n_til) / sizes], axis=2)
    lists = fractions.reshape(len(centroids), 2 * len(sizes)).T
    return np.concatenate([s8(focal).T.ravel() for focal in (lists[:, : len(til)], lists[:, len(til) :])])


def _territory_overlap(til: np.ndarray, non: np.ndarray) -> np.ndarray:
    til_hull, non_hull = hull(til), hull(non)
    if til_hull.is_empty or non_hull.is_empty:
        return np.zeros(6)
    inside = [
        shapely.dwithin(outline, shapely.points(xy), NOISE).sum() for outline, xy in ((non_hull, til), (til_hull, non))
    ]
    return np.append(_overlap_measures(til_hull.intersection(non_hull).area, til_hull.area, non_hull.area), inside)


def _single_nuclei(til: np.ndarray, non: np.ndarray, til_area: float, tissue_area: float, tile_px: float) -> np.ndarray:
    if len(til) == 0:
        return np.zeros(len(NUCLEUS_NAMES))
    grouping = closeness(til)
    low, high = grouping.min(), grouping.max()
    highly_grouped = 0 if is_constant(low, high) else ((grouping - low) / (high - low) > 0.5 + NOISE).sum()
    hulls = [0.0, 0.0, 0.0]
    if len(til) >= 3:
        til_hull, whole_area = hull(til), hull(np.concatenate([til, non])).area
        hulls = [ratio(len(til), whole_area), ratio(til_hull.area, whole_area), til_hull.intersection(hull(non)).area]
    column, row = np.clip(np.floor(til / (tile_px / GRID_SQUARES)), 0, GRID_SQUARES - 1).T
    _, per_square = np.unique(row * GRID_SQUARES + column, return_counts=True)
    return np.array(
        [
            ratio(len(til), tissue_area),
            ratio(til_area, tissue_area),
            len(til) / (len(til) + len(non)),
            *range_center_mode(grouping),
            highly_grouped,
            *hulls,
            *range_center_mode(per_square),
        ]
    )
