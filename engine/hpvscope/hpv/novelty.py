"""How unlike the training slides a slide looks to the encoder."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from hpvscope.hpv.head import Patches, standardize

_COMPONENTS = 16
_PATCHES = 256  # of a slide are enough for a median
_PERCENTILE, _MIN_RATIO = 95, 1.5


@dataclass(frozen=True)
class Reference:
    """For each fold, a Gaussian fitted to the other folds' patches: principal axes, and one variance for the rest."""

    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    variances: np.ndarray  # along each axis, then of the rest

    @classmethod
    def fit(cls, patches: Patches, folds: np.ndarray) -> Self:
        fits = []
        rank = min(_COMPONENTS, patches.embeddings.shape[1] // 2, len(folds) // 3)
        for fold in range(folds.max() + 1):
            z = _signed_root(patches.of(folds != fold).embeddings)
            mean, scale = standardize(z)
            _, singular, axes = randomized_svd(z, max(rank, 1), n_iter=2, random_state=0)
            along = singular**2 / len(z)
            rest = (np.einsum("ij,ij->i", z, z).mean() - along.sum()) / max(z.shape[1] - len(along), 1)
            fits.append((mean, scale, axes, np.maximum(np.append(along, rest), 1e-3)))
        return cls(*map(np.array, zip(*fits, strict=True)))

    def distance(self, embeddings: np.ndarray, fold: int | None) -> float:
        """The median over patches of the squared Mahalanobis distance, per dimension."""
        if fold is None:
            return float(np.mean([self.distance(embeddings, each) for each in range(len(self.mean))]))
        z = (_signed_root(embeddings[:: -(-len(embeddings) // _PATCHES)]) - self.mean[fold]) / self.scale[fold]
        along = (z @ self.axes[fold].T) ** 2
        rest = (z * z).sum(axis=1) - along.sum(axis=1)
        return float(np.median(np.column_stack([along, rest]) @ (1 / self.variances[fold]))) / z.shape[1]


def distance_limit(held_out_distances: list[float]) -> float:
    """Beyond this a slide is flagged: far out among the distances of training slides from the other folds."""
    return float(max(np.percentile(held_out_distances, _PERCENTILE), _MIN_RATIO * np.median(held_out_distances)))


def _signed_root(embeddings: np.ndarray) -> np.ndarray:
    """Rectified channels have long tails, which would put ordinary slides far out and hide the odd ones."""
    roots = np.abs(embeddings)
    return np.copysign(np.sqrt(roots, out=roots), embeddings, out=roots)
