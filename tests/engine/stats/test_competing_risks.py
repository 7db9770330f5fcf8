import numpy as np
import pytest
from hypothesis import given

from hpvscope.stats.competing_risks import aalen_johansen, gray_test
from tests.engine.stats.reference import EVENT, MONTHS, PATIENTS, TIMES, R, close, codes, risk_sets
from tests.engine.stats.strategies import small_cohorts

RECURRED = EVENT & PATIENTS["os_first_event"].ne_missing("death").to_numpy()


@pytest.mark.parametrize("row", range(6))
def test_incidence_and_variance_equal_cuminc(row):
    own, wanted = codes("stage") == row % 3, RECURRED if row < 3 else EVENT & ~RECURRED
    curve = aalen_johansen(MONTHS[own], EVENT[own], wanted[own])
    assert curve.at(TIMES)["incidence"].to_list() == close(R["incidence"]["est"][row])
    assert curve.variance[curve.event_free.step(TIMES)].tolist() == close(R["incidence"]["var"][row])


def test_gray_equals_cuminc():
    assert gray_test(risk_sets(), RECURRED, codes("stage")).statistic == close(R["incidence"]["gray"])
    assert gray_test(risk_sets(True), RECURRED, codes("stage")).statistic == close(R["incidence"]["gray_stratified"])


@given(small_cohorts())
def test_causes_and_survival_add_up_to_one(cohort):
    months, event, marker, _ = cohort
    first, second = (aalen_johansen(months, event, event & cause) for cause in (marker > 0, marker <= 0))
    assert np.allclose(first.incidence + second.incidence + first.event_free.survival, 1)
