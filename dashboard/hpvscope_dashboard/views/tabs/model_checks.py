"""Hazard ratios: whether they hold over time, and what the marker adds to a clinical model."""

from typing import Any

import polars as pl
import streamlit as st

from hpvscope.analysis.hazards import added_value, proportional_hazards
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.cox_model import Model
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.figures.trends import hazard_over_time
from hpvscope_dashboard.state.context import Context

_CHECK = (
    "A small p suggests that the hazard ratio changes over follow-up, so that one number is only its average. "
    "Score test on Schoenfeld residuals against Kaplan-Meier time."
)
_CONCORDANCE = "Concordance is the share of pairs of patients put in the right order: 0.5 is chance and 1 is perfect."


def show_check(ctx: Context, model: Model) -> None:
    result = ctx.analyze(proportional_hazards, model.by, ctx.endpoint, scale=model.scale, adjust=model.adjust)
    if not messages.estimable(result.reason):
        return
    notes = ctx.notes(result.context)
    shown = [
        {"Variable": row["label"], "χ²": formats.fixed(row["chi2"], 2), "df": row["df"], "p": formats.p_value(row["p"])}
        for row in result.table.to_dicts()
    ]
    left, right = st.columns([2, 3], gap="medium")
    with left:
        show_table(ctx, "Is each hazard ratio constant?", result.table, "check", [_CHECK], shown, provenance=notes)
    if terms := dict(result.trend.select("term", "label").unique(maintain_order=True).rows()):
        with left:
            term = controls.choice("Draw over time", "term", terms)
        trend = result.trend.filter(pl.col("term") == term)
        figure = hazard_over_time(f"{terms[term]}, over time", trend, result.context.time_axis)
        with right:
            show_figure(ctx, figure.with_notes("A level line means a constant hazard ratio.", *notes), "trend")


def show_added_value(ctx: Context, model: Model) -> None:
    if not model.adjust:
        messages.empty_state(
            "Choose the clinical model", "Pick the variables to improve on, such as stage and smoking."
        )
        return
    result = ctx.analyze(added_value, model.by, model.adjust, ctx.endpoint, scale=model.scale)
    if not messages.estimable(result.reason):
        return
    clinical, test = " and ".join(map(ctx.label, model.adjust)), result.likelihood_ratio
    estimates = {
        "Concordance of the clinical model": result.clinical,
        f"Concordance with {model.label}": result.combined,
        "Change in concordance": result.change,
    }
    numbers: list[dict[str, Any]] = [
        {"measure": name, "value": e.value, "low": e.low, "high": e.high} for name, e in estimates.items() if e
    ]
    shown = [
        {
            "Measure": row["measure"],
            "Result (95% CI)": formats.interval(row["value"], row["low"], row["high"], formats.fixed),
        }
        for row in numbers
    ]
    verdict = test.reason or f"χ² = {formats.fixed(test.statistic, 2)} on {test.df} df, {formats.p_phrase(test.p)}"
    shown.append({"Measure": "Likelihood-ratio test", "Result (95% CI)": verdict})
    frame = pl.DataFrame(
        [*numbers, {"measure": "likelihood-ratio chi2", "value": test.statistic, "df": test.df, "p": test.p}]
    )
    title = f"{result.context.endpoint}: what {model.label} adds to {clinical}"
    show_table(ctx, title, frame, "added", (_CONCORDANCE, *ctx.notes(result.context)), shown)
