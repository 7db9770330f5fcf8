import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from hpvscope.demo.registry import PLANTED_GROUPS, simulate_registry
from hpvscope.errors import InputError, NotEstimable
from hpvscope.multitask.comparison import METHODS, brier_tables, importance
from hpvscope.pipeline.stages import multitask, multitask_study
from tests.engine.multitask.stage_inputs import registry, stage_inputs

QUICK = {"task": "site", "lambda1": [3], "lambda2": [0.01]}


def hospital(n, seed):
    patients = registry(10 * n, seed).filter(site="oropharynx").head(n)
    return patients.drop("site_code", "race", "grade", "tumor_size_mm", "histology")


def values(result):
    return result.markers[0].values


def test_the_registry_is_seeded():
    assert_frame_equal(simulate_registry(500, 3), simulate_registry(500, 3))
    assert not simulate_registry(500, 3).equals(simulate_registry(500, 4))


def test_training_patients_are_out_of_fold_and_the_rest_external(tmp_path):
    training = {
        "Registry": registry(1500),
        "Slides": hospital(80, 1),
        "Ages": hospital(40, 2).select(pl.nth(0, 1, 2, -1, -2)),
    }
    new = hospital(30, 3).drop("os_months", "os_event")
    result = multitask.run(stage_inputs(tmp_path, training, {"New": new}, lambda1=[3], lambda2=[0.01]))
    scores = values(result)
    assert scores["value"].is_between(0.001, 0.999).fill_null(False).all()
    assert dict(scores.select("cohort", "basis").unique().rows()) == {
        "Registry": "out_of_fold",
        "Slides": "out_of_fold",
        "Ages": "external",
        "New": "external",
    }
    assert scores.filter(cohort="Ages")["flag"].str.contains("imputed").all()
    assert result.tables["mtl_predictions"].filter(cohort="New")["imputed"].str.contains("race").all()
    assert result.tables["mtl_groupings"].select("n_tasks", "n", "main").rows() == [
        (10, 1580, True),
        (6, 1580, False),
        (2, 1580, False),
    ]


def test_no_patients_predictors_or_outcome_reach_their_own_model(tmp_path):
    patients = registry(600)
    before = multitask.run(stage_inputs(tmp_path, {"A": patients}, task="site")).tables["mtl_predictions"]
    # Within their stratum, so that the folds stay as they are.
    in_fold = pl.lit(before["fold"] == 0)
    earlier = pl.when(in_fold & (pl.col("os_months") < 60)).then(pl.col("os_months") / 9).otherwise("os_months")
    changed = patients.with_columns(os_months=earlier)
    after = multitask.run(stage_inputs(tmp_path, {"A": changed}, task="site")).tables["mtl_predictions"]
    same = before["survival_5y"] == after["survival_5y"]
    assert same.equals(before["fold"] == 0)


def test_validation_patients_change_nobody_elses_score(tmp_path):
    training, others = {"A": registry(600)}, hospital(20, 1).with_columns(smoking=None)
    odd = hospital(1, 2).with_columns(patient_id=pl.lit("Z"), age=200.0, smoking=pl.lit("pipe"), site=pl.lit("ear"))
    before = values(multitask.run(stage_inputs(tmp_path / "a", training, {"B": others}, **QUICK)))
    more = {"B": pl.concat([others, odd], how="vertical_relaxed")}
    after = values(multitask.run(stage_inputs(tmp_path / "b", training, more, **QUICK)))
    assert_frame_equal(before, after.head(-1), abs_tol=1e-12)
    assert after["reason"][-1] == "No training patient belongs to 'ear'."


