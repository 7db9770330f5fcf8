"""From groups to their patients, and from one selection to several side by side."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.groups import assign_groups, strata_of
from hpvscope.analysis.sample import Sample
from hpvscope.errors import InputError, NotEstimable
from hpvscope.store.selection import Selection
from hpvscope.variables import KEYS


@dataclass(frozen=True, eq=False)
class GroupPatients(Result):
    table: pl.DataFrame = field(default_factory=empty({"cohort": str, "patient_id": str, "group": str, "value": float}))


def group_patients(
    selection: Selection, by: Grouping | str | None, endpoint: str | None = None, *, basis: Basis = "auto"
) -> GroupPatients:
    """The group of each patient, as in the curves of that endpoint. `value` is the number that was cut."""
    sample = Sample(selection, basis, endpoint)
    try:
        groups = assign_groups(sample, by)
        values = sample.numbers(groups.variable) if groups.variable and groups.cutoffs else np.full(sample.n, np.nan)
        added = [groups.within(sample).series("group"), pl.Series("value", values, nan_to_null=True)]
    except NotEstimable as error:
        return GroupPatients(sample.context(), str(error))
    if endpoint:
        added += [pl.Series(name, values) for name, values in zip(("months", "event"), sample.outcome(), strict=True)]
    in_order = np.argsort(sample.rows)
    return GroupPatients(sample.context(), table=selection.frame.select(KEYS)[sample.rows].hstack(added)[in_order])


def panels(selection: Selection, by: str = "cohort", *, basis: Basis = "auto") -> dict[str, Selection]:
    """One selection for each level of a category, or for each half of a number."""
    sample, variable = Sample(selection, basis), selection.study.variables.find(by)
    sample.keep_one_basis(variable)
    if not sample.n:
        return {}
    try:
        strata = strata_of(sample, variable)
    except NotEstimable as error:
        raise InputError(f"{error}. Choose a variable with fewer.") from error
    codes = np.full(len(selection), -1)
    codes[sample.rows] = strata.codes
    return {
        level: selection.keep(pl.lit(pl.Series(codes == code)), f"{variable.label} is {level}")
        for code, level in enumerate(strata.levels)
    }


def fix_cut(
    selection: Selection, grouping: Grouping, endpoint: str | None = None, *, basis: Basis = "auto"
) -> Grouping:
    """The grouping with its percentiles turned into values, so that parts of the selection share them."""
    if grouping.cut is None or grouping.cut.kind != "percentile":
        return grouping
    try:
        return replace(grouping, cut=Cut("value", assign_groups(Sample(selection, basis, endpoint), grouping).cutoffs))
    except NotEstimable:
        return grouping
