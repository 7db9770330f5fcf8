"""Applying the rules of `rules.py` to a cohort, once for each distinct combination of their inputs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from hpvscope.clinical import rules
from hpvscope.clinical.codes import code_table
from hpvscope.clinical.columns import Values
from hpvscope.clinical.notices import Notices
from hpvscope.clinical.standard import NOT_APPLICABLE, STANDARD

# A rule is derived where the cohort maps these, besides HPV status and the site.
_NEEDS = {
    "ajcc8_stage": ("t", "n"),
    "ajcc8_pathological_stage": ("pt", "positive_nodes"),
    "ang_risk": ("t", "n", "pack_years"),
    "hn002": ("t", "n", "pack_years"),
}
_UNCONVERTED_EDITION = "9"


def apply_rules(found: Mapping[str, Values], notices: Notices) -> dict[str, Values]:
    names = [name for name, needs in _NEEDS.items() if all(need in found for need in ("hpv", *needs))]
    if not names:
        return {}
    if "site" not in found:
        message = 'Stages and risk groups are derived only with a site. Map it, or write site = "oropharynx".'
        notices.add("clinical rules", message)
        return {}
    inputs, assumptions = _inputs(found)
    if "m" not in found and "t" in found:
        notices.add("clinical rules", 'The AJCC-8 clinical stage needs M. Map it, or write m = { value = "M0" }.')
    for assumption in assumptions:
        notices.add("clinical rules", assumption)
    distinct = inputs.unique()
    results = [_results(record) for record in distinct.iter_rows(named=True)]
    distinct = distinct.hstack(pl.DataFrame(results, schema=dict.fromkeys(_NEEDS, pl.String)))
    by_patient = inputs.join(distinct, on=inputs.columns, how="left", nulls_equal=True, maintain_order="left")
    note = "".join(f" {notices.cohort}: {assumption}" for assumption in assumptions)
    return {name: Values(replace(STANDARD[name], note=STANDARD[name].note + note), by_patient[name]) for name in names}


def _at_most(number: Values | None, limit: float) -> pl.Expr:
    if number is None:
        return pl.lit(None, pl.Boolean)
    low, high = (number.values if bound is None else bound for bound in (number.low, number.high))
    return pl.when(high <= limit).then(True).when(low > limit).then(False)


def _inputs(found: Mapping[str, Values]) -> tuple[pl.DataFrame, list[str]]:
    def given(name: str) -> pl.Expr:
        return pl.lit(found[name].values) if name in found else pl.lit(None, pl.String)

    assumptions = []
    if "p16" not in found:
        assumptions.append("HPV status stands in for p16, which is not given.")
    if "squamous" not in found:
        assumptions.append("Histology is not given, so tumors are taken to be invasive squamous carcinoma.")
    sites = code_table("sites")
    specific = {*sites["words"], *sites["codes"].values(), "other"} - set(sites["unspecific"])
    oropharynx = pl.when(given("site").is_in(specific)).then(given("site") == "oropharynx")
    in_situ = pl.coalesce(given("t"), given("pt")).eq_missing("Tis")
    inputs = pl.select(
        applies=oropharynx & (given("squamous") == "yes" if "squamous" in found else pl.lit(True)) & ~in_situ,
        p16=given("p16" if "p16" in found else "hpv") == "positive",
        hpv=given("hpv") == "positive",
        metastatic=given("m").str.starts_with("M1"),
        light_smoker=_at_most(found.get("pack_years"), rules.LIGHT_SMOKER_PACK_YEARS),
        many_nodes=~_at_most(found.get("positive_nodes"), rules.MOST_PN1_NODES),
    ).with_columns(given(name).alias(name) for name in ("t", "n", "pt", "edition"))
    subdivided = pl.col("applies") & pl.col("p16") & pl.col("n").is_in(["N2a", "N2b", "N2c"])
    if "edition" not in found and inputs.select(subdivided.any()).item():
        assumptions.append(
            "The edition is not given; N2a to N2c occur in p16-positive tumors, so it is read as AJCC 7."
        )
        inputs = inputs.with_columns(edition=pl.lit("7"))
    return inputs, assumptions


def _results(record: dict[str, Any]) -> dict[str, str | None]:
    if record["applies"] is False or record["edition"] == _UNCONVERTED_EDITION:
        return dict.fromkeys(_NEEDS, NOT_APPLICABLE)
    p16, hpv, light_smoker, metastatic, many_nodes = (
        rules.either(record[name]) for name in ("p16", "hpv", "light_smoker", "metastatic", "many_nodes")
    )
    t, n = rules.possible_t(record["t"]), rules.possible_n(record["n"], record["edition"])
    results = {
        "ajcc8_stage": rules.decide(rules.ajcc8_clinical, p16, t, n, metastatic),
        # A resection is staged as M0 unless a metastasis is recorded.
        "ajcc8_pathological_stage": rules.decide(
            rules.ajcc8_pathological, p16, rules.possible_t(record["pt"]), many_nodes, [bool(record["metastatic"])]
        ),
        "ang_risk": rules.decide(rules.ang_risk, hpv, light_smoker, t, n),
        "hn002": rules.decide(rules.hn002, p16, light_smoker, t, n, metastatic),
    }
    if record["applies"] is None:
        return {name: result if result == NOT_APPLICABLE else None for name, result in results.items()}
    return results