def test_tasks_that_cannot_be_fitted_are_left_out_with_the_reason(tmp_path):
    site = pl.col("site")
    patients = registry(900).filter((site != "penis") | (pl.int_range(pl.len()).over("site") < 12))
    patients = patients.with_columns(
        os_months=pl.when(site == "anus").then(pl.col("os_months").clip(0, 50)).otherwise("os_months"),
        os_event=pl.col("os_event") & (site != "vulva"),
    )
    result = multitask.run(stage_inputs(tmp_path, {"A": patients}, **QUICK))
    reasons = dict(result.tables["mtl_tasks"].select("task", "reason").drop_nulls().rows())
    assert reasons == {
        "penis": "Too few patients (12; 30 are needed).",
        "anus": "Too few five-year survivors (0; 5 are needed).",
        "vulva": "Too few deaths within five years (0; 5 are needed).",
    }
    assert values(result)["value"].is_null().equals(patients["site"].is_in(list(reasons)))
    assert values(result)["reason"].is_null().equals(values(result)["value"].is_not_null())
    assert result.tables["mtl_task_relations"].height == 3 * 3


def test_short_follow_up_fits_nothing_and_says_why(tmp_path):
    inputs = stage_inputs(tmp_path, {"A": registry(400).with_columns(pl.col("os_months").clip(0, 40))}, **QUICK)
    result = multitask.run(inputs)
    assert not result.markers
    assert "five-year survivors" in result.models[0].reason
    assert not multitask_study.run(inputs).tables
    with pytest.raises(NotEstimable, match="no training cohort"):
        multitask.run(stage_inputs(tmp_path, {}, {"A": registry(100)}))


def test_one_task_and_the_smallest_allowed_task_go_through_the_study(tmp_path):
    tiny = registry(10).drop("site", "site_code").with_columns(os_months=pl.Series([10.0, 70] * 5), os_event=True)
    inputs = stage_inputs(tmp_path, {"A": tiny}, min_task_size=10, splits=3, test_share=0.5)
    assert values(multitask.run(inputs))["value"].null_count() == 0
    assert multitask_study.run(inputs).tables["mtl_brier"]["brier"].is_between(0, 1).all()


def test_the_published_objective_and_scaling_give_a_useful_model(tmp_path):
    published = {"loss": "task_mean", "scaling": "per_task", "shared_coefficients": False}
    patients = registry(1500)
    result = multitask.run(stage_inputs(tmp_path, {"A": patients}, task="site", **published))
    assert result.models[0].details["ridge"] == 0
    predicted = values(result)["value"]
    early_death = patients["os_event"] & (patients["os_months"] < 60)
    assert predicted.filter(patients["os_months"] >= 60).mean() > predicted.filter(early_death).mean() + 0.05


def test_cohorts_with_another_time_origin_are_not_pooled(tmp_path):
    cohorts = {"A": registry(600), "B": registry(200, 1)}
    result = multitask.run(stage_inputs(tmp_path, cohorts, origins={"B": "surgery"}, **QUICK))
    assert result.models[0].details["cohorts"] == ["A"]
    assert set(pl.concat(result.tables["mtl_calibration"])["cohort"]) == {"A"}


def test_the_paper_preset_counts_each_exclusion(tmp_path):
    row = pl.int_range(pl.len())

    def changed(start, end, value, otherwise):
        return pl.when(row.is_between(start, end, "left")).then(pl.lit(value)).otherwise(otherwise)

    patients = registry(1500).with_columns(
        os_event=changed(0, 1, None, "os_event"),
        site_code=changed(1, 3, "C02.1", "site_code"),
        registry=changed(3, 6, "Kentucky", pl.lit("Iowa")),
        year_of_diagnosis=changed(6, 10, 2003.0, 2010.0),
        age=changed(10, 15, 17.0, "age"),
        stage=changed(15, 21, "0", "stage"),
        os_months=changed(21, 28, 0.0, "os_months"),
        first_primary=changed(28, 36, "no", None),
        primary_surgery=changed(0, 700, "none", pl.lit("resection")),
    )
    options = {"lambda1": [3], "lambda2": [0.01]}
    paper = multitask.run(stage_inputs(tmp_path, {"A": patients}, preset="paper", **options))
    steps = paper.tables["mtl_inclusion"].filter(grouping="Ten sites")
    assert steps["excluded"].to_list() == [0, 1, 0, 2, 3, 4, 5, 6, 7, 8, 0]
    default = multitask.run(stage_inputs(tmp_path, {"A": patients}, **options))
    in_paper, in_default = (set(result.models[0].details["predictors"]) for result in (paper, default))
    assert in_paper - in_default == {"primary_surgery"}
    assert in_default - in_paper >= {"hpv", "smoking"}
    assert not paper.models[0].details["shared"]
    assert values(paper)["flag"].is_not_null().arg_true().to_list() == list(range(3, 36))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictors": ["agee"]}, "Did you mean age"),
        ({"predictors": ["age", "OS months"]}, "is an outcome"),
        ({"task": "OS event"}, "is an outcome"),
        ({"task": "age"}, "different values"),
        ({"task": "eleven sites"}, "The groupings are: Ten sites"),
    ],
)
def test_wrong_settings_name_the_file_and_the_remedy(tmp_path, settings, message):
    with pytest.raises(InputError, match=rf"study\.toml.*{message}"):
        multitask.run(stage_inputs(tmp_path, {"A": registry(400)}, **settings))


