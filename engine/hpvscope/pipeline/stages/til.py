"""The OP-TIL stage: patient vectors, a risk score for each endpoint, and plain TIL densities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from hpvscope.cross_fitting import Roster
from hpvscope.errors import InputError, NotEstimable, NotScorable
from hpvscope.model_files import ModelParts
from hpvscope.nets.identity import weights_digest
from hpvscope.pipeline.stages import image_models as shared
from hpvscope.pipeline.stages import til_tables
from hpvscope.pipeline.stages.base import Marker, ModelRecord, Population, StageInputs, StageResult
from hpvscope.pipeline.stages.image_models import Patient, Row
from hpvscope.pipeline.stages.til_measures import Measured, density_markers, measure_patients
from hpvscope.settings import ModelSettings
from hpvscope.til import PATIENT_FEATURE_NAMES, describe_feature
from hpvscope.til.lasso import Outcomes
from hpvscope.til.risk import RiskModel, fit_risk
from hpvscope.variables import KEYS, Variable

KIND = "til"
_ENDPOINT_LABELS = {"dfs": "disease-free survival", "os": "overall survival"}
_NOTHING_KEPT = (
    "The lasso kept no feature: none predicts this outcome in cross-validation, so there are no risk groups."
)


@dataclass(frozen=True)
class _Context:
    inputs: StageInputs
    measured: Mapping[Patient, Measured]
    reasons: Mapping[Patient, str]  # for patients with a scored slide and no tile
    population: Population


def check(inputs: StageInputs) -> ModelParts | None:
    """The imported model, if there is one and it fits this study's settings. Reads no slide."""
    written = inputs.config.models.til.model
    if written is None:
        return None
    path, parts = shared.import_model(inputs.folder, written, KIND)
    remedy = "Use the model's values under [models.til.tiles] and [slides] in study.toml, or fit a new model."
    shared.require_same(path, parts[0]["measurement"], _measurement(inputs), remedy)
    return parts


def run(inputs: StageInputs) -> StageResult:
    settings, imported = inputs.config.models.til, check(inputs)
    slides = shared.scored_slides(inputs)
    measured, reasons = measure_patients(slides, inputs.progress)
    population = _population(
        inputs, shared.with_stored_population(inputs, settings, imported[0]) if imported else settings
    )
    context = _Context(inputs, measured, reasons, population)
    with threadpool_limits(1):  # the products are too small to share out
        description, arrays = imported or _fit(context)
        patient_map = til_tables.patient_map(inputs, measured)

    markers, notes = [], list(description["notes"])
    for endpoint in description["endpoints"]:
        scores, own_notes = _risk_marker(context, endpoint, description, arrays)
        markers.append(scores)
        notes += own_notes
    selected = til_tables.selected_features(description["endpoints"], arrays)
    record = _record(description, imported is not None)
    return StageResult(
        markers=[*markers, *density_markers(inputs, slides)],
        models=[record],
        tables={
            "til_features": til_tables.features(measured),
            "til_models": til_tables.models(description["endpoints"]),
            "til_selected": selected,
            "til_examples": til_tables.example_tiles(selected["feature"].unique(maintain_order=True), measured),
            "til_tsne": patient_map,
            "notices": shared.notices("model", notes),
        },
        model_files={} if record.status == "not fitted" else {KIND: (KIND, (description, arrays))},
    )


def _measurement(inputs: StageInputs) -> dict[str, Any]:
    return inputs.config.models.til.tiles.model_dump() | {"stain": inputs.config.slides.stain}


def _networks(inputs: StageInputs) -> list[str]:
    paths = {"cells": inputs.config.slides.cell_model, "tumor": inputs.config.slides.tumor_model}
    return [weights_digest(kind, path and inputs.folder.resolve(path)) for kind, path in paths.items()]


