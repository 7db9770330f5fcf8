"""The proportional-hazards check of R's `cox.zph`: an exact score test of coefficients that change with time."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hpvscope.errors import NotEstimable
from hpvscope.stats.cox import CoxFit, PartialLikelihood, standardized
from hpvscope.stats.kaplan_meier import kaplan_meier
from hpvscope.stats.results import Z_95, Floats, Test, columns
from hpvscope.stats.risk_sets import RiskSets


class Schoenfeld:
    """Time is measured by the Kaplan-Meier curve of all patients, so that a few late events do not dominate."""

    def __init__(self, sets: RiskSets, x: Floats, fit: CoxFit) -> None:
        if not (fit.fitted & ~fit.diverging).any():
            raise NotEstimable("the Cox model has no finite estimate to check")
        self._columns = np.flatnonzero(fit.fitted).tolist()
        self._finite = set(np.flatnonzero(fit.fitted & ~fit.diverging).tolist())
        rows, self._spread = standardized(x[:, fit.fitted])
        self._beta = fit.beta[fit.fitted]
        self._months = sets.months[sets.event_rows]
        self._likelihood = PartialLikelihood(sets, rows, self._beta * self._spread)
        self._residuals = self._likelihood.residuals()
        self._covariance = np.linalg.inv(self._likelihood.information())
        curve = kaplan_meier(sets.months, sets.event)
        clock = 1 - curve.survival[np.searchsorted(curve.months[1:], self._months)]
        self._clock = clock - clock.mean()

    def tests(self, variables: Mapping[str, Sequence[int]]) -> dict[str, Test]:
        """One test for each named set of columns."""
        cross = self._likelihood.information(self._clock)
        variance = self._likelihood.information(self._clock**2) - cross @ self._covariance @ cross
        score = self._residuals @ self._clock
        tests = {}
        for name, wanted in variables.items():
            own = [self._columns.index(column) for column in wanted if column in self._finite]
            test = Test.of_scores("Proportional hazards", score[own], variance[np.ix_(own, own)])
            tests[name] = Test(test.name, reason="too few events, or no variation") if test.reason else test
        return tests

    def trend(self, column: int, bins: int = 8) -> pl.DataFrame:
        """A coefficient over time: the mean scaled residual in periods with equal numbers of events."""
        own, n = self._columns.index(column), len(self._months)
        scaled = self._beta[own] + n * (self._covariance[own] @ self._residuals) / self._spread[own]
        edges = np.unique(np.quantile(self._months, np.linspace(0, 1, min(bins, max(n // 10, 1)) + 1)[1:-1]))
        _, period, sizes = np.unique(np.searchsorted(edges, self._months), return_inverse=True, return_counts=True)
        mean = np.bincount(period, scaled) / sizes
        margin = Z_95 * np.sqrt(n * self._covariance[own, own] / sizes) / self._spread[own]
        months = np.bincount(period, self._months) / sizes
        return columns(months=months, log_hr=mean, low=mean - margin, high=mean + margin)
