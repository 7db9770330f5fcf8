"""The task-relationship matrices, and the order that puts related tasks side by side."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform


def to_correlation(matrix: np.ndarray) -> np.ndarray:
    """Scale one matrix, or a stack of them, to a unit diagonal."""
    scale = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))
    return np.clip(matrix / (scale[..., :, None] * scale[..., None, :]), -1, 1)


def cluster_order(precision: np.ndarray) -> np.ndarray:
    """Each task's place under average linkage on one minus the correlation."""
    if len(precision) < 3:
        return np.arange(len(precision))
    distance = squareform(1 - to_correlation(np.linalg.inv(precision)), checks=False)
    return np.argsort(leaves_list(linkage(distance, "average", optimal_ordering=True)))


def pair_table(tasks: Sequence[str], order: np.ndarray, **matrices: np.ndarray) -> pl.DataFrame:
    a, b = np.indices((len(tasks), len(tasks))).reshape(2, -1)
    names = pl.Series(tasks)
    pairs = {"task_a": names[a], "task_b": names[b], "order_a": order[a], "order_b": order[b]}
    return pl.DataFrame(pairs | {name: matrix.ravel() for name, matrix in matrices.items()}).sort("order_a", "order_b")


def relation_table(tasks: Sequence[str], precision: np.ndarray) -> pl.DataFrame:
    covariance = np.linalg.inv(precision)
    return pair_table(
        tasks,
        cluster_order(precision),
        correlation=to_correlation(covariance),
        covariance=covariance,
        precision=precision,
        partial_correlation=2 * np.eye(len(tasks)) - to_correlation(precision),
    )


def stability_table(tasks: Sequence[str], order: np.ndarray, precisions: np.ndarray) -> pl.DataFrame:
    """How each link behaves over the splits' precision matrices."""
    correlations = to_correlation(np.linalg.inv(precisions))
    low, high = np.percentile(correlations, [5, 95], axis=0)
    return pair_table(
        tasks,
        order,
        correlation_mean=correlations.mean(axis=0),
        correlation_low=low,
        correlation_high=high,
        linked_share=(precisions != 0).mean(axis=0),
        stability=np.maximum((precisions > 0).mean(axis=0), (precisions < 0).mean(axis=0)),
    )
