import polars as pl
import pytest

from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.hazards import (
    added_value,
    cohort_hazard_ratios,
    hazard_ratios,
    proportional_hazards,
    subgroup_hazard_ratios,
)
from hpvscope.stats.results import Z_95
from tests.engine.analysis.studies import make_study
from tests.engine.stats.reference import PATIENTS, R, close

TIERS = Grouping("score", Cut.parse("30,70"))
CLINICAL = ["age", "sex", "stage"]


def assert_ratios(rows, expected):
    for column in ("hr", "low", "high", "p"):
        assert rows[column].to_list() == close(expected[column][: rows.height], 1e-4)


@pytest.mark.parametrize(
    ("name", "by", "options", "label"),
    [
        ("cox_stratified", "score", {"adjust": CLINICAL}, "Score, per unit"),
        ("cox", "score", {"adjust": CLINICAL, "stratify": False}, "Score, per unit"),
        ("cox_per_sd", "score", {"scale": "sd"}, f"Score, per SD ({PATIENTS['score'].std():.4g})"),
        ("cox_tiers", TIERS, {}, "Score: medium vs low"),
        ("cox_per_tier", TIERS, {"scale": "tier"}, "Score, per tier (low to high)"),
    ],
)
def test_each_scale_equals_r_and_is_labeled(everyone, name, by, options, label):
    result = hazard_ratios(everyone, by, concordance=True, **options)
    assert (result.method, result.terms["label"][0], result.terms.height) == ("Cox", label, len(R[name]["hr"]))
    assert_ratios(result.terms, R[name])
    assert result.concordance.value == close(R[name]["concordance"][0])
    assert proportional_hazards(everyone, by, **options).table["p"].to_list() == close(R[name]["zph"], 1e-4)


def test_each_level_counts_its_own_patients_and_its_reference(everyone):
    row = hazard_ratios(everyone, "stage").terms.row(1, named=True)
    third, first = PATIENTS.filter(stage="III")["os_event"], PATIENTS.filter(stage="I")["os_event"]
    assert (row["term"], row["reference"], row["n"], row["events"]) == ("stage=III", "I", len(third), third.sum())
    assert (row["reference_n"], row["reference_events"]) == (len(first), first.sum())


def test_cohorts_and_their_heterogeneity_equal_r(everyone):
    result = cohort_hazard_ratios(everyone, "score", adjust=["age"])
    for cohort, expected in R["cox_by_cohort"].items():
        assert_ratios(result.table.filter(stratum=cohort), expected)
    assert result.tests.select("chi2", "df").row(0) == (close(R["heterogeneity"]), 2)


def test_subgroups_keep_the_cut_offs_of_the_whole_and_equal_r(everyone):
    result = subgroup_hazard_ratios(everyone, TIERS, ["sex", "age"])
    for sex, expected in R["cox_by_sex"].items():
        assert_ratios(result.table.filter(stratum=sex), expected)
    assert result.tests.select("chi2", "df").row(0) == (close(R["interaction"]), 2)
    assert result.table.filter(subgroup="Age", term="score=high")["n"].sum() == 400


def test_added_value_equals_r(everyone):
    result, expected = added_value(everyone, "score", ["age", "stage"]), R["added"]
    assert (result.likelihood_ratio.statistic, result.likelihood_ratio.df) == (close(expected["chi2"]), 1)
    assert [result.clinical.value, result.combined.value] == close(expected["concordance"])
    assert result.change.high - result.change.value == close(Z_95 * expected["change_error"])


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    spared = ~pl.col("os_event") & (pl.col("age") < 50)
    patients = PATIENTS.with_columns(
        spared=pl.when(spared).then(pl.lit("yes")).otherwise(pl.lit("no")),
        p16=pl.col("hpv"),
        scanner=pl.col("cohort") + "-scanner",
        record=pl.int_range(pl.len()).cast(pl.String),
    )
    return make_study(tmp_path_factory.mktemp("awkward"), patients)


def test_a_group_without_events_gets_firth_and_says_so(awkward):
    result = hazard_ratios(awkward.select(), "spared", adjust=["score"])
    assert result.method == "Firth"
    assert 0 < result.terms["low"][0] < result.terms["hr"][0] < result.terms["high"][0] < 1
    assert any("Firth's penalty was used" in note for note in result.context.notes)


def test_without_firth_only_that_term_is_not_estimable(awkward):
    terms = hazard_ratios(awkward.select(), "spared", adjust=["score"], firth="never").terms
    assert terms["hr"].is_null().to_list() == [True, False]
    assert "no events" in terms["reason"][0]
    checks = proportional_hazards(awkward.select(), "spared", adjust=["score"]).table
    assert checks["p"].is_null().to_list() == [True, False, False]


def test_a_duplicate_variable_is_named(awkward):
    terms = hazard_ratios(awkward.select(), "hpv", adjust=["p16", "age"]).terms
    assert terms["hr"].is_null().to_list() == [True, True, False]
    assert "told apart from p16" in terms["reason"][0]


def test_a_variable_that_only_differs_between_cohorts_is_explained(awkward):
    assert "same cohort" in hazard_ratios(awkward.select(), "scanner").terms["reason"][0]
    assert hazard_ratios(awkward.select(), "cohort").terms["hr"].null_count() == 0


def test_an_identifier_as_covariate_is_refused_by_name(awkward):
    assert "Record has 400 values" in hazard_ratios(awkward.select(), "hpv", adjust=["record"]).reason


def test_a_subgroup_without_events_leaves_the_others_standing(awkward):
    result = subgroup_hazard_ratios(awkward.select(), "score", ["spared", "record", "sex"])
    assert result.table["reason"].to_list() == [None, "there are no events", None, None]
    assert result.tests["p"].is_null().to_list() == [True, True, False]


def test_the_penalty_alone_never_makes_a_group_without_events_look_worse(tmp_path):
    brief = ~pl.col("os_event") & (pl.col("os_months") < 8)
    patients = PATIENTS.with_columns(stage=pl.when(brief).then(pl.lit("IV")).otherwise("stage"))
    result = hazard_ratios(make_study(tmp_path, patients).select(), "stage")
    assert (result.method, result.terms["hr"].is_null().to_list()) == ("Firth", [False, False, True])
    assert "too little follow-up" in result.terms["reason"][2]
