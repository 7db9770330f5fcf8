"""From files to predictions, as a user runs it."""

import json

import polars as pl
import pytest
from scipy.special import logit
from typer.testing import CliRunner

from hpvscope import open_study
from hpvscope.analysis.multitask import explain_patient, model_inputs, predict_patient
from hpvscope.cli.app import app
from hpvscope.demo.registry import simulate_registry
from hpvscope.errors import InputError, NotEstimable
from hpvscope.pipeline.run import run_study
from hpvscope.stats.kaplan_meier import kaplan_meier

OUTCOME = """
[cohort.endpoints.os]
time = "os_months"
unit = "months"
event = { column = "vital_status", yes = ["dead"], no = ["alive"] }
"""
RADCURE = """
[[cohort]]
name = "Toronto"
role = "training"
tables = ['{table}']

[cohort.columns]
patient_id = "patient_id"
site = "Ds Site"
age = "Age"
sex = "Sex"
t = "T"
n = "N"
ecog = "ECOG PS"
smoking = "Smoking Status"
pack_years = "Smoking PY"
hpv = {{ column = "HPV", positive = ["Yes, positive"], negative = ["Yes, Negative"] }}

[cohort.endpoints.os]
time = "Length FU"
unit = "years"
event = {{ column = "Status", yes = ["Dead"], no = ["Alive"] }}

[models.multitask]
predictors = ["age", "sex", "pack_years", "smoking", "t", "n", "ecog", "hpv"]
min_task_size = 100
"""


def cohort(name, role, table, columns):
    mapping = "".join(f'{column} = "{column}"\n' for column in columns)
    return f'[[cohort]]\nname = "{name}"\nrole = "{role}"\ntables = ["{table}"]\n[cohort.columns]\n{mapping}'


def built(folder, config):
    (folder / "study.toml").write_text(config)
    run_study(folder)
    return open_study(folder)


def command(study, *arguments):
    return CliRunner().invoke(app, ["multitask", str(study.folder.root), *arguments], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    registry = simulate_registry(1500, 0)
    registry.write_csv(folder / "registry.csv")
    (folder / "new.csv").write_text("patient_id,site,age,t,hpv\nN1,Oropharynx,61,T2,negative\nN2,Larynx,70,T1,\n")
    training = cohort("Registry", "training", "registry.csv", registry.columns[:-2]) + "edition = 7\n" + OUTCOME
    new = cohort("New", "validation", "new.csv", ["patient_id", "site", "age", "t", "hpv"])
    return built(folder, f"simulated = true\n{training}{new}[models.multitask]\nsplits = 2\n")


def test_explanations_reproduce_the_stored_predictions(study):
    stored = study.table("mtl_predictions")
    for row in stored.unique("fold", keep="first").iter_rows(named=True):
        explanation = explain_patient(study, row["cohort"], row["patient_id"])
        assert explanation.survival_5y == pytest.approx(row["survival_5y"], abs=1e-12)
        assert (explanation.task, explanation.basis) == (row["task"], row["basis"])
        assert set(explanation.imputed) == set(filter(None, row["imputed"].split("; ")))
        shift = logit(explanation.survival_5y) - logit(explanation.typical_survival_5y)
        assert sum(driver.log_odds for driver in explanation.drivers) == pytest.approx(shift, abs=1e-6)
    assert stored["fold"].n_unique() == 6
    with pytest.raises(NotEstimable, match="not among those of 'Ten sites'"):
        explain_patient(study, "New", "N2")


def test_a_typed_patient_equals_the_same_patient_in_a_table(study):
    stored = explain_patient(study, "New", "N1")
    typed = predict_patient(study, {"Site": "OROPHARYNX", "age": 61, "T": "t2", "p16": "Negative", "sex": None})
    from_form = predict_patient(study, {"task": "Oropharynx (C10)", "age": "61", "t": "T2", "hpv": "negative"})
    assert typed.survival_5y == from_form.survival_5y == stored.survival_5y
    assert typed.drivers[0].name == "hpv"
    assert typed.drivers[0].log_odds < 0
    assert {driver.log_odds for driver in typed.drivers if driver.imputed} == {0}


def test_every_choice_of_the_form_is_accepted(study):
    fields = model_inputs(study)
    for pick in (0, -1):
        values = {field.name: (field.levels or (field.low, field.high))[pick] for field in fields}
        assert not predict_patient(study, values | {"edition": "7"}).imputed


def test_a_stage_of_another_edition_is_set_aside(study):
    patient = {"task": "Tonsil (C09)", "hpv": "positive", "age": 60, "n": "N1", "stage": "I"}
    drivers = {driver.name: driver for driver in predict_patient(study, patient | {"edition": 8}).drivers}
    assert drivers["stage"].imputed
    assert drivers["n"].value == "N1 (not comparable with the training patients)"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"age": "sixty"}, "not a possible age"),
        ({"age": "nan"}, "not a possible age"),
        ({"t": "T9"}, "Use T1, T2, T3, T4"),
        ({"hpv": "postive"}, "negative, positive"),
        ({"agee": 60}, "Did you mean age"),
        ({"os_months": 60}, "does not use"),
        ({"task": "Tonsil (C09)"}, "belong to the task 'Cervix"),
    ],
)
def test_typing_errors_are_not_taken_for_missing_values(study, values, message):
    with pytest.raises(InputError, match=message):
        predict_patient(study, {"site": "cervix", "age": 50} | values)


