"""Compiled inner loops. They see only small matrices, never patients, and a study calls them a million times.

A quadratic model is, for each task t, w' H[t] w / 2 - c[t] . w. Coefficients are held as tasks x features.
"""

import numpy as np
from numba import njit

compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

MAX_SWEEPS = 1000


@compiled
def descend_lasso(hessian: np.ndarray, linear: np.ndarray, w: np.ndarray, penalty: float, tolerance: float) -> None:
    """Minimise each task's quadratic model plus an L1 penalty by coordinate descent, in place."""
    tasks, d = w.shape
    for t in range(tasks):
        for _ in range(MAX_SWEEPS):
            largest = 0.0
            for j in range(d):
                curvature = hessian[t, j, j]
                pull = linear[t, j] + curvature * w[t, j]
                for k in range(d):
                    pull -= hessian[t, j, k] * w[t, k]
                new = 0.0
                if abs(pull) > penalty and curvature > 1e-9:
                    new = (pull - penalty if pull > 0 else pull + penalty) / curvature
                largest = max(largest, abs(new - w[t, j]))
                w[t, j] = new
            if largest < tolerance:
                break


@compiled
def _update_column(s: np.ndarray, omega: np.ndarray, dual: np.ndarray, j: int, penalty: float, limit: float) -> float:
    """Minimise over row and column j through their dual, a box-constrained quadratic. Returns the relative change."""
    tasks = len(s)
    for _ in range(MAX_SWEEPS):
        largest = 0.0
        for a in range(tasks):
            if a != j:
                slope = 0.0
                for b in range(tasks):
                    slope += omega[a, b] * dual[j, b]
                new = min(max(dual[j, a] - slope / omega[a, a], s[j, a] - penalty), s[j, a] + penalty)
                largest = max(largest, abs(new - dual[j, a]))
                dual[j, a] = new
        if largest < limit * penalty:
            break
    variance = s[j, j] + penalty
    diagonal, change = 1.0, 0.0
    for a in range(tasks):
        if a != j:
            entry = 0.0
            if abs(dual[j, a] - s[j, a]) > penalty * (1 - 1e-9):
                for b in range(tasks):
                    entry -= omega[a, b] * dual[j, b] / variance
            diagonal -= dual[j, a] * entry
            change = max(change, abs(entry - omega[a, j]))
            omega[a, j] = omega[j, a] = entry
    change = max(change, abs(diagonal / variance - omega[j, j]))
    omega[j, j] = diagonal / variance
    return change / omega[j, j]


@compiled
def descend_precision(s: np.ndarray, omega: np.ndarray, penalty: float, tolerance: float) -> None:
    """Minimise tr(S Omega) - log det Omega + penalty |Omega|, diagonal included, in place.

    This is primal block descent (Mazumder and Hastie 2012), which unlike the usual graphical lasso can start from
    any positive definite matrix, and so from the last round's.
    """
    tasks = len(s)
    dual = np.zeros((tasks, tasks))  # its diagonal stays zero, which leaves column j out of the sums above
    for a in range(tasks):
        for b in range(tasks):
            if a != b and omega[a, b] != 0:
                dual[a, b] = s[a, b] + (penalty if omega[a, b] > 0 else -penalty)
    for _ in range(MAX_SWEEPS):
        change = 0.0
        for j in range(tasks):
            change = max(change, _update_column(s, omega, dual, j, penalty, 0.01 * tolerance))
        if change < tolerance:
            break


@compiled
def _apply(hessian: np.ndarray, coupling: np.ndarray, w: np.ndarray, out: np.ndarray) -> float:
    """Write the system matrix times w to `out`, and return its product with w."""
    tasks, d = w.shape
    product = 0.0
    for t in range(tasks):
        for j in range(d):
            total = 0.0
            for k in range(d):
                total += hessian[t, j, k] * w[t, k]
            out[t, j] = total
        for u in range(tasks):
            for j in range(d):
                out[t, j] += coupling[t, u] * w[u, j]
        for j in range(d):
            product += out[t, j] * w[t, j]
    return product


@compiled
def _factor(hessian: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """For each feature, the Cholesky factor of the system across tasks that ignores the other features."""
    tasks, d, _ = hessian.shape
    lower = np.zeros((tasks, tasks, d))
    for a in range(tasks):
        for b in range(a + 1):
            for j in range(d):
                lower[a, b, j] = coupling[a, b]
            for k in range(b):
                for j in range(d):
                    lower[a, b, j] -= lower[a, k, j] * lower[b, k, j]
            for j in range(d):
                if a == b:
                    lower[a, a, j] = np.sqrt(lower[a, a, j] + hessian[a, j, j])
                else:
                    lower[a, b, j] /= lower[b, b, j]
    return lower


@compiled
def _precondition(lower: np.ndarray, residual: np.ndarray, out: np.ndarray) -> float:
    """Solve with the factors into `out`, and return its product with the residual."""
    tasks, d = residual.shape
    product = 0.0
    for a in range(tasks):
        for j in range(d):
            out[a, j] = residual[a, j] / lower[a, a, j]
        for b in range(a):
            for j in range(d):
                out[a, j] -= lower[a, b, j] * out[b, j] / lower[a, a, j]
    for a in range(tasks - 1, -1, -1):
        for b in range(a + 1, tasks):
            for j in range(d):
                out[a, j] -= lower[b, a, j] * out[b, j]
        for j in range(d):
            out[a, j] /= lower[a, a, j]
            product += out[a, j] * residual[a, j]
    return product


@compiled
def descend_coupled(hessian: np.ndarray, linear: np.ndarray, coupling: np.ndarray, w: np.ndarray, gain: float) -> None:
    """Descend the quadratic models plus tr(W' coupling W) / 2 in place, until the residual shrinks by `gain`.

    Preconditioned conjugate gradients: the full system over tasks x features is never formed.
    """
    tasks, d = w.shape
    lower = _factor(hessian, coupling)
    residual, direction = np.zeros((tasks, d)), np.zeros((tasks, d))
    work = np.zeros((tasks, d))
    _apply(hessian, coupling, w, work)
    for t in range(tasks):
        for j in range(d):
            residual[t, j] = linear[t, j] - work[t, j]
    size = _precondition(lower, residual, direction)
    goal = max(size * gain**2, 1e-24)
    for _ in range(tasks * d):
        if size <= goal:
            break
        step = size / _apply(hessian, coupling, direction, work)
        for t in range(tasks):
            for j in range(d):
                w[t, j] += step * direction[t, j]
                residual[t, j] -= step * work[t, j]
        previous, size = size, _precondition(lower, residual, work)
        for t in range(tasks):
            for j in range(d):
                direction[t, j] = work[t, j] + size / previous * direction[t, j]
