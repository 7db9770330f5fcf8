"""For trial designers: each risk group's two-year outcome, beside published benchmarks. Nothing passes or fails."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import polars as pl

from hpvscope.analysis import columns
from hpvscope.analysis.columns import Categories
from hpvscope.analysis.context import Basis, Result, empty
from hpvscope.analysis.grouping import Grouping
from hpvscope.analysis.groups import assign_groups
from hpvscope.analysis.sample import Sample, check_months
from hpvscope.analysis.survival import RATES
from hpvscope.errors import NotEstimable
from hpvscope.stats.kaplan_meier import Curve, kaplan_meier, rate_difference
from hpvscope.stats.results import INTERVAL, Schema, table
from hpvscope.store.selection import Selection

CAUTION = "These are outcomes under the treatment given. They do not show that less treatment is safe."
_RATES: Schema = {"group": str, "n": int, "events": int, **RATES}
_DIFFERENCES: Schema = {"group": str, "versus": str, "difference": float, **INTERVAL, "p": float, "reason": str}
_TREATMENTS: Schema = {"group": str, "treatment": str, "n": int, "share": float}
_BENCHMARK: Schema = {"name": str, "survival": float, "description": str, "source": str}
_BENCHMARK_MONTHS = 24
_BENCHMARK_ENDPOINTS = ("dfs", "pfs", "rfs", "efs")
_BENCHMARKS = (
    {
        "name": "NRG-HN002 historical rate",
        "survival": 0.85,
        "description": "Two-year progression-free survival that NRG-HN002 took as its null hypothesis.",
        "source": "Yom et al., J Clin Oncol 2021",
    },
    {
        "name": "NRG-HN005 standard arm",
        "survival": 0.981,
        "description": "Two-year progression-free survival under standard treatment, with the same criteria. "
        "Both reduced-dose arms failed to show non-inferiority.",
        "source": "Yom et al., ASTRO 2024, doi:10.1016/j.ijrobp.2024.08.014",
    },
)


@dataclass(frozen=True, eq=False)
class TrialOutcomes(Result):
    rates: pl.DataFrame = field(default_factory=empty(_RATES))
    differences: pl.DataFrame = field(default_factory=empty(_DIFFERENCES))
    treatments: pl.DataFrame = field(default_factory=empty(_TREATMENTS))
    benchmarks: pl.DataFrame = field(default_factory=empty(_BENCHMARK))
    caution: str = CAUTION


def trial_outcomes(
    selection: Selection,
    by: Grouping | str | None,
    endpoint: str = "dfs",
    *,
    months: float = _BENCHMARK_MONTHS,
    treatment: str = "treatment",
    basis: Basis = "auto",
) -> TrialOutcomes:
    check_months(months)
    sample = Sample(selection, basis, endpoint)
    column = treatment if treatment == "treatment" else sample.variables.find(treatment).name
    try:
        groups = assign_groups(sample, by).within(sample)
    except NotEstimable as error:
        return TrialOutcomes(sample.context(), str(error))
    (times, event), members = sample.outcome(), groups.rows()
    curves = {group: kaplan_meier(times[rows], event[rows]) for group, rows in members.items()}
    rates = (
        curve.at([months]).row(0, named=True) | {"group": group, "n": curve.n, "events": curve.events}
        for group, curve in curves.items()
    )
    differences = (
        {"group": group, "versus": versus} | _difference(curves[group], curves[versus], months)
        for versus, group in combinations(curves, 2)
    )
    given = columns.categories(selection, column).take(sample.rows)
    treatments = (row | {"group": group} for group, rows in members.items() for row in _treatments(given.take(rows)))
    comparable = months == _BENCHMARK_MONTHS and sample.endpoint_name in _BENCHMARK_ENDPOINTS
    sample.note(
        "The benchmarks are for p16-positive oropharyngeal cancer that meets the NRG-HN002 criteria, in trial patients."
        if comparable
        else "The trial benchmarks are for two-year progression-free survival, so they are not shown here."
    )
    return TrialOutcomes(
        sample.context(),
        rates=table(rates, _RATES),
        differences=table(differences, _DIFFERENCES),
        treatments=table(treatments, _TREATMENTS),
        benchmarks=table(_BENCHMARKS if comparable else (), _BENCHMARK),
    )


def _difference(curve: Curve, versus: Curve, months: float) -> dict[str, Any]:
    try:
        difference, p = rate_difference(curve, versus, months)
    except NotEstimable as error:
        return {"reason": str(error)}
    return difference.row("difference") | {"p": p}


def _treatments(given: Categories) -> list[dict[str, Any]]:
    counts = dict(zip(given.levels, given.counts().tolist(), strict=True))
    counts["not recorded"] = counts.get("not recorded", 0) + int((given.codes < 0).sum())
    return [{"treatment": name, "n": n, "share": n / len(given.codes)} for name, n in counts.items() if n]
