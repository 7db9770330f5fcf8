import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sksurv.nonparametric import kaplan_meier_estimator

from hpvscope.multitask.ipcw import CENSORED, DIED, SURVIVED, Outcomes, ipcw_weights, label_status
from hpvscope.multitask.splits import assign_folds, choose_test_rows
from tests.engine.multitask.simulate import gaussian_tasks

follow_ups = st.lists(st.tuples(st.sampled_from([0, 1, 20, 21, 59, 60, 61, 90]), st.booleans()), max_size=60)


def test_worked_example_with_ties():
    months = np.array([10.0, 20, 20, 30, 40, 60, 60, 80])
    died = np.array([1, 1, 0, 0, 1, 1, 0, 0], dtype=bool)
    assert ipcw_weights(months, died) == pytest.approx([1, 1, 0, 0, 1.5, 1.5, 1.5, 1.5])


def test_a_death_on_the_horizon_counts_as_survival():
    status = label_status(np.array([60, 59.9, 59.9]), np.array([True, True, False]))
    assert status.tolist() == [SURVIVED, DIED, CENSORED]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(follow_ups)
def test_weights_sum_to_n_and_reproduce_kaplan_meier(patients):
    months, died = (np.array(column) for column in zip(*patients, (5, True), (70, False), strict=True))
    weights = ipcw_weights(months, died)
    times, survival = kaplan_meier_estimator(died, months)
    assert weights.sum() == pytest.approx(len(months))
    assert weights[months >= 60].sum() / len(months) == pytest.approx(survival[times < 60][-1])


def test_brier_score_counts_censored_patients_and_censors_by_task():
    outcomes = Outcomes(np.array([0, 0, 0, 1, 1]), np.array([10.0, 20, 70, 30, 70]), np.array([1, 0, 0, 1, 0]) > 0, 2)
    weights = outcomes.weights()
    assert weights == pytest.approx([1, 0, 2, 1, 1])
    brier = outcomes.squared_errors(np.full(5, 0.8), weights) / outcomes.sizes
    assert brier == pytest.approx([(0.64 + 2 * 0.04) / 3, (0.64 + 0.04) / 2])


def test_folds_and_splits_are_stratified():
    _, outcomes = gaussian_tasks([60, 500], 2)
    rng = np.random.default_rng(0)
    fold, test = assign_folds(outcomes, 5, rng), choose_test_rows(outcomes, 0.3, rng)
    for task in range(2):
        for status in (DIED, SURVIVED, CENSORED):
            stratum = (outcomes.task == task) & (outcomes.status == status)
            assert np.ptp(np.bincount(fold[stratum], minlength=5)) <= 1
            assert abs(test[stratum].sum() - 0.3 * stratum.sum()) <= 0.5
