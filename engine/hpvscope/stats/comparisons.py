"""The summaries and tests of a baseline table."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from hpvscope.stats.results import Codes, Floats, Test

_SMALL_EXPECTED_COUNT = 5
QUARTILES = ("min", "q1", "median", "q3", "max")


def quartiles(values: Floats) -> dict[str, float]:
    return dict(zip(QUARTILES, np.quantile(np.sort(values), [0, 0.25, 0.5, 0.75, 1]).tolist(), strict=True))


def compare_counts(counts: Codes) -> Test:
    """Pearson's chi-squared without continuity correction, or Fisher's test where a cell expects fewer than five."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return Test("Chi-squared", reason="there is only one group or one value")
    from scipy import stats

    pearson = stats.chi2_contingency(counts, correction=False)
    if pearson.expected_freq.min() >= _SMALL_EXPECTED_COUNT:
        return Test.chi_squared("Chi-squared", pearson.statistic, pearson.dof)
    if counts.shape == (2, 2):
        return Test("Fisher's exact", p=float(stats.fisher_exact(counts).pvalue))
    # On the log scale, since the probability of any one large table underflows.
    resamples = int(np.clip(200_000 // counts.size, 2_000, 20_000))
    tables = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0).rvs(resamples)
    as_rare = np.count_nonzero(gammaln(tables + 1).sum(axis=(1, 2)) >= gammaln(counts + 1).sum() - 1e-7)
    return Test("Fisher's, simulated", p=(as_rare + 1) / (resamples + 1))


def compare_values(samples: Sequence[Floats]) -> Test:
    """Mann-Whitney for two groups and Kruskal-Wallis for more, as R's `wilcox.test` and `kruskal.test`."""
    samples = [np.sort(sample) for sample in samples if len(sample)]  # ranking sorted runs is several times quicker
    name = "Kruskal-Wallis" if len(samples) > 2 else "Mann-Whitney"
    if len(samples) < 2 or min(s[0] for s in samples) == max(s[-1] for s in samples):
        return Test(name, reason="there is only one group or one value")
    from scipy import stats

    if len(samples) > 2:
        return Test.chi_squared(name, stats.kruskal(*samples).statistic, len(samples) - 1)
    exact = max(map(len, samples)) < 50 and len(np.unique(np.concatenate(samples))) == sum(map(len, samples))
    result = stats.mannwhitneyu(*samples, method="exact" if exact else "asymptotic")
    return Test(name, float(result.statistic), None, float(result.pvalue))
