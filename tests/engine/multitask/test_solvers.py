"""The hand-written solvers against scikit-learn, scikit-survival and a general optimiser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import LogisticRegression
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from hpvscope.errors import NotEstimable
from hpvscope.multitask.baselines import Lasso, Ridge, pooled_cox_survival, pooled_path, single_task_path
from hpvscope.multitask.ipcw import Outcomes
from hpvscope.multitask.kernels import descend_precision
from hpvscope.multitask.logistic import Design
from hpvscope.multitask.mssl import SHARED_RIDGE, Strength, fit_mssl, mssl_path
from hpvscope.multitask.scaling import Scaler
from tests.engine.multitask.simulate import gaussian_tasks


@pytest.fixture(scope="module")
def problem():
    x, outcomes = gaussian_tasks([90, 300, 500], 6, departure=0.2)
    return x, outcomes, Design.build(x, outcomes, outcomes.weights())


def logistic(x, outcomes, rows, strength, l1_ratio):
    # liblinear penalises the intercept, but hardly at all once it is scaled up.
    solver = {"solver": "liblinear", "intercept_scaling": 1e4, "random_state": 0} if l1_ratio else {}
    model = LogisticRegression(C=1 / strength, l1_ratio=l1_ratio, tol=1e-9, max_iter=5000, **solver)
    return model.fit(x[rows], outcomes.survived[rows], sample_weight=outcomes.weights()[rows])


@pytest.mark.parametrize(("penalty", "l1_ratio"), [(Lasso(6.0), 1), (Ridge(6.0), 0)])
def test_single_task_fits_equal_scikit_learn(problem, penalty, l1_ratio):
    x, outcomes, design = problem
    (fit,) = single_task_path(design, [penalty], 1e-7)
    for task in range(3):
        expected = logistic(x, outcomes, outcomes.task == task, 6.0, l1_ratio)
        assert fit.coefficients[task] == pytest.approx(expected.coef_[0], abs=1e-4)
        assert fit.intercepts[task] == pytest.approx(expected.intercept_[0], abs=1e-4)


def test_pooled_lasso_equals_scikit_learn_with_the_task_as_a_predictor(problem):
    x, outcomes, design = problem
    dummies = np.eye(3)[outcomes.task]
    known = dummies[outcomes.weights() > 0]
    with_task = np.hstack([x, (dummies - known.mean(axis=0)) / known.std(axis=0)])
    expected = logistic(with_task, outcomes, slice(None), 2.0, 1).predict_proba(with_task)[:, 1]
    (fit,) = pooled_path(design, [Lasso(2.0)], 1e-7)
    assert fit.survival(x, outcomes.task) == pytest.approx(expected, abs=1e-4)


def test_pooled_cox_is_close_to_an_unpenalised_fit(problem):
    x, outcomes, _ = problem
    with_task = np.hstack([x, np.eye(3)[outcomes.task][:, 1:]])
    model = CoxPHSurvivalAnalysis().fit(with_task, Surv.from_arrays(outcomes.died, outcomes.months))
    expected = [curve(59.5) for curve in model.predict_survival_function(with_task[::40])]
    assert pooled_cox_survival(x, outcomes, x[::40], outcomes.task[::40]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("penalty", [1e-3, 1e-2, 1e-1])
def test_precision_step_equals_the_graphical_lasso_with_a_penalised_diagonal(penalty):
    rng = np.random.default_rng(0)
    w = rng.normal(0, 0.2, 40) + rng.normal(0, 0.1, (6, 40))
    scatter, omega = w @ w.T / 40, np.eye(6)
    descend_precision(scatter, omega, penalty, 1e-9)
    _, expected = graphical_lasso(scatter + penalty * np.eye(6), penalty, tol=1e-9, enet_tol=1e-12, max_iter=2000)
    assert omega == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert ((omega == 0) == (expected == 0)).all()


@pytest.mark.parametrize("shared", [False, True])
def test_mssl_minimises_the_stated_objective(problem, shared):
    x, outcomes, design = problem
    fit = fit_mssl(design, Strength(2.0, 0.01, 1.0, shared), 1e-8)
    weights, omega = outcomes.weights(), fit.precision

    def objective(theta):
        own, intercepts, common = theta[:18].reshape(3, 6), theta[18:21], theta[21:] * shared
        z = np.einsum("ij,ij->i", x, (own + common)[outcomes.task]) + intercepts[outcomes.task]
        structure = np.trace(own.T @ omega @ own) - 6 * np.linalg.slogdet(omega)[1] + 6 * 0.01 * np.abs(omega).sum()
        penalty = (own**2).sum() / 2 + structure + SHARED_RIDGE * common @ common
        return weights @ (np.logaddexp(0, z) - outcomes.survived * z) + penalty

    best = minimize(objective, np.zeros(27), method="BFGS")
    own = best.x[:18].reshape(3, 6)
    assert fit.converged
    assert fit.history[-1] == pytest.approx(best.fun, abs=1e-5)
    assert fit.linear.coefficients == pytest.approx(own + best.x[21:] * shared, abs=1e-4)
    assert omega == pytest.approx(graphical_lasso(own @ own.T / 6 + 0.01 * np.eye(3), 0.01, tol=1e-8)[1], abs=0.05)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    seed=st.integers(0, 1000),
    sizes=st.lists(st.integers(40, 150), min_size=1, max_size=6),
    features=st.integers(1, 40),
    strength=st.builds(
        Strength, st.sampled_from([0.1, 1.0, 10.0]), st.sampled_from([1e-4, 1e-2, 1.0]), shared=st.booleans()
    ),
)
def test_objective_never_rises_and_precision_stays_positive_definite(seed, sizes, features, strength):
    x, outcomes = gaussian_tasks(sizes, features, seed, departure=0.3)
    fit = fit_mssl(Design.build(x, outcomes, outcomes.weights()), strength)
    assert (np.diff(fit.history) <= 0).all()
    assert fit.history[-1] < fit.history[0]
    for precision in (fit.precision, fit.task_precision):
        assert np.linalg.eigvalsh(precision).min() > 0


def test_a_separable_task_keeps_moderate_coefficients():
    x, outcomes = gaussian_tasks([40, 400], 3)
    x[:40, 0] = 2 * outcomes.survived[:40] - 1
    fit = fit_mssl(Design.build(x, outcomes, outcomes.weights()), Strength(1.0, 0.01))
    assert fit.converged
    assert np.abs(fit.linear.coefficients).max() < 4


def test_the_warm_started_path_predicts_like_separate_fits(problem):
    x, outcomes, design = problem
    grid = [Strength(lambda1, lambda2) for lambda1 in (1.0, 10.0) for lambda2 in (0.1, 0.01)]
    for strength, fit in zip(grid, mssl_path(design, grid, 1e-6), strict=True):
        expected = fit_mssl(design, strength).linear.survival(x, outcomes.task)
        assert fit.survival(x, outcomes.task) == pytest.approx(expected, abs=2e-3)


def test_a_task_without_survivors_is_refused():
    outcomes = Outcomes(np.array([0, 0, 1]), np.array([5.0, 70, 5]), np.array([True, False, True]), 2)
    with pytest.raises(NotEstimable, match="no five-year survivor"):
        Design.build(np.zeros((3, 1)), outcomes, outcomes.weights())


def test_scaling_fills_in_the_tasks_average_and_standardises():
    raw, task = np.array([[1, 5], [3, 5], [np.nan, 5], [10, 5], [14, np.nan]]), np.array([0, 0, 0, 1, 1])
    filled = np.array([1, 3, 2, 10, 14])
    pooled = Scaler.fit(raw, task, 2, per_task=False).transform(raw, task)
    assert pooled[:, 0] == pytest.approx((filled - filled.mean()) / filled.std())
    assert not pooled[:, 1].any()
    assert Scaler.fit(raw, task, 2, per_task=True).transform(raw, task)[3:, 0] == pytest.approx([-1, 1])
