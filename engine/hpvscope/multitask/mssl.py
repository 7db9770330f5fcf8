"""Multitask sparse structure learning (Goncalves et al. 2020): coefficients and a task precision matrix, together.

With V the tasks' departures from the shared coefficients m (zero unless shared), d features and Omega the precision:

    loss + ridge |V|^2 / 2 + lambda1 [tr(V' Omega V) - d log det Omega + d lambda2 |Omega|_1 + 10 |m|^2] / 2
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from hpvscope.multitask.kernels import descend_coupled, descend_precision
from hpvscope.multitask.logistic import Design, LinearFit, Quadratic, Solver

TOLERANCE = 1e-4
SHARED_RIDGE = 10.0  # at lambda1 = 1, a prior standard deviation of about 0.3 for a standardised coefficient
REPORTING_LAMBDA2 = 1e-3
ROUNDS_PER_STEP = 10


@dataclass(frozen=True)
class Strength:
    lambda1: float
    lambda2: float
    ridge: float = 1.0
    shared: bool = True


@dataclass(frozen=True)
class TaskPenalty:
    strength: Strength
    omega: np.ndarray

    def settle(self, coefficients: np.ndarray, tolerance: float) -> tuple[Self, float]:
        strength, d = self.strength, coefficients.shape[1]
        omega = self.omega.copy()
        shared = self._coupling(omega)[1] @ coefficients
        own = coefficients - shared
        scatter = own @ own.T / d
        # From all-zero coefficients the best precision is the largest allowed, which would hold them at zero.
        if coefficients.any():
            descend_precision(scatter, omega, strength.lambda2, tolerance)
        structure = np.vdot(scatter, omega) - np.linalg.slogdet(omega)[1] + strength.lambda2 * np.abs(omega).sum()
        value = strength.ridge * np.vdot(own, own) + strength.lambda1 * (d * structure + SHARED_RIDGE * shared @ shared)
        return replace(self, omega=omega), float(value) / 2

    def propose(self, loss: Quadratic, start: np.ndarray, tolerance: float, bold: bool) -> tuple[Self, np.ndarray]:
        """Alternate the coefficient and precision steps on the quadratic model: once, or if bold several times."""
        coefficients, omega = start.copy(), self.omega.copy()
        limit = tolerance**2 * max(1.0, float(np.vdot(start, start)))
        for remaining in reversed(range(ROUNDS_PER_STEP if bold and start.any() else 1)):
            before = coefficients.copy()
            coupling, shares = self._coupling(omega)
            descend_coupled(loss.hessian, loss.linear, coupling, coefficients, 0.1)
            if not remaining or np.vdot(change := coefficients - before, change) < limit:
                break
            own = coefficients - shares @ coefficients
            descend_precision(own @ own.T / own.shape[1], omega, self.strength.lambda2, 0.01)
        return replace(self, omega=omega), coefficients

    def _coupling(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The penalty across tasks with the shared coefficients at their best, and each task's share in those."""
        coupling = self.strength.lambda1 * omega
        coupling.flat[:: len(omega) + 1] += self.strength.ridge
        if not self.strength.shared:
            return coupling, np.zeros(len(omega))
        pull = coupling.sum(axis=0)
        shares = pull / (pull.sum() + SHARED_RIDGE * self.strength.lambda1)
        return coupling - pull[:, None] * shares, shares


@dataclass(frozen=True)
class MsslFit:
    linear: LinearFit
    precision: np.ndarray
    strength: Strength
    history: tuple[float, ...]  # the objective after each step; it never rises
    converged: bool

    @property
    def task_precision(self) -> np.ndarray:
        """The precision between the tasks' whole coefficients, which is what gets reported.

        With shared coefficients `precision` relates only the departures from them, and the largest group of alike
        tasks has none: its members would look unrelated. One more precision step, on the sums, shows that group.
        """
        if not self.strength.shared:
            return self.precision
        whole, omega = self.linear.coefficients, np.eye(len(self.precision))
        descend_precision(whole @ whole.T / whole.shape[1], omega, REPORTING_LAMBDA2, 1e-7)
        return omega


def fit_mssl(design: Design, strength: Strength, tolerance: float = TOLERANCE) -> MsslFit:
    if strength.lambda1 <= 0 or strength.lambda2 <= 0:
        raise ValueError("lambda1 and lambda2 must be positive, or the objective has no minimum.")
    solver = Solver(design)
    penalty = solver.minimise(TaskPenalty(strength, np.eye(len(design.starts) - 1)), tolerance)
    return MsslFit(solver.fit, penalty.omega, strength, tuple(solver.history), solver.converged)


def mssl_path(design: Design, strengths: Sequence[Strength], tolerance: float) -> Iterator[LinearFit]:
    """A fit for each strength, given with lambda2 falling within each lambda1.

    Coefficients that a strong penalty has shrunk together stay there under a weaker one, so each lambda1 starts
    again from the previous one's loosest fit.
    """
    restart = Solver(design), np.eye(len(design.starts) - 1)
    for _, run in groupby(strengths, key=lambda strength: strength.lambda1):
        solver, omega = restart
        for position, strength in enumerate(run):
            omega = solver.minimise(TaskPenalty(strength, omega), tolerance).omega
            if position == 0:
                restart = copy(solver), omega
            yield solver.fit
