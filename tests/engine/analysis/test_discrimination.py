import numpy as np
import polars as pl
import pytest

from hpvscope.analysis.discrimination import classify, compare_roc, roc_curve
from hpvscope.analysis.raters import rater_agreement, score_by_votes
from hpvscope.errors import InputError
from tests.engine.analysis.studies import make_study
from tests.engine.stats.reference import PATIENTS, R, close


def test_areas_and_their_comparison_equal_r(everyone):
    area = roc_curve(everyone, "score", "HPV").auc
    assert [area.low, area.value, area.high] == close(R["auc"]["score"])
    compared = compare_roc(everyone, ["score", "other"])
    assert compared.aucs["auc"].to_list() == close([R["auc"][name][1] for name in ("score", "other")])
    assert compared.pairs["p"].item() == close(R["paired"]["p"])


def test_truth_may_be_a_test_and_the_direction_is_never_flipped(everyone):
    result = roc_curve(everyone, "score", "hpv=negative")
    assert result.auc.value == close(1 - R["auc"]["score"][1])
    assert "below 0.5" in result.context.notes[0]


@pytest.mark.parametrize(("truth", "message"), [("stage", "stage=III"), ("age", "age>10"), ("hvp", "no variable")])
def test_an_unclear_truth_is_refused(everyone, truth, message):
    with pytest.raises(InputError, match=message):
        roc_curve(everyone, "score", truth)


def test_one_threshold_gives_the_metrics_the_counts_and_the_misclassified(everyone):
    result = classify(everyone, "score", "=0.5")
    assert [result.sensitivity, result.specificity] == close(
        [R["accuracy"][m][0] for m in ("sensitivity", "specificity")]
    )
    missed = PATIENTS.with_row_index().filter(pl.col("score") <= 0.5, hpv="positive")
    assert result.confusion.filter(truth="positive", call="negative")["n"].item() == missed.height
    assert sorted(result.misclassified.filter(truth="positive")["patient_id"].cast(int)) == missed["index"].to_list()
    assert (result.misclassified["value"] - 0.5).abs().is_sorted(descending=True)
    assert result.context.cutoff == "exploratory"


def test_pathologists_points_kappa_and_votes(everyone):
    result = rater_agreement(everyone)
    assert result.kappa.value == close(np.mean(R["kappa"]))
    assert result.points["sensitivity"][1] == (PATIENTS.filter(hpv="positive")["pathologist_b"] == "positive").mean()
    votes = score_by_votes(everyone, "score")
    assert votes.test.p == close(R["votes_p"])
    assert votes.table["votes"].to_list() == [0, 1, 2, 3]


def test_a_rater_who_skipped_cases_is_judged_on_the_rest(tmp_path):
    patients = PATIENTS.with_columns(pathologist_a=pl.when(pl.col("cohort") == "A").then("pathologist_a"))
    study, in_a = make_study(tmp_path, patients), PATIENTS.filter(cohort="A").height
    result = rater_agreement(study.select())
    assert (result.points["n"].to_list(), result.kappa_n) == ([in_a, 400, 400], in_a)
    assert rater_agreement(study.select("B")).pairs.height == 1


def test_points_drawn_on_a_curve_cover_its_patients(everyone):
    assert rater_agreement(everyone, marker="risk").points["n"][0] == roc_curve(everyone, "risk").context.n < 400
