"""Every value of R's results on RADCURE and HANCOCK, from studies made by `init` and `run`."""

import pytest

from hpvscope import open_study
from hpvscope.analysis.describe import distribution
from hpvscope.analysis.discrimination import compare_roc
from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.hazards import hazard_ratios, proportional_hazards
from hpvscope.analysis.survival import survival_curves
from hpvscope.analysis.thresholds import threshold_sweep
from hpvscope.analysis.trial import trial_outcomes

ADJUST = ["age", "sex", "pack_years"]


def close(expected):
    return None if expected is None else pytest.approx(expected, rel=1e-4, abs=0)


def assert_curves(result, expected):
    assert set(result.groups) == set(expected)
    for group, values in expected.items():
        summary = result.summary.filter(group=group).row(0, named=True)
        found = result.rates.filter(group=group).to_dict(as_series=False) | summary | {"rmst_60": summary["rmst"]}
        for name, value in values.items():
            assert found[name] == close(value), (group, name)


def assert_cox(result, expected):
    assert (result.method, result.context.n, result.events) == ("Cox", expected["n"], expected["events"])
    assert result.concordance.value == close(expected["concordance"])
    for name in ("hr", "low", "high", "p"):
        assert result.terms[name].to_list() == close([term[name] for term in expected["terms"]])


def test_radcure(radcure_study, expected):
    selection, expected = open_study(radcure_study).select(where=["site=oropharynx", "hpv=*"]), expected["radcure"]
    curves = survival_curves(selection, "hpv")
    assert_curves(curves, expected["km_by_hpv"])
    assert curves.logrank.statistic == close(expected["logrank_chi2"])
    assert curves.follow_up_months == close(expected["median_follow_up_reverse_km"])
    assert_cox(hazard_ratios(selection, "hpv", concordance=True), expected["cox_hpv"])
    assert_cox(hazard_ratios(selection, "hpv", adjust=ADJUST, concordance=True), expected["cox_adjusted"])
    checks = proportional_hazards(selection, "hpv", adjust=ADJUST).table
    assert checks["p"].to_list() == close(list(expected["schoenfeld_p_km_transform"].values()))


def test_radcure_trial_view(radcure_study, expected):
    tests = ["site=oropharynx", "histology=Squamous Cell Carcinoma", "hpv=positive"]
    selection, expected = open_study(radcure_study).select(where=tests), expected["radcure_clinical_rules"]
    assert len(selection) == expected["n"]
    assert dict(distribution(selection, "ajcc8_stage").table.select("label", "n").rows()) == expected["ajcc8_stage"]
    rate = trial_outcomes(selection, "hn002").rates.filter(group="meets").row(0, named=True)
    assert {name: rate[name.removesuffix("_24")] for name in expected["meets_hn002"]} == close(expected["meets_hn002"])


def test_hancock(hancock_study, expected):
    selection = open_study(hancock_study).select(where=["site=oropharynx", "p16=*", "cd3_z=*", "cd8_z=*"])
    expected = expected["hancock"]
    assert (len(selection), len(selection.where("p16=positive"))) == (expected["n"], expected["p16_positive"])
    compared = compare_roc(selection, ["cd8_z", "cd3_z"], "p16")
    for name, row in zip(("cd8", "cd3"), compared.aucs.select("low", "auc", "high").rows(), strict=True):
        assert row == close(expected[f"auc_{name}_low_value_high"])
    assert compared.pairs["p"].item() == close(expected["delong_paired_p"])
    tiers = survival_curves(selection, Grouping("cd8_z", Cut.parse("30,70")))
    assert_curves(tiers, expected["km_by_cd8_tier"])
    assert tiers.context.cutoffs == close(expected["cd8_percentiles_30_70"])
    assert tiers.logrank.statistic == close(expected["logrank_chi2_3_tiers"])
    halves = hazard_ratios(selection, Grouping("cd8_z", Cut.parse("median")), concordance=True)
    assert_cox(halves, expected["cox_cd8_above_median"])
    best = threshold_sweep(selection, "cd8_z").best
    assert [best.cut, best.statistic, best.p_corrected] == close(list(expected["best_cut_10_90"].values()))


def test_a_variable_that_gives_away_hpv_is_named_wherever_it_is_used(hancock_study):
    selection = open_study(hancock_study).select(where="site=oropharynx")
    for result in (survival_curves(selection, "grading"), hazard_ratios(selection, "age", adjust=["grading"])):
        assert any("gives away HPV status" in note for note in result.context.notes)
    assert not hazard_ratios(selection, "age").context.notes
