"""Putting a sample's patients into the groups that a `Grouping` asks for."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hpvscope.analysis import columns
from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import format_number
from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.sample import Sample
from hpvscope.clinical.standard import NOT_APPLICABLE, RECORDED_STAGING
from hpvscope.conditions import Condition
from hpvscope.errors import InputError, NotEstimable
from hpvscope.stats.results import Flags, Floats
from hpvscope.variables import Variable

EVERYONE = "all"
MAX_GROUPS = 40
_TIERS = {1: ("low", "high"), 2: ("low", "medium", "high")}
_ORDERED = {*RECORDED_STAGING, "ajcc8_stage", "ajcc8_pathological_stage", "grade", "smoking", "ang_risk"}


@dataclass(frozen=True, eq=False)
class Groups:
    variable: Variable | None
    everyone: Categories  # for each row of the selection, since the sample may yet shrink
    ordered: bool = False
    cutoffs: tuple[float, ...] = ()

    def within(self, sample: Sample) -> Categories:
        groups = self.everyone.take(sample.rows)
        if self.variable and len(groups.levels) > MAX_GROUPS:
            raise NotEstimable(f"{self.variable.label} has {len(groups.levels):,} values; the limit is {MAX_GROUPS}")
        return groups

    def ranks(self, present: Categories) -> Floats:
        """Places in the full order, so that an empty tier still counts as a step."""
        return np.array([self.everyone.levels.index(level) for level in present.levels], np.float64)

    @property
    def are_cohorts(self) -> bool:
        return self.variable is not None and self.variable.name == "cohort"


def assign_groups(sample: Sample, by: Grouping | str | None) -> Groups:
    """Leaves out of the sample whoever belongs to no group. Percentiles are those of the patients who remain."""
    if by is None:
        sample.require()
        return Groups(None, Categories(np.zeros(len(sample.selection), np.intp), (EVERYONE,)))
    grouping = Grouping.of(by)
    variable, cut = sample.variables.find(grouping.variable), grouping.cut
    if sample.marker_behind(variable) is not variable:
        variable, cut = sample.marker_behind(variable), Cut("locked")
    sample.describe(marker=variable.label)
    if cut:
        groups = _cut(sample, variable, Cut.parse(cut))
    elif variable.kind == "number":
        raise InputError(f"{variable.name} is a number. Give a cut, such as median, to make groups of it.")
    else:
        require_applicable(sample, variable)
        groups = Groups(variable, columns.categories(sample.selection, variable.name), variable.name in _ORDERED)
    return _combine(sample, groups, grouping) if grouping.combine or grouping.tier else groups


def require_markers(sample: Sample, *markers: Variable) -> None:
    """For markers that are used as numbers, and not by their locked tiers."""
    sample.describe(marker=", ".join(marker.label for marker in markers))
    for marker in markers:
        columns.numbers(sample.selection, marker.name)  # refuses a category
    sample.require(*markers)
    for marker in markers:
        tiers = columns.categories(sample.selection, f"{marker.name}_tier")
        if marker.tiers and (outside := np.count_nonzero(sample.kept & (tiers.codes < 0))):
            sample.note(f"{marker.label} is exploratory for the {outside:,} outside its model's population.")


def require_applicable(sample: Sample, variable: Variable) -> None:
    if NOT_APPLICABLE in variable.levels:
        applies = ~columns.categories(sample.selection, variable.name).has(NOT_APPLICABLE)
        sample.keep(applies, f"{variable.label}: {NOT_APPLICABLE}")
    sample.require(variable)


def passes(sample: Sample, condition: Condition) -> Flags:
    """Who passes a test. Those for whom it cannot be told leave the sample."""
    frame, variable = sample.selection.frame, sample.variables.find(condition.name)

    def evaluate(test: Condition) -> Flags:
        return frame.select(test.expression(sample.variables, frame.schema).cast(pl.Boolean)).to_series().to_numpy()

    opposite = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}[condition.operator]
    passed, failed = evaluate(condition), evaluate(Condition(condition.name, opposite, condition.values))
    if NOT_APPLICABLE in variable.levels and NOT_APPLICABLE not in condition.values:
        require_applicable(sample, variable)
    sample.keep(passed | failed, f"{variable.label}: not recorded")
    sample.keep_one_basis(variable)
    return passed


def strata_of(sample: Sample, variable: Variable) -> Categories:
    """Subgroups of the sample as it stands: a category's levels, or a number's halves. -1 where there is none."""
    if variable.kind != "number":
        every = columns.categories(sample.selection, variable.name)
        codes = np.where(every.has(NOT_APPLICABLE), -1, every.codes)
        return Groups(variable, Categories(codes, every.levels)).within(sample)
    values = sample.numbers(variable)
    known = ~np.isnan(values)
    if not known.any():
        return Categories(np.full(sample.n, -1), ())
    median = float(np.median(values[known]))
    halves = f"at most {format_number(median)}", f"above {format_number(median)}"
    return Categories(np.where(known, values > median, -1), halves).take(np.arange(sample.n))


def _cut(sample: Sample, variable: Variable, cut: Cut) -> Groups:
    if cut.kind == "locked":
        if not variable.tiers:
            raise InputError(f"{variable.name} has no locked cut-off. Use median, percentiles or a value instead.")
        tiers = columns.categories(sample.selection, f"{variable.name}_tier")
        sample.describe(cutoff="locked", cutoffs=variable.cutoffs)
        sample.keep_explained(sample.present(variable), variable, "not recorded")
        sample.keep_explained(tiers.codes >= 0, variable, "outside the model's population")
        sample.require(variable)
        return Groups(variable, tiers, True, variable.cutoffs)
    require_markers(sample, variable)
    cutoffs = cut.values
    if cut.kind == "percentile":
        cutoffs = tuple(np.percentile(sample.numbers(variable), cut.values).tolist())
    sample.describe(cutoff="exploratory", cutoffs=cutoffs)
    values = columns.numbers(sample.selection, variable.name)
    codes = (values > cutoffs[-1]).astype(np.intp)
    if len(cutoffs) == 2:
        codes += values >= cutoffs[0]
    return Groups(variable, Categories(codes, _TIERS[len(cutoffs)]), True, cutoffs)


def _combine(sample: Sample, groups: Groups, grouping: Grouping) -> Groups:
    levels = {level.casefold(): level for level in groups.everyone.levels if level != NOT_APPLICABLE}
    if not levels:
        raise NotEstimable(f"no patient has {grouping.variable}")
    tier = levels.get((grouping.tier or list(levels)[-1]).strip().casefold())
    if tier is None:
        raise InputError(f"{grouping.variable} has no group '{grouping.tier}'. Use one of: {', '.join(levels)}.")
    conditions = [Condition.parse(test) for test in grouping.combine]
    inside = np.all([groups.everyone.has(tier), *(passes(sample, condition) for condition in conditions)], axis=0)
    label = " and ".join([tier, *(condition.describe(sample.variables) for condition in conditions)])
    return Groups(groups.variable, Categories(inside.astype(np.intp), ("others", label)), False, groups.cutoffs)


def stack(by_group: dict[str, pl.DataFrame], name: str = "group") -> pl.DataFrame:
    """Each group's table, one under the other, with the group as first column."""
    whole = pl.concat(by_group.values(), rechunk=True)
    codes = np.repeat(np.arange(len(by_group)), [part.height for part in by_group.values()])
    return whole.insert_column(0, Categories(codes, tuple(by_group)).series(name))
