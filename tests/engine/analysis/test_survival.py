import numpy as np
import polars as pl
import pytest

from hpvscope.analysis.grouping import Cut, Grouping
from hpvscope.analysis.prognosis import calibration, time_roc
from hpvscope.analysis.survival import competing_causes, cumulative_incidence, survival_curves
from hpvscope.analysis.thresholds import threshold_sweep
from hpvscope.analysis.trial import trial_outcomes
from hpvscope.errors import InputError
from hpvscope.store.schema import ModelRecord
from hpvscope.variables import Endpoint
from tests.engine.analysis.studies import make_study
from tests.engine.stats.reference import PATIENTS, TIMES, R, close


def test_curves_are_keyed_by_group_and_equal_r(everyone):
    result = survival_curves(everyone, "stage", times=TIMES, stratify=False)
    assert result.groups == ("I", "II", "III")
    for stage, expected in R["km"].items():
        assert result.rates.filter(group=stage)["survival"].to_list() == close(expected["survival"])
        assert result.risk_table.filter(group=stage, months=24)["at_risk"].item() == expected["at_risk"][1]
        summary = result.summary.filter(group=stage)
        assert [summary["median"].item(), summary["rmst"].item()] == close([expected["median"][0], expected["rmst"][0]])
    assert [result.logrank.statistic, result.trend.statistic] == close([R["logrank"], R["trend"]])
    assert result.pairwise.select("group", "versus").rows() == [("II", "I"), ("III", "I"), ("III", "II")]
    assert result.follow_up_months == R["follow_up"]


def test_pooled_cohorts_are_strata_unless_they_are_the_groups(everyone):
    assert survival_curves(everyone, "stage").logrank.statistic == close(R["logrank_stratified"])
    by_cohort = survival_curves(everyone, "cohort")
    assert (by_cohort.logrank.name, by_cohort.logrank.df, by_cohort.trend) == ("Log-rank", 2, None)


def test_one_group_and_a_late_horizon_leave_the_curve_standing(everyone):
    result = survival_curves(everyone, Grouping("score", Cut.parse("=99")), times=[24, 500], horizon_months=500)
    assert (result.reason, result.groups, result.logrank.reason) == (None, ("low",), "there is only one group")
    assert result.rates["survival"].is_null().to_list() == [False, True]
    assert "past the longest follow-up" in result.summary["reason"].item()
    assert result.summary["median"].item() > 0


def test_incidence_equals_r(everyone):
    result = cumulative_incidence(everyone, "stage", "os", times=TIMES)
    assert competing_causes(everyone.study, "os") == ("death", "distant", "local")
    assert result.rates.filter(cause="distant or local")["incidence"].to_list() == close(
        np.ravel(R["incidence"]["est"][:3])
    )
    assert result.rates.filter(cause="death")["incidence"].to_list() == close(np.ravel(R["incidence"]["est"][3:]))
    assert result.gray.statistic == close(R["incidence"]["gray_stratified"])
    assert cumulative_incidence(everyone, None, "os", cause="Local").rates["cause"].unique().sort().to_list() == [
        "death or distant",
        "local",
    ]


def test_a_cohort_without_kinds_of_event_is_left_out_whole(tmp_path):
    patients = PATIENTS.with_columns(os_first_event=pl.when(pl.col("cohort") != "C").then("os_first_event"))
    assert cumulative_incidence(make_study(tmp_path, patients).select(), None, "os").context.cohorts == ("A", "B")


def test_a_recurrence_of_unstated_place_competes_with_no_recurrence(tmp_path, everyone):
    kind = pl.col("os_first_event")
    placed = kind.replace({"local": "local recurrence", "distant": "distant recurrence"})
    plain = kind.replace({"local": "recurrence", "distant": "recurrence"})
    patients = PATIENTS.with_columns(os_first_event=pl.when(cohort="C").then(plain).otherwise(placed))
    mixed = make_study(tmp_path, patients).select()
    for cause, same_as in {
        "recurrence": cumulative_incidence(everyone, None, "os"),
        "local recurrence": cumulative_incidence(everyone.where("cohort!=C"), None, "os", cause="local"),
    }.items():
        result = cumulative_incidence(mixed, None, "os", cause=cause)
        assert result.rates["incidence"].to_list() == same_as.rates["incidence"].to_list()


