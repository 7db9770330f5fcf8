"""Hazard ratios of a marker or grouping: overall, by cohort and by subgroup, with the checks that go with them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.cox_model import SPARSE_EVENTS, CoxModel, Firth, fit_model
from hpvscope.analysis.design import Design, Scale, build_design
from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.groups import strata_of
from hpvscope.analysis.sample import Sample, check_choice
from hpvscope.errors import InputError, NotEstimable
from hpvscope.stats import concordance as harrell
from hpvscope.stats.cox import fit_cox
from hpvscope.stats.heterogeneity import heterogeneity, inconsistency
from hpvscope.stats.results import INTERVAL, Estimate, Schema, Test, table
from hpvscope.stats.risk_sets import RiskSets
from hpvscope.stats.schoenfeld import Schoenfeld
from hpvscope.store.selection import Selection
from hpvscope.variables import Variable

_RATIO: Schema = {"n": int, "events": int, "hr": float, **INTERVAL, "p": float}
_NAMES: Schema = dict.fromkeys(("term", "variable", "label", "level", "reference"), str)
_TERMS: Schema = {**_NAMES, **_RATIO, "reference_n": int, "reference_events": int, "reason": str}
_BY_SUBGROUP: Schema = {
    "subgroup": str,
    "stratum": str,
    "term": str,
    "label": str,
    **_RATIO,
    "method": str,
    "reason": str,
}
_CHI2: Schema = {"chi2": float, "df": int, "p": float}
_INTERACTIONS: Schema = {"subgroup": str, **_CHI2, "i2": float, "reason": str}
_CHECKS: Schema = {"variable": str, "label": str, **_CHI2, "reason": str}
_TREND: Schema = {"term": str, "label": str, "months": float, "log_hr": float, **INTERVAL}


@dataclass(frozen=True, eq=False)
class HazardRatios(Result):
    terms: pl.DataFrame = field(default_factory=empty(_TERMS))
    method: str = "Cox"
    events: int = 0
    stratified: bool = False
    score_test: Test | None = None  # of all terms; for one number, the counterpart of the log-rank test
    concordance: Estimate | None = None


@dataclass(frozen=True, eq=False)
class SubgroupHazardRatios(Result):
    table: pl.DataFrame = field(default_factory=empty(_BY_SUBGROUP))
    tests: pl.DataFrame = field(default_factory=empty(_INTERACTIONS))


@dataclass(frozen=True, eq=False)
class ProportionalHazards(Result):
    table: pl.DataFrame = field(default_factory=empty(_CHECKS))
    trend: pl.DataFrame = field(default_factory=empty(_TREND))


@dataclass(frozen=True, eq=False)
class AddedValue(Result):
    likelihood_ratio: Test = field(default=Test("Likelihood ratio", reason="there is no model"))
    clinical: Estimate | None = None
    combined: Estimate | None = None
    change: Estimate | None = None


def hazard_ratios(
    selection: Selection,
    by: Grouping | str,
    endpoint: str = "os",
    *,
    adjust: Sequence[str] = (),
    scale: Scale = "unit",
    firth: Firth = "auto",
    stratify: bool = True,
    concordance: bool = False,
    basis: Basis = "auto",
) -> HazardRatios:
    """A Cox model of `by`, then `adjust`. Each category is compared with its first level."""
    check_choice("firth", firth, Firth)
    sample = Sample(selection, basis, endpoint)
    try:
        model = fit_model(*_prepare(sample, by, adjust, scale, stratify), firth)
    except NotEstimable as error:
        return HazardRatios(sample.context(), str(error))
    sets, fit, ordering = model.sets, model.fit, None
    stratified = len(sets.stratum_slots) > 1 and fit.method == "Cox"
    for note in (*model.notes, *["The Cox model is stratified by cohort."] * stratified):
        sample.note(note)
    if concordance:
        with suppress(NotEstimable):
            ordering = harrell.concordance(sets.months, sets.event, model.design.risk(fit.beta), sets.strata)
    terms = table(model.rows(), _TERMS)
    return HazardRatios(sample.context(), None, terms, fit.method, sets.n_events, stratified, fit.score_test, ordering)


def cohort_hazard_ratios(
    selection: Selection, by: Grouping | str, endpoint: str = "os", **options: Any
) -> SubgroupHazardRatios:
    """Each cohort's estimate and their heterogeneity, with the options of `subgroup_hazard_ratios`."""
    return subgroup_hazard_ratios(selection, by, ["cohort"], endpoint, **options)


