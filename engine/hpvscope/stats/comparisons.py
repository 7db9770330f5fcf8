"""The tests of a baseline table."""

from collections.abc import Sequence

import numpy as np

from hpvscope.stats.results import Codes, Floats, Test

_SMALL_EXPECTED_COUNT = 5
_RESAMPLES = 9999


def compare_counts(counts: Codes) -> Test:
    """Pearson's chi-squared without continuity correction, or Fisher's test where a cell expects fewer than five."""
    from scipy import stats

    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return Test("Chi-squared", reason="there is only one group or one value")
    pearson = stats.chi2_contingency(counts, correction=False)
    if pearson.expected_freq.min() >= _SMALL_EXPECTED_COUNT:
        return Test.chi_squared("Chi-squared", pearson.statistic, pearson.dof)
    if counts.shape == (2, 2):
        return Test("Fisher's exact", p=float(stats.fisher_exact(counts).pvalue))
    method = stats.MonteCarloMethod(n_resamples=_RESAMPLES, batch=1000, rng=np.random.default_rng(0))
    return Test("Fisher's, simulated", p=float(stats.fisher_exact(counts, method=method).pvalue))


def compare_values(samples: Sequence[Floats]) -> Test:
    """Mann-Whitney for two groups and Kruskal-Wallis for more, as R's `wilcox.test` and `kruskal.test`."""
    from scipy import stats

    samples = [np.sort(sample) for sample in samples if len(sample)]  # ranking sorted runs is several times quicker
    name = "Kruskal-Wallis" if len(samples) > 2 else "Mann-Whitney"
    if len(samples) < 2 or min(s[0] for s in samples) == max(s[-1] for s in samples):
        return Test(name, reason="there is only one group or one value")
    if len(samples) > 2:
        return Test.chi_squared(name, stats.kruskal(*samples).statistic, len(samples) - 1)
    exact = max(map(len, samples)) < 50 and len(np.unique(np.concatenate(samples))) == sum(map(len, samples))
    result = stats.mannwhitneyu(*samples, method="exact" if exact else "asymptotic")
    return Test(name, float(result.statistic), None, float(result.pvalue))
