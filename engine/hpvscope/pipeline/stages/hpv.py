"""The HPV-ps stage: fit or import the patch classifier, score every patch, and lock the cut-offs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from hpvscope.cross_fitting import Roster
from hpvscope.errors import NotEstimable, NotScorable
from hpvscope.hpv.model import KIND, HpvModel
from hpvscope.hpv.novelty import distance_limit
from hpvscope.hpv.score import TIERS, components, hpv_ps, locked_cutoffs, tier
from hpvscope.pipeline.stages import image_models as shared
from hpvscope.pipeline.stages.base import Marker, ModelRecord, Population, StageInputs, StageResult
from hpvscope.pipeline.stages.hpv_bags import PLACE, Bag, Bags, collect_bags, slide_measurement
from hpvscope.pipeline.stages.hpv_embedding_files import usable_rows
from hpvscope.pipeline.stages.hpv_training import fit_model
from hpvscope.pipeline.stages.image_models import Patient, Row
from hpvscope.settings import ModelSettings
from hpvscope.variables import Variable

_SCORE = Variable(
    "hpv_ps",
    "HPV-ps",
    "number",
    "marker",
    note="Median plus maximum of the tumor patches' log-odds. Higher is more HPV-like; it is not a probability.",
    modeled=True,
)
_COMPONENTS = {"median": "median patch", "max": "highest patch", "spread": "SD of patches", "patches": "patch count"}
_UNLIKE = "Unlike the training slides (stain, scanner or tissue): the score may not hold."
_REMEDY = "Use the model's values in study.toml, or fit a new model."
_PATCHES_A_PIECE = 1_000_000


@dataclass(frozen=True)
class _Scored:
    fold: int | None
    bags: Sequence[Bag]
    logits: Sequence[np.ndarray]  # for each bag; NaN for an unusable patch
    distances: Sequence[float]

    def pooled(self) -> np.ndarray:
        logits = np.concatenate(self.logits)
        return logits[~np.isnan(logits)]


def check(inputs: StageInputs) -> tuple[Path, HpvModel] | None:
    """The imported model, if there is one and it fits this study's settings. Reads no slide."""
    written = inputs.config.models.hpv.model
    if written is None:
        return None
    path, parts = shared.import_model(inputs.folder, written, KIND)
    if not any(cohort.embeddings for cohort in inputs.config.cohort):
        shared.require_same(path, parts[0]["measurement"], slide_measurement(inputs), _REMEDY)
    return path, HpvModel.from_parts(parts)


def run(inputs: StageInputs) -> StageResult:
    # NumPy's and SciPy's thread pools fight over many small products, and sums would depend on the number of cores.
    with threadpool_limits(1, "blas"):
        return _run(inputs)


def _run(inputs: StageInputs) -> StageResult:
    settings, imported = inputs.config.models.hpv, check(inputs)
    bags = collect_bags(inputs)
    training: list[Patient] = []
    if imported:
        path, model = imported
        _require_one_match(path, model, bags)
        population = _population(inputs, shared.with_stored_population(inputs, settings, model.description))
    else:
        population = _population(inputs, settings)
        try:
            model, training = fit_model(inputs, bags, population)
        except NotEstimable as why:
            return _without_model(inputs, bags, str(why))
    admission = shared.Admission(inputs, model.description, Roster(model.description["roster"]))
    scored, refused = _score_patients(inputs, model, bags, admission, training)
    if not imported:
        model = _locked(model, [scored[patient] for patient in training])
    details = {name: value for name, value in model.description.items() if name != "roster"}
    notes = [*details["notes"], *admission.notes(_SCORE.label)]
    folds = [(*patient, own.fold) for patient, own in scored.items()]
    return StageResult(
        markers=_markers(inputs, model, population, scored, bags.reasons | refused),
        models=[ModelRecord(KIND, "imported" if imported else "fitted", details=details)],
        tables={
            "patch_scores": _patch_scores(scored),
            "hpv_folds": pl.DataFrame(folds, {**shared.KEY_SCHEMA, "fold": pl.Int32}, orient="row"),
            "notices": [*bags.notices, shared.notices("model", notes)],
        },
        model_files={KIND: (KIND, model.parts())},
    )


def _population(inputs: StageInputs, settings: ModelSettings) -> Population:
    default = (pl.col("site") == "oropharynx") | pl.col("site").is_null() if "site" in inputs.patients else None
    return inputs.population(settings, default, "oropharynx, where the site is given")


def _require_one_match(path: Path, model: HpvModel, bags: Bags) -> None:
    trained, here = model.description["measurement"], [b.measurement for own in bags.by_patient.values() for b in own]
    if here and all(shared.differences(trained, measurement) for measurement in here):
        shared.require_same(path, trained, here[0], _REMEDY)


def _without_model(inputs: StageInputs, bags: Bags, why: str) -> StageResult:
    no_model = f"There is no HPV model. {why}"
    reasons = {patient: f"{reason} {no_model}" for patient, reason in bags.reasons.items()}
    rows = {patient: {"reason": r} for patient, r in (dict.fromkeys(bags.by_patient, no_model) | reasons).items()}
    record = ModelRecord(KIND, "not fitted", why)
    return StageResult([shared.marker(inputs, _SCORE, rows)], [record], {"notices": bags.notices})


