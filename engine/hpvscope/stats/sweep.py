"""The hazard ratio at every cut-point, and the best cut with a p-value that allows for the search (R's maxstat)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import INTERVAL, Z_95, Codes, Floats, Schema, columns, normal_p
from hpvscope.stats.risk_sets import RiskSets

SWEEP: Schema = {
    "cut": float,
    "percentile": float,
    "n_low": int,
    "n_high": int,
    "hr": float,
    **INTERVAL,
    "statistic": float,
}
SMALLEST_GROUP = 0.1


@dataclass(frozen=True)
class BestCut:
    cut: float  # the low group includes it
    statistic: float
    p_corrected: float
    p_uncorrected: float


class CutSearch:
    """Every split of a marker that leaves at least a tenth of the patients on each side."""

    def __init__(self, sets: RiskSets, marker: Floats) -> None:
        if not sets.n_events:
            raise NotEstimable("there are no events")
        self._sets, self._order = sets, np.argsort(marker)
        self._values = marker[self._order]
        sizes = np.flatnonzero(self._values[1:] != self._values[:-1]) + 1
        sizes = sizes[(sizes >= int(sets.n * SMALLEST_GROUP)) & (sizes <= int(sets.n * (1 - SMALLEST_GROUP)))]
        self._strata, self._scores = sets.strata[self._order], logrank_scores(sets)[self._order]
        variance = self._permutation_variance(sizes)
        self._sizes, self._errors = sizes[variance > 1e-12], np.sqrt(variance[variance > 1e-12])
        if not len(self._sizes):
            raise NotEstimable("no cut-off leaves a tenth of the patients on each side, with events to compare")
        self._statistics = self._standardize(self._scores)

    def best(self) -> BestCut:
        index = int(self._statistics.argmax())
        statistic = float(self._statistics[index])
        cut = float(self._values[self._sizes[index] - 1])
        return BestCut(cut, statistic, lausen_schumacher(statistic), float(normal_p(statistic)))

    def table(self, cuts: int) -> pl.DataFrame:
        """High against low at up to `cuts` evenly spread cut-points, the best among them."""
        picked = np.unique(np.linspace(0, len(self._sizes) - 1, cuts).round().astype(np.intp))
        best = self._statistics.argmax()
        picked[np.abs(picked - best).argmin()] = best
        sizes, n = self._sizes[picked], self._sets.n
        beta, error = self._cox_by_cut(sizes)
        hr, low, high = np.exp([beta, beta - Z_95 * error, beta + Z_95 * error])
        split = columns(cut=self._values[sizes - 1], percentile=100 * sizes / n, n_low=sizes, n_high=n - sizes)
        return split.hstack(columns(hr=hr, low=low, high=high, statistic=self._statistics[picked]))

    def _standardize(self, scores: Floats) -> Floats:
        return np.abs(np.cumsum(scores, axis=-1)[..., self._sizes - 1]) / self._errors

    def _permutation_variance(self, sizes: Codes) -> Floats:
        variance = np.zeros(len(sizes))
        for stratum in np.flatnonzero(np.bincount(self._strata) > 1):
            own = self._strata == stratum
            n, low = float(own.sum()), np.cumsum(own)[sizes - 1]
            variance += low * (n - low) / (n * (n - 1)) * (self._scores**2 @ own)
        return variance

    def _cox_by_cut(self, sizes: Codes) -> tuple[Floats, Floats]:
        """With two groups, Efron's likelihood depends only on the share of each event's risk set that is high."""
        sets = self._sets
        slots, events = sets.slot[self._order], sets.event[self._order]
        high, high_deaths = (
            np.bincount(slots, minlength=sets.n_slots).astype(np.float64),
            sets.deaths.astype(np.float64),
        )

        def risk_sets() -> Floats:
            return sets.from_slot_on(high)[sets.event_slot] - sets.tie_fraction * high_deaths[sets.event_slot]

        everyone = risk_sets()
        estimates, moved, start = np.full((2, len(sizes)), np.nan), 0, 0.0
        for index, size in enumerate(sizes):
            np.subtract.at(high, slots[moved:size], 1.0)
            np.subtract.at(high_deaths, slots[moved:size][events[moved:size]], 1.0)
            moved, shares, observed = size, risk_sets() / everyone, high_deaths.sum()
            # Outside these bounds one group has no event while the other is at risk, and the ratio is infinite.
            if np.count_nonzero(shares == 1) < observed < np.count_nonzero(shares > 0):
                estimates[:, index] = start, _ = _solve_two_groups(shares, observed, start)
        return estimates[0], estimates[1]


def _solve_two_groups(shares: Floats, observed: float, beta: float) -> tuple[float, float]:
    """The log hazard ratio at which the high group's expected events equal the observed, and its standard error."""
    others, longest = 1 - shares, 1.0
    for _ in range(200):
        expected = shares / (shares + others * np.exp(-beta))
        total = expected.sum()
        information = total - expected @ expected
        step = (observed - total) / information
        if abs(step) < 1e-5:
            break
        beta += float(np.clip(step, -longest, longest))
        longest *= 0.95  # so that it cannot swing between two points
    return beta + step, information**-0.5


def logrank_scores(sets: RiskSets) -> Floats:
    """With the tie rule of maxstat, which is not Nelson-Aalen's, and centered in each stratum."""
    at_event_time = sets.months == sets.slot_months[sets.slot]
    outliving = sets.at_risk() - np.bincount(sets.slot, at_event_time, sets.n_slots)
    scores = sets.event - sets.up_to_slot(sets.deaths / (outliving + 1))[sets.slot]
    means = np.bincount(sets.strata, scores) / np.maximum(np.bincount(sets.strata), 1)
    return scores - means[sets.strata]


def lausen_schumacher(statistic: float) -> float:
    """The large-sample chance that the best of all cuts reaches this statistic by luck (Biometrics 1992)."""
    if statistic < 1:
        return 1.0
    density = np.exp(-(statistic**2) / 2) / np.sqrt(2 * np.pi)
    span = 2 * np.log((1 - SMALLEST_GROUP) / SMALLEST_GROUP)
    return float(min(density * (4 / statistic + (statistic - 1 / statistic) * span), 1.0))
