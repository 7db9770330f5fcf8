"""Survival and cumulative incidence by group."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from hpvscope.analysis import columns
from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.groups import assign_groups, stack
from hpvscope.analysis.sample import Sample, check_months, find_endpoint
from hpvscope.clinical.definitions import DEATH, includes
from hpvscope.errors import InputError, NotEstimable
from hpvscope.stats.competing_risks import aalen_johansen, gray_test
from hpvscope.stats.kaplan_meier import Curve, kaplan_meier, median_follow_up
from hpvscope.stats.logrank import PAIRWISE, LogRank
from hpvscope.stats.results import INTERVAL, Flags, Floats, Schema, Test, table
from hpvscope.store.selection import Selection
from hpvscope.store.study import Study

_POINT: Schema = {"group": str, "months": float}
_RISK_TABLE: Schema = {**_POINT, "at_risk": int, "events": int}
_INCIDENCE: Schema = {"group": str, "cause": str, "months": float, "incidence": float, **INTERVAL}
_ESTIMATES = ("median", "median_low", "median_high", "rmst", "rmst_low", "rmst_high", "follow_up")
_SUMMARY: Schema = {"group": str, "n": int, "events": int, **dict.fromkeys(_ESTIMATES, float), "reason": str}
RATES: Schema = {**_POINT, "at_risk": int, "survival": float, **INTERVAL, "reason": str}
_NO_PATIENTS = "there are no groups"


@dataclass(frozen=True, eq=False)
class SurvivalCurves(Result):
    groups: tuple[str, ...] = ()
    curves: pl.DataFrame = field(default_factory=empty({**_POINT, "survival": float, **INTERVAL, "at_risk": int}))
    censored: pl.DataFrame = field(default_factory=empty({**_POINT, "survival": float}))
    risk_table: pl.DataFrame = field(default_factory=empty(_RISK_TABLE))
    summary: pl.DataFrame = field(default_factory=empty(_SUMMARY))
    rates: pl.DataFrame = field(default_factory=empty(RATES))
    logrank: Test = field(default=Test("Log-rank", reason=_NO_PATIENTS))
    trend: Test | None = None
    pairwise: pl.DataFrame = field(default_factory=empty({**PAIRWISE, "group": str, "versus": str}))
    follow_up_months: float | None = None
    horizon_months: float = 60


@dataclass(frozen=True, eq=False)
class CumulativeIncidence(Result):
    groups: tuple[str, ...] = ()
    cause: str = ""
    curves: pl.DataFrame = field(default_factory=empty(_INCIDENCE))
    rates: pl.DataFrame = field(default_factory=empty({**_INCIDENCE, "at_risk": int, "reason": str}))
    risk_table: pl.DataFrame = field(default_factory=empty(_RISK_TABLE))
    gray: Test = field(default=Test("Gray's test", reason=_NO_PATIENTS))


def survival_curves(
    selection: Selection,
    by: Grouping | str | None,
    endpoint: str = "os",
    *,
    times: Sequence[float] = (24, 60),
    horizon_months: float = 60,
    risk_times: Sequence[float] | None = None,
    max_points: int | None = 300,
    stratify: bool = True,
    basis: Basis = "auto",
) -> SurvivalCurves:
    """Kaplan-Meier curves, rates at `times`, the mean restricted to the horizon, and log-rank tests."""
    check_months(*times, horizon_months)
    sample = Sample(selection, basis, endpoint)
    try:
        assigned = assign_groups(sample, by)
        groups = assigned.within(sample)
    except NotEstimable as error:
        return SurvivalCurves(sample.context(), str(error), horizon_months=horizon_months)
    sets = sample.risk_sets(stratify and not assigned.are_cohorts)
    members = {group: (sets.months.take(rows), sets.event.take(rows)) for group, rows in groups.rows().items()}
    curves = {group: kaplan_meier(*outcome) for group, outcome in members.items()}
    summaries = [_summary(curves[group], horizon_months) | {"group": group} for group in curves]
    for summary, outcome in zip(summaries, members.values(), strict=True):
        summary["follow_up"] = median_follow_up(*outcome)
    tests, follow_up = LogRank(sets, groups.codes), median_follow_up(sets.months, sets.event)
    pairs = tests.pairwise()
    names = [Categories(pairs[side].to_numpy(), groups.levels).series(side) for side in ("group", "versus")]
    ticks = _risk_times(sets.months) if risk_times is None else risk_times
    if len(sets.stratum_slots) > 1:
        sample.note("The curves pool the cohorts." + " The log-rank test compares within each." * (len(curves) > 1))
    return SurvivalCurves(
        sample.context(),
        groups=groups.levels,
        curves=stack({group: curve.steps(max_points) for group, curve in curves.items()}),
        censored=stack({group: curve.censor_marks(max_points and max_points // 2) for group, curve in curves.items()}),
        risk_table=stack({group: curve.risk_table(ticks) for group, curve in curves.items()}),
        summary=table(summaries, _SUMMARY),
        rates=stack({group: curve.at(times) for group, curve in curves.items()}),
        logrank=tests.overall(),
        trend=tests.trend(assigned.ranks(groups)) if assigned.ordered and len(curves) > 2 else None,
        pairwise=pairs.with_columns(names),
        follow_up_months=None if np.isnan(follow_up) else follow_up,
        horizon_months=horizon_months,
    )


def _summary(curve: Curve, horizon_months: float) -> dict[str, Any]:
    row: dict[str, Any] = {"n": curve.n, "events": curve.events, "reason": curve.beyond_follow_up(horizon_months)}
    estimates = {"median": curve.median()} | ({} if row["reason"] else {"rmst": curve.restricted_mean(horizon_months)})
    for name, estimate in estimates.items():
        row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return row


def _risk_times(months: Floats) -> list[float]:
    """At most nine round times."""
    longest = float(months.max())
    step = next((step for step in (1, 3, 6, 12, 24, 36, 60) if longest < 9 * step), 120 * (longest // 1080 + 1))
    return [float(step * tick) for tick in range(int(longest // step) + 1)]


def competing_causes(study: Study, endpoint: str) -> tuple[str, ...]:
    """The kinds of first event of an endpoint that has several."""
    variable = study.variables.get(f"{find_endpoint(study, endpoint)[0].name}_first_event")
    return variable.levels if variable and len(variable.levels) > 1 else ()


def cumulative_incidence(
    selection: Selection,
    by: Grouping | str | None,
    endpoint: str = "dfs",
    *,
    cause: str | None = None,
    times: Sequence[float] = (24, 60),
    risk_times: Sequence[float] | None = None,
    max_points: int | None = 300,
    stratify: bool = True,
    basis: Basis = "auto",
) -> CumulativeIncidence:
    """The incidence of one kind of first event, by default any but death, while the other kinds compete."""
    check_months(*times)
    sample = Sample(selection, basis, endpoint)
    try:
        name, competitor, is_wanted = _causes(sample, cause)
        assigned = assign_groups(sample, by)
        groups = assigned.within(sample)
    except NotEstimable as error:
        return CumulativeIncidence(sample.context(), str(error))
    sets = sample.risk_sets(stratify and not assigned.are_cohorts)
    wanted = is_wanted.take(sample.rows) & sets.event
    causes = {name: wanted, competitor: sets.event & ~wanted}
    fits = {
        group: {kind: aalen_johansen(sets.months[rows], sets.event[rows], own[rows]) for kind, own in causes.items()}
        for group, rows in groups.rows().items()
    }
    ticks = _risk_times(sets.months) if risk_times is None else risk_times
    return CumulativeIncidence(
        sample.context(),
        groups=groups.levels,
        cause=name,
        curves=stack(
            {g: stack({c: fit.steps(max_points) for c, fit in own.items()}, "cause") for g, own in fits.items()}
        ),
        rates=stack({g: stack({c: fit.at(times) for c, fit in own.items()}, "cause") for g, own in fits.items()}),
        risk_table=stack({group: own[name].event_free.risk_table(ticks) for group, own in fits.items()}),
        gray=gray_test(sets, wanted, groups.codes),
    )


def _causes(sample: Sample, cause: str | None) -> tuple[str, str, Flags]:
    """Names for the event of interest and for its competitors, and whose first event is of interest."""
    selection, endpoint = sample.selection, sample.endpoint_name
    kinds = competing_causes(selection.study, endpoint)
    wanted = [kind for kind in kinds if (kind.casefold() == cause.strip().casefold() if cause else kind != DEATH)]
    if kinds and not wanted:
        raise InputError(f"{endpoint} has no event '{cause}'. Use one of: {', '.join(kinds)}.")
    name = " or ".join(wanted)
    # Pooled cohorts may record recurrences in more or less detail.
    wanted = [kind for kind in kinds if any(includes(asked, kind) for asked in wanted)]
    vague = [kind for kind in kinds if kind not in wanted and any(includes(kind, asked) for asked in wanted)]
    others = [kind for kind in kinds if kind not in (*wanted, *vague)]
    if not others:
        raise NotEstimable("nothing competes: this needs an endpoint built from several events, one of them death")
    first, cohorts = columns.categories(selection, f"{endpoint}_first_event"), columns.categories(selection, "cohort")
    # Leaving out only those whose event is of unknown kind would lower the incidence, so their whole cohort goes.
    unknown = (first.codes < 0) | first.has(*vague)
    untold = cohorts.counts(sample.kept & columns.follow_up(selection, endpoint)[1] & unknown) > 0
    sample.keep(~untold[cohorts.codes], "the cohort does not say which event came first")
    return name, " or ".join(others), first.has(*wanted)