def _score_patients(
    inputs: StageInputs, model: HpvModel, bags: Bags, admission: shared.Admission, training: Sequence[Patient]
) -> tuple[dict[Patient, _Scored], dict[Patient, str]]:
    """One slide's embeddings are in memory at a time."""
    tuned = None
    if model.encoders:
        from hpvscope.pipeline.stages.hpv_finetuning import TunedScorer

        tuned = TunedScorer(inputs, model).logits
    fitted = {patient: entry[2] for patient, entry in zip(training, model.description["roster"], strict=False)}
    scored, refused = {}, {}
    for done, (patient, own) in enumerate(bags.by_patient.items(), start=1):
        try:
            for bag in own:
                if different := shared.differences(model.description["measurement"], bag.measurement):
                    raise NotScorable(f"The embeddings differ from the model's: {different}.")
            contents, simulated = [bag.content for bag in own], all(bag.simulated for bag in own)
            fold = fitted[patient] if patient in fitted else admission.fold(patient, contents, simulated)
        except NotScorable as why:
            refused[patient] = str(why)
        else:
            logits, distances = zip(*(_score_bag(model, bag, fold, tuned) for bag in own), strict=True)
            scored[patient] = _Scored(fold, own, logits, distances)
        inputs.progress("Scoring patches", done, len(bags.by_patient))
    return scored, refused


def _score_bag(
    model: HpvModel, bag: Bag, fold: int | None, tuned: Callable[[Bag, int | None], np.ndarray] | None
) -> tuple[np.ndarray, float]:
    embeddings = bag.read()
    usable = usable_rows(embeddings)
    if not usable.all():
        embeddings = embeddings[usable]
    logits = np.full(len(usable), np.nan, np.float32)
    logits[usable] = tuned(bag, fold)[usable] if tuned else model.heads.logits(embeddings, fold)
    return logits, model.reference.distance(embeddings, fold)


def _locked(model: HpvModel, out_of_fold: Sequence[_Scored]) -> HpvModel:
    widest = [np.percentile(np.abs(own.pooled()), 98) for own in out_of_fold]
    locked = {
        "cutoffs": locked_cutoffs([hpv_ps(own.pooled()) for own in out_of_fold]),
        "distance_limit": distance_limit([distance for own in out_of_fold for distance in own.distances]),
        # At least 1, so that a model that has learned nothing gives a pale heatmap.
        "color_limit": max(1.0, float(np.percentile(widest, 75))),
    }
    return replace(model, description=model.description | locked)


def _markers(
    inputs: StageInputs,
    model: HpvModel,
    population: Population,
    scored: Mapping[Patient, _Scored],
    reasons: Mapping[Patient, str],
) -> list[Marker]:
    cutoffs, members = model.description["cutoffs"], shared.patients_where(inputs, population.member)
    without: dict[Patient, Row] = {patient: {"reason": reason} for patient, reason in reasons.items()}
    scores, parts = dict(without), {name: dict(without) for name in _COMPONENTS}
    for patient, own in scored.items():
        logits, unlike = own.pooled(), max(own.distances) > model.description["distance_limit"]
        score, row = hpv_ps(logits), {"basis": shared.basis(own.fold), "flag": _UNLIKE if unlike else None}
        place = shared.tier_or_reason(tier(score, cutoffs), patient in members, population)
        scores[patient] = {"value": score, **row, **place}
        for name, value in components(logits).items():
            parts[name][patient] = {"reason": "There is only one patch."} if value is None else {"value": value, **row}
    variables = [
        Variable(f"hpv_ps_{n}", f"HPV-ps, {words}", "number", "marker", modeled=True)
        for n, words in _COMPONENTS.items()
    ]
    return [
        shared.marker(inputs, replace(_SCORE, cutoffs=tuple(cutoffs), tiers=TIERS), scores),
        *(shared.marker(inputs, variable, rows) for variable, rows in zip(variables, parts.values(), strict=True)),
    ]


def _patch_scores(scored: Mapping[Patient, _Scored]) -> Iterator[pl.DataFrame]:
    piece, size = [], 0
    for (cohort, patient_id), own in scored.items():
        for bag, logits in zip(own.bags, own.logits, strict=True):
            places = bag.places(len(logits))
            slide_id = bag.slide.slide_id if bag.slide and places is not None else None
            names = {"cohort": cohort, "patient_id": patient_id, "slide_id": slide_id}
            piece.append(
                pl.DataFrame({"logit": logits})
                .with_columns(
                    *(pl.lit(text, pl.String).alias(name) for name, text in names.items()),
                    *(
                        pl.lit(None if places is None else places[:, i].round()).cast(pl.Int32).alias(name)
                        for i, name in enumerate(PLACE)
                    ),
                )
                .drop_nans("logit")
            )
            size += len(logits)
        if size >= _PATCHES_A_PIECE:
            yield pl.concat(piece)
            piece, size = [], 0
    if piece:
        yield pl.concat(piece)
