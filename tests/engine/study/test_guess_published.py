"""`init` alone gives a right mapping for real, published tables. Counts are their publishers'; statistics are R's."""

import polars as pl
import pytest
from lifelines import KaplanMeierFitter

from hpvscope.clinical.leaks import gives_away_hpv
from hpvscope.study.guess.study import guess_study
from tests.engine.clinical.building import load_text, notices, variable

RADCURE = "radcure/RADCURE_Clinical_v04_20241219.xlsx"
HANCOCK = (
    "StructuredData/clinical_data.json",
    "StructuredData/pathological_data.json",
    "features/tma_cell_density.csv",
)
CBIOPORTAL = "tcga-cbioportal/hnsc_tcga/data_clinical_patient.txt"
CBIOPORTAL_PAPER = "tcga-cbioportal/hnsc_tcga_pub/data_clinical_patient.txt"
CDR = "tcga-cdr/TCGA-CDR-SupplementalTableS1.xlsx"


@pytest.fixture(scope="module")
def guessed(shared, tmp_path_factory):
    def load(*tables):
        folder = tmp_path_factory.getbasetemp()
        guess = guess_study(folder, [shared / "clinical" / table for table in tables])
        assert not guess.questions
        return load_text(folder, guess.text)

    return load


@pytest.fixture(scope="module")
def radcure(guessed):
    return guessed(RADCURE)


def counts(patients, name):
    return dict(patients[name].drop_nulls().value_counts().rows())


def test_radcure_selections(radcure, expected):
    patients = radcure.patients
    assert (patients.height, patients["os_event"].sum(), counts(patients, "site")["unknown primary"]) == (
        3346,
        1058,
        168,
    )
    tested = patients.filter(pl.col("hpv").is_not_null(), site="oropharynx")
    for level, curve in expected["radcure"]["km_by_hpv"].items():
        group = tested.filter(hpv=level)
        assert (group.height, group["os_event"].sum()) == (curve["n"], curve["events"])
        assert [(group["os_months"] >= month).sum() for month in curve["months"]] == curve["at_risk"]
    assert tested.drop_nulls(["age", "sex", "pack_years"]).height == expected["radcure"]["cox_adjusted"]["n"]
    assert [len(notices(radcure, kind)) for kind in ("event after last contact", "contact after death")] == [2, 1]


def test_radcure_clinical_rules(radcure, expected):
    rules = expected["radcure_clinical_rules"]
    stages = counts(radcure.patients, "ajcc8_stage")
    assert {stage: count for stage, count in stages.items() if stage != "not applicable"} == rules["ajcc8_stage"]
    meets, known = radcure.patients.filter(hn002="meets"), rules["meets_hn002"]
    months, events = meets["dfs_months"].to_numpy(), meets["dfs_event"].to_numpy()
    assert (meets.height, events.sum(), (months >= 24).sum()) == (known["n"], known["events"], known["at_risk_24"])
    assert KaplanMeierFitter().fit(months, events).predict(24) == pytest.approx(known["survival_24"], rel=1e-7)


def test_radcure_saved_as_csv_gives_the_same_patients(radcure, guessed):
    again = guessed("radcure/user-resaved/RADCURE_Clinical_v04_20241219.csv").patients
    assert again.equals(radcure.patients.with_columns(pl.col("RT Start", "Date 2nd Ca").str.head(10)))


def test_hancock(guessed, radcure, expected):
    data = guessed(*(f"hancock/{table}" for table in HANCOCK))
    patients = data.patients
    assert (patients.height, patients["patient_id"][0], patients["os_event"].sum()) == (763, "001", 213)
    chosen = patients.filter(site="oropharynx").drop_nulls(["p16", "cd3_z", "cd8_z"])
    assert (chosen.height, counts(chosen, "p16")["positive"]) == (
        expected["hancock"]["n"],
        expected["hancock"]["p16_positive"],
    )
    assert patients.filter(patient_id="002")["dfs_months"].item() == pytest.approx(357 / 30.4375)
    assert [endpoint.definition for endpoint in data.endpoints] == [
        endpoint.definition for endpoint in radcure.endpoints
    ]
    assert "grade" not in patients
    assert gives_away_hpv(variable(data, "grading"))


