"""Lasso Cox regression: minimize -(1/n) log partial likelihood (Breslow) + penalty * |beta|, as glmnet does."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from hpvscope.cross_fitting import stratified_folds
from hpvscope.til.scaling import Scaling

GRID = np.geomspace(1, 0.01, 100)  # times the smallest penalty that keeps nothing
SEARCH_TOLERANCE, FINAL_TOLERANCE = 1e-7, 1e-11
# With more features than patients, nearly all solver time goes to small penalties that only overfit.
# So the search looks this far down the grid, and further only while its best value is near the end.
_DEPTHS = (25, 40, 60, 100)
_PAST_THE_BEST = 15


@dataclass(frozen=True)
class Outcomes:
    months: np.ndarray
    event: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.months[rows], self.event[rows])

    def log_likelihood(self, risk: np.ndarray) -> np.ndarray:
        """For each column of linear predictors."""
        order, last_at_risk = self._risk_sets()
        log_totals = np.logaddexp.accumulate(risk[order], axis=0)
        return (risk[self.event] - log_totals[last_at_risk]).sum(axis=0)

    def largest_penalty(self, z: np.ndarray) -> float:
        order, last_at_risk = self._risk_sets()
        expected = z[order].cumsum(axis=0)[last_at_risk] / (last_at_risk[:, None] + 1)
        return float(np.abs((z[self.event] - expected).sum(axis=0)).max(initial=0) / len(z))

    def _risk_sets(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(-self.months, kind="stable")
        return order, np.searchsorted(-self.months[order], -self.months[self.event], side="right") - 1


def lasso_path(z: np.ndarray, outcomes: Outcomes, penalties: np.ndarray, tolerance: float) -> np.ndarray:
    """One column of coefficients for each falling penalty, as far as the solver gets."""
    if outcomes.largest_penalty(z) <= penalties[-1]:
        return np.zeros((z.shape[1], len(penalties)))
    solver = CoxnetSurvivalAnalysis(l1_ratio=1.0, alphas=penalties, tol=tolerance)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "all coefficients are zero")
        warnings.simplefilter("error", ConvergenceWarning)
        try:
            return solver.fit(z, Surv.from_arrays(outcomes.event, outcomes.months)).coef_
        except (ArithmeticError, ConvergenceWarning):
            if len(penalties) == 1:
                return np.zeros((z.shape[1], 1))
    return lasso_path(z, outcomes, penalties[: len(penalties) * 3 // 4], tolerance)


def cross_validated_likelihood(
    x: np.ndarray, outcomes: Outcomes, folds: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Each fold adds l_all - l_train at the coefficients fitted without it. Ends where some fold's path does."""
    gains = []
    for fold in np.unique(folds):
        train = folds != fold
        z = Scaling.fit(x[train]).apply(x)
        path = lasso_path(z[train], outcomes[train], penalties, SEARCH_TOLERANCE)
        used = path.any(axis=1)
        risk = z[:, used] @ path[used]
        gains.append(outcomes.log_likelihood(risk) - outcomes[train].log_likelihood(risk[train]))
    reached = min(map(len, gains))
    return np.sum([gain[:reached] for gain in gains], axis=0)


def choose_penalties(x: np.ndarray, outcomes: Outcomes, largest: float, n_folds: int, seed: int) -> np.ndarray:
    """The grid, down to the penalty with the best cross-validated likelihood."""
    folds = stratified_folds(outcomes.event, n_folds, seed)
    for depth in _DEPTHS:
        likelihood = cross_validated_likelihood(x, outcomes, folds, largest * GRID[:depth])
        best = int(likelihood.argmax())
        if best + _PAST_THE_BEST < depth or len(likelihood) < depth:
            break
    return largest * GRID[: best + 1]