def test_effect_sizes_by_hand():
    brier = np.full((3, len(METHODS), 3), 0.2)
    brier[:, 1] += np.array([0.03, 0.0, 0.06])[:, None]
    effects = brier_tables(brier, ["a"], np.array([50]))["mtl_effects"].filter(task="a")
    columns = effects.select("difference", "improvement_percent", "cohens_d", "cles")
    assert columns.row(0) == pytest.approx((0.03, 100 * 0.03 / 0.23, 1.0, 2 / 3))
    assert columns.row(1) == (0, 0, None, 0)


def test_importance_is_the_norm_of_a_predictors_block_over_the_largest():
    coefficients = np.array([[-10.0, 3, 4], [0, 0, 0]])
    assert importance(coefficients, np.array([0, 1, 1])).tolist() == [[1, 0.5], [0, 0]]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    inputs = stage_inputs(tmp_path_factory.mktemp("planted"), {"Registry": registry(29_768)}, splits=3)
    tables = multitask.run(inputs).tables | multitask_study.run(inputs).tables
    tables["mtl_calibration"] = pl.concat(tables["mtl_calibration"]).with_columns(grouping=pl.lit("Ten sites"))
    return {name: table.filter(grouping="Ten sites") for name, table in tables.items()}


def test_the_matrix_recovers_the_planted_groups_and_orders_them_together(planted):
    relations = planted["mtl_task_relations"]
    codes = [task[-4:-1] for task in relations["task_a"].unique(maintain_order=True)]
    distance = squareform(1 - relations["correlation"].to_numpy().reshape(10, 10), checks=False)
    clusters = fcluster(linkage(distance, "average"), 3, "maxclust")
    found = {frozenset(np.array(codes)[clusters == cluster].tolist()) for cluster in clusters}
    assert found == set(map(frozenset, PLANTED_GROUPS.values()))
    assert np.count_nonzero(np.diff(clusters)) == 2
    assert_frame_equal(
        *(planted[name].select("task_a", "task_b") for name in ("mtl_task_relations", "mtl_link_stability"))
    )


def test_multitask_beats_every_baseline_on_the_small_tasks(planted):
    small = planted["mtl_effects"].filter(pl.col("n") < 1000).group_by("baseline").agg(pl.col("difference").mean())
    assert small.height == 4
    assert (small["difference"] > 0).all()


def test_importance_and_calibration_show_what_was_planted(planted):
    top = planted["mtl_importance"].filter(method="Multitask").sort("importance").group_by("task").last()
    strongest = dict(top.select("task", "predictor").rows())
    assert (strongest["Tonsil (C09)"], strongest["Cervix (C53)"], strongest["Anus (C21)"]) == ("hpv", "t", "age")
    overall = planted["mtl_calibration"].filter(task="All tasks")
    assert (overall["predicted"] - overall["observed"]).abs().max() < 0.03