def subgroup_hazard_ratios(
    selection: Selection,
    by: Grouping | str,
    subgroups: Sequence[str],
    endpoint: str = "os",
    *,
    adjust: Sequence[str] = (),
    scale: Scale = "unit",
    firth: Firth = "auto",
    stratify: bool = True,
    basis: Basis = "auto",
) -> SubgroupHazardRatios:
    """The ratio of `by` within each level of each variable, on one set of cut-offs, and tests of interaction."""
    check_choice("firth", firth, Firth)
    sample = Sample(selection, basis, endpoint)
    variables = dict.fromkeys(map(sample.variables.find, [subgroups] if isinstance(subgroups, str) else subgroups))
    for variable in variables:
        sample.keep_one_basis(variable)
    try:
        sets, design = _prepare(sample, by, adjust, scale, stratify)
    except NotEstimable as error:
        return SubgroupHazardRatios(sample.context(), str(error))
    rows, tests = [], []
    for variable in variables:
        try:
            own, test = _by_level(sample, variable, sets, design, firth)
        except NotEstimable as error:
            own, test = [], Test("", reason=str(error))
        rows += [row | {"subgroup": variable.label} for row in own]
        tests.append(test.row() | {"subgroup": variable.label, "i2": inconsistency(test)})
    if any(row.get("method") == "Firth" for row in rows):
        sample.note("Rows marked Firth have few events, and use Firth's penalty with profile-likelihood intervals.")
    if len(variables) > 1:
        sample.note("The tests of interaction are not corrected for their number.")
    return SubgroupHazardRatios(sample.context(), None, table(rows, _BY_SUBGROUP), table(tests, _INTERACTIONS))


def _by_level(
    sample: Sample, variable: Variable, sets: RiskSets, design: Design, firth: Firth
) -> tuple[list[dict[str, Any]], Test]:
    strata, rows, models = strata_of(sample, variable), [], list[CoxModel]()
    if lacking := np.count_nonzero(strata.codes < 0):
        sample.note(f"The rows by {variable.label} leave out {lacking:,} for whom it is missing or does not apply.")
    for level, members in strata.rows().items():
        own = RiskSets(sets.months[members], sets.event[members], sets.strata[members])
        try:
            models.append(fit_model(own, design.take(members), firth, design.n_primary))
            found = [row | {"method": models[-1].fit.method} for row in models[-1].rows(design.n_primary)]
        except NotEstimable as error:
            found = [asdict(term) | {"reason": str(error)} for term in design.terms[: design.n_primary]]
        rows += [row | {"stratum": level, "n": own.n, "events": own.n_events} for row in found]
    return rows, heterogeneity([model.primary_estimate() for model in models])


def proportional_hazards(
    selection: Selection,
    by: Grouping | str,
    endpoint: str = "os",
    *,
    adjust: Sequence[str] = (),
    scale: Scale = "unit",
    stratify: bool = True,
    basis: Basis = "auto",
) -> ProportionalHazards:
    """A small p-value means that a variable's hazard ratio changes with time. `trend` shows how."""
    sample = Sample(selection, basis, endpoint)
    try:
        sets, design = _prepare(sample, by, adjust, scale, stratify)
        fit = fit_cox(sets, design.x)
        check = Schoenfeld(sets, design.x, fit)
    except NotEstimable as error:
        return ProportionalHazards(sample.context(), str(error))
    wanted = {term.variable: design.columns_of(term.variable) for term in design.terms}
    labels = {name: sample.variables[name].label for name in wanted} | {"GLOBAL": "Whole model"}
    tests = check.tests(wanted | {"GLOBAL": list(range(len(design.terms)))})
    rows = (test.row() | {"variable": name, "label": labels[name]} for name, test in tests.items())
    trend = (
        point | asdict(design.terms[index])
        for index in np.flatnonzero(~(fit.aliased | fit.diverging)).tolist()
        for point in check.trend(index).iter_rows(named=True)
    )
    return ProportionalHazards(sample.context(), None, table(rows, _CHECKS), table(trend, _TREND))


def added_value(
    selection: Selection,
    by: Grouping | str,
    clinical: Sequence[str],
    endpoint: str = "os",
    *,
    scale: Scale = "unit",
    stratify: bool = True,
    basis: Basis = "auto",
) -> AddedValue:
    """A clinical model with and without the marker, both fitted to the patients who have every variable."""
    if not clinical:
        raise InputError("Name the clinical variables that the marker should add to, such as stage and smoking.")
    sample = Sample(selection, basis, endpoint)
    try:
        sets, design = _prepare(sample, by, clinical, scale, stratify)
        if design.n_primary == len(design.terms):
            raise NotEstimable("the clinical variables are the same for everyone, or are the marker itself")
        without, combined = fit_cox(sets, design.x[:, design.n_primary :]), fit_cox(sets, design.x)
        df = combined.fitted.sum() - without.fitted.sum()
        if df < 1:
            raise NotEstimable("the marker is constant, or is determined by the clinical variables")
        before = design.risk(np.append(np.zeros(design.n_primary), without.beta))
        orderings = harrell.compare_concordance(sets, before, design.risk(combined.beta))
    except NotEstimable as error:
        return AddedValue(sample.context(), str(error))
    sample.note("Concordance is measured on the patients the models were fitted to. The likelihood ratio is the test.")
    if sets.n_events < SPARSE_EVENTS * combined.fitted.sum():
        sample.note(f"With fewer than {SPARSE_EVENTS} events per term, the test and the concordance are optimistic.")
    test = Test.chi_squared("Likelihood ratio", 2 * (combined.loglik - without.loglik), df)
    return AddedValue(sample.context(), None, test, *orderings)


def _prepare(
    sample: Sample, by: Grouping | str, adjust: Sequence[str], scale: Scale, stratify: bool
) -> tuple[RiskSets, Design]:
    design = build_design(sample, by, adjust, scale)
    return sample.risk_sets(stratify and not design.columns_of("cohort")), design
