"""Choosing each method's penalty by cross-validation inside the patients that it is fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpvscope.multitask.baselines import LASSO_GRID, RIDGE_GRID, Lasso, Ridge, pooled_path, single_task_path
from hpvscope.multitask.ipcw import Outcomes
from hpvscope.multitask.logistic import Design, LinearFit
from hpvscope.multitask.mssl import MsslFit, Strength, fit_mssl, mssl_path
from hpvscope.multitask.settings import MultitaskSettings
from hpvscope.multitask.splits import assign_folds

INNER_FOLDS = 5
TUNING_TOLERANCE = 0.01  # ranking penalties needs far less precision than the final fit
BASELINE_TOLERANCE = 1e-3

_LAMBDA1 = {"sum": (1.0, 3.0, 10.0), "task_mean": (1e-4, 1e-3, 1e-2)}
_LAMBDA2 = {"sum": (1e-4, 1e-3, 1e-2, 1e-1), "task_mean": (1e-3, 1e-2, 1e-1, 1.0)}


@dataclass(frozen=True)
class Method:
    name: str
    path: Callable[[Design, Sequence[Any], float], Iterator[LinearFit]]
    grid: Sequence[Any]
    loss: str = "sum"


BASELINES = (
    Method("Single-task lasso", single_task_path, [Lasso(strength) for strength in LASSO_GRID]),
    Method("Single-task ridge", single_task_path, [Ridge(strength) for strength in RIDGE_GRID]),
    Method("Pooled lasso", pooled_path, [Lasso(strength) for strength in LASSO_GRID]),
)
MULTITASK = "Multitask"


def multitask_method(settings: MultitaskSettings) -> Method:
    ridge = 1.0 if settings.loss == "sum" else 0.0
    grid = [
        Strength(lambda1, lambda2, ridge, settings.shares_coefficients)
        for lambda1 in sorted(set(settings.lambda1 or _LAMBDA1[settings.loss]))
        for lambda2 in sorted(set(settings.lambda2 or _LAMBDA2[settings.loss]), reverse=True)
    ]
    return Method(MULTITASK, mssl_path, grid, settings.loss)


@dataclass(frozen=True)
class TunedFits:
    mssl: MsslFit
    baselines: dict[str, LinearFit]


def fit_tuned(
    x: np.ndarray,
    outcomes: Outcomes,
    settings: MultitaskSettings,
    rng: np.random.Generator,
    baselines: Sequence[Method] = (),
) -> TunedFits:
    """Tune the multitask model and any baselines on the same folds, then fit them on all these patients."""
    multitask = multitask_method(settings)
    methods = [multitask, *baselines]
    best = [int(scores.argmin()) for scores in _cross_validate(x, outcomes, methods, rng)]
    designs = _designs(x, outcomes, methods)
    fits = {
        method.name: list(method.path(designs[method.loss], method.grid[: chosen + 1], BASELINE_TOLERANCE))[-1]
        for method, chosen in zip(baselines, best[1:], strict=True)
    }
    return TunedFits(fit_mssl(designs[multitask.loss], multitask.grid[best[0]]), fits)


def _designs(x: np.ndarray, outcomes: Outcomes, methods: Sequence[Method]) -> dict[str, Design]:
    weights = outcomes.weights()
    scales = {"sum": 1.0, "task_mean": 1 / outcomes.sizes[outcomes.task]}
    return {loss: Design.build(x, outcomes, weights * scales[loss]) for loss in {method.loss for method in methods}}


def _cross_validate(
    x: np.ndarray, outcomes: Outcomes, methods: Sequence[Method], rng: np.random.Generator
) -> list[np.ndarray]:
    """For each method and penalty, the out-of-fold Brier score averaged over tasks."""
    fold = assign_folds(outcomes, INNER_FOLDS, rng)
    # A small task's fold is too few to estimate censoring from, so all folds are scored with the same weights.
    weights = outcomes.weights() / (outcomes.sizes[outcomes.task] * outcomes.n_tasks)
    scores = [np.zeros(len(method.grid)) for method in methods]
    for held_out in range(INNER_FOLDS):
        designs = _designs(x[fold != held_out], outcomes.take(fold != held_out), methods)
        rows = np.flatnonzero((fold == held_out) & (weights > 0))
        held_x, task, survived = x[rows], outcomes.task[rows], outcomes.survived[rows]
        for method, score in zip(methods, scores, strict=True):
            fits = method.path(designs[method.loss], method.grid, TUNING_TOLERANCE)
            score += [weights[rows] @ (survived - fit.survival(held_x, task)) ** 2 for fit in fits]
    return scores
