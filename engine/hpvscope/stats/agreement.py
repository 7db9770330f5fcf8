"""Agreement between raters who each call a case positive or negative."""

from itertools import combinations

import numpy as np

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import Estimate, Flags, Floats


def lights_kappa(calls: Flags, resamples: int = 2000) -> tuple[Estimate, Floats]:
    """The mean of Cohen's kappa over pairs of raters, with a bootstrap interval over cases, and each pair's kappa.

    `calls` is cases by raters; the pairs are in the order of `itertools.combinations`.
    """
    n, raters = calls.shape
    if raters < 2 or n < 2:
        raise NotEstimable("kappa needs at least two raters who both called at least two cases")
    # Resampling cases is resampling the counts of each pattern of calls, which costs the same for any number of cases.
    _, first, counts = np.unique(calls @ 2.0 ** np.arange(raters), return_index=True, return_counts=True)
    patterns = calls[first]
    pairs = _pair_kappas(patterns, counts[None] / n)[0]
    if np.isnan(pairs).any():
        raise NotEstimable("two raters gave every case the same call")
    resampled = _pair_kappas(patterns, np.random.default_rng(0).multinomial(n, counts / n, resamples) / n).mean(axis=1)
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Estimate(float(pairs.mean()), float(low), float(high)), pairs


def _pair_kappas(patterns: Flags, shares: Floats) -> Floats:
    first, second = np.array(list(combinations(range(patterns.shape[1]), 2))).T
    positive = shares @ patterns
    disagreement = shares @ (patterns[:, first] != patterns[:, second])
    by_chance = positive[:, first] + positive[:, second] - 2 * positive[:, first] * positive[:, second]
    return 1 - disagreement / np.where(by_chance > 1e-12, by_chance, np.nan)
