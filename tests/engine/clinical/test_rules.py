import pytest

from hpvscope.clinical.leaks import gives_away_hpv

from .building import load_table, notices, variable

NA = "not applicable"
TYPICAL = {
    "site": "Oropharynx",
    "histology": "Squamous cell carcinoma",
    "p16": "positive",
    "T": "T2",
    "N": "N1",
    "M": "M0",
    "edition": "7th",
    "pack_years": "0",
    "smoking": "former",
    "pT": "pT2",
    "pN": "pN3b",
    "positive_nodes": "1",
}
CASES = {
    "ajcc8_stage": [
        ({"T": "T0", "N": "N2b"}, "I"),
        ({"N": "N2c"}, "II"),
        ({"T": "T3 (2)", "N": "N0"}, "II"),
        ({"T": "T3", "N": "N2"}, "II"),
        ({"N": "N2"}, None),
        ({"N": "N2", "edition": "8"}, "II"),
        ({"T": "T4a", "N": "NX"}, "III"),
        ({"T": "TX", "N": "N3"}, "III"),
        ({"T": "", "N": "", "M": "M1"}, "IV"),
        ({"M": "MX"}, None),
        ({"p16": ""}, None),
        ({"p16": "negative"}, NA),
        ({"p16": "negative", "site": ""}, NA),
        ({"site": "Larynx", "p16": ""}, NA),
        ({"site": ""}, None),
        ({"site": "Throat"}, None),
        ({"site": "Tongue"}, None),
        ({"histology": "Adenosquamous carcinoma"}, NA),
        ({"histology": "Squamous Cell Carcinoma In-Situ"}, NA),
        ({"histology": "8071/3"}, "I"),
        ({"histology": ""}, None),
        ({"T": "Tis"}, NA),
        ({"edition": "9"}, NA),
    ],
    "ajcc8_pathological_stage": [
        ({"positive_nodes": "4"}, "I"),
        ({"positive_nodes": "5"}, "II"),
        ({"positive_nodes": ">4"}, "II"),
        ({"pT": "pT4a", "positive_nodes": "0"}, "II"),
        ({"pT": "pT3", "positive_nodes": "5"}, "III"),
        ({"positive_nodes": ""}, None),
        ({"M": "M1"}, "IV"),
    ],
    "ang_risk": [
        ({"pack_years": "10", "N": "N3"}, "low"),
        ({"pack_years": "40", "N": "N2a"}, "low"),
        ({"pack_years": "", "N": "N0"}, "low"),
        ({"pack_years": "11", "N": "N2b"}, "intermediate"),
        ({"pack_years": "40", "N": "N2"}, None),
        ({"pack_years": "40", "edition": "8"}, None),
        ({"p16": "negative", "T": "T1"}, "intermediate"),
        ({"p16": "negative", "T": "T4"}, "high"),
        ({"p16": "negative", "pack_years": ">20", "T": "TX"}, "high"),
    ],
    "hn002": [
        ({}, "meets"),
        ({"pack_years": "<10"}, "meets"),
        ({"pack_years": "<20"}, None),
        ({"pack_years": ">10"}, "does not meet"),
        ({"pack_years": ""}, None),
        ({"pack_years": "", "smoking": "never"}, "meets"),
        ({"N": "N0"}, "does not meet"),
        ({"T": "T3", "N": "N0"}, "meets"),
        ({"N": "N2c"}, "does not meet"),
        ({"N": "N2", "edition": "8"}, "does not meet"),
        ({"M": "M1"}, "does not meet"),
        ({"p16": "negative"}, "does not meet"),
    ],
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(tmp_path, rule):
    table = {header: [changes.get(header, cell) for changes, _ in CASES[rule]] for header, cell in TYPICAL.items()}
    results = load_table(tmp_path, table).patients[rule]
    assert [(changes, result) for (changes, _), result in zip(CASES[rule], results, strict=True)] == CASES[rule]


def test_hpv_stands_in_for_p16_and_says_so(tmp_path):
    table = {"HPV": ["+"], "T": ["T1"], "N": ["N2b"]}
    data = load_table(tmp_path, table, columns={"site": "oropharynx", "m": {"value": "M0"}})
    assert data.patients.select("ajcc8_stage", "p16").rows() == [("I", None)]
    assert "stands in for p16" in variable(data, "ajcc8_stage").note


def test_hpv_status_is_the_mapped_else_the_concordant_else_the_only_result(tmp_path):
    table = {"p16": ["+", "+", "-", "", "+"], "hpv_dna": ["+", "-", "", "", "-"], "hpv": ["", "", "", "", "-"]}
    patients = load_table(tmp_path, table).patients
    assert patients["hpv"].to_list() == ["positive", None, "negative", None, "negative"]
    assert patients["p16_dna"].to_list() == ["p16+ DNA+", "p16+ DNA-", None, None, "p16+ DNA-"]


def test_blank_pack_years_of_never_smokers_are_zero_where_the_table_leaves_them_all_blank(tmp_path):
    table = {"smoking": ["never", "never", "current", "former"], "pack_years": ["", "", "", 20]}
    assert load_table(tmp_path, table).patients["pack_years"].to_list() == [0, 0, None, 20]


def test_a_grade_that_spells_out_the_label_is_not_a_predictor(tmp_path):
    table = {"p16": ["+", "-"] * 20, "grading": ["hpv_association_p16", "G2"] * 20, "arm": ["a", "a", "b", "b"] * 10}
    data = load_table(tmp_path, table, columns={"grade": {"column": "grading", "missing": ["hpv_association_p16"]}})
    assert "grade" not in data.patients
    assert [variable.name for variable in data.variables if gives_away_hpv(variable)] == ["grading"]
    assert notices(data, "label leak")


def test_gaps_that_follow_the_label_are_caught_too(tmp_path):
    data = load_table(tmp_path, {"p16": ["+", "-"] * 20, "grade": ["", "G2", "", "G3"] * 10})
    assert gives_away_hpv(variable(data, "grade"))
