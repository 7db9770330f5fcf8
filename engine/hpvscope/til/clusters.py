"""Clusters of nuclei of one type, and the geometry that the feature sets share."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

MIN_CELLS = 3
CLOSENESS_RANGE_PX = 200.0
# Nuclei sit on a rescaled pixel grid, so exact ties and exactly collinear points arrive with rounding noise.
NOISE = 1e-9
NO_AREA = 1e-6


@dataclass(frozen=True)
class Clusters:
    """Largest first."""

    polygons: np.ndarray
    cells: np.ndarray
    areas: np.ndarray
    centroids: np.ndarray

    def __len__(self) -> int:
        return len(self.polygons)


def in_canonical_order(xy: np.ndarray) -> np.ndarray:
    """Sorted by position, so that ties between clusters never depend on the order of the input rows."""
    return xy[np.lexsort((xy[:, 1], xy[:, 0]))]


def pairs_within(xy: np.ndarray, distance: float) -> np.ndarray:
    return cKDTree(xy, balanced_tree=False).query_pairs(distance, output_type="ndarray")


def find_clusters(xy: np.ndarray, link: float) -> Clusters:
    """Groups of at least three points joined by distances strictly below `link`, whose hull has an area."""
    none = Clusters(np.empty(0, object), np.empty(0, int), np.empty(0), np.empty((0, 2)))
    if len(xy) < MIN_CELLS:
        return none
    pairs = pairs_within(xy, link - NOISE)
    links = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(len(xy), len(xy)))
    _, component = connected_components(links, directed=False)
    sizes = np.bincount(component)
    members = np.flatnonzero(sizes[component] >= MIN_CELLS)
    if len(members) == 0:
        return none
    members = members[np.argsort(component[members], kind="stable")]
    _, cluster, cells = np.unique(component[members], return_inverse=True, return_counts=True)
    polygons = shapely.convex_hull(shapely.linestrings(xy[members], indices=cluster))
    areas = shapely.area(polygons)
    order = np.argsort(-cells, kind="stable")
    order = order[areas[order] > NO_AREA]
    if len(order) == 0:
        return none
    return Clusters(polygons[order], cells[order], areas[order], _mean_corner(polygons[order]))


def _mean_corner(polygons: np.ndarray) -> np.ndarray:
    """The mean of each polygon's vertices, leaving out those that lie on a straight edge."""
    ring, owner = shapely.get_coordinates(polygons, return_index=True)
    is_edge = owner[1:] == owner[:-1]
    vertex, leaving, owner = ring[:-1][is_edge], np.diff(ring, axis=0)[is_edge], owner[:-1][is_edge]
    first = np.searchsorted(owner, np.arange(len(polygons)))
    previous = np.arange(len(owner)) - 1
    previous[first] = np.append(first[1:], len(owner)) - 1
    arriving = leaving[previous]
    turn = np.arctan2(np.abs(cross(arriving, leaving)), (arriving * leaving).sum(axis=1))
    corner = turn > NOISE
    return np.add.reduceat(vertex * corner[:, None], first) / np.bincount(owner, corner)[:, None]


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


def hull(xy: np.ndarray) -> shapely.Polygon:
    """The convex hull; empty where it has no area."""
    if len(xy) >= MIN_CELLS:
        polygon = shapely.convex_hull(shapely.linestrings(xy))
        if polygon.area > NO_AREA:
            return polygon
    return shapely.Polygon()


def closeness(xy: np.ndarray) -> np.ndarray:
    """For each point, the sum of 1 / distance to the others in range. A coincident point counts as 1."""
    if len(xy) == 0:
        return np.empty(0)
    a, b = np.ascontiguousarray(pairs_within(xy, CLOSENESS_RANGE_PX + NOISE).T)
    position = xy[:, 0] + 1j * xy[:, 1]
    distance = np.abs(position[a] - position[b])
    weight = 1 / np.where(distance < NOISE, 1, distance)
    return np.bincount(a, weight, len(xy)).astype(float) + np.bincount(b, weight, len(xy))


def cluster_outlines(xy: np.ndarray, link: float) -> list[np.ndarray]:
    """The closed outline of each cluster of one type's nuclei, largest first, in the units of `xy` and `link`."""
    clusters = find_clusters(in_canonical_order(np.asarray(xy, float).reshape(-1, 2)), link)
    return [shapely.get_coordinates(polygon) for polygon in clusters.polygons]
