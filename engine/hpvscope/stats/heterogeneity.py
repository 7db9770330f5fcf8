"""Whether an effect differs between separately fitted sets of patients."""

from collections.abc import Sequence

import numpy as np

from hpvscope.stats.results import Floats, Test


def heterogeneity(estimates: Sequence[tuple[Floats, Floats]]) -> Test:
    """Cochran's Q from each set's coefficients and covariance, with NaN for a coefficient that a set lacks.

    It equals Wald's test of the interaction in one model in which each set has its own baseline and adjustment.
    """
    name = "Wald test of interaction"
    usable = [(beta, covariance, known) for beta, covariance in estimates if (known := ~np.isnan(beta)).any()]
    df = sum(known.sum() for *_, known in usable) - np.any([known for *_, known in usable], axis=0).sum()
    if df < 1:
        return Test(name, reason="fewer than two estimates to compare")
    k = len(usable[0][0])
    weights, betas = np.zeros((len(usable), k, k)), np.nan_to_num([beta for beta, *_ in usable])
    for weight, (_, covariance, known) in zip(weights, usable, strict=True):
        weight[np.ix_(known, known)] = np.linalg.inv(covariance[np.ix_(known, known)])
    common = np.linalg.pinv(weights.sum(axis=0)) @ np.einsum("sij,sj->i", weights, betas)
    return Test.chi_squared(name, np.einsum("si,sij,sj->", betas - common, weights, betas - common), df)


def inconsistency(test: Test) -> float | None:
    """Higgins' I², from 0 to 1."""
    if test.statistic is None or test.df is None:
        return None
    return 1 - test.df / max(test.statistic, test.df)
