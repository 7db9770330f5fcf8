"""Which groups are compared. Survival and Hazard ratios share the choice."""

from collections.abc import Iterable
from dataclasses import dataclass

from hpvscope.analysis.grouping import Grouping
from hpvscope.conditions import Condition
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.figures.colors import group_colors
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.context import Context

MARKER, NOTHING = "marker*", "none*"  # the star keeps them apart from a user's columns
_COMBINED_WITH = ("p16", "hpv", "hpv_dna")


@dataclass(frozen=True)
class Comparison:
    grouping: Grouping | None
    label: str

    def title(self, subject: str) -> str:
        return f"{subject} by {self.label}" if self.grouping else subject

    def colors(self, ctx: Context, groups: Iterable[str]) -> dict[str, str]:
        if self.grouping is None or self.grouping.combine:
            return group_colors(groups)
        if self.grouping.cut:
            return group_colors(("low", "medium", "high", *groups))
        return ctx.choices.colors(self.grouping.variable, groups)


def comparison_control(ctx: Context, *, optional: bool = True) -> Comparison:
    """Offers the sidebar's marker at its threshold, alone or with a laboratory result, and every category."""
    offered, groupings = {}, {}
    if ctx.marker:
        offered[MARKER] = f"Marker: {ctx.label(ctx.marker)}"
        groupings[MARKER] = Comparison(Grouping(ctx.marker, ctx.cut), ctx.label(ctx.marker))
    offered |= ctx.choices.categories
    for test in ctx.choices.among(*_COMBINED_WITH) if ctx.marker else ():
        combined = Grouping(str(ctx.marker), ctx.cut, (str(Condition(test, "=", ("positive",))),))
        offered[f"{MARKER}{test}"] = f"High marker and positive {ctx.label(test)}"
        groupings[f"{MARKER}{test}"] = Comparison(combined, f"{ctx.label(combined.variable)} and {ctx.label(test)}")
    if optional or not offered:
        offered[NOTHING] = "Nothing: one group"
        groupings[NOTHING] = Comparison(None, "")
    picked = controls.choice("Compare groups by", "by", offered, _default(ctx), width=280)
    return groupings.get(picked) or Comparison(Grouping(picked), ctx.label(picked))


def _default(ctx: Context) -> str:
    """The marker, if it is one with a locked cut-off or the user has touched it. Else HPV status."""
    wanted = ctx.marker and (
        ctx.study.variables[ctx.marker].cutoffs or options.chosen("marker") or options.chosen("cut")
    )
    return MARKER if wanted or "hpv" not in ctx.choices.categories else "hpv"


def lacks_outcomes(ctx: Context) -> bool:
    """Says so on the page, if it does."""
    if ctx.endpoint is None:
        messages.empty_state(
            "This study has no outcomes yet",
            "This page needs each patient's follow-up time and whether they died or relapsed. "
            "Add a table with those columns on the Setup page or in study.toml, and run again.",
        )
    return ctx.endpoint is None
