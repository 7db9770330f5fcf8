"""Hazard ratios: unadjusted and adjusted, by subgroup, the proportional-hazards check, and what the marker adds."""

from typing import Any

import polars as pl

from hpvscope.analysis.hazards import hazard_ratios, subgroup_hazard_ratios
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.comparison import lacks_outcomes
from hpvscope_dashboard.components.cox_model import Model, model_controls
from hpvscope_dashboard.components.panels import show_figure
from hpvscope_dashboard.figures.forest import forest_plot
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views.tabs import model_checks

_TABS = {
    "forest": "Unadjusted and adjusted",
    "subgroups": "By cohort and subgroup",
    "check": "Proportional hazards",
    "added": "What it adds",
}
_NUMBERS = ("n", "events", "hr", "low", "high", "p", "reason")


def show(ctx: Context) -> None:
    if lacks_outcomes(ctx):
        return
    tab = controls.tabs("hazards_tab", _TABS)
    if model := model_controls(ctx, clinical=tab == "added"):
        tabs = {"forest": _forest, "subgroups": _subgroups, "check": model_checks.show_check}
        tabs.get(tab, model_checks.show_added_value)(ctx, model)


def _forest(ctx: Context, model: Model) -> None:
    fits = {"Unadjusted": ctx.analyze(hazard_ratios, model.by, ctx.endpoint, scale=model.scale)}
    if not messages.estimable(fits["Unadjusted"].reason):
        return
    if model.adjust:
        fits["Adjusted"] = ctx.analyze(hazard_ratios, model.by, ctx.endpoint, scale=model.scale, adjust=model.adjust)
    sections = [
        fit.terms.select(
            pl.lit(f"{name}: {_method(fit)}, n = {fit.context.n:,}").alias("section"),
            "label",
            *_NUMBERS,
            "reference_n",
            "reference_events",
            main=pl.col("variable") == model.by.variable,
        )
        for name, fit in fits.items()
    ]
    reasons = [formats.sentence(f"{name}: {fit.reason}") for name, fit in fits.items() if fit.reason]
    notes = ctx.notes_by_panel({name: fit.context for name, fit in fits.items()}, *reasons)
    figure = forest_plot(f"{fits['Unadjusted'].context.endpoint}: hazard ratios", pl.concat(sections))
    show_figure(ctx, figure.with_notes(*notes), "forest")


def _method(fit: Any) -> str:
    return ("Cox with Firth's penalty" if fit.method == "Firth" else "Cox") + ", stratified by cohort" * fit.stratified


def _subgroups(ctx: Context, model: Model) -> None:
    offered = ctx.choices.categories | ctx.choices.markers
    offered.pop(model.by.variable, None)
    with controls.row():
        names = controls.choices("Subgroups", "subgroups", offered, ("cohort", "sex", "age"), max_selections=8)
        adjusted = controls.switch("Apply the adjustment", "adjust_subgroups")
    if not names:
        messages.empty_state("Choose subgroups", "Each gets its own hazard ratio, with a test of whether they differ.")
        return
    adjust = model.adjust if adjusted else ()
    result = ctx.analyze(subgroup_hazard_ratios, model.by, names, ctx.endpoint, scale=model.scale, adjust=adjust)
    if not messages.estimable(result.reason):
        return
    tests = {
        test["subgroup"]: f"{test['subgroup']} ({test['reason'] or 'interaction ' + formats.p_phrase(test['p'])})"
        for test in result.tests.to_dicts()
    }
    terms = result.table.get_column("label").drop_nulls().unique(maintain_order=True)
    name = pl.col("stratum") if len(terms) < 2 else pl.concat_str("stratum", "label", separator=", ", ignore_nulls=True)
    firth = pl.when(pl.col("method") == "Firth").then(pl.lit(" (Firth)")).otherwise(pl.lit(""))
    table = result.table.select(
        pl.col("subgroup").replace(tests).alias("section"), (name + firth).alias("label"), *_NUMBERS
    )
    title = f"{result.context.endpoint} by subgroup. {terms[0] if len(terms) == 1 else model.label}"
    adjustment = f"Adjusted for {', '.join(map(ctx.label, adjust))}." if adjust else "Unadjusted."
    advice = "Judge a difference between subgroups by the interaction test, not by each row's p."
    show_figure(ctx, forest_plot(title, table).with_notes(adjustment, advice, *ctx.notes(result.context)), "subgroups")
