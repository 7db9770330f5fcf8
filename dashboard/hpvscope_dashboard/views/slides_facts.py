"""What the Slides page says about one slide and its patient."""

from collections.abc import Iterator
from typing import Any

import streamlit as st

from hpvscope.store.study import Study
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import messages

Row = dict[str, Any]

_BASES = {"out_of_fold": "out-of-fold", "external": "external"}
_TESTS = {"hpv": "HPV status", "p16": "p16"}


def has_hpv_model(study: Study) -> bool:
    return "hpv" in study.models and study.models["hpv"].status != "not fitted"


def headline(study: Study, slide_id: str) -> None:
    """The laboratory's result comes before any score."""
    slide, patient = _rows(study, slide_id)
    parts = [_fact(label, patient[name]) for name, label in _TESTS.items() if patient.get(name)]
    parts.append(_fact("HPV-ps", _hpv_score(patient)))
    if formats.known(patient.get("til_density")):
        parts.append(_fact("TIL density", f"{formats.count(patient['til_density'])} per mm²"))
    st.markdown("  \n".join(["&emsp; ".join(parts), *_remarks(study, slide, patient)]))


def _remarks(study: Study, slide: Row, patient: Row) -> Iterator[str]:
    """Above the viewer, where nobody has to scroll to find them."""
    warnings = _flags(study, patient)
    if slide["status"] != "scored":
        warnings.insert(0, f"This slide enters no score. {formats.sentence(slide['reason'] or slide['status'])}")
    elif not formats.known(patient.get("hpv_ps")):
        yield text.markdown(f"Why there is no HPV score: {formats.sentence(_why_no_score(study, slide, patient))}")
    elif reason := patient.get("hpv_ps_reason") or slide.get("no_patches_reason"):
        yield text.markdown(formats.sentence(reason))
    for warning in warnings:
        yield f":orange[:material/warning:] {text.markdown(warning)}"


def details(study: Study, slide_id: str) -> None:
    slide, _ = _rows(study, slide_id)
    messages.note(_measurements(slide))
    n_slides = len(study.table("slides").filter(cohort=slide["cohort"], patient_id=slide["patient_id"] or ""))
    if n_slides > 1:
        messages.note(f"This patient has {n_slides} slides. The scores above pool those that could be scored.")


def _rows(study: Study, slide_id: str) -> tuple[Row, Row]:
    slide = study.table("slides").filter(slide_id=slide_id).row(0, named=True)
    patients = study.patients.filter(cohort=slide["cohort"], patient_id=slide["patient_id"] or "")
    return slide, patients.row(0, named=True) if len(patients) else {}


def _fact(label: str, value: str) -> str:
    return f"{label}: **{text.markdown(value)}**"


def _hpv_score(patient: Row) -> str:
    if not formats.known(patient.get("hpv_ps")):
        return "none"
    tier = patient.get("hpv_ps_tier")
    about = (f"{tier} tier" if tier else "no tier", _BASES.get(patient.get("hpv_ps_basis", "")))
    return f"{formats.number(patient['hpv_ps'])} ({', '.join(filter(None, about))})"


def _why_no_score(study: Study, slide: Row, patient: Row) -> str:
    model = study.models.get("hpv")
    reasons = (
        patient.get("hpv_ps_reason"),
        slide.get("no_patches_reason"),
        model.reason if model else "The HPV score is turned off in this study's settings.",
    )
    return next(filter(None, reasons), "No tumor patch of this patient was scored.")


def _flags(study: Study, patient: Row) -> list[str]:
    """Each flag once, with the markers that it concerns."""
    markers: dict[str, list[str]] = {}
    for variable in study.variables.values():
        if variable.source == "marker" and (flag := patient.get(f"{variable.name}_flag")):
            markers.setdefault(flag, []).append(variable.label)
    return [f"{formats.sentence(flag)} Concerns: {', '.join(labels)}." for flag, labels in markers.items()]


def _measurements(slide: Row) -> str:
    outlined_by = {"network": "found by the network", "outlines": "outlined by a pathologist"}
    phrases = {
        "specimen": lambda value: f"Specimen: {value}",
        "mpp": lambda value: f"scanned at {value:.3g} µm per pixel",
        "tissue_mm2": lambda value: f"{formats.number(value)} mm² of usable tissue",
        "tumor_mm2": lambda value: f"{formats.number(value)} mm² of tumor, {outlined_by[slide['tumor_source']]}",
        "n_cells": lambda value: formats.counted(value, "cell"),
        "n_lymphocytes": lambda value: formats.counted(value, "lymphocyte"),
        "focus_share": lambda value: f"{value:.0%} in focus",
    }
    return " · ".join(phrase(slide[name]) for name, phrase in phrases.items() if slide.get(name) is not None)
