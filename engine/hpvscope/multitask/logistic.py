"""Weighted logistic regression in several tasks under any penalty, by damped proximal Newton steps.

Each step summarises the patients in one quadratic model per task. The penalty is minimised against those models,
which no longer depends on the number of patients.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self, TypeVar

import numpy as np
from scipy.special import expit, logit

from hpvscope.errors import NotEstimable
from hpvscope.multitask.ipcw import Outcomes

MAX_STEPS = 100
MAX_HALVINGS = 12
# The Hessian is most of a step's cost. It is kept until some task's log-odds have moved this far (root mean square).
STALE_LOG_ODDS = 0.25


@dataclass(frozen=True)
class LinearFit:
    coefficients: np.ndarray  # tasks x features
    intercepts: np.ndarray

    def survival(self, x: np.ndarray, task: np.ndarray) -> np.ndarray:
        return expit((x @ self.coefficients.T)[np.arange(len(x)), task] + self.intercepts[task])


@dataclass(frozen=True)
class Design:
    """The patients whose label is known, task by task, with a last column of ones."""

    x: np.ndarray
    survived: np.ndarray
    weights: np.ndarray
    starts: np.ndarray

    @classmethod
    def build(cls, x: np.ndarray, outcomes: Outcomes, weights: np.ndarray) -> "Design":
        rows = np.flatnonzero(weights)
        rows = rows[np.argsort(outcomes.task[rows], kind="stable")]
        task, survived = outcomes.task[rows], outcomes.survived[rows]
        for label, who in ((1, "five-year survivor"), (0, "death within five years")):
            if not np.bincount(task[survived == label], minlength=outcomes.n_tasks).all():
                raise NotEstimable(f"A task has no {who}.")
        with_ones = np.ones((len(rows), x.shape[1] + 1))
        with_ones[:, :-1] = x[rows]
        return cls(with_ones, survived, weights[rows], np.searchsorted(task, np.arange(outcomes.n_tasks + 1)))


@dataclass(frozen=True)
class Quadratic:
    """The loss near the current coefficients, w' H w / 2 - c . w, with each task's intercept at its best."""

    hessian: np.ndarray
    linear: np.ndarray


class Penalty(Protocol):
    """Immutable. It may hold parameters of its own, which it fits along with the coefficients."""

    def settle(self, coefficients: np.ndarray, tolerance: float) -> tuple[Self, float]:
        """The penalty with its own parameters fitted to these coefficients, and its value."""

    def propose(self, loss: Quadratic, start: np.ndarray, tolerance: float, bold: bool) -> tuple[Self, np.ndarray]:
        """Better coefficients. Unless `bold`, the way there must lead downhill from the start."""


P = TypeVar("P", bound=Penalty)


class Solver:
    """Keeps its coefficients between calls, so a path of penalties is warm-started."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._tasks = [slice(start, end) for start, end in pairwise(design.starts)]
        self._theta = np.zeros((len(self._tasks), design.x.shape[1]))
        self._theta[:, -1] = logit(self._sums(design.weights * design.survived) / self._sums(design.weights))
        self._log_odds, self._loss = self._evaluate(self._theta)
        self._hessian_log_odds = np.full_like(self._log_odds, np.inf)
        self._expand()
        self.history: list[float] = []
        self.converged = False

    @property
    def fit(self) -> LinearFit:
        return LinearFit(self._theta[:, :-1].copy(), self._theta[:, -1].copy())

    def minimise(self, penalty: P, tolerance: float) -> P:
        """Descend until the coefficients change by less than `tolerance`. `history` is the objective, step by step."""
        penalty, value = penalty.settle(self._theta[:, :-1], tolerance)
        self.history, self.converged = [self._loss + value], False
        for _ in range(MAX_STEPS):
            before = self._theta
            penalty = self._step(penalty, tolerance, bold=True) or self._step(penalty, tolerance, bold=False) or penalty
            if np.linalg.norm(self._theta - before) < tolerance * max(1.0, float(np.linalg.norm(before[:, :-1]))):
                self.converged = True
                break
        return penalty

    def _step(self, penalty: P, tolerance: float, bold: bool) -> P | None:
        """Move if that lowers the objective. A bold step is taken whole or not at all; a careful one is halved."""
        start = self._theta[:, :-1]
        linear = (
            (self._hessian @ start[..., None])[..., 0] - self._gradient[:, :-1] + self._means * self._gradient[:, -1:]
        )
        proposed, coefficients = penalty.propose(Quadratic(self._hessian, linear), start, tolerance, bold)
        step = np.empty_like(self._theta)
        step[:, :-1] = coefficients - start
        step[:, -1] = -self._gradient[:, -1] / self._curvature - (self._means * step[:, :-1]).sum(axis=1)
        for halvings in range(1 if bold else MAX_HALVINGS):
            theta = self._theta + step / 2**halvings
            log_odds, loss = self._evaluate(theta)
            settled, value = proposed.settle(theta[:, :-1], tolerance)
            if loss + value <= self.history[-1]:
                self._theta, self._log_odds, self._loss = theta, log_odds, loss
                self.history.append(loss + value)
                self._expand()
                return settled
        return None

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._design.starts[:-1])

    def _evaluate(self, theta: np.ndarray) -> tuple[np.ndarray, float]:
        design = self._design
        z = np.concatenate([design.x[rows] @ own for rows, own in zip(self._tasks, theta, strict=True)])
        losses = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - design.survived * z
        return z, float(design.weights @ losses)

    def _expand(self) -> None:
        design = self._design
        survival = expit(self._log_odds)
        residuals = design.weights * (survival - design.survived)
        self._gradient = np.array([residuals[rows] @ design.x[rows] for rows in self._tasks])
        moved = self._sums((self._log_odds - self._hessian_log_odds) ** 2) / np.diff(design.starts)
        if moved.max() < STALE_LOG_ODDS**2:
            return
        root = np.sqrt(design.weights * np.maximum(survival * (1 - survival), 1e-6))
        scaled = (design.x[rows] * root[rows, None] for rows in self._tasks)
        full = np.array([block.T @ block for block in scaled])
        # The intercepts are unpenalised, so they are solved for here (a Schur complement) and penalties never see them.
        self._curvature = full[:, -1, -1]
        self._means = full[:, -1, :-1] / self._curvature[:, None]
        self._hessian = full[:, :-1, :-1] - full[:, :-1, -1:] * self._means[:, None, :]
        self._hessian_log_odds = self._log_odds
