"""The controls that describe a Cox model: what is compared, on which scale, and what it is adjusted for."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl

from hpvscope.analysis.grouping import Grouping
from hpvscope.store.selection import Selection
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.comparison import comparison_control
from hpvscope_dashboard.state.context import Context

_SCALES = {"groups": "Between groups", "tier": "Per step up", "unit": "Per unit", "sd": "Per standard deviation"}
_STAGE = ("stage", "t", "pathological_stage", "pt")
_SMOKING = ("pack_years", "smoking")
_MOSTLY_RECORDED = 0.7


@dataclass(frozen=True)
class Model:
    by: Grouping
    label: str
    scale: Any
    adjust: tuple[str, ...]


def model_controls(ctx: Context, *, clinical: bool) -> Model | None:
    """`clinical` asks for the model that the marker is added to, in place of the adjustment."""
    with controls.row():
        comparison = comparison_control(ctx, optional=False)
        by, scale = comparison.grouping, "groups"
        if by is not None:
            if by.cut and not by.combine:
                scale = controls.choice("Hazard ratio", "scale", _SCALES, width=200)
            offered = ctx.choices.categories | ctx.choices.markers
            offered = {name: label for name, label in offered.items() if name not in (by.variable, "cohort")}
            wishes = (_STAGE, _SMOKING) if clinical else (("age",), ("sex",), _SMOKING)
            label, name = ("Clinical model", "clinical") if clinical else ("Adjust for", "adjust")
            adjust = controls.choices(
                label, name, offered, ctx.cached(_recorded, by.variable, wishes), max_selections=12
            )
    if by is None:
        messages.empty_state("There is nothing to compare", "Hazard ratios need a marker or a clinical variable.")
        return None
    if scale in ("unit", "sd"):
        by = Grouping(by.variable)
    return Model(by, comparison.label, "unit" if scale == "groups" else scale, adjust)


def _recorded(selection: Selection, by: str, wishes: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    """The first of each list of alternatives that most patients have, so that a default model drops few of them."""
    frame = selection.frame
    compared = frame.get_column(by).is_not_null()

    def usable(name: str) -> bool:
        recorded = frame.get_column(name).filter(compared).drop_nulls() if name in frame.columns else pl.Series()
        return len(recorded) >= _MOSTLY_RECORDED * frame.get_column(by).count() and recorded.n_unique() > 1

    return tuple(name for alternatives in wishes for name in islice(filter(usable, alternatives), 1))
