"""Multitask: how tumor sites relate, whether learning them together helps, and what the prediction rests on."""

import polars as pl
import streamlit as st

from hpvscope.analysis.prognosis import calibration
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.figures.figure import Spec
from hpvscope_dashboard.figures.flow import flow_diagram
from hpvscope_dashboard.figures.matrix import matrix_figure
from hpvscope_dashboard.figures.roc import Line, calibration_figure
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views.tabs import method_comparison, new_patient

_TABS = {
    "relations": "Relationships",
    "brier": "Accuracy",
    "gain": "Gain by size",
    "importance": "Importance",
    "calibration": "Calibration",
    "patients": "Patients used",
    "new": "New patient",
}
_MEASURES = {
    "correlation": "Correlation",
    "covariance": "Covariance",
    "precision": "Precision",
    "partial_correlation": "Partial correlation",
    "stability": "Stability over splits",
}
_NEEDS = "It needs overall survival with five years of follow-up, for at least two tumor sites of a training cohort."
_READING = (
    "A task is a group of tumor sites. Tasks that correlate weigh the predictors alike; similar tasks stand together."
)


def show(ctx: Context) -> None:
    groupings = {row["grouping"]: row for row in ctx.study.table("mtl_groupings").to_dicts()}
    if not any(row["n_tasks"] for row in groupings.values()):
        messages.empty_state("There is no multitask model", messages.why_no_model(ctx.study, "multitask", _NEEDS))
        return
    tab = controls.tabs("multitask_tab", _TABS)
    if tab in ("calibration", "new"):
        (_calibration if tab == "calibration" else new_patient.show)(ctx)
        return
    line = controls.row()
    with line:
        main = next((name for name, row in groupings.items() if row["main"]), None)
        grouping = controls.choice("Sites grouped as", "grouping", {name: name for name in groupings}, main, width=240)
    fit = groupings[grouping]
    fitted = f"{grouping}: n = {fit['n']:,}, the model's own population, whatever is selected."
    if tab == "patients":
        _patients(ctx, grouping)
    elif not fit["n_tasks"]:
        messages.empty_state("This grouping was not fitted", fit["note"])
    elif tab == "relations":
        with line:
            offered = {
                n: label for n, label in _MEASURES.items() if n != "stability" or method_comparison.is_ready(ctx)
            }
            measure = controls.choice("Measure", "measure", offered, width=220)
        _relations(ctx, grouping, measure, (_READING, fitted, f"Predictors: {fit['predictors']}.", fit["note"]))
    else:
        method_comparison.show(ctx, tab, grouping, line, fitted)


def _relations(ctx: Context, grouping: str, measure: str, notes: tuple[str, ...]) -> None:
    source = "mtl_link_stability" if measure == "stability" else "mtl_task_relations"
    table = ctx.study.table(source).filter(pl.col("grouping") == grouping).sort("order_a", "order_b")
    scale: Spec = {"signed": measure != "stability", "limit": None if measure in ("covariance", "precision") else 1}
    title = f"Task relationships: {_MEASURES[measure].lower()}"
    figure = matrix_figure(
        title, table, row="task_a", column="task_b", value=measure, scale=_MEASURES[measure], **scale
    )
    show_figure(ctx, figure.with_notes(*notes), "relations")


def _calibration(ctx: Context) -> None:
    results = {name: part.analyze(calibration) for name, part in ctx.panels("cohort").items()}
    drawn, reasons = messages.estimable_panels(results)
    if not drawn:
        return
    colors = ctx.choices.colors("cohort")
    lines = [Line(name, colors[name], result.table, f"n = {result.context.n:,}") for name, result in drawn.items()]
    reading = "Each point is a group of patients with similar predictions. On the diagonal, prediction equals outcome."
    notes = ctx.notes_by_panel({name: result.context for name, result in drawn.items()}, *reasons)
    figure = calibration_figure("Calibration in the selected patients", lines, "five-year survival")
    show_figure(ctx, figure.with_notes(reading, *notes), "calibration")


def _patients(ctx: Context, grouping: str) -> None:
    steps, tasks = (
        ctx.study.table(name).filter(pl.col("grouping") == grouping) for name in ("mtl_inclusion", "mtl_tasks")
    )
    shown = [
        {
            "Task": row["task"],
            "Patients": formats.count(row["n"]),
            "Died": formats.count(row["deaths"]),
            "Alive": formats.count(row["survivors"]),
            "Followed for less": formats.count(row["censored"]),
            "Five-year survival": f"left out: {row['reason']}"
            if row["reason"]
            else formats.percent(row["observed_survival"]),
        }
        for row in tasks.to_dicts()
    ]
    left, right = st.columns([1, 2.4], gap="medium")
    with left:
        show_figure(ctx, flow_diagram("Inclusion", steps), "inclusion")
    with right:
        show_table(ctx, "Tasks at five years", tasks, "tasks", shown=shown)
