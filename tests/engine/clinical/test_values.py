import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpvscope.clinical.dates import parse_date
from hpvscope.clinical.labels import plain_label
from hpvscope.errors import InputError

from .building import load_table, notices, variable


def read_as(folder, name, cells, mapping=None, **options):
    data = load_table(folder, {"x": cells}, columns={name: {"column": "x", **(mapping or {})}}, **options)
    return data.patients[name].to_list()


@pytest.mark.parametrize(
    ("name", "meanings"),
    [
        ("hpv", {"Yes, positive": "positive", "Yes, Negative": "negative", "not_tested": None, "": None}),
        ("hpv", {"+": "positive", "-": "negative"}),
        ("hpv", {"HPV+": "positive", "HPV-": "negative", "equivocal": None}),
        (
            "p16",
            {" POS ": "positive", "neg.": "negative", "-": None, "'--": None, "[Not Available]": None, "#N/A": None},
        ),
        ("hpv_dna", {"1": "positive", "0.0": "negative"}),
        ("sex", {"M": "male", "FEMALE": "female", "weiblich": "female"}),
        (
            "smoking",
            {"Current Reformed Smoker for > 15 yrs": "former", "Lifelong Non-Smoker": "never", "smoker": "current"},
        ),
        ("t", {"T3 (2)": "T3", "rT0": "T0", "Tis": "Tis", "cT4A": "T4a", "2": "T2", "TX": None, "T1NOS": "T1"}),
        ("stage", {"Stage IVA": "IVA", "stage iii": "III", "0": "0", "X": None, "4b": "IVB"}),
        ("site", {"Oral_Cavity": "oral cavity", "Tonsil": "oropharynx", "CUP": "unknown primary", "Orbit": "orbit"}),
        (
            "site",
            {"Base of tongue, NOS": "oropharynx", "Tongue, NOS": "oral cavity", "C02.4": "oropharynx", "Unknown": None},
        ),
        ("site_code", {"C01": "C01.9", "c099": "C09.9", "C10.0-Vallecula": "C10.0"}),
        ("ecog", {"ECOG 1": 1, "ECOG-Pt 2": 2, "ECOG 0-1": None}),
        ("age", {"62 years": 62, "55,5": 55.5, "６０": 60, "999": None, "na": None}),
        ("own", {"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234": 1234, "−3": -3, "1e3": 1000, "7": 7, "8": 8}),
    ],
)
def test_cells_are_read_as_people_mean_them(tmp_path, name, meanings):
    assert read_as(tmp_path, name, list(meanings)) == list(meanings.values())


def test_listed_codes_and_units(tmp_path):
    assert read_as(tmp_path, "hpv", [1, 2, 9], {"positive": [2], "negative": [1], "missing": [9]}) == [
        "negative",
        "positive",
        None,
    ]
    assert read_as(tmp_path, "sex", [1, 2], {"codes": {"male": [1], "female": [2]}}) == ["male", "female"]
    assert read_as(tmp_path, "tumor_size_mm", [2.5], {"unit": "cm"}) == [25]
    assert read_as(tmp_path, "age", [21915], {"unit": "days"}) == [60]


def test_codes_that_could_mean_either_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"t.csv, row 2, column 'x': '1' is not a known value for hpv.*codes"):
        read_as(tmp_path, "hpv", [1, 1, 1, 2])


def test_one_slip_is_reported_by_row(tmp_path):
    data = load_table(tmp_path, {"age": [50, "fifty", 60, 70]})
    (notice,) = notices(data, "unreadable value")
    assert (notice["row"], notice["patient_id"], data.patients["age"][1]) == (3, "P2", None)
    assert "'fifty'" in notice["message"]


def test_a_bound_is_no_number_but_decides_filters(tmp_path):
    patients = load_table(tmp_path, {"pack_years": [">50", "<10", "<20", ">10", "10", "5-15", ""]}).patients
    assert patients["pack_years"].to_list() == [None, None, None, None, 10, None, None]
    assert (patients["pack_years_max"] <= 10).to_list() == [None, True, False, None, True, False, None]
    assert (patients["pack_years_min"] > 10).to_list() == [True, False, False, True, False, False, None]


