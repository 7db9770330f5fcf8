"""`hpvscope survival`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hpvscope.cli.analysis_options import BasisOption, CohortOption, JsonOption, WhereOption, listed, select
from hpvscope.cli.status import StudyArgument
from hpvscope.errors import InputError

if TYPE_CHECKING:
    from hpvscope.analysis.context import Result
    from hpvscope.analysis.grouping import Grouping
    from hpvscope.store.selection import Selection


def _option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


def survival(
    directory: StudyArgument,
    by: Annotated[str, _option("A category, or a number: per unit unless cut.", "VARIABLE")],
    cut: Annotated[str | None, _option("locked, median, percentiles (30,70) or values (=1.5).", "CUT", "--cut")] = None,
    where: WhereOption = None,
    adjust: Annotated[list[str] | None, _option("Adjust the Cox model for these.", "A,B")] = None,
    endpoint: Annotated[str, _option("An endpoint of study.toml.", "NAME")] = "os",
    as_json: JsonOption = False,
    cohort: CohortOption = None,
    basis: BasisOption = "auto",
    combine: Annotated[
        list[str] | None, _option("Top tier and this test, against the others.", "TEST", "--and")
    ] = None,
    tier: Annotated[str | None, _option("This tier or level, against the others.", "NAME")] = None,
    scale: Annotated[Literal["unit", "sd", "tier"], _option("What a hazard ratio is per.")] = "unit",
    firth: Annotated[Literal["auto", "always", "never"], _option("When to use Firth's penalty.")] = "auto",
    stratify: Annotated[bool, _option("Compare patients within their own cohort.")] = True,
    times: Annotated[str, _option("Give rates at these months.", "A,B")] = "24,60",
    horizon: Annotated[float, _option("For the restricted mean, ROC and calibration.", "MONTHS")] = 60,
    subgroups: Annotated[list[str] | None, _option("Add ratios by these, with interaction tests.", "A,B")] = None,
    added_value: Annotated[bool, _option("Add what --by adds to --adjust.", None, "--added-value")] = False,
    sweep: Annotated[bool, _option("Add the ratio at every cut, and the best cut.", None, "--sweep")] = False,
    incidence: Annotated[bool, _option("Add cumulative incidence; death competes.", None, "--incidence")] = False,
    cause: Annotated[str | None, _option("Add the cumulative incidence of this first event.", "EVENT")] = None,
    trial: Annotated[bool, _option("Add two-year rates beside trial benchmarks.", None, "--trial")] = False,
    time_roc: Annotated[bool, _option("Add the ROC curve at the horizon.", None, "--time-roc")] = False,
    worse: Annotated[Literal["higher", "lower"] | None, _option("Which values mean risk, for --time-roc.")] = None,
    calibration: Annotated[bool, _option("Add the calibration of predicted survival.", None, "--calibration")] = False,
    baseline: Annotated[bool, _option("Add a baseline table by group.", None, "--baseline")] = False,
) -> None:
    """Kaplan-Meier estimates, log-rank test and hazard ratios by any variable."""
    from hpvscope.analysis import describe, hazards, prognosis, thresholds
    from hpvscope.analysis.grouping import Cut, Grouping
    from hpvscope.analysis.patients import fix_cut
    from hpvscope.analysis.survival import cumulative_incidence, survival_curves
    from hpvscope.analysis.trial import trial_outcomes
    from hpvscope.cli.analysis_output import print_json, print_sections

    selection, months = select(directory, cohort, where), _months(times)
    grouping = Grouping(by, None if cut is None else Cut.parse(cut), tuple(combine or ()), tier)
    groups = None if selection.study.variables.find(by).kind == "number" and cut is None else grouping
    covariates = listed(adjust, selection)
    shared: dict[str, Any] = {"endpoint": endpoint, "basis": basis}
    compared: dict[str, Any] = shared | {"stratify": stratify}
    model: dict[str, Any] = compared | {"adjust": covariates, "scale": scale}

    curves = survival_curves(selection, groups, times=months, horizon_months=horizon, **compared)
    cox = hazards.hazard_ratios(selection, grouping, firth=firth, concordance=True, **model)
    if not groups:
        curves = replace(curves, logrank=_score_test(selection, grouping, compared))
    direction = None if worse is None else worse == "higher"
    further: dict[str, tuple[object, Any]] = {
        "by_cohort": (
            len(cox.context.cohorts) > 1 and "cohort" not in cox.terms["variable"],
            lambda: hazards.cohort_hazard_ratios(selection, grouping, firth=firth, **model),
        ),
        "proportional_hazards": (not cox.reason, lambda: hazards.proportional_hazards(selection, grouping, **model)),
        "subgroups": (
            subgroups,
            lambda: hazards.subgroup_hazard_ratios(
                selection, grouping, listed(subgroups, selection), firth=firth, **model
            ),
        ),
        "added_value": (
            added_value,
            lambda: hazards.added_value(selection, grouping, covariates, scale=scale, **compared),
        ),
        "sweep": (sweep, lambda: thresholds.threshold_sweep(selection, by, **compared)),
        "incidence": (
            incidence or cause,
            lambda: cumulative_incidence(selection, groups, cause=cause, times=months, **compared),
        ),
        "trial": (trial, lambda: trial_outcomes(selection, groups, **shared)),
        "time_roc": (
            time_roc,
            lambda: prognosis.time_roc(selection, by, months=horizon, higher_is_worse=direction, **shared),
        ),
        "calibration": (calibration, lambda: prognosis.calibration(selection, by, months=horizon, **shared)),
        "baseline": (
            baseline,
            lambda: describe.baseline_table(selection, groups and fix_cut(selection, groups, **shared), basis=basis),
        ),
    }
    sections: dict[str, Result] = {"kaplan_meier": curves, "cox": cox}
    sections |= {name: compute() for name, (asked, compute) in further.items() if asked}
    if as_json:
        headline = {"n": cox.context.n, "events": cox.events, "hazard_ratios": cox.terms, "reason": cox.reason}
        print_json(
            selection, headline | {"logrank_chi2": curves.logrank.statistic, "logrank_p": curves.logrank.p}, sections
        )
    else:
        print_sections(selection, sections)


def _score_test(selection: "Selection", marker: "Grouping", options: dict[str, Any]) -> Any:
    """What the log-rank test becomes for a number that is not cut."""
    from hpvscope.analysis.hazards import hazard_ratios
    from hpvscope.stats.results import Test

    alone = hazard_ratios(selection, marker, firth="never", **options)
    return alone.score_test or Test("Score (log-rank) test", reason=alone.reason)


def _months(typed: str) -> list[float]:
    try:
        return [float(part) for part in typed.split(",")]
    except ValueError:
        raise InputError(f"--times '{typed}' is not a list of months. Write one such as 24,60.") from None
