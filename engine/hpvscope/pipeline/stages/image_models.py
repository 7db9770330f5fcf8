"""What the two image models share: who has slides, who may be scored and by which fold, and moving between studies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hpvscope.cross_fitting import Roster
from hpvscope.errors import InputError, NotScorable
from hpvscope.model_files import ModelParts, load_model
from hpvscope.pipeline.stages.base import Marker, Population, ReadSlide, StageInputs
from hpvscope.settings import ModelSettings
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import KEYS, Variable

Patient = tuple[str, str]  # cohort and id
Row = dict[str, Any]  # any of value, basis, tier, reason and flag

KEY_SCHEMA = dict.fromkeys(KEYS, pl.String)
NO_SLIDE = "The patient has no slide."
_ROW_SCHEMA = KEY_SCHEMA | {"value": pl.Float64} | dict.fromkeys(("basis", "tier", "reason", "flag"), pl.String)


def scored_slides(inputs: StageInputs) -> dict[Patient, list[ReadSlide]]:
    """In an order that no file name affects."""
    slides = defaultdict(list)
    for slide in sorted(inputs.slides, key=lambda s: (s.cohort, s.patient_id, s.files.fingerprint)):
        if slide.summary.status == "scored":
            slides[slide.cohort, slide.patient_id].append(slide)
    return dict(slides)


def joined(sentences: Iterable[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, sentences))) or None


def patients_where(inputs: StageInputs, mask: pl.Series) -> set[Patient]:
    return set(inputs.patients.select(KEYS).filter(mask).iter_rows())


def marker(inputs: StageInputs, variable: Variable, rows: Mapping[Patient, Row], otherwise: str = NO_SLIDE) -> Marker:
    """With a row for every patient of the study, so that each missing value has its reason."""
    rows = {patient: {"reason": reason} for patient, reason in inputs.slide_reasons.items()} | dict(rows)
    given = pl.DataFrame([dict(zip(KEYS, p, strict=True)) | row for p, row in rows.items()], schema=_ROW_SCHEMA)
    others = inputs.patients.select(KEYS).join(given, on=KEYS, how="anti").with_columns(reason=pl.lit(otherwise))
    return Marker(variable, pl.concat([given, others], how="diagonal").sort(KEYS))


def tier_or_reason(tier: str, is_member: bool, population: Population) -> Row:
    if is_member:
        return {"tier": tier}
    return {"reason": f"The locked cut-offs apply only to the model's population ({population.description})."}


def notices(kind: str, messages: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame({"message": list(messages)}, {"message": pl.String}).with_columns(kind=pl.lit(kind))


def of_one_kind(simulated: Mapping[Patient, bool]) -> tuple[list[Patient], bool]:
    """Simulated and real slides never train one model. The commoner kind does; returns it, and if it is simulated."""
    is_simulated = 2 * sum(simulated.values()) > len(simulated)
    return [patient for patient, own in simulated.items() if own == is_simulated], is_simulated


class Admission:
    """Decides which of a model's fits may score a patient."""

    def __init__(self, inputs: StageInputs, description: Mapping[str, Any], roster: Roster) -> None:
        self._roster = roster
        self._ids_identify = not inputs.config.separate_patient_ids
        made_up_labels = description["simulated_study"] and not inputs.config.simulated
        self._refuses_real = description["simulated"] or made_up_labels
        self._known_by_id_alone = 0

    def fold(self, patient: Patient, contents: Sequence[str], simulated: bool) -> int | None:
        """The fold that left the patient out, or None if no fit saw them."""
        if self._refuses_real and not simulated:
            raise NotScorable("The model was trained on simulated data, and does not score real slides.")
        folds = self._roster.folds_by_content(contents)
        if self._ids_identify and (by_id := self._roster.folds_by_id(patient[1])):
            self._known_by_id_alone += not folds
            folds |= by_id
        if len(folds) > 1:
            raise NotScorable("Every fit of the model saw a slide or the id of this patient in training.")
        return next(iter(folds), None)

    def notes(self, label: str) -> list[str]:
        if not self._known_by_id_alone:
            return []
        return [
            f"{label}: {self._known_by_id_alone} patients have a training patient's id but other slides, so they "
            "count as out of fold. If they are other people, put `separate_patient_ids = true` atop study.toml."
        ]


def basis(fold: int | None) -> str:
    return "external" if fold is None else "out_of_fold"


def provenance(inputs: StageInputs, settings: ModelSettings, population: Population, simulated: bool) -> dict[str, Any]:
    return {
        "study": inputs.config.name,
        "where": settings.where,
        "population": population.description,
        "simulated": simulated,
        "simulated_study": inputs.config.simulated,
    }


def with_stored_population(
    inputs: StageInputs, settings: ModelSettings, description: Mapping[str, Any]
) -> ModelSettings:
    """An imported model keeps its population, unless this study states one."""
    if settings.where is not None:
        return settings
    stored = settings.model_copy(update={"where": description["where"]})
    try:
        inputs.population(stored)
    except InputError as error:
        raise InputError(
            f"The imported model is for patients with {', '.join(description['where'])}, which cannot be tested here. "
            f"{error.__cause__} Or state the population as `where`, beside `model` in {inputs.folder.config}."
        ) from error
    return stored


def import_model(folder: StudyFolder, written: Path, kind: str) -> tuple[Path, ModelParts]:
    """`written` is a model file, the folder that holds it, or the study that fitted it."""
    path = folder.resolve(written)
    if path.is_dir():
        path = (path / "models" if (path / "models").is_dir() else path) / f"{kind}.safetensors"
    if not path.is_file():
        raise InputError(f"{folder.config}: the model {path} does not exist. Correct `model` under [models.{kind}].")
    return path, load_model(path, kind)


def differences(trained: Mapping[str, Any], here: Mapping[str, Any]) -> str:
    """Where two ways of measuring disagree, in words; empty if they agree in all that both state."""
    return "; ".join(
        f"{name} is {here[name]!r}, not {value!r}" for name, value in trained.items() if here.get(name, value) != value
    )


def require_same(path: Path, trained: Mapping[str, Any], here: Mapping[str, Any], remedy: str) -> None:
    if different := differences(trained, here):
        raise InputError(f"{path} was trained on slides measured in another way: here {different}. {remedy}")