@pytest.mark.parametrize(
    ("cells", "delimiter", "point", "comma"),
    [
        (["1,234", "12"], ",", [1234, 12], [1.234, 12]),
        (["1.234", "12"], ";", [1.234, 12], [1234, 12]),
        (["1.234", "2.050", "850"], "\t", [1.234, 2.05, 850], [1234, 2050, 850]),
    ],
)
def test_a_mark_that_may_group_thousands_is_asked_about(tmp_path, cells, delimiter, point, comma):
    with pytest.raises(InputError, match=f"row 2, column 'x': '{cells[0]}' may mean.*decimal ="):
        read_as(tmp_path, "own", cells, delimiter=delimiter)
    assert read_as(tmp_path, "own", cells, delimiter=delimiter, decimal=".") == point
    assert read_as(tmp_path, "own", cells, delimiter=delimiter, decimal=",") == comma


def test_other_cells_settle_the_decimal_mark(tmp_path):
    assert read_as(tmp_path, "own", ["1,234", "2,5"], delimiter=";") == [1.234, 2.5]
    assert load_table(tmp_path, {"days": ["1.234", "90"], "age": ["61,5", "70"]}, ";").patients["days"][0] == 1234


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5), st.sampled_from([".", ",", ".,", ",.", ", ", ".'"])
)
def test_numbers_survive_any_convention(tmp_path_factory, hundredths, marks):
    spelled = [f"{n / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1:]}) for n in hundredths]
    read = read_as(tmp_path_factory.getbasetemp(), "own", spelled, {"kind": "number"}, delimiter=";")
    assert read == [n / 100 for n in hundredths]


SPELLINGS = {
    "day first": ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y"],
    "month first": ["%m/%d/%Y", "%m-%d-%y", "%d %B %Y"],
    "year first": ["%y-%m-%d"],
}


@settings(max_examples=100)
@given(st.dates(datetime.date(1950, 1, 1), datetime.date(2049, 12, 31)))
def test_dates_survive_any_spelling(day):
    for order, spellings in SPELLINGS.items():
        assert {parse_date(day.strftime(spelling).lower(), order) for spelling in spellings} == {day.toordinal()}
    assert parse_date(str((day - datetime.date(1899, 12, 30)).days), None) == day.toordinal()


@pytest.mark.parametrize("text", ["2020-02-30", "2020-03", "2020", "march 2020", "9999-12-31", "12"])
def test_part_of_a_date_is_not_a_date(text):
    assert parse_date(text, "day first") is None


def test_unmapped_columns_are_typed_and_labeled(tmp_path):
    table = {
        "cd8_density": [1.5, "NA", 3],
        "Arm": ["Yes", "no", "YES"],
        "room": ["007", "012", "1"],
        "empty": ["", "-- ", ""],
    }
    data = load_table(tmp_path, table)
    assert data.patients.select("cd8_density", "Arm", "room").rows() == [
        (1.5, "Yes", "007"),
        (None, "no", "012"),
        (3, "Yes", "1"),
    ]
    assert (variable(data, "Arm").levels, variable(data, "cd8_density").label) == (("no", "Yes"), "CD8 density")
    assert "empty" not in data.patients
    assert plain_label("HISTORY_OTHER_MALIGNANCY") == "History other malignancy"


def test_headers_never_collide_with_other_columns(tmp_path):
    headers = ["Cohort", "Site", "SEX", "sex", "hpv_ps", "*", "^a$", "pack_years_min"]
    data = load_table(tmp_path, {header: ["Boston", "Paris"] for header in headers})
    assert len({name.lower() for name in data.patients.columns}) == data.patients.width == 6 + len(headers)
    assert data.patients["site"].is_null().all()
    assert data.patients["cohort"].to_list() == ["A", "A"]
    assert [variable.name for variable in data.variables] == data.patients.columns[2:]


def test_age_from_a_birth_date_that_is_not_imported(tmp_path):
    table = {"DOB": ["1950-06-15", "15/06/45", "2030-01-01"], "dx": ["2010-06-15", "2010-06-14", "2010-01-01"]}
    data = load_table(tmp_path, table, columns={"age": {"born": "DOB", "column": "dx"}}, date_order="day first")
    assert data.patients["age"].to_list() == [60, 64, None]
    assert "1950" not in data.patients.write_csv()
    assert [notice["row"] for notice in notices(data, "unreadable value")] == [4]
    assert "2030" not in data.notices.write_csv()


@pytest.mark.parametrize(
    "levels",
    [("HPV-", "HPV+"), ("-", "+"), ("Not detected", "Detected"), ("nein", "ja"), ("Low", "Medium", "High")],
)
def test_an_unmapped_result_has_its_negative_as_the_reference(tmp_path, levels):
    assert variable(load_table(tmp_path, {"ish": levels[::-1]}), "ish").levels == levels
