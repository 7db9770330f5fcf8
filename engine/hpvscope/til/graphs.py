"""Feature set 5: Voronoi, Delaunay, spanning-tree and neighbor statistics of one type's cluster centroids."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay, Voronoi, cKDTree

from hpvscope.til.clusters import NOISE, cross, hull
from hpvscope.til.names import GRAPH_NAMES, NEAREST_COUNTS, RADII_PX
from hpvscope.til.summaries import ratio, spread


def graph_features(centroids: np.ndarray) -> np.ndarray:
    """All zero unless some Voronoi cell is bounded."""
    _, distinct = np.unique(centroids.round(9), axis=0, return_index=True)
    points = centroids[distinct]
    if len(points) < 4 or hull(points).is_empty:
        return np.zeros(len(GRAPH_NAMES))
    points = points - points.mean(axis=0)
    voronoi = _voronoi_lists(points)
    if not voronoi:
        return np.zeros(len(GRAPH_NAMES))
    total_area = float(voronoi["vor_area"].sum())
    values = {"vor_total_area": total_area, "n_points": len(points), "point_density": ratio(len(points), total_area)}
    for name, measured in (voronoi | _delaunay_lists(points) | _neighbor_lists(points)).items():
        values.update({f"{name}_{stat}": value for stat, value in spread(measured).items()})
    return np.array([values[name] for name in GRAPH_NAMES], float)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _voronoi_lists(points: np.ndarray) -> dict[str, np.ndarray]:
    diagram = Voronoi(points)
    regions = [diagram.regions[index] for index in diagram.point_region]
    bounded = np.array([len(region) > 0 and -1 not in region for region in regions])
    if not bounded.any():
        return {}
    # Each ridge is a side of two cells, and with a cell's point it spans one triangle of that cell.
    owner = diagram.ridge_points.ravel()
    ends = np.repeat(diagram.ridge_vertices, 2, axis=0)[bounded[owner]]
    owner = owner[bounded[owner]]
    start, end = diagram.vertices[ends[:, 0]], diagram.vertices[ends[:, 1]]
    triangles = np.abs(cross(start - points[owner], end - points[owner])) / 2
    chords = np.array(
        [(a, b) for cell in np.flatnonzero(bounded) for i, a in enumerate(regions[cell]) for b in regions[cell][:i]]
    )
    return {
        "vor_area": np.bincount(owner, triangles, len(points))[bounded],
        "vor_edge": _lengths(end - start),
        "vor_chord": _lengths(diagram.vertices[chords[:, 0]] - diagram.vertices[chords[:, 1]]),
    }


def _delaunay_lists(points: np.ndarray) -> dict[str, np.ndarray]:
    corners = Delaunay(points).simplices
    following = np.roll(corners, -1, axis=1)
    sides = points[following] - points[corners]
    a, b = np.divmod(
        np.unique(np.minimum(corners, following) * len(points) + np.maximum(corners, following)), len(points)
    )
    edges = coo_array((_lengths(points[a] - points[b]), (a, b)), shape=(len(points), len(points)))
    return {
        "del_side": _lengths(sides).ravel(),
        "del_area": np.abs(cross(sides[:, 0], sides[:, 1])) / 2,
        "mst": minimum_spanning_tree(edges).data,  # the Euclidean tree lies within the triangulation
    }


def _neighbor_lists(points: np.ndarray) -> dict[str, np.ndarray]:
    tree = cKDTree(points)
    summed = tree.query(points, max(NEAREST_COUNTS) + 1)[0].cumsum(axis=1)
    return {
        **{f"knn{k}": summed[:, k] if len(points) > k else np.zeros(1) for k in NEAREST_COUNTS},
        **{f"rad{r}": tree.query_ball_point(points, r + NOISE, return_length=True) - 1.0 for r in RADII_PX},
    }
