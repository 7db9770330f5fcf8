"""Survival: the two-year outcome beside the trial benchmarks."""

from typing import Any

import polars as pl

from hpvscope.analysis.trial import trial_outcomes
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, curves, messages
from hpvscope_dashboard.components.comparison import comparison_control
from hpvscope_dashboard.components.panels import show_figure, show_table
from hpvscope_dashboard.figures.distributions import rates_figure
from hpvscope_dashboard.state.context import Context

_NO_BENCHMARKS = "The trial benchmarks count relapse as well as death, so they are drawn only for such an endpoint."


def show(ctx: Context) -> None:
    with controls.row():
        comparison = comparison_control(ctx)
    result = ctx.analyze(trial_outcomes, comparison.grouping, ctx.endpoint)
    messages.caution(result.caution)
    if not messages.estimable(result.reason):
        return
    marks = result.benchmarks.to_dicts()
    about = [f"{mark['name']}: {mark['description']} ({mark['source']})." for mark in marks]
    notes = (result.caution, *ctx.notes(result.context, *about, "" if marks else _NO_BENCHMARKS))
    shown = [f"{curves.rate(row)}, n = {row['n']:,}" for row in result.rates.to_dicts()]
    figure = rates_figure(
        comparison.title(f"{result.context.endpoint} at two years"),
        result.rates.with_columns(shown=pl.Series(shown, dtype=pl.String)),
        {mark["name"]: mark["survival"] for mark in marks},
        comparison.colors(ctx, result.rates.get_column("group")),
    )
    reasons = map(formats.sentence, result.rates.get_column("reason").drop_nulls())
    show_figure(ctx, figure.with_notes(*notes, *reasons), "trial")
    if result.differences.height:
        differences = [_difference(row) for row in result.differences.to_dicts()]
        show_table(
            ctx, "Difference at two years", result.differences, "differences", shown=differences, provenance=notes
        )
    if result.treatments.height:
        received = [
            {"Group": group, "Treatment": treatment, "Patients": f"{n:,} ({formats.percent(share)})"}
            for group, treatment, n, share in result.treatments.select("group", "treatment", "n", "share").rows()
        ]
        show_table(ctx, "Treatment received", result.treatments, "treatments", shown=received, provenance=notes)
    else:
        messages.note("The treatment received is not shown, since no column of this study is mapped to treatment.")


def _difference(row: dict[str, Any]) -> dict[str, str]:
    points = formats.interval(row["difference"], row["low"], row["high"], lambda share: formats.percent(share)[:-1])
    return {
        "Groups": f"{row['group']} minus {row['versus']}",
        "Percentage points (95% CI)": row["reason"] or points,
        "p": formats.p_value(row["p"]),
    }
