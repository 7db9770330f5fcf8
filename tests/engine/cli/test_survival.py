import json

import pytest

from tests.commands import hpvscope
from tests.engine.analysis.studies import SCORE, SCORE_TIER, make_study, with_fitted_marker
from tests.engine.stats.reference import R, close


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    make_study(folder, with_fitted_marker(), [SCORE, SCORE_TIER])
    return folder


def as_json(*arguments):
    return json.loads(hpvscope(*arguments, "--json"), parse_constant=pytest.fail)


def test_a_number_is_per_unit_and_comes_first(folder):
    found = as_json("survival", folder, "--by", "score", "--adjust", "age, sex", "--adjust", "stage", "--added-value")
    assert [row["term"] for row in found["hazard_ratios"]] == ["score", "age", "sex", "stage=II", "stage=III"]
    assert [row["hr"] for row in found["hazard_ratios"]] == close(R["cox_stratified"]["hr"])
    assert (found["n"], found["simulated"], len(found["by_cohort"]["table"])) == (400, True, 3)
    assert found["logrank_chi2"] == close(R["score_test"])
    assert found["added_value"]["change"]["value"] > 0


def test_every_further_analysis_prints(folder):
    further = ("--sweep", "--incidence", "--trial", "--time-roc", "--baseline", "--subgroups", "sex", "--times", "500")
    text = hpvscope("survival", folder, "--by", "risk", "--cut", "locked", *further)
    for expected in (
        "SIMULATED",
        "Locked cut-off 0",
        "External scores",
        "Risk: high vs low",
        "Gray's test",
        "Best cut",
    ):
        assert expected in text
    assert "less treatment is safe" in text
    assert "not estimable: 500 months is past the longest follow-up" in text


def test_one_group_is_not_estimable_but_keeps_its_curve(folder):
    found = as_json("survival", folder, "--by", "stage", "--where", "stage=ii", "--times", "12,24,60")
    assert (found["hazard_ratios"], found["logrank_chi2"], found["reason"]) == (
        [],
        None,
        "there is only one group (II)",
    )
    assert [row["survival"] for row in found["kaplan_meier"]["rates"]] == close(R["km"]["II"]["survival"])


def test_roc_with_every_option(folder):
    arguments = ("roc", folder, "--marker", "score", "--truth", "hpv", "--cut", "=0.5", "--compare", "other")
    found = as_json(*arguments)
    assert [found["n"], found["low"], found["auc"], found["high"]] == close([400, *R["auc"]["score"]])
    assert found["comparison"]["pairs"][0]["p"] == close(R["paired"]["p"])
    text = hpvscope(*arguments, "--pathologists", "--by-cohort")
    assert all(expected in text for expected in ("Light's kappa", "Cohort B", "Exploratory cut-off 0.5", "Sensitivity"))


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--by", "agee"), "Did you mean age"), (("--by", "sex", "--where", "age>200"), "after 'Age above 200'")],
)
def test_bad_input_names_the_remedy(folder, options, message):
    assert message in hpvscope("survival", folder, *options, fails=True)
