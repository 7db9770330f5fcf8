"""The multitask model against its baselines, on random splits that all methods share."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl

from hpvscope.multitask.baselines import pooled_cox_survival
from hpvscope.multitask.population import TrainingSet
from hpvscope.multitask.scaling import Scaler
from hpvscope.multitask.settings import MultitaskSettings
from hpvscope.multitask.splits import choose_test_rows
from hpvscope.multitask.tuning import BASELINES, MULTITASK, fit_tuned

METHODS = (MULTITASK, *(method.name for method in BASELINES), "Pooled Cox")
PER_SAMPLE, MEAN_OF_TASKS = "All patients", "Mean of tasks"
# Smaller fits spend their time in Python, where threads only wait for each other. Each thread copies the patients.
THREADS_FROM_PATIENTS, MAX_THREADS = 20_000, 4


def compare_methods(
    training: TrainingSet, settings: MultitaskSettings, finished: Callable[[], None] = lambda: None, workers: int = 1
) -> dict[str, np.ndarray]:
    """By split: `brier` (methods x tasks, then per sample and their mean), `importance` and `precision`."""
    splits = []
    streams = (np.random.default_rng([settings.seed, split, 1]) for split in range(settings.splits))
    with ThreadPoolExecutor(min(workers, MAX_THREADS) if len(training.raw) >= THREADS_FROM_PATIENTS else 1) as threads:
        for split in threads.map(partial(_run_split, training, settings), streams):
            splits.append(split)
            finished()
    return {name: np.stack([split[name] for split in splits]) for name in splits[0]}


def _run_split(training: TrainingSet, settings: MultitaskSettings, rng: np.random.Generator) -> dict[str, np.ndarray]:
    in_test = choose_test_rows(training.outcomes, settings.test_share, rng)
    train, test = training.outcomes.take(~in_test), training.outcomes.take(in_test)
    scaler = Scaler.fit(training.raw[~in_test], train.task, train.n_tasks, settings.scaling == "per_task")
    x, test_x = scaler.transform(training.raw[~in_test], train.task), scaler.transform(training.raw[in_test], test.task)

    tuned = fit_tuned(x, train, settings, rng, BASELINES)
    fits = [tuned.mssl.linear, *tuned.baselines.values()]
    survival = [fit.survival(test_x, test.task) for fit in fits] + [pooled_cox_survival(x, train, test_x, test.task)]
    weights = test.weights()
    errors = np.array([test.squared_errors(predicted, weights) for predicted in survival])
    by_task = errors / test.sizes
    return {
        "brier": np.column_stack([by_task, errors.sum(axis=1) / len(weights), by_task.mean(axis=1)]),
        "importance": np.array([importance(f.coefficients * scaler.varies, training.encoding.owners) for f in fits]),
        "precision": tuned.mssl.task_precision,
    }


def importance(coefficients: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Tasks x predictors: the norm of a predictor's standardised coefficients, over the task's largest such norm."""
    norms = np.sqrt(coefficients**2 @ np.eye(owners.max() + 1)[owners])
    return norms / np.maximum(norms.max(axis=1, keepdims=True), np.finfo(float).tiny)


def brier_tables(brier: np.ndarray, tasks: Sequence[str], sizes: np.ndarray) -> dict[str, pl.DataFrame]:
    """Every split's scores, their summary, and each baseline's effect sizes against the multitask model."""
    split, method, column = np.indices(brier.shape).reshape(3, -1)
    long = pl.DataFrame(
        {
            "split": split,
            "method": pl.Series(METHODS)[method],
            "task": pl.Series([*tasks, PER_SAMPLE, MEAN_OF_TASKS])[column],
            "overall": column >= len(tasks),
            "n": np.append(sizes, [sizes.sum()] * 2)[column],
            "brier": brier.ravel(),
            "difference": (brier - brier[:, :1]).ravel(),
        }
    )
    groups = long.group_by("method", "task", "overall", "n", maintain_order=True)
    score, difference = pl.col("brier"), pl.col("difference")
    quantiles = {"minimum": 0.0, "q1": 0.25, "median": 0.5, "q3": 0.75, "maximum": 1.0}
    effects = groups.agg(
        difference=difference.mean(),
        improvement_percent=100 * difference.mean() / score.mean(),
        cohens_d=pl.when(difference.std() > 0).then(difference.mean() / difference.std()),
        cles=(difference > 0).mean(),
    )
    return {
        "mtl_brier": long.drop("n", "difference"),
        "mtl_scores": groups.agg(
            score.mean(), sd=score.std(), **{name: score.quantile(q, "linear") for name, q in quantiles.items()}
        ),
        "mtl_effects": effects.filter(pl.col("method") != MULTITASK).rename({"method": "baseline"}),
    }


def importance_table(
    by_split: np.ndarray, tasks: Sequence[str], order: np.ndarray, labels: Sequence[str]
) -> pl.DataFrame:
    mean = by_split.mean(axis=0)
    rank = np.argsort(np.argsort(-mean[0].mean(axis=0), kind="stable"))
    method, task, predictor = np.indices(mean.shape).reshape(3, -1)
    table = pl.DataFrame(
        {
            "method": pl.Series(METHODS)[method],
            "task": pl.Series(tasks)[task],
            "task_order": order[task],
            "predictor": pl.Series(labels)[predictor],
            "predictor_order": rank[predictor],
            "importance": mean.ravel(),
        }
    )
    return table[np.lexsort((rank[predictor], order[task], method))]
