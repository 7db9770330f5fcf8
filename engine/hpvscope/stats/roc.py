"""ROC curves with DeLong's variance, as R's pROC, and the accuracy of yes-or-no calls. Higher scores mean positive."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import INTERVAL, Estimate, Flags, Floats, Schema, columns, normal_p, table
from hpvscope.stats.thinning import thin

CURVE: Schema = {"threshold": float, "sensitivity": float, "specificity": float}
METRICS: Schema = {"metric": str, "label": str, "count": int, "total": int, "value": float, **INTERVAL, "reason": str}


class Roc:
    """`weights`, if given, weigh the positives."""

    def __init__(self, score: ArrayLike, truth: ArrayLike, weights: Floats | None = None) -> None:
        self._score, self._truth = np.asarray(score, np.float64), np.asarray(truth, np.bool_)
        if self._truth.all() or not self._truth.any():
            raise NotEstimable("an ROC curve needs both positive and negative patients")
        self._order = np.argsort(self._score)
        ordered, is_positive = self._score[self._order], self._truth[self._order]
        is_new = np.append(True, ordered[1:] != ordered[:-1])
        self._values, self._ranks = ordered.compress(is_new), np.cumsum(is_new) - 1
        self._positive = np.bincount(self._ranks, is_positive * (1.0 if weights is None else weights[self._order]))
        self._negative = np.bincount(self._ranks, ~is_positive)
        missed, cleared = np.cumsum(self._positive), np.cumsum(self._negative)
        self._sensitivity, self._specificity = 1 - missed / missed[-1], cleared / cleared[-1]
        # For each distinct score, the share of the other class that it is rightly ordered against.
        self._as_positive = self._specificity - self._negative / (2 * cleared[-1])
        self._as_negative = self._sensitivity + self._positive / (2 * missed[-1])
        self.area = float(self._positive @ self._as_positive / missed[-1])

    def curve(self, max_points: int | None = None) -> pl.DataFrame:
        """A call is positive above the threshold. The first row, which calls everyone positive, has none."""
        sensitivity, specificity = np.append(1.0, self._sensitivity), np.append(0.0, self._specificity)
        kept = thin(specificity, sensitivity, max_points, joined=True)
        threshold = np.where(kept > 0, self._values[kept - 1], np.nan)
        return columns(threshold=threshold, sensitivity=sensitivity[kept], specificity=specificity[kept])

    @cached_property
    def deviations(self) -> Floats:
        """Each patient's placement value, less the area."""
        placements = np.empty(len(self._score))
        is_positive = self._truth[self._order]
        placements[self._order] = np.where(is_positive, self._as_positive[self._ranks], self._as_negative[self._ranks])
        return placements - self.area

    def auc(self) -> Estimate:
        return Estimate.wald(self.area, self._error(self.deviations), (0, 1))

    def minus(self, other: "Roc") -> tuple[Estimate, float]:
        """The difference in area from another score of the same patients, and DeLong's paired p-value."""
        difference, error = self.area - other.area, self._error(self.deviations - other.deviations)
        if not error > 1e-12:
            raise NotEstimable("the markers order the patients alike, or a class has only one patient")
        return Estimate.wald(difference, error, (-1, 1)), float(normal_p(difference / error))

    def _error(self, deviations: Floats) -> float:
        classes = deviations.compress(self._truth), deviations.compress(~self._truth)
        if min(map(len, classes)) < 2:
            return np.nan
        return float(np.sqrt(sum(values.var(ddof=1) / len(values) for values in classes)))


def auc(score: ArrayLike, truth: ArrayLike) -> Estimate:
    return Roc(score, truth).auc()


def proportion(count: int, total: int) -> Estimate:
    """With Clopper and Pearson's exact interval."""
    low = betaincinv(count, total - count + 1, 0.025) if count else 0.0
    high = betaincinv(count + 1, total - count, 0.975) if count < total else 1.0
    return Estimate(count / total, float(low), float(high))


def call_accuracy(call: Flags, truth: Flags) -> pl.DataFrame:
    hits, clear = np.count_nonzero(call & truth), np.count_nonzero(~call & ~truth)
    positives, called, n = np.count_nonzero(truth), np.count_nonzero(call), len(call)
    metrics: list[tuple[str, str, Any, Any, str]] = [
        ("sensitivity", "Sensitivity", hits, positives, "no patient is positive"),
        ("specificity", "Specificity", clear, n - positives, "no patient is negative"),
        ("ppv", "Positive predictive value", hits, called, "no patient is called positive"),
        ("npv", "Negative predictive value", clear, n - called, "no patient is called negative"),
        ("accuracy", "Accuracy", hits + clear, n, "there are no patients"),
    ]
    rows = (
        {"metric": metric, "label": label, "count": count, "total": total}
        | (proportion(int(count), int(total)).row("value") if total else {"reason": reason})
        for metric, label, count, total, reason in metrics
    )
    return table(rows, METRICS)
