"""Survival of the other patients with the same site, p16 status and risk group."""

import polars as pl

from hpvscope.analysis.survival import SurvivalCurves, survival_curves
from hpvscope.board.card import Peers
from hpvscope.board.facts import Row
from hpvscope.store.selection import Selection

MIN_PEERS = 10
_SHOWN_MONTHS = (0, 12, 24, 36, 48, 60)


def similar_patients(others: Selection, patient: Row) -> Peers:
    endpoints = [endpoint.name for endpoint in others.study.endpoints]
    if not endpoints:
        return Peers(summary="No curve: the study has no outcomes.")
    if not patient["site"]:
        return Peers(summary="No curve: this patient's site is not recorded.")
    test, description = _likeness(others, patient)
    endpoint = "os" if "os" in endpoints else endpoints[0]
    result = survival_curves(others.keep(test, description), None, endpoint, risk_times=_SHOWN_MONTHS, max_points=120)
    if result.reason or result.context.n < MIN_PEERS:
        return Peers(description=description, summary=f"No curve: fewer than {MIN_PEERS} such patients have follow-up.")
    return Peers(
        title=f"{result.context.endpoint} of patients like this one",
        description=description,
        summary=_summary(result),
        time_axis=result.context.time_axis,
        curve=result.curves.select("months", "survival", "low", "high").fill_nan(None).to_dict(as_series=False),
        at_risk=dict(result.risk_table.select("months", "at_risk").rows()),
    )


def _likeness(others: Selection, patient: Row) -> tuple[pl.Expr, str]:
    everyone = others.study.patients
    tested_cohorts = (
        everyone.select(pl.col("cohort").filter(pl.col("p16").is_not_null()).unique()).to_series().to_list()
    )
    p16 = pl.when(pl.col("cohort").is_in(tested_cohorts)).then("p16").otherwise("hpv")
    status = patient["p16" if patient["cohort"] in tested_cohorts else "hpv"]
    risk = patient.get("ang_risk")
    tests, words = [pl.col("site") == patient["site"]], [patient["site"].capitalize()]
    if status:
        tests.append(p16 == status)
        words.append(f"p16-{status}")
    if has_risk_group := risk in ("low", "intermediate", "high"):
        tests.append(pl.col("ang_risk") == risk)
        words.append(f"Ang 2010 {risk} risk")
    test = pl.all_horizontal(tests)
    sentences = [f"{', '.join(words)}; this patient left out."]
    if status and others.frame.select((test & pl.col("p16").is_null()).any()).item():
        sentences.append("HPV status stands in for p16 in cohorts without it.")
    if lacking := [name for name, known in (("p16 status", status), ("risk group", has_risk_group)) if not known]:
        sentences.append(f"Not matched on {' or '.join(lacking)}, which this patient lacks.")
    return test, " ".join(sentences)


def _summary(result: SurvivalCurves) -> str:
    rates = [
        f"{rate['months'] / 12:g} years {rate['survival']:.0%}"
        + (f" (95% CI {rate['low']:.0%} to {rate['high']:.0%})" if 0 < rate["survival"] < 1 else "")
        for rate in result.rates.iter_rows(named=True)
        if not rate["reason"]
    ]
    return "; ".join([f"{result.context.n:,} patients, {result.summary['events'][0]:,} events", *rates]) + "."
