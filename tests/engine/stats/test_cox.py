import numpy as np
import pytest
from hypothesis import assume, given

from hpvscope.errors import NotEstimable
from hpvscope.stats.concordance import compare_concordance, concordance
from hpvscope.stats.cox import fit_cox
from hpvscope.stats.firth import refit_with_firth
from hpvscope.stats.results import Z_95
from hpvscope.stats.risk_sets import RiskSets
from hpvscope.stats.schoenfeld import Schoenfeld
from tests.engine.stats.reference import EVENT, MONTHS, PATIENTS, SCORE, R, close, codes, interval, risk_sets
from tests.engine.stats.strategies import small_cohorts

X = np.column_stack([SCORE, PATIENTS["age"], codes("sex"), codes("stage") == 1, codes("stage") == 2])


@pytest.mark.parametrize("name", ["cox", "cox_stratified"])
def test_fit_check_and_concordance_equal_r(name):
    sets, expected = risk_sets(name == "cox_stratified"), R[name]
    fit = fit_cox(sets, X)
    for values, key in ((np.exp(fit.beta), "hr"), (np.exp(fit.low), "low"), (np.exp(fit.high), "high")):
        assert values.tolist() == close(expected[key])
    assert fit.p.tolist() == close(expected["p"], 1e-4)
    assert fit.loglik == close(expected["loglik"], 1e-9)
    tests = Schoenfeld(sets, X, fit).tests({"score": [0], "age": [1], "sex": [2], "stage": [3, 4], "all": range(5)})
    assert [test.p for test in tests.values()] == close(expected["zph"])
    value, error = expected["concordance"]
    found = concordance(MONTHS, EVENT, X @ fit.beta, sets.strata)
    assert interval(found) == close([value, value - Z_95 * error, value + Z_95 * error])


def test_trend_averages_scaled_schoenfeld_residuals():
    sets, x = risk_sets(), X[:, :2]
    early = Schoenfeld(sets, x, fit_cox(sets, x)).trend(0, bins=2)["log_hr"][0]
    assert early == close(R["scaled_residuals_early"])


def test_change_in_concordance_equals_r():
    sets, clinical, combined = risk_sets(stratified=True), X[:, [1, 3, 4]], X[:, [0, 1, 3, 4]]
    before, after, change = compare_concordance(sets, *(x @ fit_cox(sets, x).beta for x in (clinical, combined)))
    assert [before.value, after.value] == close(R["added"]["concordance"])
    assert (change.high - change.value) / Z_95 == close(R["added"]["change_error"])


def test_units_and_offsets_do_not_matter():
    scale = np.array([1e-9, 1e9, 1, 1, 1])
    assert (fit_cox(risk_sets(), (X + 2000) * scale).beta * scale).tolist() == close(np.log(R["cox"]["hr"]))


def test_every_column_of_a_collinear_set_is_named_and_the_rest_stand():
    fit = fit_cox(risk_sets(), np.column_stack([X, codes("stage") == 0, np.full(len(X), 0.1)]))
    assert fit.aliased.tolist() == [False] * 3 + [True] * 4
    assert np.exp(fit.beta[:3]).tolist() == close(R["cox"]["hr"][:3])


def test_a_group_without_events_diverges_alone():
    spared = ~EVENT & (np.arange(len(X)) % 20 == 0)
    fit = fit_cox(risk_sets(), np.column_stack([SCORE, spared]))
    assert fit.diverging.tolist() == [False, True]
    assert fit.beta[0] == close(fit_cox(RiskSets(MONTHS[~spared], EVENT[~spared]), SCORE[~spared]).beta[0])


def test_a_number_that_orders_the_deaths_perfectly_diverges():
    months = np.arange(1.0, 200)
    assert fit_cox(RiskSets(months, months > 0), np.log(months)).diverging.all()


def test_firth_gives_the_worked_example():
    sets, x = RiskSets(np.arange(1, 7), [1, 1, 1, 0, 1, 0]), np.array([[1.0, 1, 1, 0, 0, 0]]).T
    ordinary = fit_cox(sets, x)
    fit = refit_with_firth(sets, x, ordinary)
    assert ordinary.diverging.all()
    assert [*fit.beta, *np.exp(fit.low), *np.exp(fit.high), *fit.p] == close([2.56524, 1.1697, 1783.0, 0.03527], 2e-4)


def test_no_events_is_not_estimable():
    with pytest.raises(NotEstimable, match="no events"):
        fit_cox(RiskSets([1, 2], [0, 0]), [0, 1])


@given(small_cohorts())
def test_a_fit_is_finite_or_flagged_exactly_when_it_must_be(cohort):
    months, event, x, strata = cohort
    assume(event.any())
    at_risk = (months[None] >= months[:, None]) & (strata[None] == strata[:, None]) & event[:, None]
    lower, higher = (at_risk & (x[None] < x[:, None])).any(), (at_risk & (x[None] > x[:, None])).any()
    fit = fit_cox(RiskSets(months, event, strata), x)
    assert (fit.aliased[0], fit.diverging[0]) == (not (lower or higher), lower != higher)
    assert np.isfinite(fit.p[0]) == (lower and higher)


@given(small_cohorts())
def test_concordance_counts_every_pair(cohort):
    months, event, risk, strata = cohort
    outlives = (months[None] > months[:, None]) | ((months[None] == months[:, None]) & ~event[None])
    pairs = event[:, None] & outlives & (strata[None] == strata[:, None])
    assume(pairs.any())
    expected = (np.sign(risk[:, None] - risk[None])[pairs].mean() + 1) / 2
    assert concordance(months, event, risk, strata).value == pytest.approx(expected)
