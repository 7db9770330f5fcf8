"""The fitted five-year model: one fit on all training patients, and one without each fold of them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np
import polars as pl

from hpvscope.model_files import ModelParts
from hpvscope.multitask.groupings import TaskGrouping
from hpvscope.multitask.logistic import LinearFit
from hpvscope.multitask.population import TrainingSet
from hpvscope.multitask.predictors import Encoding, Predictor
from hpvscope.multitask.scaling import Scaler
from hpvscope.multitask.settings import MultitaskSettings
from hpvscope.multitask.splits import assign_folds
from hpvscope.multitask.tuning import fit_tuned

MODEL_KIND = "multitask"
EXTERNAL = -1  # in place of a fold: the fit on all training patients, which is stored last


def cross_fit(training: TrainingSet, settings: MultitaskSettings, folds: int, fitted: Callable[[], None]) -> ModelParts:
    """Scale, tune and fit without each of `folds` folds (which may be none), and then on everybody."""
    outcomes = training.outcomes
    fold = np.zeros(len(outcomes.task), dtype=np.int64)
    if folds:
        fold = assign_folds(outcomes, folds, np.random.default_rng(settings.seed))
    members = []
    for held_out in [*range(folds), EXTERNAL]:
        raw, own = training.raw[fold != held_out], outcomes.take(fold != held_out)
        scaler = Scaler.fit(raw, own.task, own.n_tasks, settings.scaling == "per_task")
        rng = np.random.default_rng([settings.seed, held_out + 1])
        fit = fit_tuned(scaler.transform(raw, own.task), own, settings, rng).mssl
        members.append(asdict(scaler) | asdict(fit.linear))
        fitted()
    arrays = {name: np.stack([member[name] for member in members]) for name in members[0]}
    description = {"strength": asdict(fit.strength), "converged": fit.converged}
    return description, arrays | {"precision": fit.task_precision, "fold": fold}


@dataclass(frozen=True)
class SurvivalModel:
    grouping: TaskGrouping
    tasks: Sequence[str]
    encoding: Encoding
    arrays: dict[str, np.ndarray]  # of the scalers and linear fits, stacked by fold

    def to_parts(self) -> ModelParts:
        description = {"grouping": asdict(self.grouping), "tasks": self.tasks, "encoding": asdict(self.encoding)}
        return description, {field.name: self.arrays[field.name] for field in (*fields(Scaler), *fields(LinearFit))}

    @classmethod
    def from_parts(cls, parts: ModelParts) -> "SurvivalModel":
        description, arrays = parts
        stored = description["encoding"]
        encoding = Encoding([Predictor(**predictor) for predictor in stored["predictors"]], stored["eighth_edition"])
        return cls(TaskGrouping(**description["grouping"]), description["tasks"], encoding, arrays)

    def member(self, fold: int) -> tuple[Scaler, LinearFit]:
        scaler, fit = ([self.arrays[field.name][fold] for field in fields(part)] for part in (Scaler, LinearFit))
        return Scaler(*scaler), LinearFit(*fit)

    def predict(self, patients: pl.DataFrame, fold: np.ndarray) -> pl.DataFrame:
        """For each patient: task, survival_5y (missing without a fitted task or any predictor) and what was imputed."""
        task = self.grouping.assign(patients)
        code = task.replace_strict(self.tasks, range(len(self.tasks)), default=-1, return_dtype=pl.Int64).to_numpy()
        raw, missing = self.encoding.encode(patients)
        scored = (code >= 0) & ~missing.all(axis=1)
        survival = np.full(patients.height, np.nan)
        for member in np.unique(fold[scored]):
            rows = scored & (fold == member)
            scaler, fit = self.member(member)
            survival[rows] = fit.survival(scaler.transform(raw[rows], code[rows]), code[rows])
        labels = (
            pl.when(pl.Series(missing[:, i])).then(pl.lit(p.label)) for i, p in enumerate(self.encoding.predictors)
        )
        return task.to_frame().with_columns(
            survival_5y=pl.Series(survival, nan_to_null=True),
            imputed=pl.concat_str(*labels, separator="; ", ignore_nulls=True),
            imputed_share=missing.mean(axis=1),
        )
