"""The curves of the Survival page: one engine result a panel, on a shared time axis and cut-off."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.patients import fix_cut
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.comparison import NOTHING
from hpvscope_dashboard.figures.survival import ROUND_MONTHS, time_ticks
from hpvscope_dashboard.state.context import Context

_SPANS = {"all": "All follow-up", "24": "2 years", "60": "5 years", "120": "10 years"}


def layout_controls(ctx: Context) -> tuple[dict[str, Context], float | None]:
    """The panels by heading, and the last month to draw, if the user has limited it."""
    side = controls.choice("Side by side", "side", {NOTHING: "No"} | ctx.choices.categories, width=190)
    span = controls.choice("Time shown", "span", _SPANS, width=150)
    return {"": ctx} if side == NOTHING else ctx.panels(side), None if span == "all" else float(span)


def shared_cut(ctx: Context, grouping: Grouping | None, panels: Mapping[str, Context]) -> Grouping | None:
    return ctx.analyze(fix_cut, grouping, ctx.endpoint) if grouping and "" not in panels else grouping


def per_panel(
    panels: Mapping[str, Context],
    analysis: Callable[..., Any],
    by: Grouping | None,
    until: float | None,
    **more: Hashable,
) -> tuple[dict[str, Any], list[str]]:
    """The results that can be drawn, with risk tables at the same times, and notes on the others."""
    results, reasons = messages.estimable_panels(
        {
            name: part.analyze(analysis, by, part.endpoint, risk_times=ROUND_MONTHS, **more)
            for name, part in panels.items()
        }
    )
    last = until or max((result.curves.get_column("months").max() for result in results.values()), default=0)
    at_ticks = pl.col("months").is_in(time_ticks(last, len(results) or 1))
    return {name: replace(r, risk_table=r.risk_table.filter(at_ticks)) for name, r in results.items()}, reasons


def p_remark(name: str, test: Any) -> str:
    return f"{name} {formats.p_phrase(test.p)}" if test and test.p is not None else ""


def stacked(results: Mapping[str, Any], table: Callable[[Any], pl.DataFrame]) -> pl.DataFrame:
    """One table of every panel's result, with a first column `panel`."""
    parts = [table(result).select(pl.lit(name).alias("panel"), pl.all()) for name, result in results.items()]
    return pl.concat(parts, how="diagonal_relaxed")


def group_name(row: Mapping[str, Any]) -> str:
    return ": ".join(filter(None, (row.get("panel"), row["group"])))


def rate(row: Mapping[str, Any], value: str = "survival") -> str:
    if row[value] is None:
        return "not estimable"
    if row["low"] is None:
        return f"{formats.percent(row[value])} (no interval)"
    return formats.interval(row[value], row["low"], row["high"], formats.percent)
