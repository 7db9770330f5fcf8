"""Survival: the Kaplan-Meier curves and their tables."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.hazards import hazard_ratios
from hpvscope.analysis.survival import survival_curves
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, curves
from hpvscope_dashboard.components.comparison import comparison_control
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.figures.figure import shortened
from hpvscope_dashboard.figures.survival import Panel, kaplan_meier
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.context import Context

_HINT = "Ticks mark censored patients; bands are 95% intervals."


def show(ctx: Context) -> None:
    with controls.row():
        comparison = comparison_control(ctx)
        parts, until = curves.layout_controls(ctx)
        bands = controls.switch("95% bands", "bands", default=True)
    by = curves.shared_cut(ctx, comparison.grouping, parts)
    results, reasons = curves.per_panel(parts, survival_curves, by, until, max_points=200)
    if not results:
        return
    panels = [
        Panel(
            result.curves, result.risk_table, result.censored, heading=name, remarks=_remarks(parts[name], by, result)
        )
        for name, result in results.items()
    ]
    first = next(iter(results.values())).context
    colors = comparison.colors(ctx, [group for result in results.values() for group in result.groups])
    axes = {"time_axis": first.time_axis, "value_axis": first.endpoint}
    figure = kaplan_meier(comparison.title(first.endpoint), panels, colors, **axes, until_months=until, bands=bands)
    notes = ctx.notes_by_panel({name: result.context for name, result in results.items()}, *reasons)
    show_figure(ctx, figure.with_notes(*notes, _HINT if bands else _HINT.split(";")[0] + "."), "curves", _list_patients)
    _summary(ctx, results, notes)
    if any(len(result.groups) > 2 for result in results.values()):
        _pairs(ctx, results, notes)


def _list_patients(group: str) -> None:
    options.put("survival_tab", "patients")
    options.put("group", group)


def _remarks(ctx: Context, by: Grouping | None, result: Any) -> list[str]:
    if by is None or len(result.groups) < 2:
        return ["One group: nothing to compare"] if by else []
    remarks = [curves.p_remark("Log-rank", result.logrank), curves.p_remark("Trend", result.trend)]
    if len(result.groups) == 2:
        fit = ctx.analyze(hazard_ratios, by, ctx.endpoint)
        for term in fit.terms.drop_nulls("hr").head(1).iter_rows(named=True):
            ratio = formats.interval(term["hr"], term["low"], term["high"])
            groups = f"{shortened(term['level'], 30)} vs {shortened(term['reference'], 30)}"
            remarks += [f"{'Firth ' * (fit.method == 'Firth')}HR {ratio}, {groups}"]
    return [remark for remark in remarks if remark]


def _summary(ctx: Context, results: Mapping[str, Any], notes: tuple[str, ...]) -> None:
    summary = curves.stacked(results, lambda result: result.summary)
    rates = curves.stacked(results, lambda result: result.rates)
    by_group = rates.partition_by("panel", "group", as_dict=True)
    shown = [
        {
            "Group": curves.group_name(row),
            "Patients": formats.count(row["n"]),
            "Events": formats.count(row["events"]),
            "Median, months": _median(row),
            **{
                f"At {at['months']:g} months": curves.rate(at) for at in by_group[row["panel"], row["group"]].to_dicts()
            },
            "Mean over 60 months": formats.interval(row["rmst"], row["rmst_low"], row["rmst_high"], formats.months),
            "Median follow-up": formats.months(row["follow_up"]),
        }
        for row in summary.to_dicts()
    ]
    tests = [
        f"{name + ': ' if name else ''}Log-rank χ² = {result.logrank.statistic:.2f} on {result.logrank.df} df; "
        f"median follow-up {formats.months(result.follow_up_months)} months."
        for name, result in results.items()
        if result.logrank.p is not None
    ]
    reasons = [formats.sentence(reason) for reason in dict.fromkeys(rates.get_column("reason").drop_nulls())]
    numbers = rates.join(summary.drop("reason"), on=["panel", "group"], maintain_order="left")
    legend = "Brackets hold 95% intervals. The mean is the restricted mean, in months."
    show_table(ctx, "Outcome by group", numbers, "summary", [legend, *tests, *reasons], shown, provenance=notes)


def _median(row: Mapping[str, Any]) -> str:
    def reached(months: float | None) -> str:
        return "not reached" if months is None else formats.months(months)

    if row["median"] is None:
        return reached(None)
    return f"{reached(row['median'])} ({reached(row['median_low'])} to {reached(row['median_high'])})"


def _pairs(ctx: Context, results: Mapping[str, Any], notes: tuple[str, ...]) -> None:
    pairs: pl.DataFrame = curves.stacked(results, lambda result: result.pairwise)
    shown = [
        {
            "Groups": f"{curves.group_name(row)} vs {row['versus']}",
            "Log-rank χ²": formats.fixed(row["chi2"], 2),
            "p": row["reason"] or formats.p_value(row["p"]),
            "p, Holm-corrected": formats.p_value(row["p_holm"]),
        }
        for row in pairs.to_dicts()
    ]
    show_table(ctx, "Each pair of groups", pairs, "pairs", shown=shown, provenance=notes)