def test_the_command_prints_the_study_and_a_patient(study):
    text = command(study, "--grouping", "two regions")
    brier = study.table("mtl_scores", grouping="Two regions", method="Multitask", task="All patients")["brier"].item()
    assert f"{brier:.4f}" in text
    assert "Simulated" in text
    assert len(json.loads(command(study, "--json"))["task_relations"]) == 100
    expected = explain_patient(study, "New", "N1").survival_5y
    assert f"five-year survival: {expected:.0%}" in command(study, "--patient", "n1")
    values = ("--new", "site=oropharynx", "--new", "age=61", "--new", "t=T2", "--new", "hpv=negative")
    assert json.loads(command(study, *values, "--json"))["survival_5y"] == expected


def test_a_seer_listing_runs_through_the_paper_preset(tmp_path):
    patients = simulate_registry(1200, 1)
    patients.select(
        pl.int_range(pl.len()).alias("Patient ID"),
        pl.col("site_code").str.replace_all(r"C0*|\.", "").alias("Primary Site"),
        pl.format("{} years", pl.col("age").cast(int)).alias("Age recode with single ages and 100+"),
        (2003 + pl.int_range(pl.len()) % 12).alias("Year of diagnosis"),
        pl.col("t").fill_null("TX").alias("Derived AJCC T, 6th ed (2004-2015)"),
        (pl.int_range(pl.len()) % 2 * 30).alias("RX Summ--Surg Prim Site (1998+)"),
        pl.col("os_months").cast(int).alias("Survival months"),
        pl.col("vital_status").str.to_titlecase().alias("Vital status recode (study cutoff used)"),
    ).write_csv(tmp_path / "export.txt", separator="\t")
    columns = ["patient_id", "site_code", "site", "age", "t", "primary_surgery"]
    settings = '[models.multitask]\npreset = "paper"\nstudy = false\n'
    study = built(tmp_path, cohort("SEER", "training", "export.txt", columns) + OUTCOME + settings)
    assert study.patients["os_event"].sum() == (patients["vital_status"] == "dead").sum()
    assert study.table("mtl_groupings").select("n_tasks", "n").row(0) == (10, 1100)
    assert len(study.models["multitask"].details["predictors"]) == 3


@pytest.fixture(scope="module")
def radcure(shared, tmp_path_factory):
    table = shared / "clinical" / "radcure" / "RADCURE_Clinical_v04_20241219.xlsx"
    return built(tmp_path_factory.mktemp("six_sites"), RADCURE.format(table=table))


def test_on_radcure_multitask_beats_single_task_and_is_close_to_pooled(radcure):
    assert radcure.table("mtl_groupings")["n_tasks"].item() == 6
    brier = dict(radcure.table("mtl_scores", task="All patients").select("method", "brier").rows())
    plain = [brier[method] for method in ("Single-task lasso", "Pooled Cox", "Pooled lasso")]
    assert plain == pytest.approx([0.168, 0.164, 0.161], abs=0.003)  # from independent fits on other splits
    assert brier["Multitask"] < min(brier["Single-task lasso"], brier["Single-task ridge"])
    assert brier["Multitask"] < brier["Pooled lasso"] + 0.002


def test_on_radcure_hpv_negative_patients_are_not_promised_too_much(radcure):
    patients = radcure.patients.filter(site="oropharynx", hpv="negative")
    observed = kaplan_meier(patients["os_months"], patients["os_event"]).at([60])["survival"].item()
    assert patients["survival_5y"].mean() == pytest.approx(observed, abs=0.03)
