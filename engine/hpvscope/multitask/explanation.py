"""One patient's prediction, with what drove it and what had to be imputed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hpvscope.errors import InputError, NotEstimable
from hpvscope.multitask.groupings import text_of, topography_code
from hpvscope.multitask.model import EXTERNAL, SurvivalModel
from hpvscope.multitask.predictors import Predictor


@dataclass(frozen=True)
class Driver:
    """An association in the training patients, not the effect of changing anything."""

    name: str
    label: str
    value: str
    log_odds: float  # of surviving, against the task's average patient
    imputed: bool


@dataclass(frozen=True)
class Explanation:
    """The drivers' log-odds add up to the difference between `survival_5y` and `typical_survival_5y`."""

    survival_5y: float
    typical_survival_5y: float
    task: str
    basis: str
    drivers: tuple[Driver, ...]  # largest first

    @property
    def imputed(self) -> tuple[str, ...]:
        return tuple(driver.label for driver in self.drivers if driver.imputed)


def explain(model: SurvivalModel, patient: pl.DataFrame, fold: int = EXTERNAL, task: str | None = None) -> Explanation:
    """`patient` is one row; `fold` names the fit that left them out; `task` stands in where the row does not tell."""
    assigned = model.grouping.assign(patient).item()
    if task and assigned and task != assigned:
        raise InputError(f"The patient's values belong to the task '{assigned}', not '{task}'. Correct one of them.")
    task = task or assigned
    if task not in model.tasks:
        why = model.grouping.without_task if task is None else f"The model was not fitted for '{task}'."
        raise NotEstimable(f"{why} It covers: {', '.join(model.tasks)}.")
    raw, missing = model.encoding.encode(patient)
    if missing.all():
        names = ", ".join(predictor.name for predictor in model.encoding.predictors)
        raise NotEstimable(f"None of the model's predictors is given: {names}.")

    scaler, fit = model.member(fold)
    code = np.full(2, model.tasks.index(task))
    x = scaler.transform(np.vstack([raw, np.full_like(raw, np.nan)]), code)  # the patient, and the average one
    effects = np.bincount(model.encoding.owners, (x[0] - x[1]) * fit.coefficients[code[0]])
    drivers = [
        Driver(predictor.name, predictor.label, _shown(predictor, patient, imputed), effect, imputed)
        for predictor, effect, imputed in zip(
            model.encoding.predictors, effects.tolist(), missing[0].tolist(), strict=True
        )
    ]
    drivers.sort(key=lambda driver: -abs(driver.log_odds))
    survival, typical = fit.survival(x, code).tolist()
    return Explanation(survival, typical, task, "external" if fold == EXTERNAL else "out_of_fold", tuple(drivers))


def _shown(predictor: Predictor, patient: pl.DataFrame, imputed: bool) -> str:
    written = topography_code(patient) if predictor.name == "site_code" else text_of(predictor.name, patient)
    text, value = patient.select(text=written, value=predictor.read(patient)).row(0)
    if text is None:
        return "not recorded"
    if imputed:
        return text if value is None else f"{text} (not comparable with the training patients)"
    if predictor.kind != "category" and not predictor.low <= value <= predictor.high:
        return f"{text} (taken as the nearest value in training)"
    return f"{value:g}" if predictor.kind == "number" else text
