import numpy as np
import pytest
from hypothesis import given, reject

from hpvscope.errors import NotEstimable
from hpvscope.stats.cox import fit_cox
from hpvscope.stats.risk_sets import RiskSets
from hpvscope.stats.sweep import CutSearch
from tests.engine.stats.reference import SCORE, R, close, risk_sets
from tests.engine.stats.strategies import small_cohorts


def test_every_statistic_and_the_best_cut_equal_maxstat():
    search, expected = CutSearch(risk_sets(), SCORE), R["best_cut"]
    best = search.best()
    assert [best.cut, best.statistic, best.p_corrected] == close([expected[key] for key in ("cut", "statistic", "p")])
    assert search.table(1000)["cut"].to_list() == expected["cuts"]
    assert search.table(1000)["statistic"].to_list() == close(expected["statistics"])
    at_best = search.table(5).filter(cut=best.cut).select("hr", "low", "high").row(0)
    assert list(at_best) == close([R["cox_at_best_cut"][key][0] for key in ("hr", "low", "high")])


@given(small_cohorts(60))
def test_each_ratio_is_the_cox_fit_of_that_cut(cohort):
    months, event, marker, strata = cohort
    sets = RiskSets(months, event, strata)
    try:
        sweep = CutSearch(sets, marker).table(200)
    except NotEstimable:
        reject()
    for cut, n_high, *ratio in sweep.select("cut", "n_high", "hr", "low", "high").rows():
        fit = fit_cox(sets, marker > cut)
        assert n_high == (marker > cut).sum()
        assert ratio == ([None] * 3 if np.isnan(fit.p[0]) else close(np.exp([*fit.beta, *fit.low, *fit.high]), 1e-3))


@pytest.mark.parametrize(
    ("n", "event_share", "cohort_shift"), [(60, 0.5, 0), (300, 0.1, 0), (300, 0.4, 0), (1000, 0.3, 0), (300, 0.4, 1)]
)
def test_corrected_p_keeps_its_level_under_the_null(n, event_share, cohort_shift):
    """With a shift, two cohorts differ in both marker and hazard, while within each the marker means nothing."""
    rng, found = np.random.default_rng(0), []
    for _ in range(2000):
        cohort = rng.integers(0, 2, n) * cohort_shift
        failure, censoring = rng.exponential(1 / event_share / (1 + cohort)), rng.exponential(1 / (1 - event_share), n)
        sets = RiskSets(np.minimum(failure, censoring), failure < censoring, cohort)
        best = CutSearch(sets, rng.normal(cohort)).best()
        found.append((best.p_corrected, best.p_uncorrected))
    corrected, uncorrected = (np.array(found) < 0.05).mean(axis=0)
    print(f"corrected {corrected:.1%}, uncorrected {uncorrected:.1%}")
    assert 0.015 < corrected < 0.06  # 5% and two standard errors
    assert uncorrected > 0.25


def test_a_marker_with_one_value_has_no_cut():
    with pytest.raises(NotEstimable, match="no cut-off"):
        CutSearch(risk_sets(), np.zeros(len(SCORE)))
