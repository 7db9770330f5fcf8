"""Log-rank tests, within strata if the risk sets have them. Groups are coded 0, 1, 2..."""

from itertools import combinations

import numpy as np
import polars as pl

from hpvscope.stats.results import Codes, Floats, Schema, Test, table
from hpvscope.stats.risk_sets import RiskSets, share

PAIRWISE: Schema = {"group": int, "versus": int, "chi2": float, "p": float, "p_holm": float, "reason": str}


class LogRank:
    """Counts by group and event time, shared by the three tests."""

    def __init__(self, sets: RiskSets, groups: Codes) -> None:
        self._n_groups = int(groups.max(initial=0)) + 1
        self._name = "Stratified log-rank" if len(sets.stratum_slots) > 1 else "Log-rank"
        self._at_risk = sets.from_slot_on(sets.counts(groups, self._n_groups))
        self._deaths = sets.counts(groups, self._n_groups, sets.event_rows)

    def overall(self) -> Test:
        return self._test(self._name, slice(None), np.eye(self._n_groups))

    def trend(self, scores: Floats | None = None) -> Test:
        """Against a steady rise or fall of risk with the groups' scores, by default 0, 1, 2..."""
        scores = np.arange(float(self._n_groups)) if scores is None else scores
        return self._test(f"{self._name} for trend", slice(None), scores[None])

    def pairwise(self) -> pl.DataFrame:
        """Each pair on its own patients, with Holm's correction over the pairs that can be tested."""
        pairs = list(combinations(range(self._n_groups), 2))
        tests = [self._test(self._name, list(pair), np.eye(2)) for pair in pairs]
        corrected = holm(np.array([test.p for test in tests], np.float64))
        rows = zip(pairs, tests, corrected, strict=True)
        return table(({"group": b, "versus": a, "p_holm": p} | test.row() for (a, b), test, p in rows), PAIRWISE)

    def _test(self, name: str, groups: slice | list[int], contrasts: Floats) -> Test:
        at_risk, deaths = self._at_risk[groups], self._deaths[groups]
        if np.count_nonzero(at_risk.any(axis=1)) < 2:
            return Test(name, reason="there is only one group")
        total, died = at_risk.sum(axis=0), deaths.sum(axis=0)
        if not died.any():
            return Test(name, reason="there are no events")
        shares = at_risk / np.maximum(total, 1)
        weighted = shares * (died * share(total - died, total - 1))
        variance = np.diag(weighted.sum(axis=1)) - weighted @ shares.T
        excess = deaths.sum(axis=1) - shares @ died
        return Test.of_scores(name, contrasts @ excess, contrasts @ variance @ contrasts.T)


def logrank(sets: RiskSets, groups: Codes) -> Test:
    return LogRank(sets, np.asarray(groups, np.intp)).overall()


def holm(p: Floats) -> Floats:
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return corrected
