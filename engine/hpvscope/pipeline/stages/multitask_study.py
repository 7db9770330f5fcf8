"""The comparison of the multitask model with its baselines, for each grouping. It runs after the first results."""

from collections import defaultdict
from collections.abc import Callable

import polars as pl
from threadpoolctl import threadpool_limits

from hpvscope.errors import NotEstimable
from hpvscope.multitask.comparison import brier_tables, compare_methods, importance_table
from hpvscope.multitask.relations import cluster_order, stability_table
from hpvscope.pipeline.stages.base import StageInputs, StageResult
from hpvscope.pipeline.stages.multitask_inputs import (
    GroupingFit,
    fit_grouping,
    of_grouping,
    select_groupings,
    step_counter,
)

STEP = "Comparing the multitask model with its baselines"


def run(inputs: StageInputs) -> StageResult:
    settings = inputs.config.models.multitask
    try:
        selections = select_groupings(inputs) if settings.study else []
    except NotEstimable:  # the first stage has recorded why
        selections = []
    total = settings.splits * sum(bool(selection.tasks) for selection in selections)
    if not total:
        return StageResult()

    tables = defaultdict(list)
    finished = step_counter(inputs, STEP, total)
    for position, selection in enumerate(selections):
        with threadpool_limits(1):
            try:
                fit = fit_grouping(inputs, selection, position, lambda: None)
            except NotEstimable:
                continue
            for name, table in _study_tables(inputs, fit, position, finished).items():
                tables[name].append(of_grouping(selection, table))
    inputs.progress(STEP, total, total)
    return StageResult(tables={name: pl.concat(parts) for name, parts in tables.items()})


def _study_tables(
    inputs: StageInputs, fit: GroupingFit, position: int, finished: Callable[[], None]
) -> dict[str, pl.DataFrame]:
    settings, training, tasks = inputs.config.models.multitask, fit.training, fit.selection.tasks
    _, splits = inputs.fit_once(
        f"multitask-study-{position}",
        [settings, training.encoding.owners, *training.arrays],
        lambda: ({}, compare_methods(training, settings, finished, inputs.workers)),
    )
    order = cluster_order(fit.parts[1]["precision"])
    labels = [predictor.label for predictor in training.encoding.predictors]
    return brier_tables(splits["brier"], tasks, training.outcomes.sizes) | {
        "mtl_importance": importance_table(splits["importance"], tasks, order, labels),
        "mtl_link_stability": stability_table(tasks, order, splits["precision"]),
    }