def _population(inputs: StageInputs, settings: ModelSettings) -> Population:
    """p16-positive patients, or the model would only learn HPV status."""
    p16, hpv = (pl.col(n) if n in inputs.patients.columns else pl.lit(None, pl.String) for n in ("p16", "hpv"))
    has_p16 = pl.when(pl.col("cohort").is_not_null()).then(p16).is_not_null().any().over("cohort")
    about = "p16-positive patients; HPV-positive in a cohort without p16 results"
    return inputs.population(settings, pl.when(has_p16).then(p16).otherwise(hpv) == "positive", about)


def _fit(context: _Context) -> ModelParts:
    inputs, settings = context.inputs, context.inputs.config.models.til
    training = shared.patients_where(inputs, context.population.training)
    patients, simulated = shared.of_one_kind({p: m.simulated for p, m in context.measured.items() if p in training})
    defined = {endpoint.name for endpoint in inputs.endpoints}
    if "endpoints" in settings.model_fields_set and (unknown := set(settings.endpoints) - defined):
        raise InputError(
            f"{inputs.folder.config}: `endpoints` under [models.til] names {', '.join(sorted(unknown))}, which no "
            f"cohort defines. Use any of: {', '.join(sorted(defined))}."
        )
    endpoints, notes = {}, []
    arrays: dict[str, np.ndarray] = {}
    for endpoint in settings.endpoints:
        label = _ENDPOINT_LABELS.get(endpoint) or next(e.label for e in inputs.endpoints if e.name == endpoint)
        try:
            followed, own_notes = _followed(context, patients, endpoint, label)
            notes += own_notes
            about, own = _fit_endpoint(context, followed, endpoint)
        except NotEstimable as why:
            about, own = {"reason": str(why)}, {}
        endpoints[endpoint] = about | {"label": label}
        arrays |= own
    description = shared.provenance(inputs, settings, context.population, simulated) | {
        "measurement": _measurement(inputs),
        "networks": _networks(inputs),
        "folds": settings.folds,
        "inner_folds": settings.inner_folds,
        "endpoints": endpoints,
        "notes": notes,
    }
    return description, arrays


def _followed(context: _Context, patients: list[Patient], endpoint: str, label: str) -> tuple[pl.DataFrame, list[str]]:
    """Keys, months and event of the training patients under the endpoint's commonest definition."""
    inputs = context.inputs
    if not context.population.cohorts:
        raise NotEstimable("The study has no training cohort.")
    if not patients:
        raise NotEstimable(
            f"No training patient with usable tiles is in the model's population ({context.population.description})."
        )
    definitions = {e.cohort: f"{e.origin}: {e.definition}" for e in inputs.endpoints if e.name == endpoint}
    if not any(cohort in definitions for cohort, _ in patients):
        raise NotEstimable(f"No training cohort with slides defines {label}.")
    outcomes = inputs.patients.select(*KEYS, months=f"{endpoint}_months", event=f"{endpoint}_event").drop_nulls()
    known = outcomes.join(pl.DataFrame(patients, shared.KEY_SCHEMA, orient="row"), on=KEYS, how="semi").sort(KEYS)
    definition = known["cohort"].replace(definitions)
    same = definition == definition.mode().min() if known.height else definition.is_not_null()
    others = ", ".join(known.filter(~same)["cohort"].unique().sort())
    notes = [f"TIL risk: {others} defines {label} differently, and is left out of the fit."] if others else []
    return known.filter(same), notes


