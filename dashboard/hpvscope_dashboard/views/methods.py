"""Methods: a paragraph for a paper, and the models, inputs, settings and versions behind the numbers."""

import json
from typing import Any

import polars as pl
import streamlit as st

from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.listing import listing
from hpvscope_dashboard.components.methods_text import MODEL_NAMES, methods_text
from hpvscope_dashboard.components.panels import show_table
from hpvscope_dashboard.state.context import Context

_TABS = {
    "text": "Methods paragraph",
    "models": "Models",
    "inputs": "Inputs",
    "notices": "Odd rows",
    "settings": "Settings",
    "versions": "Versions",
}


def show(ctx: Context) -> None:
    run = ctx.study.table("runs").row(by_predicate=pl.col("run_id") == ctx.study.build_id, named=True)
    tabs = {"text": _text, "models": _models, "inputs": _inputs, "notices": _notices, "settings": _settings}
    tabs.get(controls.tabs("methods_tab", _TABS), _versions)(ctx, run)


def _text(ctx: Context, run: dict[str, Any]) -> None:
    st.container(key="methods_text", width=860).code(
        methods_text(ctx, json.loads(run["settings"]), json.loads(run["versions"])), language=None, wrap_lines=True
    )
    messages.note(
        "Written from this study's settings and the current selection. Delete the analyses that you do not report."
    )
    if ctx.study.description:
        messages.note(f"About this study: {ctx.study.description}")


def _models(ctx: Context, run: dict[str, Any]) -> None:
    markers = [
        variable
        for variable in ctx.study.variables.values()
        if variable.source == "marker" and variable.kind == "number"
    ]
    rows = [
        {
            "Marker": marker.label,
            "Patients": formats.count(ctx.study.patients.get_column(marker.name).count()),
            "Locked cut-offs": ", ".join(f"{cut:.4g}" for cut in marker.cutoffs) or "none",
            "Meaning": marker.note,
        }
        for marker in markers
    ]
    if rows:
        show_table(ctx, "Computed markers", pl.DataFrame(rows), "markers")
    for name, model in ctx.study.models.items():
        facts = {"status": model.status, "reason": model.reason or None, **model.details}
        show_table(ctx, MODEL_NAMES.get(name, formats.capital(name.replace("_", " "))), listing(facts), f"model_{name}")


def _inputs(ctx: Context, run: dict[str, Any]) -> None:
    patients, slides = (
        dict(frame.get_column("cohort").value_counts().rows())
        for frame in (ctx.study.patients, ctx.study.table("slides"))
    )
    cohorts = [
        {"Cohort": name, "Role": role, "Patients": patients.get(name, 0), "Slides": slides.get(name, 0)}
        for name, role in ctx.study.cohorts.items()
    ]
    show_table(ctx, "Cohorts", pl.DataFrame(cohorts), "cohorts")
    endpoints = [
        {"Endpoint": each.label, "Cohort": each.cohort, "From": each.origin, "To": each.definition}
        for each in ctx.study.endpoints
    ]
    if endpoints:
        show_table(ctx, "Endpoints", pl.DataFrame(endpoints), "endpoints")
    if files := json.loads(run["files"]):
        show_table(ctx, "Tables read", pl.DataFrame({"File": list(files), "Checksum": list(files.values())}), "files")
    variables = [
        {"Variable": v.label, "Name in commands": v.name, "Read from": ", ".join(v.aliases) or v.source, "Note": v.note}
        for v in ctx.study.variables.values()
    ]
    show_table(ctx, "Variables", pl.DataFrame(variables), "variables")


def _notices(ctx: Context, run: dict[str, Any]) -> None:
    notices = ctx.study.table("notices")
    if notices.is_empty():
        messages.empty_state("No odd rows", "Every row of every table was read as it stands.")
        return
    shown = notices.select(Cohort="cohort", File="file", Row="row", Patient="patient_id", Finding="message")
    show_table(ctx, f"{formats.counted(notices.height, 'finding')} while reading the study", shown, "notices")


def _settings(ctx: Context, run: dict[str, Any]) -> None:
    settings = json.loads(run["settings"])
    show_table(ctx, "Slides and models", listing({name: settings[name] for name in ("slides", "models")}), "settings")
    show_table(
        ctx, "Cohorts and their columns", listing({each.pop("name"): each for each in settings["cohort"]}), "mapping"
    )


def _versions(ctx: Context, run: dict[str, Any]) -> None:
    versions = json.loads(run["versions"])
    ran = (
        f"Results {run['run_id'][:12]}, from the run of {run['started']:%Y-%m-%d %H:%M} UTC on device {run['device']}."
    )
    show_table(
        ctx,
        "Software",
        pl.DataFrame({"Software": list(versions), "Version": list(versions.values())}),
        "versions",
        [ran],
    )
