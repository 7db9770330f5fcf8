"""Who is in the selection: the flow diagram, distributions, the baseline table, missing values and the patients."""

from dataclasses import asdict

import polars as pl
import streamlit as st

from hpvscope.analysis.describe import baseline_table, distribution, missing_values
from hpvscope.conditions import Condition, column_named
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.comparison import comparison_control
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.components.patient_list import show_patients
from hpvscope_dashboard.figures.distributions import Chart, bar_figure, distribution_grid
from hpvscope_dashboard.figures.flow import flow_diagram
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.context import Context

_TABS = {"overview": "Overview", "baseline": "Baseline table", "missing": "Missing values", "patients": "Patients"}
_USUAL = ("age", "hpv", "site", "sex", "smoking", "stage", "pack_years", "t", "n", "pt", "pn", "treatment")


def show(ctx: Context) -> None:
    tab = controls.tabs("cohort_tab", _TABS)
    if not len(ctx.selection):
        messages.empty_state("Nobody is selected", "The diagram shows which filter left the last patients out.")
        _flow(ctx)
    else:
        {"overview": _overview, "baseline": _baseline, "missing": _missing, "patients": _patients}[tab](ctx)


def _flow(ctx: Context) -> None:
    steps = pl.DataFrame([asdict(step) for step in ctx.selection.steps]).drop("variable")
    show_figure(ctx, flow_diagram("Selection", steps), "flow")


def _overview(ctx: Context) -> None:
    left, right = st.columns([1, 2.7], gap="medium")
    with left:
        _flow(ctx)
        usual = [*ctx.choices.among("hpv_ps", *_USUAL), *ctx.choices.predictors]
        names = controls.choices("Charts", "charts", ctx.choices.predictors, usual[:6], max_selections=12, wrap=True)
    results = {name: ctx.analyze(distribution, name) for name in names}
    charts = {
        name: Chart(
            name, _heading(ctx, name, result.missing), result.table, result.kind == "number", ctx.choices.colors(name)
        )
        for name, result in results.items()
    }

    def keep(clicked: tuple[str, int]) -> None:
        chart = charts[clicked[0]]
        bar = chart.table.row(clicked[1], named=True)
        tests = [("=", bar["label"])]
        if chart.is_number:
            tests = [(">=", f"{bar['start']:.12g}"), ("<", f"{bar['end']:.12g}")]
        options.add_filters(*(Condition(chart.variable, operator, (value,)) for operator, value in tests))

    if charts:
        modeled = {ctx.label(name): each.context for name, each in results.items() if each.context.basis}
        figure = distribution_grid("Distributions: click a bar to keep those patients", list(charts.values()))
        with right:
            show_figure(ctx, figure.with_notes(*ctx.notes_by_panel(modeled)), "distributions", keep)


def _heading(ctx: Context, name: str, missing: int) -> str:
    unit = ctx.study.variables[name].unit
    return ctx.label(name) + (f", {unit}" if unit else "") + (f" ({missing:,} missing)" if missing else "")


def _baseline(ctx: Context) -> None:
    with controls.row():
        comparison = comparison_control(ctx)
        names = controls.choices("Rows", "rows", ctx.choices.predictors, ctx.choices.among(*_USUAL))
    result = ctx.analyze(baseline_table, comparison.grouping, names)
    if messages.estimable(result.reason):
        title = comparison.title("Baseline characteristics")
        show_table(ctx, title, result.table, "baseline", ctx.notes(result.context), result.wide())


def _missing(ctx: Context) -> None:
    own = controls.switch("Also the columns that were not mapped", "unmapped")
    names = tuple(name for name in ctx.choices.predictors if own or ctx.study.variables[name].source != "unmapped")
    table = ctx.cached(missing_values, (*names, *(f"{name}_months" for name in ctx.choices.endpoints))).table
    gaps = table.filter(pl.col("missing") > 0).sort("missing", descending=True, maintain_order=True)
    complete = f"Not drawn: {formats.counted(table.height - gaps.height, 'variable')} with no missing value."
    texts = [f"{missing:,} ({formats.percent(share)})" for missing, share in gaps.select("missing", "share").rows()]
    about = "Share of the selected patients"
    figure = bar_figure(
        "Missing values",
        gaps,
        name="label",
        value="share",
        value_axis=about,
        texts=texts,
        range=[0, 1],
        tickformat=".0%",
    )
    show_figure(ctx, figure.with_notes(complete, ctx.selected()), "missing")


def _patients(ctx: Context) -> None:
    usual = [*ctx.choices.among("age", "sex", "site", "hpv", "stage"), *filter(None, [ctx.marker])]
    offered = {name: label for name, label in ctx.choices.variables.items() if name not in ("cohort", "patient_id")}
    with controls.row():
        words = st.text_input("Search", placeholder="Id, or any word shown", type="search", width=220).split()
        names = controls.choices("Columns", "columns", offered, usual)
        order = controls.choice(
            "Highest first", "order", {"": "By id"} | {name: offered[name] for name in names}, width=180
        )
    bases = [f"{name}_basis" for name in names if f"{name}_basis" in offered]
    frame = ctx.selection.frame.select(
        column_named(name) for name in dict.fromkeys(("cohort", "patient_id", *names, *bases))
    )
    for word in words:
        frame = frame.filter(pl.any_horizontal(pl.col(pl.String).str.contains(f"(?i){pl.escape_regex(word)}")))
    if order:
        frame = frame.sort(column_named(order), descending=True, nulls_last=True)
    headers = {name: offered[name] for name in (*names, *bases)}
    show_patients(ctx, formats.counted(frame.height, "patient"), frame, headers, "patients", [ctx.selected()])
