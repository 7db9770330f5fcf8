"""Cumulative incidence (Aalen-Johansen) and Gray's test, as R's cmprsk. `wanted` marks the events of interest."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hpvscope.stats.kaplan_meier import Curve, kaplan_meier, log_log_interval
from hpvscope.stats.results import Codes, Flags, Floats, Test, columns
from hpvscope.stats.risk_sets import RiskSets, share
from hpvscope.stats.thinning import thin


@dataclass(frozen=True, eq=False)
class Incidence:
    event_free: Curve
    incidence: Floats  # at the times of `event_free`
    variance: Floats

    def at(self, times: ArrayLike) -> pl.DataFrame:
        context = self.event_free.at(times)
        months = context["months"].to_numpy()
        steps = self.event_free.step(months)
        incidence = np.where(context["reason"].is_null().to_numpy(), self.incidence[steps], np.nan)
        low, high = self._interval(incidence, steps)
        return columns(months=months, incidence=incidence, low=low, high=high).hstack(context["at_risk", "reason"])

    def steps(self, max_points: int | None = None) -> pl.DataFrame:
        months = np.append(self.event_free.months, self.event_free.follow_up[-1])
        kept = thin(months, np.append(self.incidence, self.incidence[-1]), max_points)
        steps = np.minimum(kept, len(self.incidence) - 1)
        incidence = self.incidence[steps]
        low, high = (np.where(incidence == 0, 0.0, end) for end in self._interval(incidence, steps))
        return columns(months=months[kept], incidence=incidence, low=low, high=high)

    def _interval(self, incidence: Floats, steps: Codes) -> tuple[Floats, Floats]:
        return log_log_interval(incidence, share(np.sqrt(self.variance[steps]), incidence))


def aalen_johansen(months: Floats, event: Flags, wanted: Flags) -> Incidence:
    curve = kaplan_meier(months, event)
    own = np.bincount(curve.step(np.sort(months.compress(wanted))), minlength=len(curve.months))
    at_risk = curve.at_risk(curve.months).astype(np.float64)
    before = np.append(1.0, curve.survival[:-1])
    incidence = np.minimum(np.cumsum(before * own / at_risk), 1.0)
    inverse = share(1.0, curve.survival)
    variance = np.zeros(len(own))
    for deaths, direct in ((own, 1.0), (curve.deaths - own, 0.0)):
        # The sum over earlier times of weight * (direct - (incidence now - incidence then) / survival)², expanded.
        weight, lead = _jump_variance(deaths, at_risk, before), direct + incidence * inverse
        variance += np.cumsum(weight * lead**2) - 2 * incidence * np.cumsum(weight * lead * inverse)
        variance += incidence**2 * np.cumsum(weight * inverse**2)
    return Incidence(curve, incidence, np.maximum(variance, 0))


def gray_test(sets: RiskSets, wanted: Flags, groups: Codes) -> Test:
    name = "Stratified Gray's test" if len(sets.stratum_slots) > 1 else "Gray's test"
    k = int(groups.max(initial=0)) + 1
    if k < 2 or not wanted.any():
        return Test(name, reason="there is only one group" if k < 2 else "there are no such events")
    at_risk = sets.from_slot_on(sets.counts(groups, k))
    own = sets.counts(groups, k, np.flatnonzero(wanted))
    competing = sets.counts(groups, k, sets.event_rows) - own
    score, variance = np.zeros(k), np.zeros((k, k))
    for slots in sets.stratum_slots:
        stratum_score, stratum_variance = _gray_scores(at_risk[:, slots], own[:, slots], competing[:, slots])
        score += stratum_score
        variance += stratum_variance
    return Test.of_scores(name, score[:-1], variance[:-1, :-1])


def _jump_variance(deaths: Floats | Codes, at_risk: Floats, before: Floats) -> Floats:
    return share(before**2 * deaths, at_risk**2) * (1 - share(deaths - 1, at_risk - 1))


def _gray_scores(at_risk: Floats, own: Floats, competing: Floats) -> tuple[Floats, Floats]:
    """Gray (1988), section 2, for one stratum. Arrays are groups by times."""
    survival = np.cumprod(1 - share(own + competing, at_risk), axis=1)
    before = np.column_stack([np.ones(len(at_risk)), survival[:, :-1]])
    jumps = share(before * own, at_risk)
    uncensored = share(at_risk, before)
    exposed = uncensored * (1 - np.cumsum(jumps, axis=1) + jumps)
    events, total = own.sum(axis=0), uncensored.sum(axis=0)
    score = (own - events * share(exposed, exposed.sum(axis=0))).sum(axis=1)

    pooled_jumps = events / total
    spared = 1 - np.cumsum(pooled_jumps)
    pooled_hazard = share(pooled_jumps, spared + pooled_jumps)
    variance = np.zeros((len(at_risk), len(at_risk)))
    for k in range(len(at_risk)):
        direct = -uncensored * uncensored[k] / total
        direct[k] += uncensored[k]
        so_far = np.cumsum(direct * pooled_hazard, axis=1)
        to_come = so_far[:, -1:] - so_far
        ratio = share(spared, survival[k])
        weight = share(before[k] * pooled_jumps, at_risk[k]) * (1 - share(events - 1, total * before[k] - 1))
        from_own, from_competing = direct + (1 - ratio) * to_come, ratio * to_come
        variance += (from_own * weight) @ from_own.T
        variance += (from_competing * _jump_variance(competing[k], at_risk[k], before[k])) @ from_competing.T
    return score, variance
