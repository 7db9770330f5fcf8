"""Predicted five-year survival for every patient, and how the tasks relate in each grouping."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from hpvscope.errors import NotEstimable
from hpvscope.multitask.model import EXTERNAL, MODEL_KIND, SurvivalModel
from hpvscope.multitask.notes import fit_notes
from hpvscope.multitask.population import TaskSelection, cohorts_defining_alike, follow_up
from hpvscope.multitask.relations import cluster_order, relation_table
from hpvscope.multitask.settings import HORIZON_MONTHS
from hpvscope.pipeline.stages.base import Marker, ModelRecord, StageInputs, StageResult
from hpvscope.pipeline.stages.multitask_inputs import (
    GroupingFit,
    fit_grouping,
    of_grouping,
    select_groupings,
    step_counter,
)
from hpvscope.stats.calibration import calibration_table
from hpvscope.variables import KEYS, Variable

STEP = "Fitting five-year survival"
ALL_TASKS = "All tasks"
PATIENTS_PER_BIN = 50
# The model counts a death at exactly five years as survival, and registries record whole months.
_BEFORE_HORIZON = float(np.nextafter(HORIZON_MONTHS, 0))


def run(inputs: StageInputs) -> StageResult:
    settings = inputs.config.models.multitask
    selections = select_groupings(inputs)
    result, tables = StageResult(), defaultdict(list)
    fitted = step_counter(inputs, STEP, settings.folds + len(selections))
    for position, selection in enumerate(selections):
        try:
            # The matrices are too small for threads to pay, and results then do not depend on the machine's cores.
            with threadpool_limits(1):
                fit = fit_grouping(inputs, selection, position, fitted)
        except NotEstimable as reason:
            own = _unfitted_tables(selection, str(reason))
            if position == 0:
                result.models.append(ModelRecord(MODEL_KIND, "not fitted", str(reason)))
        else:
            own = _fitted_tables(inputs, fit)
            if position == 0:
                result = _predictions(inputs, fit)
        own["mtl_groupings"] = own["mtl_groupings"].with_columns(main=position == 0)
        for name, table in (own | {"mtl_inclusion": selection.inclusion.table()}).items():
            tables[name].append(of_grouping(selection, table))
    inputs.progress(STEP, settings.folds + len(selections), settings.folds + len(selections))
    result.tables |= {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in tables.items()}
    return result


def _unfitted_tables(selection: TaskSelection, reason: str) -> dict[str, pl.DataFrame]:
    blanks = {"predictors": pl.String, "lambda1": pl.Float64, "lambda2": pl.Float64, "converged": pl.Boolean}
    overview = pl.DataFrame({"n_tasks": [0], "n": [0], "note": [reason]})
    return {
        "mtl_groupings": overview.with_columns(pl.lit(None, kind).alias(name) for name, kind in blanks.items()),
        "mtl_tasks": selection.summary.with_columns(
            pl.col("reason").fill_null(reason), task_order=pl.lit(None, pl.Int64)
        ),
    }


def _fitted_tables(inputs: StageInputs, fit: GroupingFit) -> dict[str, pl.DataFrame]:
    (description, arrays), tasks = fit.parts, fit.selection.tasks
    order = dict(zip(tasks, cluster_order(arrays["precision"]).tolist(), strict=True))
    overview = {
        "n_tasks": len(tasks),
        "n": len(fit.training.raw),
        "predictors": ", ".join(predictor.label for predictor in fit.training.encoding.predictors),
        "lambda1": description["strength"]["lambda1"],
        "lambda2": description["strength"]["lambda2"],
        "converged": description["converged"],
        "note": " ".join(fit_notes(fit.parts, inputs.config.models.multitask)),
    }
    summary = fit.selection.summary.with_columns(task_order=pl.col("task").replace_strict(order, default=None))
    return {
        "mtl_groupings": pl.DataFrame([overview]),
        "mtl_tasks": summary.sort("task_order", nulls_last=True, maintain_order=True),
        "mtl_task_relations": relation_table(tasks, arrays["precision"]),
    }


def _predictions(inputs: StageInputs, fit: GroupingFit) -> StageResult:
    selection, settings, (description, arrays) = fit.selection, inputs.config.models.multitask, fit.parts
    model = SurvivalModel(selection.grouping, selection.tasks, fit.training.encoding, arrays)
    fold = np.full(inputs.patients.height, EXTERNAL)
    fold[selection.inclusion.kept.to_numpy()] = arrays["fold"]
    has_value = pl.col("survival_5y").is_not_null()
    scores = model.predict(inputs.patients, fold).with_columns(
        *inputs.patients.select(KEYS),
        basis=pl.when(has_value).then(pl.Series(np.where(fold == EXTERNAL, "external", "out_of_fold"))),
        fold=pl.Series(fold).replace(EXTERNAL, None),
        member=inputs.population(settings).member,
        outside=selection.outside,
    )
    values = scores.select(
        *KEYS,
        "basis",
        value="survival_5y",
        reason=pl.when(~has_value).then(_why_no_value(selection)),
        flag=pl.when(has_value).then(_flag(inputs)),
    )
    endpoint = selection.eligible.endpoint
    label = "Predicted five-year " + ("survival" if endpoint.name == "os" else endpoint.label.lower())
    note = f"A probability, from 0 to 1, counted from {endpoint.origin}."
    details = {
        "population": inputs.population(settings).description,
        "cohorts": sorted(selection.inclusion.frame["cohort"].unique()),
        "n": len(fit.training.raw),
        "grouping": selection.grouping.name,
        "tasks": selection.tasks,
        "predictors": [predictor.label for predictor in model.encoding.predictors],
        "endpoint": endpoint.label,
        "preset": settings.preset,
        "folds": settings.folds,
        "notes": fit_notes(fit.parts, settings),
        **description["strength"],
    }
    predictions = scores.filter(has_value).select(*KEYS, "task", "survival_5y", "basis", "fold", "imputed")
    tables = {"mtl_predictions": of_grouping(selection, predictions)}
    return StageResult(
        markers=[Marker(Variable("survival_5y", label, "number", "marker", note=note, modeled=True), values)],
        models=[ModelRecord(MODEL_KIND, "fitted", details=details)],
        tables={**tables, "mtl_calibration": _calibration(inputs, selection, scores)},
        model_files={MODEL_KIND: (MODEL_KIND, model.to_parts())},
    )


def _why_no_value(selection: TaskSelection) -> pl.Expr:
    left_out = {
        task: f"'{task}' was left out of the model. {reason}"
        for task, reason in selection.summary.select("task", "reason").drop_nulls().iter_rows()
    }
    unseen = pl.format("No training patient belongs to '{}'.", "task")
    return (
        pl.when(pl.col("task").is_null())
        .then(pl.lit(selection.grouping.without_task))
        .when(pl.col("task").is_in(selection.tasks))
        .then(pl.lit("None of the model's predictors is recorded."))
        .otherwise(pl.col("task").replace_strict(left_out, default=unseen, return_dtype=pl.String))
    )


def _flag(inputs: StageInputs) -> pl.Expr:
    settings = inputs.config.models.multitask
    return (
        pl.when(~pl.col("member"))
        .then(pl.lit(f"Outside the model's population ({inputs.population(settings).description})."))
        .when(pl.col("outside").is_not_null())
        .then(pl.format("Outside the model's population, which has the rule: {}.", "outside"))
        .when(pl.col("imputed_share") > 0.5)
        .then(pl.lit("Most of the model's predictors are imputed."))
    )


def _calibration(inputs: StageInputs, selection: TaskSelection, scores: pl.DataFrame) -> Iterator[pl.DataFrame]:
    endpoint = selection.eligible.endpoint
    outcomes = inputs.patients[[f"{endpoint.name}_months", f"{endpoint.name}_event"]]
    comparable = pl.col("member") & pl.col("cohort").is_in(cohorts_defining_alike(endpoint, inputs.endpoints))
    known = scores.hstack(outcomes).filter(comparable).drop_nulls(["survival_5y", *outcomes.columns])
    for (basis, cohort), patients in known.group_by("basis", "cohort", maintain_order=True):
        by_task = sorted((task, own) for (task,), own in patients.group_by("task"))
        for task, own in [(ALL_TASKS, patients), *by_task]:
            bins = int(np.clip(own.height // PATIENTS_PER_BIN, 1, 10))
            table = calibration_table(
                *follow_up(own, endpoint.name), own["survival_5y"].to_numpy(), _BEFORE_HORIZON, bins
            )
            names = {"basis": basis, "cohort": cohort, "task": task}
            yield table.select(*(pl.lit(value).alias(name) for name, value in names.items()), pl.all())
