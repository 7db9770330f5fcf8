import contextlib
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpvscope.errors import InputError
from hpvscope.study.config import load_config
from hpvscope.study.guess.study import guess_study
from tests.engine.clinical.building import load_text, write_csv


def guess_table(folder, table, answers=None, delimiter=","):
    return guess_study(folder, [write_csv(folder / "t.csv", table, delimiter)], answers=answers)


def mapping(guess):
    return tomllib.loads(guess.text)["cohort"][0]


def test_another_hospitals_table(tmp_path):
    (path := tmp_path / "export.csv").write_text(
        "HNO-Klinik, Export\n\n"
        "Pat-ID;Nachname;Alter;Geschlecht;Lokalisation;T;p16;Date of surgery;Last seen;Status;Relapse;Date of relapse\n"
        "007;Secret;61,5;w;Tonsille;pT2;pos;13.01.2015;13.01.2017;verstorben;ja;13.01.2016\n"
        "012;Secret;70;m;Larynx;pT3;-;01.02.2016;01.02.2018;lebt;nein;\n"
        "013;Secret;55;m;Zungengrund;pT1;neg;05.05.2016;05.05.2017;lebt;nein;\n",
        encoding="cp1252",
    )
    guess = guess_study(tmp_path, [path])
    data = load_text(tmp_path, guess.text)
    first = data.patients.row(0, named=True)
    expected = {"patient_id": "007", "age": 61.5, "sex": "female", "site": "oropharynx", "pt": "T2", "hpv": "positive"}
    assert first.items() >= expected.items()
    assert (round(first["os_months"]), round(first["dfs_months"]), first["dfs_first_event"]) == (24, 12, "recurrence")
    assert {endpoint.origin for endpoint in data.endpoints} == {"surgery"}
    assert mapping(guess)["tables"] == ["export.csv"]
    assert "Secret" not in guess.text + data.patients.write_csv()
    assert next(f.summary for f in guess.findings if f.name == "p16") == "negative (1), positive (1), missing (1)"


UNCLEAR = {"follow_up": [12.5, 30, 44], "status": [1, 2, 1], "HPV": [1, 2, 2]}


def test_what_the_table_cannot_say_stops_the_run_at_its_line(tmp_path):
    guess = guess_table(tmp_path, UNCLEAR)
    assert {question.key for question in guess.questions} == {"os_unit", "os_event:yes", "hpv:yes"}
    line = next(number for number, line in enumerate(guess.text.split("\n"), 1) if line.startswith("unit ="))
    with pytest.raises(InputError, match=f"line {line}: unit = .*In which unit is 'follow_up'"):
        (tmp_path / "study.toml").write_text(guess.text)
        load_config(tmp_path / "study.toml")


def test_answers_finish_the_mapping(tmp_path):
    guess = guess_table(tmp_path, UNCLEAR, {"os_unit": "years", "os_event:yes": ["2"], "hpv:yes": ["1"]})
    assert (guess.questions, len(guess.asked)) == ([], 3)
    patients = load_text(tmp_path, guess.text).patients
    expected = [(150, False, "positive"), (360, True, "negative"), (528, False, "negative")]
    assert patients.select("os_months", "os_event", "hpv").rows() == expected


@pytest.mark.parametrize(
    ("header", "cells", "dead"),
    [
        ("Vital status", ["DOD", "NED", "Lost to follow-up"], ["DOD"]),
        ("died", ["1", "0", "0"], ["1"]),
        ("Alive", ["yes", "no", "yes"], ["no"]),
        ("status", ["1", "0", "0"], ["FILL IN"]),
        ("vital_status", ["1", "0", "0"], ["FILL IN"]),
        ("censored", ["1", "0", "0"], ["FILL IN"]),
        ("death", ["1", "2", "1"], ["FILL IN"]),
    ],
)
def test_which_code_means_dead_is_never_assumed(tmp_path, header, cells, dead):
    guess = guess_table(tmp_path, {"Follow-up (months)": [10, 20, 30], header: cells})
    assert mapping(guess)["endpoints"]["os"]["event"]["yes"] == dead


def test_day_or_month_first_is_asked(tmp_path):
    table = {"dx date": ["01/02/2020"], "last contact": ["03/04/2021"], "status": ["Dead"]}
    assert [question.key for question in guess_table(tmp_path, table).questions] == ["date_order"]
    answered = guess_table(tmp_path, table, {"date_order": "month first"})
    assert load_text(tmp_path, answered.text).patients["os_months"][0] == pytest.approx(427 / 30.4375)


