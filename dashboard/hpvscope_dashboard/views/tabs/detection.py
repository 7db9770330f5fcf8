"""HPV detection: several markers on the same patients, and the pathologists' calls."""

from typing import Any

import polars as pl
import streamlit as st

from hpvscope.analysis.discrimination import compare_roc, roc_curve
from hpvscope.analysis.raters import rater_agreement, rater_columns, score_by_votes
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.figures.colors import BLUE, VERMILION, group_colors
from hpvscope_dashboard.figures.distributions import box_figure
from hpvscope_dashboard.figures.roc import Line, Point, roc_figure
from hpvscope_dashboard.state.context import Context


def auc_remark(result: Any) -> str:
    auc = result.auc
    return f"AUC {formats.interval(auc.value, auc.low, auc.high, formats.fixed)}, n = {result.context.n:,}"


def show_markers(ctx: Context, marker: str, truth: str) -> None:
    offered = {name: label for name, label in ctx.choices.markers.items() if name != marker}
    others = controls.choices("Compare the marker with", "rivals", offered, ["til_density"], max_selections=5)
    if not others:
        messages.empty_state("Choose another marker", "All are tested on the same patients, and each pair is compared.")
        return
    result = ctx.analyze(compare_roc, (marker, *others), truth)
    if not messages.estimable(result.reason):
        return
    colors = group_colors(ctx.choices.markers)
    if len({colors[name] for name in (marker, *others)}) <= len(others):  # more markers than colors, and two collide
        colors = group_colors((marker, *others))
    lines = [
        Line(
            ctx.label(row["marker"]),
            colors[row["marker"]],
            result.curves.filter(pl.col("marker") == row["marker"]),
            f"AUC {formats.interval(row['auc'], row['low'], row['high'], formats.fixed)}",
        )
        for row in result.aucs.to_dicts()
    ]
    pairs = [
        {
            "Markers": f"{ctx.label(row['marker'])} minus {ctx.label(row['versus'])}",
            "Difference (95% CI)": row["reason"]
            or formats.interval(row["difference"], row["low"], row["high"], formats.fixed),
            "p": formats.p_value(row["p"]),
        }
        for row in result.pairs.to_dicts()
    ]
    notes = ctx.notes(result.context)
    left, right = st.columns([6, 5], gap="medium")
    with left:
        show_figure(ctx, roc_figure(f"Markers against {ctx.label(truth)}", lines).with_notes(*notes), "markers")
    with right:
        show_table(
            ctx, "Difference in AUC", result.pairs, "auc_pairs", ["DeLong's paired test."], pairs, provenance=notes
        )


def show_raters(ctx: Context, marker: str, truth: str) -> None:
    if not rater_columns(ctx.study):
        needs = "Add a column for each pathologist's call, map them as pathologist_1, pathologist_2 and so on, and run."
        messages.empty_state("This study has no pathologists' calls", needs)
        return
    result = ctx.analyze(rater_agreement, truth, marker=marker)
    if not messages.estimable(result.reason):
        return
    raters = result.points.drop_nulls(["sensitivity", "specificity"]).to_dicts()
    points = [Point(row["label"], row["sensitivity"], row["specificity"], VERMILION, named=True) for row in raters]
    curve = ctx.analyze(roc_curve, marker, truth)
    lines = [] if curve.reason else [Line(ctx.label(marker), BLUE, curve.curve, auc_remark(curve))]
    notes = ctx.notes_by_panel({"Pathologists": result.context, ctx.label(marker): curve.context})
    shown = [
        {"Pathologist": row["label"], "n": row["n"]}
        | {
            f"{rate.title()} (95% CI)": formats.interval(
                row[rate], row[f"{rate}_low"], row[f"{rate}_high"], formats.percent
            )
            for rate in ("sensitivity", "specificity")
        }
        for row in raters
    ]
    kappa = formats.interval(result.kappa.value, result.kappa.low, result.kappa.high) if result.kappa else None
    agreement = formats.sentence(f"Agreement between them (Light's kappa): {kappa or result.kappa_reason}")
    left, right = st.columns(2, gap="medium")
    with left:
        if lines or points:
            figure = roc_figure(f"Pathologists against {ctx.label(truth)}", lines, points)
            show_figure(ctx, figure.with_notes("Diamonds are the pathologists.", *notes), "raters")
    with right:
        show_table(ctx, "Each pathologist", result.points, "rater_points", [agreement], shown, provenance=notes)
        _votes(ctx, marker)


def _votes(ctx: Context, marker: str) -> None:
    result = ctx.analyze(score_by_votes, marker)
    if messages.estimable(result.reason):
        table = result.table.with_columns(label=pl.format("{} (n = {})", "votes", "n"))
        axes = ("Pathologists who called it positive", ctx.label(marker))
        figure = box_figure(
            "The marker by number of positive calls", table, name="label", axes=axes, colors={}, height=260
        )
        test = result.test.reason or f"Mann-Whitney {formats.p_phrase(result.test.p)}"
        notes = (
            f"At most one call against two or more: {test}.",
            "Whiskers span all values.",
            *ctx.notes(result.context),
        )
        show_figure(ctx, figure.with_notes(*notes), "votes")
