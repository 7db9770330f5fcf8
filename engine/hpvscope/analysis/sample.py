"""The patients of a selection whom one analysis can use, with a record of everyone it leaves out."""

from collections import Counter
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from hpvscope.analysis import columns
from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import BASIS_WORDS, Basis, Context, Exclusion
from hpvscope.clinical.leaks import gives_away_hpv
from hpvscope.clinical.standard import RECORDED_STAGING
from hpvscope.errors import InputError, NotEstimable
from hpvscope.stats.results import Codes, Flags, Floats
from hpvscope.stats.risk_sets import RiskSets
from hpvscope.store.selection import Selection
from hpvscope.store.study import Study
from hpvscope.variables import Endpoint, Variable

_REASONS_LISTED = 3  # more would crowd a caption
_OUT_OF_FOLD = "P-values and intervals from out-of-fold scores are approximate, and err toward significance."


class Sample:
    """Masks given to `keep` follow the selection's rows. Arrays that it returns follow `rows`."""

    def __init__(self, selection: Selection, basis: Basis = "auto", endpoint: str | None = None) -> None:
        check_choice("basis", basis, Basis)
        self.selection, self.variables, self._basis = selection, selection.study.variables, basis
        self.kept = np.ones(len(selection), np.bool_)
        self.n = len(selection)
        self._rows: Codes | None = None
        self._context = Context(self.n, self.n, simulated=selection.study.simulated)
        self._cohorts = columns.categories(selection, "cohort")
        self._endpoints = [] if endpoint is None else find_endpoint(selection.study, endpoint)
        if self._endpoints:
            first = self._endpoints[0]
            self._months, self._event, self._by_time = columns.follow_up(selection, first.name)
            self.describe(endpoint=first.label, origin=first.origin)
            self.keep(~np.isnan(self._months), f"{first.label}: not recorded")

    def keep(self, wanted: Flags, reason: str) -> None:
        self.kept = self.kept & wanted
        left_out = self.n - int(np.count_nonzero(self.kept))
        if left_out:
            self.n, self._rows = self.n - left_out, None
            self.describe(excluded=(*self._context.excluded, Exclusion(reason, left_out)))

    def require(self, *variables: Variable) -> None:
        """Keep those who have every variable, on one basis and under one definition of the endpoint."""
        outcome = [f"{e.name}_{part}" for e in self._endpoints[:1] for part in ("months", "event", "first_event")]
        for variable in variables:
            if variable.name in outcome:
                raise InputError(f"{variable.name} is part of the outcome, so it cannot predict it. Choose another.")
            self.keep_explained(self.present(variable), variable, "not recorded")
            if gives_away_hpv(variable):
                self.note(f"{variable.label} gives away HPV status, so what it seems to show may be the effect of HPV.")
        # Outcomes of patients who were picked by a fitted marker are a result about that marker too.
        picked_by = [
            self.variables[step.variable] for step in self.selection.steps if step.variable and self._endpoints
        ]
        for variable in (*variables, *picked_by):
            self.keep_one_basis(variable)
        self._keep_one_definition()
        if any(variable.name in RECORDED_STAGING for variable in variables):
            editions = columns.categories(self.selection, "edition")
            if len(mixed := editions.take(np.flatnonzero(self.kept)).levels) > 1:
                self.note(
                    f"Recorded stages mix AJCC editions {' and '.join(mixed)}. Filter on edition to compare alike."
                )

    def present(self, variable: Variable) -> Flags:
        if variable.kind == "number":
            return ~np.isnan(columns.numbers(self.selection, variable.name))
        return columns.categories(self.selection, variable.name).codes >= 0

    def keep_explained(self, wanted: Flags, variable: Variable, otherwise: str) -> None:
        """Like `keep`, with the reasons that the run stored for a marker."""
        if variable.source == "marker" and (self.kept & ~wanted).any():
            reasons = columns.categories(self.selection, f"{variable.name}_reason")
            counts = reasons.counts(self.kept & ~wanted)
            for code in np.argsort(-counts, kind="stable")[:_REASONS_LISTED]:
                cause = reasons.levels[code].split(". ")[0].rstrip(".")  # without the advice that follows
                self.keep(wanted | (reasons.codes != code), f"{variable.label}: {cause}")
            otherwise = "other reasons" if np.count_nonzero(counts) > _REASONS_LISTED else otherwise
        self.keep(wanted, f"{variable.label}: {otherwise}")

    def keep_one_basis(self, variable: Variable) -> None:
        """By default the cohorts that the model never saw; without any, the commoner basis in its population."""
        marker = self.marker_behind(variable)
        if not marker.modeled:
            return
        bases = columns.categories(self.selection, f"{marker.name}_basis")
        has = {basis: bases.has(basis) & self.kept for basis in ("out_of_fold", "external")}
        if self._basis in has:
            self._leave_other_basis(marker, has, self._basis)
        elif self._basis == "auto" and all(rows.any() for rows in has.values()):
            trained = (self._cohorts.counts(has["out_of_fold"]) > 0)[self._cohorts.codes]
            if (has["external"] & ~trained).any():
                self.keep(~trained, f"in a cohort that {marker.label} was fitted on")
            else:
                in_population = columns.categories(self.selection, f"{marker.name}_tier").codes >= 0
                sizes = {basis: ((rows & in_population).sum(), rows.sum()) for basis, rows in has.items()}
                self._leave_other_basis(marker, has, max(sizes, key=lambda basis: sizes[basis]))
        left = [basis for basis, rows in has.items() if (rows & self.kept).any()]
        if left and not self._context.basis:
            self.describe(basis=left[0] if len(left) == 1 else "pooled")
        if "out_of_fold" in left:
            self.note(_OUT_OF_FOLD)

    def _leave_other_basis(self, marker: Variable, has: dict[str, Flags], wanted: str) -> None:
        (other,) = set(has) - {wanted}
        self.keep(~has[other], f"{marker.label}: {BASIS_WORDS[other]} are kept apart")

    def _keep_one_definition(self) -> None:
        cohorts: dict[tuple[str, str], list[Endpoint]] = {}
        patients: Counter[tuple[str, str]] = Counter()
        sizes = dict(zip(self._cohorts.levels, self._cohorts.counts(self.kept), strict=True))
        for endpoint in self._endpoints:
            key = endpoint.origin.casefold(), endpoint.definition.casefold()
            cohorts.setdefault(key, []).append(endpoint)
            patients[key] += sizes.get(endpoint.cohort, 0)
        for rank, (key, _) in enumerate(patients.most_common()):
            first = cohorts[key][0]
            if rank == 0:
                self.describe(endpoint=first.label, origin=first.origin)
                continue
            names = [endpoint.cohort for endpoint in cohorts[key]]
            how = ", ".join(filter(None, (first.definition, f"from {first.origin}")))
            self.keep(~self._cohorts.has(*names), f"{', '.join(names)}: the endpoint is defined otherwise, as {how}")

    def marker_behind(self, variable: Variable) -> Variable:
        """The marker whose stored tiers a variable is, or else the variable itself."""
        return (
            self.variables.get(variable.name.removesuffix("_tier"), variable)
            if variable.source == "marker"
            else variable
        )

    def describe(self, **facts: Any) -> None:
        self._context = replace(self._context, **facts)

    def note(self, text: str) -> None:
        if text not in self._context.notes:
            self.describe(notes=(*self._context.notes, text))

    def context(self) -> Context:
        counts = self._cohorts.counts(self.kept)
        cohorts = tuple(name for name, count in zip(self._cohorts.levels, counts, strict=True) if count)
        return replace(self._context, n=self.n, cohorts=cohorts)

    @property
    def rows(self) -> Codes:
        """The kept rows of the selection; by time if there is an endpoint, which spares every later sort."""
        if not self.n:
            last = self._context.excluded[-1:]
            raise NotEstimable(f"no patient is left ({last[0].reason})" if last else "no patient is selected")
        if self._rows is None:
            self._rows = (
                self._by_time.compress(self.kept[self._by_time]) if self._endpoints else np.flatnonzero(self.kept)
            )
        return self._rows

    def numbers(self, variable: Variable) -> Floats:
        return columns.numbers(self.selection, variable.name).take(self.rows)

    def categories(self, variable: Variable) -> Categories:
        return columns.categories(self.selection, variable.name).take(self.rows)

    @property
    def endpoint_name(self) -> str:
        return self._endpoints[0].name

    def outcome(self) -> tuple[Floats, Flags]:
        return self._months.take(self.rows), self._event.take(self.rows)

    def risk_sets(self, stratify: bool = True) -> RiskSets:
        """Pooled cohorts are strata: a patient is compared only with others of the same cohort."""
        stratify = stratify and len(self._cohorts.levels) > 1
        return RiskSets(*self.outcome(), self._cohorts.codes.take(self.rows) if stratify else None)


def find_endpoint(study: Study, typed: str) -> list[Endpoint]:
    """Each cohort's definition of the endpoint with this name or label."""
    wanted = typed.strip().casefold()
    for spelling in ("name", "label"):
        if found := [endpoint for endpoint in study.endpoints if getattr(endpoint, spelling).casefold() == wanted]:
            return [endpoint for endpoint in study.endpoints if endpoint.name == found[0].name]
    known = ", ".join(dict.fromkeys(endpoint.name for endpoint in study.endpoints))
    remedy = f"Use one of: {known}." if known else "Add one under [cohort.endpoints] in study.toml, and run again."
    raise InputError(f"The study has no endpoint '{typed}'. {remedy}")


def check_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(f"'{value}' is not a choice for {name}. Use one of: {', '.join(get_args(choices))}.")


def check_months(*months: float) -> None:
    if not all(0 < time < np.inf for time in months):
        raise InputError("Times are months above zero, such as 24 or 60.")
