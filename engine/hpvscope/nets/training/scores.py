"""Accuracy on held-out images: F1 of nuclei matched one to one, and Dice of tumor masks, pooled over images."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from hpvscope.nets.peaks import LABELS, Cells
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNCLASSIFIED, UNLABELED, Sample

MATCH_UM = 3.0

Scores = dict[str, float | None]  # None: the images hold nothing to measure it on


def count_matches(found_xy: np.ndarray, labeled_xy: np.ndarray, radius: float) -> int:
    """The largest number of one-to-one pairs that lie within `radius`."""
    if not len(found_xy) or not len(labeled_xy):
        return 0
    pairs = KDTree(found_xy).sparse_distance_matrix(KDTree(labeled_xy), radius, output_type="ndarray")
    graph = csr_array((np.ones(len(pairs)), (pairs["i"], pairs["j"])), shape=(len(found_xy), len(labeled_xy)))
    return int((maximum_bipartite_matching(graph) >= 0).sum())


def labeled_places(xy: np.ndarray, sample: Sample) -> np.ndarray:
    """The points that lie where the sample's nuclei were marked."""
    x, y = np.clip(np.round(xy), 0, np.array(sample.mask.shape[::-1]) - 1).astype(int).T
    return xy[sample.mask[y, x] != UNLABELED]


def cell_f1(found: Sequence[Cells], samples: Sequence[Sample], mpp: float, label: int | None = None) -> float | None:
    matches = total = 0
    for cells, sample in zip(found, samples, strict=True):
        xy, nuclei = cells.xy, sample.nuclei
        if label is not None:
            if (nuclei[:, 2] == UNCLASSIFIED).any():
                continue
            xy, nuclei = xy[cells.label == label], nuclei[nuclei[:, 2] == label]
        xy = labeled_places(xy, sample)
        matches += count_matches(xy, nuclei[:, :2], MATCH_UM / mpp)
        total += len(xy) + len(nuclei)
    return _ratio(2 * matches, total)


def cell_scores(found: Sequence[Cells], samples: Sequence[Sample], mpp: float) -> Scores:
    by_class = {f"{name} F1": cell_f1(found, samples, mpp, label) for label, name in enumerate(LABELS)}
    return {"detection F1": cell_f1(found, samples, mpp)} | by_class


def tumor_scores(called: Sequence[np.ndarray], samples: Sequence[Sample]) -> Scores:
    """`called` holds a boolean mask per sample. Unlabeled pixels do not count."""
    hits = false_alarms = tumor = not_tumor = 0
    for mask, sample in zip(called, samples, strict=True):
        is_tumor, is_not = sample.mask == TUMOR, sample.mask == NOT_TUMOR
        hits += int(np.count_nonzero(mask & is_tumor))
        false_alarms += int(np.count_nonzero(mask & is_not))
        tumor += int(np.count_nonzero(is_tumor))
        not_tumor += int(np.count_nonzero(is_not))
    return {
        "Dice": _ratio(2 * hits, hits + false_alarms + tumor),
        "sensitivity": _ratio(hits, tumor),
        "specificity": _ratio(not_tumor - false_alarms, not_tumor),
    }


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
