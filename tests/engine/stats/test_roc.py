import numpy as np
import pytest
from hypothesis import assume, given

from hpvscope.errors import NotEstimable
from hpvscope.stats.results import Z_95
from hpvscope.stats.roc import Roc, auc, call_accuracy
from hpvscope.stats.time_roc import time_dependent_roc
from tests.engine.stats.reference import EVENT, MONTHS, PATIENTS, SCORE, R, close, codes, interval
from tests.engine.stats.strategies import small_cohorts

TRUTH = codes("hpv") == 1


def test_curve_area_and_paired_test_equal_proc():
    first, second = Roc(SCORE, TRUTH), Roc(PATIENTS["other"], TRUTH)
    assert [first.auc().low, first.auc().value, first.auc().high] == close(R["auc"]["score"])
    for column, expected in R["roc_points"].items():
        assert second.curve()[column].to_list() == pytest.approx(expected)
    difference, p = first.minus(second)
    assert [difference.low, difference.high, p] == close([*R["paired"]["interval"], R["paired"]["p"]])


def test_accuracy_has_exact_intervals():
    for metric, *values in call_accuracy(SCORE > 0.5, TRUTH).select("metric", "value", "low", "high").rows():
        assert values == close(R["accuracy"][metric])


def test_a_threshold_above_everyone_leaves_the_other_metrics_standing():
    metrics = call_accuracy(SCORE > 99, TRUTH)
    assert metrics["value"].is_null().to_list() == [False, False, True, False, False]
    assert metrics["reason"][2] == "no patient is called positive"


def test_one_class_and_identical_markers_are_not_estimable():
    with pytest.raises(NotEstimable, match="both positive and negative"):
        auc([1, 2], [True, True])
    with pytest.raises(NotEstimable, match="alike"):
        Roc(SCORE, TRUTH).minus(Roc(2 * SCORE, TRUTH))


def test_thinning_keeps_the_area_even_with_a_large_tie():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.3
    roc = Roc(np.maximum(rng.normal(truth * 1.0), 0), truth)
    drawn = roc.curve(300)
    assert drawn.height <= 300
    assert np.trapezoid(drawn["sensitivity"], drawn["specificity"]) == pytest.approx(roc.area, abs=1e-3)


@given(small_cohorts())
def test_each_point_is_the_call_above_its_threshold(cohort):
    _, truth, score, _ = cohort
    assume(0 < truth.sum() < len(truth))
    for threshold, sensitivity, specificity in Roc(score, truth).curve().rows()[1:]:
        assert sensitivity == pytest.approx((score[truth] > threshold).mean())
        assert specificity == pytest.approx((score[~truth] <= threshold).mean())


def test_time_dependent_area_equals_r_and_its_error_the_bootstrap():
    _, area = time_dependent_roc(MONTHS, EVENT, -SCORE, 36)
    assert area.value == close(R["time_auc"]["value"])
    assert (area.high - area.value) / Z_95 == close(R["time_auc"]["bootstrap_error"], 0.05)


def test_time_dependent_area_equals_scikit_survival_without_ties():
    from sksurv.metrics import cumulative_dynamic_auc
    from sksurv.util import Surv

    months = MONTHS + np.random.default_rng(0).random(len(MONTHS))
    outcome = Surv.from_arrays(EVENT, months)
    expected = cumulative_dynamic_auc(outcome, outcome, -SCORE, [60])[0][0]
    assert time_dependent_roc(months, EVENT, -SCORE, 60)[1].value == close(expected)
    assert np.isfinite(interval(time_dependent_roc(months, EVENT, -SCORE, 60)[1])).all()
