import numpy as np
import pytest
from hypothesis import given

from hpvscope.errors import NotEstimable
from hpvscope.stats.kaplan_meier import kaplan_meier, median_follow_up, rate_difference
from hpvscope.stats.logrank import LogRank, logrank
from hpvscope.stats.results import Z_95
from hpvscope.stats.risk_sets import RiskSets
from tests.engine.stats.reference import EVENT, MONTHS, TIMES, R, close, codes, interval, risk_sets
from tests.engine.stats.strategies import small_cohorts


def stage_curve(code):
    return kaplan_meier(MONTHS[codes("stage") == code], EVENT[codes("stage") == code])


@pytest.mark.parametrize(("code", "stage"), list(enumerate(["I", "II", "III"])))
def test_curve_equals_survfit(code, stage):
    curve, expected = stage_curve(code), R["km"][stage]
    for column in ("at_risk", "survival", "low", "high"):
        assert curve.at(TIMES)[column].to_list() == close(expected[column])
    assert curve.risk_table(TIMES)["events"].to_list() == expected["events"]
    assert interval(curve.median()) == close(expected["median"])
    mean, error = expected["rmst"]
    assert interval(curve.restricted_mean(60)) == close([mean, mean - Z_95 * error, mean + Z_95 * error])


def test_median_follow_up_is_reverse_kaplan_meier():
    assert median_follow_up(MONTHS, EVENT) == R["follow_up"]


def test_a_curve_that_rests_at_one_half_has_its_median_in_the_middle():
    assert kaplan_meier([1, 2, 3, 4], [True] * 4).median().value == 2.5


def test_difference_uses_both_greenwood_errors():
    first, second = R["km"]["III"], R["km"]["I"]
    value, margin = first["survival"][1] - second["survival"][1], Z_95 * np.hypot(first["error"][1], second["error"][1])
    assert interval(rate_difference(stage_curve(2), stage_curve(0), 24)[0]) == close(
        [value, value - margin, value + margin]
    )


def test_a_small_group_without_events_is_not_taken_as_certain():
    difference, p = rate_difference(kaplan_meier([30] * 4, [False] * 4), stage_curve(2), 24)
    assert difference.low < 0 < difference.value
    assert np.isnan(p)


def test_nothing_is_estimated_past_follow_up():
    curve = kaplan_meier([3, 10], [True, False])
    assert curve.at([10, 11]).select("survival", "reason").rows() == [
        (0.5, None),
        (None, "11 months is past the longest follow-up, 10.0 months"),
    ]
    with pytest.raises(NotEstimable, match="past the longest"):
        curve.restricted_mean(11)


def test_thinned_curve_stays_within_a_hundredth():
    rng = np.random.default_rng(0)
    curve = kaplan_meier(rng.exponential(40, 20_000), rng.random(20_000) < 0.6)
    drawn = curve.steps(300)
    shown = drawn["survival"].to_numpy()[np.searchsorted(drawn["months"].to_numpy(), curve.months, "right") - 1]
    assert drawn.height <= 300
    assert np.abs(shown - curve.survival).max() < 0.01
    assert (drawn["months"][0], drawn["months"][-1]) == (0, curve.follow_up[-1])


def test_logrank_equals_survdiff():
    tests = LogRank(risk_sets(), codes("stage"))
    assert (tests.overall().statistic, tests.overall().df) == (close(R["logrank"]), 2)
    assert tests.trend().statistic == close(R["trend"])
    assert tests.pairwise()["p"].to_list() == close(R["pairwise"]["p"])
    assert tests.pairwise()["p_holm"].to_list() == close(R["pairwise"]["holm"])
    assert logrank(risk_sets(stratified=True), codes("stage")).statistic == close(R["logrank_stratified"])


@pytest.mark.parametrize(
    ("event", "groups", "reason"),
    [([1, 1, 1], [0, 0, 0], "one group"), ([0, 0, 0], [0, 1, 1], "no events"), ([0, 1, 1], [0, 1, 1], "together")],
)
def test_logrank_says_why_it_is_not_estimable(event, groups, reason):
    test = logrank(RiskSets([1, 2, 3], event), groups)
    assert test.p is None
    assert reason in test.reason


@given(small_cohorts())
def test_agrees_with_lifelines(cohort):
    from lifelines import KaplanMeierFitter
    from lifelines.statistics import multivariate_logrank_test

    months, event, _, groups = cohort
    times = np.unique(months)
    expected = KaplanMeierFitter().fit(months, event).survival_function_at_times(times).to_numpy()
    assert kaplan_meier(months, event).at(times)["survival"].to_numpy() == pytest.approx(expected)
    test = logrank(RiskSets(months, event), groups)
    if not test.reason:
        assert test.statistic == pytest.approx(multivariate_logrank_test(months, groups, event).test_statistic)