def test_a_column_named_dfs_is_not_taken_for_it(tmp_path):
    guess = guess_table(tmp_path, {"os_months": [9, 8], "os_event": [0, 1], "dfs_months": [5, 8], "dfs_event": [1, 0]})
    assert list(mapping(guess)["endpoints"]) == ["os"]
    assert any("dfs_months" in note for note in guess.notes)


def test_a_record_number_becomes_the_id_only_if_the_user_says_so(tmp_path):
    (path := tmp_path / "t.csv").write_text("Patient,MRN,Age\nAnn Example,4400001,50\nBo Example,4400002,60\n")
    guess = guess_study(tmp_path, [path])
    assert mapping(guess)["columns"] == {"patient_id": "FILL IN", "age": "Age"}
    answered = load_text(tmp_path, guess_study(tmp_path, [path], answers={"patient_id": "MRN"}).text).patients
    assert answered["patient_id"].to_list() == ["4400001", "4400002"]
    assert "Example" not in answered.write_csv() + guess.text


def test_a_guess_can_be_corrected(tmp_path):
    table = {"age": [50, 60], "years_old": [51, 61], "sex": ["M", "F"], "t_m": [3, 4], "end": ["Dead", "Alive"]}
    answers = {"column:age": "years_old", "column:sex": "", "column:os_time": "t_m", "column:os_event": "end"}
    guess = guess_table(tmp_path, table, answers | {"os_unit": "months"})
    patients = load_text(tmp_path, guess.text).patients
    assert patients.select("age", "os_months", "os_event").rows() == [(51, 3, True), (61, 4, False)]
    assert "sex" not in patients
    assert guess.correctable["column:age"] == ("Age", "years_old")


def test_a_second_table_is_joined_on_whichever_column_holds_the_ids(tmp_path):
    first = write_csv(tmp_path / "a.csv", {"age": [50, 60]})
    (second := tmp_path / "b.csv").write_text("File,Code,Reader A\nx.svs,P2,pos\ny.svs,P2,pos\nz.svs,P1,neg\n")
    patients = load_text(tmp_path, guess_study(tmp_path, [first, second]).text).patients
    assert patients.select("slide", "pathologist_a").rows() == [("z.svs", "negative"), ("x.svs;y.svs", "positive")]


def test_seer_case_listing(tmp_path):
    (path := tmp_path / "export.txt").write_text(
        "Patient ID\tAge recode with single ages and 90+\tSex\tPrimary Site - labeled\tSurvival months\t"
        "Vital status recode (study cutoff used)\tDerived AJCC T, 7th ed (2010-2015)\n"
        "00000012\t61 years\tMale\tC09.9-Tonsil, NOS\t0007\tDead\tT2\n"
        "00000013\t44 years\tFemale\tC53.9-Cervix uteri\t0000\tAlive\tT1b1\n"
    )
    patients = load_text(tmp_path, guess_study(tmp_path, [path]).text).patients
    assert patients.select("patient_id", "age", "site", "site_code", "edition", "os_months", "os_event").rows() == [
        ("00000012", 61, "oropharynx", "C09.9", "7", 7, True),
        ("00000013", 44, "cervix", "C53.9", "7", 0, False),
    ]


HEADERS = [
    "id",
    "Age",
    "HPV",
    "Site",
    "T",
    "Status",
    "time",
    "Last FU",
    "dx date",
    "death date",
    "Recurrence",
    "days to recurrence",
]
CELLS = [
    "",
    "1",
    "2",
    "0",
    "+",
    "-",
    "1,234",
    "Dead",
    "Alive",
    "yes",
    "Tonsil",
    "T2",
    "01/02/2020",
    "2020-03-01",
    'a"\n#b',
    "NA",
]


@settings(max_examples=80)
@given(
    headers=st.lists(st.sampled_from(HEADERS) | st.text(max_size=3), min_size=1, max_size=7, unique=True),
    data=st.data(),
)
def test_any_table_gives_a_file_that_loads_or_asks(tmp_path_factory, headers, data):
    folder = tmp_path_factory.getbasetemp()
    table = {header: data.draw(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2)) for header in headers}
    guess = None
    with contextlib.suppress(InputError):
        guess = guess_table(folder, table)
    if guess:
        assert mapping(guess)["columns"]["patient_id"]
        if not guess.questions and not any(note.startswith("To correct") for note in guess.notes):
            assert load_text(folder, guess.text).patients.height == guess.n_patients
