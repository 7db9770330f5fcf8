import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from hpvscope.clinical.mapping import check_filled_in
from hpvscope.clinical.standard import STANDARD
from hpvscope.errors import InputError

from .building import OS, cohort, load_table

EVENT = OS["os"]["event"]


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        ({"time": "t", "event": EVENT}, "give the `unit`"),
        ({"time": "t", "unit": "days"}, "either `event` or `first_of`"),
        ({"end": "e", "event": EVENT}, "need a `start`"),
        ({"time": "t", "unit": "days", "event": EVENT | {"no": ["dead"]}}, "listed under both"),
        ({"time": "t", "unit": "days", "event": {"column": "status"}}, "list the values"),
        ({"time": "t", "unit": "days", "event": {"date": "died"}}, 'with no = \\[""\\]'),
    ],
)
def test_an_incomplete_endpoint_is_refused(endpoint, message):
    with pytest.raises(ValidationError, match=message):
        cohort("t.csv", endpoints={"os": endpoint})


def test_open_questions_are_named_by_line_and_comments_are_not():
    check_filled_in(Path("study.toml"), '# unit = "FILL IN"\n')
    with pytest.raises(InputError, match='line 2: unit = "FILL IN"'):
        check_filled_in(Path("study.toml"), 'time = "t"\nunit = "FILL IN"\n')


WORDS = [
    "",
    "-",
    "+",
    "NA",
    "0",
    "1",
    "2",
    "-3",
    "1,5",
    "1.234",
    ">50",
    "1e400",
    "T2",
    "N2b",
    "Dead",
    "Alive",
    "Tonsil",
    "C09",
]
cells = st.sampled_from([*WORDS, "2020-01-05", "01/02/2020", "13/02/20", "unknown"]) | st.text(max_size=4)
headers = st.sampled_from(["a", "b", "c"])
codes = st.lists(st.sampled_from(WORDS), max_size=2)
column = headers | st.fixed_dictionaries(
    {"column": headers},
    optional={"positive": codes, "missing": codes, "unit": st.sampled_from(["cm", "(", "days"]), "born": headers},
)
event = st.fixed_dictionaries({"column": headers, "yes": codes, "no": codes}, optional={"time": headers})
endpoint = st.fixed_dictionaries(
    {"time": headers, "unit": st.just("days"), "first_of": st.lists(event, min_size=1, max_size=2)}
) | (st.fixed_dictionaries({"start": headers, "end": headers, "event": st.just({"date": "c", "no": [""]})}))


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.tuples(st.sampled_from(["P1", "p1", "P2", "003", ""]), cells, cells, cells), min_size=1, max_size=4
    ),
    columns=st.dictionaries(st.sampled_from([*STANDARD, "own"]), column, max_size=2),
    endpoints=st.dictionaries(st.just("os"), endpoint),
)
def test_any_mapping_of_any_table_gives_a_sound_frame_or_a_message(tmp_path_factory, rows, columns, endpoints):
    table = dict(zip(("id", "a", "b", "c"), zip(*rows, strict=True), strict=True))
    with contextlib.suppress(InputError, ValidationError):
        data = load_table(tmp_path_factory.getbasetemp(), table, columns=columns, endpoints=endpoints)
        patients = data.patients
        assert patients["patient_id"].str.to_lowercase().is_unique().all()
        assert [variable.name for variable in data.variables] == patients.columns[2:]
        for variable in data.variables:
            values = patients[variable.name].drop_nulls()
            if variable.kind == "number":
                assert values.is_finite().all()
            elif variable.kind == "category" and variable.name != "os_event":
                assert set(values) <= set(variable.levels)
        if endpoints:
            assert patients["os_months"].is_null().equals(patients["os_event"].is_null())
            assert (patients["os_months"] >= 0).all()
