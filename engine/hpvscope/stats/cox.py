"""Cox regression with Efron's ties and optional strata, as R's `coxph`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import Z_95, Flags, Floats, Test, normal_p
from hpvscope.stats.risk_sets import RiskSets

_MAX_ROUNDS = 100
_CONVERGED = 1e-8  # the squared length of a Newton step, in standard errors


@dataclass(frozen=True, eq=False)
class CoxFit:
    """Arrays have an entry for each column. Those of an `aliased` or `diverging` column mean nothing alone."""

    beta: Floats
    covariance: Floats
    low: Floats  # the interval of beta
    high: Floats
    p: Floats
    loglik: float
    fitted: Flags  # a largest set of independent columns; the others' beta is zero
    aliased: Flags  # constant, or determined by other columns
    diverging: Flags  # the likelihood rises for ever, as when a group has no events
    score_test: Test  # that every coefficient is zero
    method: str = "Cox"


class PartialLikelihood:
    """Efron's likelihood at one `beta`. `x` has a row for each coefficient."""

    def __init__(self, sets: RiskSets, x: Floats, beta: Floats) -> None:
        self._sets, self._x = sets, x
        predictor = np.dot(beta, x)
        predictor -= predictor.max()
        self._risk = np.exp(predictor)
        self._total = self._over_risk_sets(self._risk)
        self.value = float(predictor[sets.event_rows].sum() - np.log(self._total).sum())
        self._means = np.array([self._over_risk_sets(self._risk * row) / self._total for row in x])

    def residuals(self) -> Floats:
        """Schoenfeld's, by coefficient and event. They sum to the score."""
        return self._x.take(self._sets.event_rows, axis=1) - self._means

    def information(self, event_weights: Floats | float = 1.0) -> Floats:
        sets, hazard = self._sets, event_weights / self._total
        exposure = sets.up_to_slot(sets.over_events(hazard))[sets.slot]
        exposure[sets.event_rows] -= sets.over_events(hazard * sets.tie_fraction)[sets.event_slot]
        return (self._x * (exposure * self._risk)) @ self._x.T - (self._means * event_weights) @ self._means.T

    def _over_risk_sets(self, values: Floats) -> Floats:
        sets = self._sets
        tied = sets.over_events(values[sets.event_rows])
        return sets.at_risk(values)[sets.event_slot] - sets.tie_fraction * tied[sets.event_slot]


def standardized(x: ArrayLike) -> tuple[Floats, Floats]:
    """Patients-by-columns as contiguous rows of unit spread, and each one's spread."""
    rows = np.array(np.atleast_2d(np.asarray(x).T), np.float64, order="C")
    rows -= rows[:, :1].copy()  # a constant becomes exactly zero
    rows -= rows.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    spread[spread == 0] = 1.0
    rows /= spread[:, None]
    return rows, spread


def fit_cox(sets: RiskSets, x: ArrayLike) -> CoxFit:
    """`x` is patients by columns. Intervals and p-values are Wald's."""
    if not sets.n_events:
        raise NotEstimable("there are no events")
    rows, spread = standardized(x)
    k = len(rows)
    at_zero = PartialLikelihood(sets, rows, np.zeros(k))
    information = at_zero.information()
    fitted, aliased = _independent_columns(information / sets.n_events)
    beta, covariance, diverging, loglik = np.zeros(k), np.full((k, k), np.nan), np.zeros(k, np.bool_), at_zero.value
    score = at_zero.residuals().sum(axis=1)
    score_test = Test.of_scores("Score (log-rank) test", score, information)
    if fitted.any():
        block = np.ix_(fitted, fitted)
        with np.errstate(all="ignore"):
            found = _maximize(sets, rows if fitted.all() else rows[fitted], loglik, score[fitted], information[block])
        beta[fitted], covariance[block], diverging[fitted], loglik = found
    beta, covariance = beta / spread, covariance / np.outer(spread, spread)
    error = np.sqrt(np.where(aliased | diverging, np.nan, covariance.diagonal()))
    low, high = beta - Z_95 * error, beta + Z_95 * error
    return CoxFit(beta, covariance, low, high, normal_p(beta / error), loglik, fitted, aliased, diverging, score_test)


def _independent_columns(information: Floats) -> tuple[Flags, Flags]:
    tolerance = 1e-10
    values, vectors = np.linalg.eigh(information)
    aliased = (np.abs(vectors[:, values < tolerance]) > 1e-5).any(axis=1)
    fitted = ~aliased
    for column in np.flatnonzero(aliased):
        fitted[column] = True
        fitted[column] = np.linalg.eigvalsh(information[np.ix_(fitted, fitted)])[0] >= tolerance
    return fitted, aliased


def _maximize(
    sets: RiskSets, x: Floats, loglik: float, score: Floats, information: Floats
) -> tuple[Floats, Floats, Flags, float]:
    """Newton's method from zero, with halved steps. A diverging coefficient is one still moving on flat ground."""
    beta, reach = np.zeros(len(x)), np.ptp(x, axis=1)
    covariance = np.linalg.inv(information)
    step, damping = covariance @ score, 1.0
    for _ in range(_MAX_ROUNDS):
        if step @ score < _CONVERGED:
            return beta + step, covariance, np.abs(step) * reach > 0.05, loglik + float(step @ score) / 2
        damping = min(damping, ((5 + np.abs(beta) * reach) / (np.abs(step) * reach)).min())
        trial = PartialLikelihood(sets, x, beta + damping * step)
        information = trial.information()
        improved = np.isfinite(trial.value) and trial.value >= loglik - 1e-12 * abs(loglik)
        if not (improved and np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > 1e-13):
            damping /= 2
            continue
        beta, loglik, score = beta + damping * step, trial.value, trial.residuals().sum(axis=1)
        covariance = np.linalg.inv(information)
        step, damping = covariance @ score, 1.0
    return beta, covariance, np.ones(len(x), np.bool_), loglik