def test_cbioportal_study_file(guessed):
    data = guessed(CBIOPORTAL)
    patients = data.patients
    assert patients["patient_id"].str.starts_with("TCGA-").sum() == 528
    assert counts(patients, "p16") == {"positive": 41, "negative": 74}
    assert counts(patients, "hpv_dna") == {"positive": 22, "negative": 67}
    assert patients.filter(smoking="never")["pack_years"].to_list() == [0] * 122
    assert ([endpoint.name for endpoint in data.endpoints], patients["os_months"].null_count()) == (["os"], 2)
    assert variable(data, "PATH_MARGIN").label == "Disease Surgical Margin Status"


@pytest.mark.parametrize("table", [CBIOPORTAL_PAPER, "tcga-cbioportal/portal-download/hnsc_tcga_pub_clinical_data.tsv"])
def test_cbioportal_hpv_calls(guessed, table):
    patients = guessed(table).patients
    assert (counts(patients, "hpv"), patients["os_event"].null_count()) == ({"positive": 36, "negative": 243}, 120)


def test_cbioportal_cervix(guessed):
    patients = guessed("tcga-cbioportal/portal-download/cesc_tcga_pan_can_atlas_2018_clinical_data.tsv").patients
    assert (counts(patients, "site"), patients["os_event"].sum()) == ({"cervix": 297}, 68)


@pytest.mark.parametrize("tables", [["clinical.cases_selection.2021-01-26.tar.gz"], ["clinical.tsv", "exposure.tsv"]])
def test_gdc(guessed, tables):
    data = guessed(*(f"tcga-gdc-hnsc/{table}" for table in tables))
    patients = data.patients
    assert (patients.height, patients["os_event"].sum(), patients["age"].max()) == (501, 218, 90)
    assert patients["pack_years"].count() == 288
    assert set(counts(patients, "Radiation Therapy")) == {"yes", "no"}
    assert not notices(data, "rows disagree")


def test_tcga_cdr_keeps_the_hpv_related_cancers(guessed):
    data = guessed(CDR)
    totals = data.patients.group_by("type").agg(pl.len(), pl.col("os_event", "pfi_event").sum()).sort("type")
    assert totals.rows() == [("CESC", 307, 71, 71), ("HNSC", 528, 223, 198)]
    assert "dfs" not in [endpoint.name for endpoint in data.endpoints]


def test_tcga_cdr_gives_the_outcomes_of_a_joined_table(guessed):
    patients = guessed(CBIOPORTAL_PAPER, CDR).patients
    assert (patients.height, patients["os_event"].count(), counts(patients, "hpv")["positive"]) == (528, 527, 36)


HAND_WRITTEN = """
[[cohort]]
name = "Toronto"
tables = ["RADCURE_Clinical_v04_20241219.xlsx"]

[cohort.columns]
patient_id = "patient_id"
site = "Ds Site"
age = "Age"
hpv = { column = "HPV", positive = ["Yes, positive"], negative = ["Yes, Negative"] }

[cohort.endpoints.dfs]
start = { date = "Last FU", minus = "Length FU", unit = "years", days_per_year = 365 }
end = "Last FU"
first_of = [
  { column = "Local", yes = ["Yes", "Persistent"], no = ["", "Possible"], date = "Date Local" },
  { column = "Regional", yes = ["Yes", "Persistent"], no = ["", "Possible"], date = "Date Regional" },
  { column = "Distant", yes = ["Yes", "Persistent"], no = ["", "Possible"], date = "Date Distant" },
  { column = "Status", yes = ["Dead"], no = ["Alive"], date = "Date of Death" },
]
"""


def test_a_short_hand_written_mapping_agrees_with_the_guess(shared, radcure):
    patients = load_text(shared / "clinical" / "radcure", HAND_WRITTEN).patients
    names = ["patient_id", "site", "age", "hpv", "sex", "t", "n", "dfs_months", "dfs_event", "dfs_first_event"]
    assert patients.select(names).equals(radcure.patients.select(names))
