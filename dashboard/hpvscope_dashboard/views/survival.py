"""Survival: curves, the threshold sweep, cumulative incidence, the two-year outcome, and each group's patients."""

import polars as pl

from hpvscope.analysis.grouping import Cut
from hpvscope.analysis.patients import group_patients
from hpvscope.analysis.survival import competing_causes, cumulative_incidence
from hpvscope.analysis.thresholds import threshold_sweep
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, curves, messages
from hpvscope_dashboard.components.comparison import MARKER, comparison_control, lacks_outcomes
from hpvscope_dashboard.components.panels import show_figure
from hpvscope_dashboard.components.patient_list import show_patients
from hpvscope_dashboard.figures.survival import Panel, kaplan_meier
from hpvscope_dashboard.figures.trends import sweep_figure
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views.tabs import kaplan_meier as curves_tab
from hpvscope_dashboard.views.tabs import time_roc, trial

_TABS = {
    "curves": "Kaplan-Meier",
    "sweep": "Threshold sweep",
    "incidence": "Cumulative incidence",
    "trial": "Two-year outcome",
    "roc": "ROC over time",
    "patients": "Patients by group",
}


def show(ctx: Context) -> None:
    if not lacks_outcomes(ctx):
        tabs = {
            "curves": curves_tab.show,
            "sweep": _sweep,
            "incidence": _incidence,
            "trial": trial.show,
            "roc": time_roc.show,
        }
        tabs.get(controls.tabs("survival_tab", _TABS), _patients)(ctx)


def _sweep(ctx: Context) -> None:
    if ctx.marker is None:
        messages.empty_state("There is no number to cut", "A sweep needs a marker, such as a score or a cell count.")
        return
    result = ctx.analyze(threshold_sweep, ctx.marker, ctx.endpoint)
    if not messages.estimable(result.reason):
        return
    marks = {f"Locked {cut:.4g}": cut for cut in result.locked}
    best = "Click the line to draw the curves at that cut-off."
    if result.best:
        marks[f"Strongest split {result.best.cut:.4g}"] = result.best.cut
        corrected = formats.p_phrase(result.best.p_corrected)
        best = (
            f"The strongest split is at {result.best.cut:.4g}: {corrected}, corrected for trying every cut-off. {best}"
        )
    title = f"{result.context.endpoint}: hazard ratio at every cut-off"
    figure = sweep_figure(title, result.table, ctx.label(ctx.marker), marks)
    show_figure(ctx, figure.with_notes(best, *ctx.notes(result.context)), "sweep", _use_cut)


def _use_cut(value: float) -> None:
    options.put("cut", str(Cut("value", (float(value),))))
    options.put("by", MARKER)
    options.put("survival_tab", "curves")


def _incidence(ctx: Context) -> None:
    causes = competing_causes(ctx.study, str(ctx.endpoint))
    if not causes:
        fitting = [label for name, label in ctx.choices.endpoints.items() if competing_causes(ctx.study, name)]
        remedy = (
            f"Choose {' or '.join(fitting)} as the endpoint." if fitting else "Map one with first_of in study.toml."
        )
        needs = "Cumulative incidence needs an endpoint made of several events, such as recurrence or death."
        messages.empty_state("This endpoint has one kind of event", f"{needs} {remedy}")
        return
    with controls.row():
        comparison = comparison_control(ctx)
        parts, until = curves.layout_controls(ctx)
        offered = {"": "Any but death"} | {cause: formats.capital(cause) for cause in causes}
        cause = controls.choice("First event", "cause", offered, width=190) or None
    by = curves.shared_cut(ctx, comparison.grouping, parts)
    results, reasons = curves.per_panel(parts, cumulative_incidence, by, until, cause=cause)
    if not results:
        return
    panels = []
    for name, result in results.items():
        own = pl.col("cause") == result.cause
        remarks = list(filter(None, [curves.p_remark("Gray's test", result.gray)]))
        panels.append(
            Panel(result.curves.filter(own), result.risk_table, None, result.curves.filter(~own), name, remarks)
        )
    first = next(iter(results.values()))
    colors = comparison.colors(ctx, [group for result in results.values() for group in result.groups])
    axes = {"time_axis": first.context.time_axis, "value_axis": "Cumulative incidence", "value": "incidence"}
    figure = kaplan_meier(comparison.title(f"Incidence of {first.cause}"), panels, colors, until_months=until, **axes)
    rates = curves.stacked(results, lambda result: result.rates.filter(pl.col("cause") == result.cause)).to_dicts()
    at = "; ".join(f"{curves.group_name(r)} at {r['months']:g} months {curves.rate(r, 'incidence')}" for r in rates)
    notes = ctx.notes_by_panel({name: result.context for name, result in results.items()}, *reasons)
    show_figure(
        ctx, figure.with_notes("Dotted lines are the competing events.", f"Incidence: {at}.", *notes), "incidence"
    )


def _patients(ctx: Context) -> None:
    with controls.row():
        comparison = comparison_control(ctx, optional=False)
        if comparison.grouping is None:
            return
        result = group_patients(ctx.selection, comparison.grouping, ctx.endpoint, basis=ctx.basis)  # too large to cache
        present = set(result.table.get_column("group").unique())
        groups = {group: group for group in comparison.colors(ctx, sorted(present)) if group in present}
        group = controls.choice("Group", "group", groups, width=220) if groups else ""
    if messages.estimable(result.reason):
        frame = result.table.filter(pl.col("group") == group)
        headers = {"value": ctx.label(comparison.grouping.variable)} if comparison.grouping.cut else {}
        headers |= {"months": "Months followed", "event": "Event"}
        title = f"{comparison.label}, {group}: {formats.counted(frame.height, 'patient')}"
        show_patients(ctx, title, frame, headers, "group_patients", ctx.notes(result.context))