def test_trial_view_has_rates_difference_treatment_and_no_verdict(tmp_path, everyone):
    patients = PATIENTS.with_columns(treatment=pl.when(pl.col("age") > 60).then(pl.lit("radiotherapy")))
    selection = make_study(tmp_path, patients, endpoint="dfs").select()
    result, rates = trial_outcomes(selection, "stage"), [km["survival"][1] for km in R["km"].values()]
    assert result.rates["survival"].to_list() == close(rates)
    assert result.differences.filter(group="III", versus="I")["difference"].item() == close(rates[2] - rates[0])
    older = (PATIENTS.filter(stage="I")["age"] > 60).mean()
    given = dict(result.treatments.filter(group="I").select("treatment", "share").rows())
    assert given == pytest.approx({"radiotherapy": older, "not recorded": 1 - older})
    assert result.benchmarks["survival"].to_list() == [0.85, 0.981]
    assert "do not show that less treatment is safe" in result.caution
    assert trial_outcomes(selection, None, months=60).benchmarks.is_empty()
    assert trial_outcomes(everyone, None, "os").benchmarks.is_empty()


def test_sweep_equals_maxstat_and_is_exploratory(everyone):
    result = threshold_sweep(everyone, "score", cuts=50, stratify=False)
    assert [result.best.cut, result.best.p_corrected] == close([R["best_cut"]["cut"], R["best_cut"]["p"]])
    assert (result.table.height, result.context.cutoff) == (50, "exploratory")
    assert threshold_sweep(everyone, "risk").locked == (0.0,)


def test_time_roc_never_picks_its_direction_from_the_data(everyone):
    area = R["time_auc"]["value"]
    assert time_roc(everyone, "score", months=36, higher_is_worse=False).auc.value == close(area)
    assert time_roc(everyone, "score", months=36).auc.value == close(1 - area)
    assert time_roc(everyone, "score", months=500).reason == "no patient is followed past 500 months"


def test_true_probabilities_are_calibrated_despite_censoring(tmp_path, everyone):
    rng = np.random.default_rng(0)
    survival = rng.uniform(0.2, 0.9, 10_000)
    failure, censoring = rng.exponential(-60 / np.log(survival)), rng.uniform(0, 150, len(survival))
    columns = {"survival_5y": survival, "os_months": np.minimum(failure, censoring), "os_event": failure < censoring}
    result = calibration(make_study(tmp_path, pl.DataFrame(columns | {"cohort": "A"})).select(), bins=5)
    assert result.table["n"].to_list() == [2000] * 5
    assert result.table["observed"].to_list() == pytest.approx(result.table["predicted"].to_list(), abs=0.03)
    assert result.observed.low < result.predicted < result.observed.high
    with pytest.raises(InputError, match="not a probability"):
        calibration(everyone, "score")


def test_five_year_survival_is_calibrated_only_against_what_it_predicts(tmp_path):
    study = make_study(tmp_path, PATIENTS.with_columns(survival_5y=0.5, dfs_months="os_months", dfs_event="os_event"))
    study.endpoints.append(Endpoint("A", "dfs", "Disease-free survival", "diagnosis", "recurrence or death"))
    study.models["multitask"] = ModelRecord("multitask", "fitted", details={"endpoint": "Survival"})
    assert calibration(study.select()).predicted == 0.5
    for other in ({"months": 24}, {"endpoint": "dfs"}):
        assert "predicts survival at 60 months" in calibration(study.select(), **other).reason
