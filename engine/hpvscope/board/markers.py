"""Where a patient's markers lie in the reference cohort. Only locked cut-offs apply."""

from itertools import pairwise

import polars as pl
from scipy.stats import percentileofscore

from hpvscope.analysis.multitask import explain_patient
from hpvscope.board.card import MarkerPlace, Prognosis
from hpvscope.board.facts import Row
from hpvscope.errors import NotEstimable
from hpvscope.store.study import Study
from hpvscope.variables import Variable

MIN_REFERENCE = 10
NEAR_CUTOFF = 0.15  # of the distance between two cut-offs; with one, of the score's unit, an SD
_ASSOCIATIONS = 3
_DENSITY = "til_density_tumor"


def marker_places(study: Study, patient: Row, others: pl.DataFrame) -> list[MarkerPlace]:
    risks = [name for name in study.variables if name.startswith("til_risk_") and study.variables[name].modeled]
    names = [name for name in ("hpv_ps", *risks, _DENSITY) if f"{name}_reason" in patient]
    places = [_place(study, study.variables[name], patient, others) for name in names]
    absent = {"HPV-ps": ("hpv", "hpv_ps" not in names), "TIL risk": ("til", not risks)}
    for label, (model, is_absent) in absent.items():
        if is_absent:
            places.append(MarkerPlace(label=label, finding="no score", detail=study.models[model].reason))
    for above, place in reversed(list(pairwise(places))):
        if place.detail and place.detail == above.detail and place.percentile is None:
            place.detail = "For the same reason."
    return places


def _place(study: Study, marker: Variable, patient: Row, others: pl.DataFrame) -> MarkerPlace:
    value, tier, reason, flag = (patient[marker.name + suffix] for suffix in ("", "_tier", "_reason", "_flag"))
    if value is None:
        return MarkerPlace(label=marker.label, finding="no score", detail=reason or "This patient has no slide.")
    if marker.modeled and tier is None:
        # Outside the model's population the number is for exploring, and would mislead a board.
        return MarkerPlace(label=marker.label, finding="does not apply", detail=reason or "")
    finding = f"{tier} ({value:.2f})" if tier else f"{value:,.0f} {marker.unit}"
    cautions = [flag, _near_cutoff(marker, value)]
    place = MarkerPlace(label=marker.label, finding=finding, caution=" ".join(filter(None, cautions)))
    cutoffs = " and ".join(f"{cutoff:.2f}" for cutoff in marker.cutoffs)
    details = [f"Locked cut-off{'s' * (len(marker.cutoffs) > 1)} {cutoffs}."] if cutoffs else []
    reference = _reference(study, marker, others)
    if len(reference) >= MIN_REFERENCE:
        place.percentile, *place.cutoff_percentiles = map(
            float, percentileofscore(reference, [value, *marker.cutoffs], kind="mean")
        )
        details.insert(0, f"Above {place.percentile:.0f}% of {len(reference):,} training patients.")
    if marker.name == "hpv_ps":
        details.append("Not a probability or a diagnosis.")
    place.detail = " ".join(details)
    return place


def _reference(study: Study, marker: Variable, others: pl.DataFrame) -> pl.Series:
    if marker.modeled:
        in_reference = (pl.col(f"{marker.name}_basis") == "out_of_fold") & pl.col(f"{marker.name}_tier").is_not_null()
    else:
        in_reference = pl.col("cohort").is_in([name for name, role in study.cohorts.items() if role == "training"])
    return others.select(pl.col(marker.name).filter(in_reference).drop_nulls()).to_series()


def _near_cutoff(marker: Variable, value: float) -> str:
    scale = marker.cutoffs[-1] - marker.cutoffs[0] if len(marker.cutoffs) > 1 else 1.0
    is_near = any(abs(value - cutoff) <= NEAR_CUTOFF * scale for cutoff in marker.cutoffs)
    return "Near a cut-off." if is_near else ""


def prognosis(study: Study, patient: Row) -> Prognosis:
    try:
        explained = explain_patient(study, patient["cohort"], patient["patient_id"])
    except NotEstimable as why:
        return Prognosis(finding="no prediction", detail=str(why))
    drivers = [driver for driver in explained.drivers if not driver.imputed and driver.log_odds][:_ASSOCIATIONS]
    return Prognosis(
        finding=f"{explained.survival_5y:.0%}",
        detail=f"Average patient, {explained.task}: {explained.typical_survival_5y:.0%}. Associations, not causes:",
        associations=[f"{d.label} {d.value}: {'better' if d.log_odds > 0 else 'worse'}" for d in drivers],
        imputed=list(explained.imputed),
    )
