"""HPV detection: how well a marker finds the laboratory result, at one threshold and at all of them."""

from typing import Any

import polars as pl
import streamlit as st

from hpvscope.analysis.discrimination import classify, roc_curve
from hpvscope.analysis.grouping import Cut
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.components.patient_list import show_patients
from hpvscope_dashboard.figures.colors import INK
from hpvscope_dashboard.figures.roc import Line, Point, roc_figure
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views.tabs import detection

_TABS = {"roc": "ROC and threshold", "markers": "Several markers", "raters": "Pathologists", "errors": "Misclassified"}
_CALLS = {"positive": "Marker high", "negative": "Marker not high"}
_TOP_TIER = "Of three tiers, only the top one counts as a call. To move the call, change Threshold in the sidebar."


def show(ctx: Context) -> None:
    truths = {name: ctx.label(name) for name in ctx.choices.among("hpv", "p16", "hpv_dna")}
    if not truths or ctx.marker is None:
        missing = "a number per patient to test, such as the HPV score" if truths else "a laboratory p16 or HPV result"
        messages.empty_state(
            "Nothing to test yet", f"This page needs {missing}. Add it on the Setup page, and run again."
        )
        return
    with controls.row():
        tab = controls.tabs("hpv_tab", _TABS)
        st.space("stretch")
        offered = {name: f"Against {label}" for name, label in truths.items()}
        truth = controls.choice("Laboratory result", "truth", offered, width=220, label_visibility="collapsed")
    if "hpv_ps" not in ctx.choices.markers:
        why = messages.why_no_model(ctx.study, "hpv", "It needs slides of a training cohort with known HPV status.")
        messages.note(f"This study has no HPV score. {why} Any other marker can be tested: choose it in the sidebar.")
    if ctx.marker == "survival_5y" and set(truths.values()) & set(ctx.study.models["multitask"].details["predictors"]):
        circular = f"{ctx.label(ctx.marker)} is computed from HPV status, so it cannot be tested against it."
        messages.empty_state("Choose another marker in the sidebar", circular)
        return
    tabs = {"roc": _roc, "markers": detection.show_markers, "raters": detection.show_raters, "errors": _errors}
    tabs[tab](ctx, ctx.marker, truth)


def _roc(ctx: Context, marker: str, truth: str) -> None:
    whole = ctx.analyze(roc_curve, marker, truth)
    if not messages.estimable(whole.reason):
        return
    called = ctx.analyze(classify, marker, ctx.cut, truth)
    parts = {n: part for n, part in ctx.panels("cohort").items() if not part.analyze(roc_curve, marker, truth).reason}
    colors = ctx.choices.colors("cohort")
    pooled = whole.context.cohorts
    if len(pooled) > 1 or not parts:
        name = "Validation cohorts" if all(ctx.study.cohorts[c] == "validation" for c in pooled) else "Cohorts pooled"
        parts, colors = {name: ctx, **parts}, {**colors, name: INK}
    results = {name: part.analyze(roc_curve, marker, truth) for name, part in parts.items()}
    lines = [Line(name, colors[name], result.curve, detection.auc_remark(result)) for name, result in results.items()]
    points = []
    for name, part in parts.items() if called.threshold is not None else ():
        cut = ctx.cut if ctx.cut.kind == "locked" else Cut("value", (called.threshold or 0.0,))
        at = called if part is ctx else part.analyze(classify, marker, cut, truth)
        if at.sensitivity is not None and at.specificity is not None:
            points.append(Point(f"{name} at the threshold", at.sensitivity, at.specificity, colors[name]))
    figure = roc_figure(f"{ctx.label(marker)} against {ctx.label(truth)}", lines, points)
    dots = f"Dots mark the {called.context.cutoff} threshold, {called.threshold:.4g}." if points else ""
    left, right = st.columns([6, 5], gap="medium")
    with left:
        show_figure(
            ctx, figure.with_notes(dots, *ctx.notes_by_panel({n: r.context for n, r in results.items()})), "roc"
        )
    with right:
        if messages.estimable(called.reason):
            _at_threshold(ctx, called, ctx.label(truth))


def _at_threshold(ctx: Context, called: Any, truth: str) -> None:
    counts = {(row["call"], row["truth"]): formats.count(row["n"]) for row in called.confusion.to_dicts()}
    shown = [{"": name} | {f"{truth} {t}": counts[call, t] for t in _CALLS} for call, name in _CALLS.items()]
    notes = ctx.notes(called.context)
    title = f"High is above {called.threshold:.4g} ({called.context.cutoff})"
    hint = [_TOP_TIER] if len(called.context.cutoffs) > 1 or len(ctx.cut.values) > 1 else []
    show_table(ctx, title, called.confusion, "confusion", hint, shown, provenance=notes)
    metrics = [
        {
            "Measure": row["label"],
            "Patients": f"{formats.count(row['count'])} of {formats.count(row['total'])}",
            "Share (95% CI)": formats.interval(row["value"], row["low"], row["high"], formats.percent),
        }
        for row in called.metrics.to_dicts()
    ]
    show_table(ctx, "At this threshold", called.metrics, "metrics", notes[:-1], metrics, provenance=notes[-1:])


def _errors(ctx: Context, marker: str, truth: str) -> None:
    called = ctx.analyze(classify, marker, ctx.cut, truth)
    if not messages.estimable(called.reason):
        return
    frame = called.misclassified.with_columns(pl.col("call").replace({"positive": "high", "negative": "not high"}))
    if frame.is_empty():
        messages.empty_state("Nobody is misclassified", f"At this threshold. {called.context.caption()}")
        return
    headers = {"value": ctx.label(marker), "call": "Marker", "truth": ctx.label(truth)}
    title = f"{formats.counted(frame.height, 'misclassified patient')}, furthest from the threshold first"
    show_patients(ctx, title, frame, headers, "misclassified", ctx.notes(called.context))
