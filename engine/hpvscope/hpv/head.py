"""The patch classifier on frozen embeddings: class-weighted ridge logistic regression, cross-fitted by patient."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from hpvscope.cross_fitting import stratified_folds
from hpvscope.errors import NotEstimable
from hpvscope.hpv.score import hpv_ps
from hpvscope.progress import Progress, no_progress

MIN_PER_CLASS = 3
PENALTIES = np.geomspace(100, 0.001, 11)  # on |w|² / 2, beside a mean loss; strongest first
_MIN_GAIN = 0.002  # in log loss. Less than this is no reason to weaken the penalty
_PATIENCE = 3


@dataclass(frozen=True)
class Patches:
    """Embeddings of the training patients, patient after patient."""

    embeddings: np.ndarray
    counts: np.ndarray  # of each patient's patches
    positive: np.ndarray  # of each patient

    def of(self, patients: np.ndarray) -> Self:
        """A copy with the patients of this mask."""
        return type(self)(self.embeddings[patients.repeat(self.counts)], self.counts[patients], self.positive[patients])

    def weights(self, patients: np.ndarray) -> np.ndarray:
        """For each patch. The two classes weigh a half each, and within a class every patient of the mask the same."""
        in_class = np.bincount(self.positive[patients], minlength=2)[self.positive.astype(int)]
        return (patients / (2 * in_class * self.counts)).repeat(self.counts).astype(np.float32)

    def by_patient(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.counts.cumsum()[:-1])


@dataclass(frozen=True)
class Heads:
    """One linear head for each fold, fitted without that fold."""

    weights: np.ndarray
    intercepts: np.ndarray
    penalties: np.ndarray

    def head(self, fold: int | None) -> tuple[np.ndarray, float]:
        """New patients get the average head, whose scale is that of the out-of-fold scores behind the cut-offs."""
        if fold is None:
            return self.weights.mean(axis=0), float(self.intercepts.mean())
        return self.weights[fold], float(self.intercepts[fold])

    def logits(self, embeddings: np.ndarray, fold: int | None) -> np.ndarray:
        weights, intercept = self.head(fold)
        return embeddings @ weights + np.float32(intercept)


def assign_folds(positive: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    negatives, positives = np.bincount(positive, minlength=2)
    if min(negatives, positives) < MIN_PER_CLASS:
        raise NotEstimable(
            f"It needs {MIN_PER_CLASS} HPV-positive and {MIN_PER_CLASS} HPV-negative training patients with tumor "
            f"patches, and there are {positives} and {negatives}."
        )
    return stratified_folds(positive, min(n_folds, negatives, positives), seed)


def fit_heads(
    patches: Patches, folds: np.ndarray, inner_folds: int, seed: int, progress: Progress = no_progress
) -> Heads:
    fits, midpoints, n_folds = [], [], int(folds.max()) + 1
    for fold in range(n_folds):
        progress("Fitting HPV-ps", fold, n_folds)
        weights, intercept, penalty = _fit_head(patches.of(folds != fold), inner_folds, seed)
        fits.append((weights, intercept, penalty))
        logits = patches.by_patient(patches.embeddings @ weights + intercept)
        midpoints.append(score_midpoint(logits, patches.positive, folds != fold))
    progress("Fitting HPV-ps", n_folds, n_folds)
    all_weights, intercepts, penalties = map(np.array, zip(*fits, strict=True))
    return Heads(all_weights, intercepts + level_shifts(midpoints), penalties)


def score_midpoint(logits: list[np.ndarray], positive: np.ndarray, patients: np.ndarray) -> float:
    """Halfway between the mean scores of the positive and the negative patients of this mask."""
    scores = np.array([hpv_ps(own) for own in logits])
    return float(scores[patients & positive].mean() + scores[patients & ~positive].mean()) / 2


def level_shifts(midpoints: list[float]) -> np.ndarray:
    """What to add to each fold's logits so that the folds' scores share one level.

    A fold with a weaker penalty has wider logits and so higher maxima, and its patients would all outrank the others.
    """
    return (np.mean(midpoints) - np.array(midpoints)) / 2


def standardize(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In place. Returns the mean and the scale, which has a floor lest an almost silent channel be amplified."""
    mean = embeddings.mean(axis=0, dtype=float).astype(np.float32)
    embeddings -= mean
    sd = np.sqrt(np.einsum("ij,ij->j", embeddings, embeddings) / len(embeddings))
    scale = np.maximum(sd, 0.1 * np.median(sd[sd > 0])) if sd.any() else np.ones_like(sd)
    embeddings /= scale
    return mean, scale


def _fit_head(patches: Patches, inner_folds: int, seed: int) -> tuple[np.ndarray, float, float]:
    mean, scale = standardize(patches.embeddings)
    penalty = _choose_penalty(patches, inner_folds, seed)
    model = _refit(_solver(), patches, np.ones_like(patches.positive), penalty)
    weights = (model.coef_[0] / scale).astype(np.float32)
    return weights, float(model.intercept_[0] - weights.astype(float) @ mean), penalty


def _solver() -> LogisticRegression:
    return LogisticRegression(warm_start=True, max_iter=1000, tol=1e-3)


def _refit(model: LogisticRegression, patches: Patches, patients: np.ndarray, penalty: float) -> LogisticRegression:
    # Held-out patients get weight zero, which spares a copy of the embeddings for each inner fold.
    labels = patches.positive.repeat(patches.counts)
    return model.set_params(C=1 / penalty).fit(patches.embeddings, labels, sample_weight=patches.weights(patients))


def _choose_penalty(patches: Patches, inner_folds: int, seed: int) -> float:
    """By the class-weighted log loss of held-out patients' patches."""
    n_folds = min(inner_folds, np.bincount(patches.positive).min())
    folds = stratified_folds(patches.positive, n_folds, seed)
    sign = np.where(patches.positive, -1, 1).repeat(patches.counts)
    models = [_solver() for _ in range(n_folds)]
    best, best_loss = 0, np.inf
    for index, penalty in enumerate(PENALTIES):
        loss = 0.0
        for fold, model in enumerate(models):
            logits = patches.embeddings @ _refit(model, patches, folds != fold, penalty).coef_[0] + model.intercept_
            loss += patches.weights(folds == fold) @ np.logaddexp(0, sign * logits) / n_folds
        if loss < best_loss - _MIN_GAIN:
            best, best_loss = index, loss
        elif loss > best_loss + _MIN_GAIN or index - best >= _PATIENCE:
            break
    return float(PENALTIES[best])
