import pytest

from hpvscope.clinical.load import input_files, load_clinical
from hpvscope.errors import InputError

from .building import OS, cohort, load_files, load_table, notices, variable, write_csv


def test_padded_ids_stay_and_join_under_any_header(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"id": ["001", "002", "a7"], "age": [50, 60, 70]})
    (second := tmp_path / "b.csv").write_text("Patient ID,cd8\n2,20\nA7,70\n004,40\n")
    data = load_files(first, second)
    expected = [("001", 50, None), ("002", 60, 20), ("a7", 70, 70), ("004", None, 40)]
    assert data.patients.select("patient_id", "age", "cd8").rows() == expected
    assert [notice["file"] for notice in notices(data, "not in every table")] == ["a.csv", "b.csv"]
    assert input_files(cohort("a.csv", "b.csv"), tmp_path) == [first, second]


def test_ids_that_differ_only_in_zeros_are_two_patients_if_a_table_says_so(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"id": ["01", "1"], "age": [50, 60]})
    second = write_csv(tmp_path / "b.csv", {"id": ["1"], "cd8": [5]})
    assert load_files(first, second).patients["cd8"].to_list() == [None, 5]


def test_tables_without_a_common_patient_are_refused_unless_one_continues_the_other(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"id": ["P1"], "age": [50], "sex": ["M"]})
    more = write_csv(tmp_path / "b.csv", {"id": ["P2"], "Age": [60], "Sex": ["F"]})
    assert load_files(first, more).patients["age"].to_list() == [50, 60]
    with pytest.raises(InputError, match=r"c.csv shares no patient with a.csv.*'X1'.*'P1'"):
        load_files(first, write_csv(tmp_path / "c.csv", {"id": ["X1"], "cd8": [5]}))


def test_tables_that_disagree_are_not_mixed(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"months": [10, ""], "status": ["Alive", "Alive"]})
    second = write_csv(tmp_path / "b.csv", {"months": [20, 30], "status": ["Dead", "Dead"]})
    data = load_files(first, second, endpoints=OS)
    assert data.patients["os_months"].to_list() == [10, None]
    assert data.patients["months (table 2)"].to_list() == [20, 30]
    assert len(notices(data, "tables disagree")) == 2


def test_repeated_rows_merge_where_they_agree_and_are_reported_where_not(tmp_path):
    table = {
        "id": ["P1", "P2", "P1", "P2", "P3"],
        "age": [50, 60, "50.0", 61, 70],
        "sex": ["Male", "F", "MALE", "unknown", "F"],
        "file": ["a.svs", "c.svs", "b.svs", "c.svs", ""],
    }
    data = load_table(tmp_path, table, columns={"age": "age", "slide": "file"})
    expected = [("P1", 50, "male", "a.svs;b.svs"), ("P2", None, "female", "c.svs"), ("P3", 70, "female", None)]
    assert data.patients.select("patient_id", "age", "sex", "slide").rows() == expected
    assert [(notice["row"], notice["patient_id"]) for notice in notices(data, "rows disagree")] == [
        (3, "P2"),
        (5, "P2"),
    ]


def test_extra_headers_totals_and_footnotes_are_not_patients(tmp_path):
    text = "id,age\nbcr_patient_barcode,age_at_dx\nCDE_ID:20033,CDE_ID:20066\n,years\nP1,50\nid,age\nP2,60\nTotal,110\n"
    (path := tmp_path / "t.csv").write_text(text + "\nSource: the registry\n")
    data = load_files(path)
    assert data.patients.select("patient_id", "age").rows() == [("P1", 50), ("P2", 60)]
    assert [notice["row"] for notice in notices(data, "row without id")] == [4, 8, 10]


def test_a_row_that_ends_early_is_reported(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,age,sex\nP1,50,M\nP2,60,F\nP3,7")
    assert [notice["row"] for notice in notices(load_files(path), "short row")] == [4]


def test_rounded_ids_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2.*rounded the id"):
        load_table(tmp_path, {"id": ["1.23457E+11", "1.23457E+11"], "age": [50, 60]})


def test_keep_decides_who_is_in_the_cohort(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"age": [50, 60, 70]})
    second = write_csv(tmp_path / "b.csv", {"type": ["HNSC", "BRCA"]})
    assert load_files(first, second, keep={"Type": "hnsc"}).patients["patient_id"].to_list() == ["P1"]
    with pytest.raises(InputError, match=r"no row has CESC.*HNSC, BRCA"):
        load_files(first, second, keep={"type": ["CESC"]})


def test_identifiers_are_not_imported_unless_mapped(tmp_path):
    private = ["Name", "Last_Name", "PatientName", "MRN", "Hospital No.", "DOB", "date_of_birth", "Address", "ZIP"]
    table = {header: [f"secret{n}" for n in range(30)] for header in private} | {
        "contact": [f"secret{n}@example.org" for n in range(30)],
        "ref": [4_400_000 + n for n in range(30)],
        "who": [f"Secret{chr(97 + n // 26)}{chr(97 + n % 26)}, Given" for n in range(30)],
        "Specimen": [f"S19-{4400 + n}" for n in range(30)],
        "scan file": [f"S19-{4400 + n}" for n in range(30)],
        "drug name": ["cisplatin"] * 30,
        "year_of_birth": [1950] * 30,
    }
    data = load_table(tmp_path, table)
    assert data.patients.columns[6:] == ["scan file", "drug name", "year_of_birth"]
    assert "secret" not in (data.patients.write_csv() + data.notices.write_csv()).lower()
    assert load_table(tmp_path, table, columns={"record": "MRN"}).patients["record"][0] == "secret0"


def test_ignored_columns_are_not_imported(tmp_path):
    table = {"Notes": ["seen by Dr. Example"], "age": [50]}
    assert "Notes" not in load_table(tmp_path, table, ignore=["notes"]).patients
    with pytest.raises(InputError, match="no column 'Note'"):
        load_table(tmp_path, table, ignore=["Note"])


def test_the_same_id_in_two_cohorts_is_refused_unless_they_number_separately(tmp_path):
    write_csv(tmp_path / "a.csv", {"Arm": ["Low"], "score": [1], "T": ["T1"]})
    write_csv(tmp_path / "b.csv", {"arm": ["LOW"], "score": ["high"], "T": ["T2"], "stage": ["II"]})
    cohorts = [cohort("a.csv"), cohort("b.csv", name="B", columns={"edition": 8})]
    with pytest.raises(InputError, match=r"'P1' is in the cohorts A and B.*separate_patient_ids = true"):
        load_clinical(cohorts, tmp_path, separate_ids=False)
    data = load_clinical(cohorts, tmp_path, separate_ids=True)
    assert data.patients.select("cohort", "Arm", "score").rows() == [("A", "Low", "1"), ("B", "Low", "high")]
    assert variable(data, "stage").label == "Clinical stage (AJCC 8, recorded)"
    assert "AJCC 8 or edition not given" in variable(data, "t").note


def test_no_tables_give_an_empty_frame_with_the_fixed_columns(tmp_path):
    patients = load_clinical([cohort()], tmp_path, separate_ids=False).patients
    assert (patients.height, patients.columns) == (0, ["cohort", "patient_id", "age", "site", "hpv", "p16"])


def test_a_misspelled_header_names_the_close_ones(tmp_path):
    with pytest.raises(InputError, match=r"t.csv has no column 'Smokng'.*Did you mean 'Smoking'"):
        load_table(tmp_path, {"Smoking": ["never"]}, columns={"smoking": "Smokng"})
