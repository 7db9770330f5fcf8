"""Who enters an analysis, and what the result says about it."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.analysis.context import Exclusion
from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.hazards import hazard_ratios, subgroup_hazard_ratios
from hpvscope.analysis.patients import fix_cut, group_patients, panels
from hpvscope.analysis.survival import survival_curves
from hpvscope.errors import InputError
from tests.engine.analysis.studies import make_study
from tests.engine.stats.reference import PATIENTS

MEDIAN, LOCKED = Cut.parse("median"), Cut.parse("locked")


def count(**equal):
    return PATIENTS.filter(**equal).height


def test_by_default_only_validation_cohorts_are_used(everyone):
    context = hazard_ratios(everyone, "risk").context
    assert (context.basis, context.cohorts) == ("external", ("B", "C"))
    assert context.excluded == (Exclusion("in a cohort that Risk was fitted on", count(cohort="A")),)
    assert not any("approximate" in note for note in context.notes)
    assert any("outside its model's population" in note for note in context.notes)


def test_a_training_cohort_alone_gives_its_models_population_however_small(study):
    selection = study.select("A", "score<0.5")
    context = hazard_ratios(selection, "risk").context
    assert (context.basis, context.n) == ("out_of_fold", len(selection.where("hpv=positive")))
    assert context.n < context.excluded[0].n


def test_splitting_by_a_fitted_marker_keeps_one_basis(everyone):
    assert subgroup_hazard_ratios(everyone, "age", ["risk"]).context.cohorts == ("B", "C")
    assert sum(map(len, panels(everyone, "risk").values())) == 400 - count(cohort="A")


def test_mixed_staging_editions_are_pointed_out(tmp_path):
    study = make_study(
        tmp_path, PATIENTS.with_columns(edition=pl.col("cohort").replace({"A": "7", "B": "8", "C": "8"}))
    )
    assert "editions 7 and 8" in hazard_ratios(study.select(), "age", adjust=["stage"]).context.notes[0]
    assert not hazard_ratios(study.select("B"), "stage").context.notes


@pytest.mark.parametrize(("basis", "n"), [("out_of_fold", count(cohort="A", hpv="positive")), ("pooled", 400)])
def test_out_of_fold_scores_on_request_are_marked_approximate(everyone, basis, n):
    context = hazard_ratios(everyone, "risk", basis=basis).context
    assert (context.n, context.basis) == (n, basis)
    assert any("approximate" in note for note in context.notes)


@pytest.mark.parametrize(
    "request_", [{"by": "age", "adjust": ["risk"]}, {"by": "risk_tier"}, {"by": Grouping("sex", None, ("risk>0",))}]
)
def test_no_route_to_a_fitted_marker_mixes_the_bases(everyone, request_):
    assert hazard_ratios(everyone, **request_).context.cohorts == ("B", "C")


def test_locked_tiers_leave_out_those_outside_the_population(study):
    context = survival_curves(study.select("B"), Grouping("risk", LOCKED)).context
    assert (context.cutoff, context.cutoffs) == ("locked", (0.0,))
    assert context.excluded == (Exclusion("Risk: not HPV-positive", count(cohort="B", hpv="negative")),)
    assert context.caption().endswith("External scores. Locked cut-off 0. Simulated data.")


def test_the_same_value_typed_is_exploratory(study):
    context = survival_curves(study.select("B"), Grouping("risk", Cut.parse("=0"))).context
    assert (context.cutoff, context.n) == ("exploratory", count(cohort="B"))


def test_endpoints_with_different_origins_are_not_pooled(tmp_path):
    study = make_study(tmp_path, origins={"B": "surgery"})
    context = survival_curves(study.select(), "hpv").context
    assert (context.cohorts, context.time_axis) == (("A", "C"), "Months from diagnosis")
    assert "from surgery" in context.excluded[0].reason
    assert survival_curves(panels(study.select())["B"], "hpv").context.time_axis == "Months from surgery"


def test_missing_values_are_counted_by_cause_and_do_not_move_the_cut(tmp_path):
    row = pl.int_range(pl.len())
    holes = PATIENTS.with_columns(
        os_event=pl.when(row >= 10).then("os_event"),
        score=pl.when(row >= 15).then("score"),
        age=pl.when(row >= 35).then("age").otherwise(float("nan")),
        stage=pl.when(row >= 7).then("stage").otherwise(pl.lit("not applicable")),
    )
    everyone, halves = make_study(tmp_path, holes).select(), Grouping("score", MEDIAN)
    context = hazard_ratios(everyone, halves, adjust=["age"]).context
    assert [(left.reason.split(":")[0], left.n) for left in context.excluded] == [
        ("Survival", 10),
        ("Score", 5),
        ("Age", 20),
    ]
    assert context.cutoffs == survival_curves(everyone, halves).context.cutoffs == (holes["score"].median(),)
    assert group_patients(everyone, "stage").context.excluded == (Exclusion("Stage: not applicable", 7),)


def test_a_tie_with_a_cut_off_is_low_of_two_and_medium_of_three(everyone):
    for cut, expected in (
        ("=60", {59: "low", 60: "low", 61: "high"}),
        ("=59,60", {58: "low", 59: "medium", 60: "medium", 61: "high"}),
    ):
        groups = dict(group_patients(everyone, Grouping("age", Cut.parse(cut))).table.select("value", "group").rows())
        assert {age: groups[age] for age in expected} == expected


def test_a_combination_is_compared_with_everyone_else(everyone):
    listed = group_patients(everyone, Grouping("score", Cut.parse("30,70"), ("hpv=positive",)), "os").table
    inside = (PATIENTS["score"] > PATIENTS["score"].quantile(0.7, "linear")) & (PATIENTS["hpv"] == "positive")
    assert listed.sort("patient_id")["group"].to_list() == [
        "high and Hpv is positive" if i else "others" for i in inside
    ]
    assert listed.sort("patient_id")["months"].equals(PATIENTS["os_months"])


def test_panels_share_a_fixed_cut(everyone):
    fixed = fix_cut(everyone, Grouping("score", MEDIAN), "os")
    parts = [survival_curves(part, fixed).context for part in panels(everyone, "age").values()]
    assert {context.cutoffs for context in parts} == {(PATIENTS["score"].median(),)}
    assert [context.n for context in parts] == [
        (PATIENTS["age"] <= PATIENTS["age"].median()).sum(),
        (PATIENTS["age"] > PATIENTS["age"].median()).sum(),
    ]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=2))
def test_a_cut_survives_being_written(values):
    assert Cut.parse(str(Cut("value", tuple(values)))) == Cut("value", tuple(values))


@pytest.mark.parametrize("text", ["", "best", "0", "100", "10,20,30", "=nan", "=", "30;70"])
def test_a_bad_cut_says_how_to_write_one(text):
    with pytest.raises(InputError, match="30,70"):
        Cut.parse(text)


@pytest.mark.parametrize(
    ("by", "options", "message"),
    [
        ("age", {}, "Give a cut"),
        ("os_event", {}, "part of the outcome"),
        (Grouping("age", LOCKED), {}, "no locked cut-off"),
        (Grouping("sex", MEDIAN), {}, "not a number"),
        (Grouping("stage", tier="V"), {}, "no group 'V'"),
        ("sex", {"endpoint": "pfs"}, "Use one of: os"),
        ("sex", {"times": [-1]}, "above zero"),
        ("sex", {"basis": "both"}, "not a choice"),
    ],
)
def test_impossible_requests_name_the_remedy(everyone, by, options, message):
    with pytest.raises(InputError, match=message):
        survival_curves(everyone, by, **options)
