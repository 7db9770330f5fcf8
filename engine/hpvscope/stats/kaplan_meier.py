"""Kaplan-Meier estimates with Greenwood's variance and log-log intervals, as R's `survfit(conf.type = "log-log")`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import Z_95, Codes, Estimate, Floats, columns, normal_p
from hpvscope.stats.risk_sets import share
from hpvscope.stats.thinning import thin


@dataclass(frozen=True, eq=False)
class Curve:
    """The arrays from `months` on have a first entry for the start, then one for each distinct event time."""

    follow_up: Floats  # every patient's months, sorted
    censored: Floats  # sorted
    months: Floats
    deaths: Codes
    survival: Floats
    greenwood: Floats  # each time's addition to the variance of log survival

    @property
    def n(self) -> int:
        return len(self.follow_up)

    @property
    def events(self) -> int:
        return self.n - len(self.censored)

    def at_risk(self, times: ArrayLike) -> Codes:
        """Patients followed for at least that long."""
        return self.n - np.searchsorted(self.follow_up, times)

    def at(self, times: ArrayLike) -> pl.DataFrame:
        """Survival at chosen times. There is none past follow-up, and no interval at 0% or 100%."""
        months = np.asarray(times, np.float64)
        reasons = [self.beyond_follow_up(time) for time in months]
        steps = self.step(months)
        survival = np.where([reason is None for reason in reasons], self.survival[steps], np.nan)
        low, high = log_log_interval(survival, self._log_error[steps])
        rates = columns(months=months, at_risk=self.at_risk(months), survival=survival, low=low, high=high)
        return rates.hstack([pl.Series("reason", reasons, pl.String)])

    def steps(self, max_points: int | None = None) -> pl.DataFrame:
        """The corners of the curve, from time zero to the last follow-up."""
        months = np.append(self.months, self.follow_up[-1])
        kept = thin(months, np.append(self.survival, self.survival[-1]), max_points)
        steps = np.minimum(kept, len(self.months) - 1)
        survival = self.survival[steps]
        low, high = (np.where(survival == 1, 1.0, end) for end in log_log_interval(survival, self._log_error[steps]))
        return columns(months=months[kept], survival=survival, low=low, high=high, at_risk=self.at_risk(months[kept]))

    def censor_marks(self, max_points: int | None = None) -> pl.DataFrame:
        months = self.censored[thin(self.censored, self.censored, max_points)]
        return columns(months=months, survival=self.survival[self.step(months)])

    def risk_table(self, times: ArrayLike) -> pl.DataFrame:
        months = np.asarray(times, np.float64)
        return columns(months=months, at_risk=self.at_risk(months), events=np.cumsum(self.deaths)[self.step(months)])

    def median(self) -> Estimate:
        """With Brookmeyer and Crowley's interval. NaN is "not reached"."""
        low, high = log_log_interval(self.survival, self._log_error)
        return Estimate(*(self.half_way(curve) for curve in (self.survival, low, high)))

    def restricted_mean(self, horizon_months: float) -> Estimate:
        if reason := self.beyond_follow_up(horizon_months):
            raise NotEstimable(reason)
        areas = self.survival * np.diff(np.minimum(self.months, horizon_months), append=horizon_months)
        remaining = np.cumsum(areas[::-1])[::-1]
        error = float(np.sqrt(remaining**2 @ self.greenwood))
        return Estimate.wald(remaining[0], error or np.nan, (0, horizon_months))

    def beyond_follow_up(self, months: float) -> str | None:
        if months <= self.follow_up[-1] or self.survival[-1] == 0:
            return None
        return f"{months:g} months is past the longest follow-up, {self.follow_up[-1]:.1f} months"

    def rate(self, months: float) -> tuple[float, float]:
        """Survival and its standard error."""
        if reason := self.beyond_follow_up(months):
            raise NotEstimable(reason)
        step = self.step(months)
        return float(self.survival[step]), float(self.survival[step] * self._log_error[step])

    @cached_property
    def _log_error(self) -> Floats:
        return np.sqrt(np.cumsum(self.greenwood))

    def step(self, months: ArrayLike) -> Codes:
        return np.searchsorted(self.months[1:], months, side="right")

    def half_way(self, curve: Floats) -> float:
        """Where a curve reaches one half; the middle of the stretch if it stays exactly there."""
        reached, passed = curve <= 0.5 + 1e-8, curve < 0.5 - 1e-8
        if not reached.any():
            return np.nan
        end = self.months[passed.argmax()] if passed.any() else self.follow_up[-1]
        return float(self.months[reached.argmax()] + end) / 2


def kaplan_meier(months: ArrayLike, event: ArrayLike) -> Curve:
    months, event = np.asarray(months, np.float64), np.asarray(event, np.bool_)
    if not len(months):
        raise NotEstimable("there are no patients")
    follow_up = np.sort(months)
    times, deaths = np.unique(months.compress(event), return_counts=True)
    at_risk = (len(months) - np.searchsorted(follow_up, times)).astype(np.float64)
    return Curve(
        follow_up=follow_up,
        censored=np.sort(months.compress(~event)),
        months=np.append(0.0, times),
        deaths=np.append(0, deaths),
        survival=np.append(1.0, np.cumprod(1 - deaths / at_risk)),
        greenwood=np.append(0.0, share(deaths, at_risk * (at_risk - deaths))),
    )


def median_follow_up(months: ArrayLike, event: ArrayLike) -> float:
    """By reverse Kaplan-Meier. NaN if too few are censored to tell."""
    reverse = kaplan_meier(months, ~np.asarray(event, np.bool_))
    return reverse.half_way(reverse.survival)


def log_log_interval(rate: Floats, log_error: Floats) -> tuple[Floats, Floats]:
    """From the standard error of the rate's logarithm. NaN at 0 and 1, where the scale has no room."""
    log_rate = np.log(np.where((rate > 0) & (rate < 1), rate, np.nan))
    spread = np.exp(np.minimum(-Z_95 * log_error / log_rate, 700))
    return np.exp(log_rate * spread), np.exp(log_rate / spread)


def rate_difference(curve: Curve, versus: Curve, months: float) -> tuple[Estimate, float]:
    """The difference in survival at one time, and its p-value, from Greenwood's variances.

    A rate of 0% or 100% has a Greenwood variance of zero, which would overstate the precision. Then the interval is
    Newcombe's, from exact limits on the patients who were observed throughout, and there is no p-value.
    """
    (first, first_error), (second, second_error) = curve.rate(months), versus.rate(months)
    difference = first - second
    if first_error and second_error:
        error = float(np.hypot(first_error, second_error))
        return Estimate.wald(difference, error, (-1, 1)), float(normal_p(difference / error))
    (first_low, first_high), (second_low, second_high) = _limits(curve, months), _limits(versus, months)
    low = difference - np.hypot(first - first_low, second_high - second)
    high = difference + np.hypot(first_high - first, second - second_low)
    return Estimate(difference, float(low), float(high)), np.nan


def _limits(curve: Curve, months: float) -> tuple[float, float]:
    rate = curve.at([months]).row(0, named=True)
    if rate["survival"] == 1:
        return 0.025 ** (1 / rate["at_risk"]), 1.0
    if rate["survival"] == 0:
        return 0.0, 1 - 0.025 ** (1 / curve.events)
    return rate["low"], rate["high"]
