"""What both multitask stages start from: each grouping's patients, and its fit."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import polars as pl

from hpvscope.errors import InputError, NotEstimable
from hpvscope.model_files import ModelParts
from hpvscope.multitask.groupings import choose_groupings
from hpvscope.multitask.model import cross_fit
from hpvscope.multitask.population import (
    Inclusion,
    TaskSelection,
    TrainingSet,
    refuse_outcome,
    select_eligible,
    select_tasks,
)
from hpvscope.pipeline.stages.base import StageInputs


def select_groupings(inputs: StageInputs) -> list[TaskSelection]:
    """The main grouping comes first. Raises NotEstimable if there is nobody to fit on."""
    settings = inputs.config.models.multitask
    population = inputs.population(settings)
    if not population.cohorts:
        raise NotEstimable("The study has no training cohort.")
    inclusion = Inclusion.start(inputs.patients, "In the training cohorts", pl.col("cohort").is_in(population.cohorts))
    if settings.where:
        inclusion = inclusion.keep(population.description, population.member)
    try:
        eligible = select_eligible(inclusion, inputs.variables, inputs.endpoints, settings)
        groupings = choose_groupings(eligible.inclusion.frame, inputs.variables, settings)
        refuse_outcome("task", groupings[0].variable, inputs.endpoints)
    except InputError as error:
        raise InputError(f"{inputs.folder.config}, [models.multitask], {error}") from error
    return [select_tasks(eligible, grouping, settings) for grouping in groupings]


def step_counter(inputs: StageInputs, step: str, total: int) -> Callable[[], None]:
    done = count(1)
    inputs.progress(step, 0, total)
    return lambda: inputs.progress(step, next(done), total)


@dataclass(frozen=True)
class GroupingFit:
    selection: TaskSelection
    training: TrainingSet
    parts: ModelParts


def fit_grouping(
    inputs: StageInputs, selection: TaskSelection, position: int, fitted: Callable[[], None]
) -> GroupingFit:
    """Only the main grouping gives predictions, so only it needs fold models."""
    settings = inputs.config.models.multitask
    training = selection.training_set()
    folds = 0 if position else settings.folds
    depends_on = [settings.model_dump(mode="json", exclude={"study", "splits", "test_share"}), *training.arrays]
    parts = inputs.fit_once(f"multitask-{position}", depends_on, lambda: cross_fit(training, settings, folds, fitted))
    return GroupingFit(selection, training, parts)


def of_grouping(selection: TaskSelection, table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.lit(selection.grouping.name).alias("grouping"), pl.all())
