"""Five-year survival for one patient, stored or new, from a study's multitask model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from hpvscope.errors import InputError, NotEstimable
from hpvscope.model_files import load_model
from hpvscope.multitask.explanation import Explanation, explain
from hpvscope.multitask.model import EXTERNAL, MODEL_KIND, SurvivalModel
from hpvscope.multitask.predictors import Predictor
from hpvscope.store.study import Study
from hpvscope.variables import Variable

# Not predictors themselves, but they settle the task and whether the stage is comparable.
_CONTEXT = ("site", "subsite", "site_code", "edition", "p16", "hpv")
# Valid whether or not the study has seen them; none means any text.
_FIXED_LEVELS: dict[str, tuple[str, ...]] = {
    "site_code": (),
    "subsite": (),
    "edition": ("5", "6", "7", "8", "9"),
    **dict.fromkeys(("p16", "hpv"), ("negative", "positive")),
}


@dataclass(frozen=True)
class ModelInput:
    """One field of a form for a new patient. Without levels it is a number, seen from `low` to `high`."""

    name: str
    label: str
    levels: tuple[str, ...] = ()
    low: float = 0.0
    high: float = 0.0


def load_survival_model(study: Study) -> SurvivalModel:
    record = study.models.get(MODEL_KIND)
    if record is None or record.status == "not fitted":
        raise NotEstimable(f"The study has no five-year survival model. {record.reason if record else ''}".strip())
    return SurvivalModel.from_parts(load_model(study.model_path(MODEL_KIND), MODEL_KIND))


def explain_patient(study: Study, cohort: str, patient_id: str) -> Explanation:
    """The stored prediction, explained by the fit that made it: for a training patient, the one that left them out."""
    model = load_survival_model(study)
    patient = study.patients.filter(cohort=cohort, patient_id=patient_id)
    if patient.is_empty():
        raise InputError(f"Cohort '{cohort}' has no patient '{patient_id}'. Check the id and the cohort's name.")
    if reason := patient["survival_5y_reason"].item():
        raise NotEstimable(reason)
    fold = study.table("mtl_predictions", cohort=cohort, patient_id=patient_id)["fold"].item()
    return explain(model, patient, EXTERNAL if fold is None else fold)


def model_inputs(study: Study) -> tuple[ModelInput, ...]:
    """The task, then each predictor."""
    model = load_survival_model(study)
    label = "Site" if model.grouping.codes else model.grouping.name
    fields = [ModelInput("task", label, tuple(model.tasks))]
    for predictor in model.encoding.predictors:
        if predictor.name == "site_code":  # the task says nearly as much, in words
            continue
        # The model holds categories in lower case.
        spelled = {level.lower(): level for level in study.variables[predictor.name].levels}
        levels = tuple(spelled.get(choice, choice) for choice in predictor.choices)
        fields.append(ModelInput(predictor.name, predictor.label, levels, predictor.low, predictor.high))
    if model.encoding.depends_on_edition:
        fields.append(ModelInput("edition", "AJCC edition of this stage", ("7", "8")))
    return tuple(fields)


def predict_patient(study: Study, values: Mapping[str, object]) -> Explanation:
    """From values by name, such as `{"site": "oropharynx", "age": 61, "t": "T2"}`. `task` may name the task."""
    model = load_survival_model(study)
    predictors = {predictor.name: predictor for predictor in model.encoding.predictors}
    usable = [name for name in dict.fromkeys([model.grouping.variable, *predictors, *_CONTEXT]) if name]
    row: dict[str, object] = {"cohort": None}
    task = None
    for typed, value in values.items():
        if value is None or not (text := str(value).strip()):
            continue
        if typed.casefold() == "task":
            task = _find_task(model, text)
            continue
        name = typed.lower() if typed.lower() in usable else study.variables.find(typed).name
        if name not in usable:
            raise InputError(f"The model does not use '{typed}'. It takes: {', '.join(usable)}.")
        row[name] = _checked(name, text, predictors.get(name), study.variables.get(name))
    # The same rules as for the study's tables.
    row.setdefault("hpv", row.get("p16"))
    if row.get("smoking") == "never":
        row.setdefault("pack_years", 0.0)
    return explain(model, pl.DataFrame([row], schema_overrides={"cohort": pl.String}), task=task)


def _find_task(model: SurvivalModel, typed: str) -> str:
    task = next((task for task in model.tasks if task.casefold() == typed.casefold()), None)
    if task is None:
        raise InputError(f"The model has no task '{typed}'. Use one of: {', '.join(model.tasks)}.")
    return task


def _checked(name: str, text: str, predictor: Predictor | None, variable: Variable | None) -> object:
    """A typing error must not pass for a missing value."""
    if predictor and predictor.kind == "number":
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or number < min(0, predictor.low):
            raise InputError(f"'{text}' is not a possible {predictor.name}. Write a number such as {predictor.high:g}.")
        return number
    if predictor and predictor.kind == "ordinal":
        if predictor.read(pl.DataFrame({predictor.name: [text]})).item() is None:
            raise InputError(f"'{text}' is no {predictor.name}. Use {', '.join(predictor.choices)}, or leave it out.")
        return text
    levels = _FIXED_LEVELS.get(name, variable.levels if variable else ())
    if not levels:
        return text.lower()
    level = next((level for level in levels if level.casefold() == text.casefold()), None)
    if level is None:
        raise InputError(f"'{text}' is no {name}. Use {', '.join(levels[:30])}, or leave it out.")
    return level
