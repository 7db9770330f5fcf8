"""The columns of a Cox model, each with its label, from variables named by the user."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hpvscope.analysis import columns
from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import format_number
from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.groups import Groups, assign_groups, require_markers
from hpvscope.analysis.sample import Sample, check_choice
from hpvscope.errors import InputError, NotEstimable
from hpvscope.stats.results import Codes, Floats
from hpvscope.variables import Variable

Scale = Literal["unit", "sd", "tier"]
MAX_TERMS = 80
_SINGULAR = {"years": "year", "months": "month", "days": "day", "pack-years": "pack-year", "mm": "mm", "": "unit"}


@dataclass(frozen=True)
class Term:
    term: str
    variable: str
    label: str
    level: str | None = None
    reference: str | None = None


@dataclass(frozen=True, eq=False)
class Design:
    terms: tuple[Term, ...]
    x: Floats  # patients by terms
    n_primary: int  # the first terms are those of the marker or grouping

    def take(self, rows: Codes) -> "Design":
        return Design(self.terms, self.x.T.take(rows, axis=1).T, self.n_primary)

    def risk(self, beta: Floats) -> Floats:
        """The linear predictor, summed term by term so that patients who are alike stay exactly tied."""
        return sum((weight * column for weight, column in zip(beta, self.x.T, strict=True)), np.zeros(len(self.x)))

    def columns_of(self, variable: str) -> list[int]:
        return [index for index, term in enumerate(self.terms) if term.variable == variable]


_Columns = list[tuple[Term, Floats]]


def build_design(sample: Sample, by: Grouping | str, adjust: Sequence[str], scale: Scale) -> Design:
    """Complete cases only. Cut-offs are set before those with a missing covariate leave, so groups match the curves."""
    check_choice("scale", scale, Scale)
    grouping = Grouping.of(by)
    marker = sample.variables.find(grouping.variable)
    names = [adjust] if isinstance(adjust, str) else adjust
    covariates = [v for v in dict.fromkeys(map(sample.variables.find, names)) if v != marker]
    is_number = marker.kind == "number" and not (grouping.cut or grouping.combine or grouping.tier)
    if scale == ("tier" if is_number else "sd"):
        raise InputError("A hazard ratio per tier needs a cut or a category; one per SD needs a number without a cut.")
    if is_number:
        require_markers(sample, marker)
        sample.require(*covariates)
        built = [_number(sample, marker, per_sd=scale == "sd")]
    else:
        groups = assign_groups(sample, grouping)
        sample.require(*covariates)
        built = _grouped(sample, groups, groups.variable or marker, per_tier=scale == "tier")
    n_primary = len(built)
    for variable in covariates:
        built += _covariate(sample, variable)
        if len(built) > MAX_TERMS:
            raise NotEstimable(f"the model has more than {MAX_TERMS} terms; adjust for fewer variables")
    terms, rows = zip(*built, strict=True)
    return Design(terms, np.array(rows, np.float64).T, n_primary)


def _number(sample: Sample, variable: Variable, per_sd: bool = False) -> tuple[Term, Floats]:
    values, step = sample.numbers(variable), _SINGULAR.get(variable.unit, f"unit ({variable.unit})")
    if per_sd:
        spread = float(values.std(ddof=1)) if sample.n > 1 else 0.0
        values, step = values / (spread or 1.0), f"SD ({format_number(spread)})"
    return Term(variable.name, variable.name, f"{variable.label}, per {step}"), values


def _grouped(sample: Sample, groups: Groups, variable: Variable, per_tier: bool) -> _Columns:
    present = groups.within(sample)
    if len(present.levels) < 2:
        raise NotEstimable(f"there is only one group ({present.levels[0]})")
    if not per_tier:
        return _indicators(variable, present)
    label = f"{variable.label}, per tier ({present.levels[0]} to {present.levels[-1]})"
    return [(Term(variable.name, variable.name, label), groups.ranks(present)[present.codes])]


def _covariate(sample: Sample, variable: Variable) -> _Columns:
    if variable.kind == "number":
        return [_number(sample, variable)]
    present = Groups(variable, columns.categories(sample.selection, variable.name)).within(sample)
    if len(present.levels) < 2:
        sample.note(f"{variable.label} is {present.levels[0]} for everyone, so it needs no adjustment.")
    return _indicators(variable, present)


def _indicators(variable: Variable, groups: Categories) -> _Columns:
    reference, *levels = groups.levels
    return [
        (
            Term(
                term=variable.name if len(levels) == 1 else f"{variable.name}={level}",
                variable=variable.name,
                label=f"{variable.label}: {level} vs {reference}",
                level=level,
                reference=reference,
            ),
            (groups.codes == code).astype(np.float64),
        )
        for code, level in enumerate(levels, start=1)
    ]
