"""What the multitask model is compared with: a model for each task alone, and one for all tasks pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpvscope.multitask.ipcw import Outcomes
from hpvscope.multitask.kernels import descend_coupled, descend_lasso
from hpvscope.multitask.logistic import Design, LinearFit, Quadratic, Solver
from hpvscope.multitask.settings import HORIZON_MONTHS

# Against the summed loss, strongest first so that each fit starts from the last.
LASSO_GRID = (64.0, 32.0, 16.0, 8.0, 4.0, 2.0, 1.0, 0.5)
RIDGE_GRID = (1024.0, 256.0, 128.0, 64.0, 32.0, 16.0, 8.0, 2.0)


@dataclass(frozen=True)
class Lasso:
    strength: float

    def settle(self, coefficients: np.ndarray, tolerance: float) -> tuple[Self, float]:
        return self, self.strength * float(np.abs(coefficients).sum())

    def propose(self, loss: Quadratic, start: np.ndarray, tolerance: float, bold: bool) -> tuple[Self, np.ndarray]:
        coefficients = start.copy()
        descend_lasso(loss.hessian, loss.linear, coefficients, self.strength, 0.1 * tolerance)
        return self, coefficients


@dataclass(frozen=True)
class Ridge:
    strength: float

    def settle(self, coefficients: np.ndarray, tolerance: float) -> tuple[Self, float]:
        return self, self.strength * float(np.vdot(coefficients, coefficients)) / 2

    def propose(self, loss: Quadratic, start: np.ndarray, tolerance: float, bold: bool) -> tuple[Self, np.ndarray]:
        coefficients = start.copy()
        descend_coupled(loss.hessian, loss.linear, self.strength * np.eye(len(start)), coefficients, 0.01)
        return self, coefficients


def single_task_path(design: Design, penalties: Sequence[Lasso | Ridge], tolerance: float) -> Iterator[LinearFit]:
    solver = Solver(design)
    for penalty in penalties:
        solver.minimise(penalty, tolerance)
        yield solver.fit


def pooled_path(design: Design, penalties: Sequence[Lasso | Ridge], tolerance: float) -> Iterator[LinearFit]:
    """One model with the task as a further predictor, given back with that predictor moved into the intercepts."""
    sizes = np.diff(design.starts)
    indicators = _standardised_indicators(sizes)
    x = np.hstack([np.repeat(indicators, sizes, axis=0), design.x])
    for fit in single_task_path(replace(design, x=x, starts=design.starts[[0, -1]]), penalties, tolerance):
        of_tasks, common = np.split(fit.coefficients[0], [len(sizes)])
        yield LinearFit(np.tile(common, (len(sizes), 1)), fit.intercepts + indicators @ of_tasks)


def _standardised_indicators(sizes: np.ndarray) -> np.ndarray:
    share = sizes / sizes.sum()
    return (np.eye(len(sizes)) - share) / np.sqrt(np.maximum(share * (1 - share), 1e-12))


def pooled_cox_survival(x: np.ndarray, outcomes: Outcomes, new_x: np.ndarray, new_task: np.ndarray) -> np.ndarray:
    """Five-year survival from one Cox model of all follow-up. One-hot columns are collinear, hence a light ridge."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.linear_model.coxph import BreslowEstimator
    from sksurv.util import Surv

    indicators = _standardised_indicators(outcomes.sizes)
    x, new_x = np.hstack([indicators[outcomes.task], x]), np.hstack([indicators[new_task], new_x])
    model = CoxnetSurvivalAnalysis(l1_ratio=1e-3, alphas=[10 / len(x)], tol=1e-6)
    coefficients = model.fit(x, Surv.from_arrays(outcomes.died, outcomes.months)).coef_[:, 0]
    hazard = BreslowEstimator().fit(x @ coefficients, outcomes.died, outcomes.months).cum_baseline_hazard_
    return np.exp(-hazard.y[hazard.x < HORIZON_MONTHS][-1] * np.exp(new_x @ coefficients))