def _fit_endpoint(context: _Context, followed: pl.DataFrame, endpoint: str) -> ModelParts:
    inputs, settings = context.inputs, context.inputs.config.models.til
    measured = [context.measured[patient] for patient in followed.select(KEYS).iter_rows()]
    x = np.array([own.vector for own in measured])
    outcomes = Outcomes(followed["months"].to_numpy(), followed["event"].to_numpy())

    def fit() -> ModelParts:
        result = fit_risk(x, outcomes, settings, lambda step, *done: inputs.progress(f"{step} ({endpoint})", *done))
        arrays = result.final.arrays("final") | {"signs": result.signs, "folds": result.folds}
        for fold, model in enumerate(result.fold_models):
            arrays |= model.arrays(f"fold{fold}")
        about = {
            "penalty": result.penalty,
            "n_features": len(result.final.coefficients),
            "folds": len(result.fold_models),
            "empty_folds": sum(model.is_empty for model in result.fold_models),
            "reason": _NOTHING_KEPT if result.final.is_empty else None,
        }
        return about, arrays

    about, arrays = inputs.fit_once(f"til-{endpoint}", [x, outcomes.months, outcomes.event, settings], fit)
    roster = Roster.of(followed["patient_id"], (own.contents for own in measured), arrays.pop("folds"))
    about |= {
        "n": len(x),
        "events": int(outcomes.event.sum()),
        "cohorts": followed["cohort"].unique().sort().to_list(),
        "roster": roster.entries,
    }
    return about, {f"{endpoint}/{name}": array for name, array in arrays.items()}


def _risk_marker(
    context: _Context, endpoint: str, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> tuple[Marker, list[str]]:
    inputs, about = context.inputs, description["endpoints"][endpoint]
    note = "Lasso Cox score from the arrangement of lymphocytes. Zero is the training median; higher is worse."
    variable = Variable(f"til_risk_{endpoint}", f"TIL risk ({about['label']})", "number", "marker", "SD", note=note)
    variable = replace(variable, modeled=True)
    rows: dict[Patient, Row] = {patient: {"reason": reason} for patient, reason in context.reasons.items()}
    if about["reason"]:
        rows |= {patient: {"reason": f"There is no model. {about['reason']}"} for patient in context.measured}
        return shared.marker(inputs, variable, rows), []

    models: dict[int | None, RiskModel] = {None: RiskModel.from_arrays(arrays, f"{endpoint}/final")}
    models |= {fold: RiskModel.from_arrays(arrays, f"{endpoint}/fold{fold}") for fold in range(about["folds"])}
    admission = shared.Admission(inputs, description, Roster(about["roster"]))
    members = shared.patients_where(inputs, context.population.member)
    other_networks = None
    if description["networks"] != _networks(inputs):
        other_networks = "Cells or tumor were found by another network than in the training slides."
    for patient, own in context.measured.items():
        try:
            fold = admission.fold(patient, own.contents, own.simulated)
            if models[fold].is_empty:
                raise NotScorable("The lasso kept no feature in the fit that left this patient out.")
        except NotScorable as why:
            rows[patient] = {"reason": str(why)}
            continue
        score = models[fold].score(own.vector)
        flag = shared.joined([other_networks, _unlike_training(models[fold], own.vector)])
        rows[patient] = {"value": score, "basis": shared.basis(fold), "flag": flag}
        rows[patient] |= shared.tier_or_reason("high" if score > 0 else "low", patient in members, context.population)
    variable = replace(variable, cutoffs=(0.0,), tiers=("low", "high"))
    return shared.marker(inputs, variable, rows), admission.notes(variable.label)


def _unlike_training(model: RiskModel, vector: np.ndarray) -> str | None:
    outside = model.scaling.far_outside(vector)
    if len(outside) == 0:
        return None
    example = describe_feature(PATIENT_FEATURE_NAMES[outside[0]])
    return f"Unlike the training slides: “{example}” lies far outside their range."


def _record(description: Mapping[str, Any], is_imported: bool) -> ModelRecord:
    endpoints = description["endpoints"]
    public = {name: {k: v for k, v in about.items() if k != "roster"} for name, about in endpoints.items()}
    details = dict(description) | {"endpoints": public}
    by_reason: dict[str, list[str]] = {}
    for about in endpoints.values():
        if about["reason"]:
            by_reason.setdefault(about["reason"], []).append(about["label"])
    reason = " ".join(f"{' and '.join(labels).capitalize()}: {why}" for why, labels in by_reason.items())
    if all(about["reason"] for about in endpoints.values()):
        return ModelRecord(KIND, "not fitted", reason, details)
    return ModelRecord(KIND, "imported" if is_imported else "fitted", reason, details)
