import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.conditions import Condition
from hpvscope.errors import InputError
from hpvscope.variables import Catalog, Variable

PATIENTS = pl.DataFrame(
    {
        "patient_id": ["a", "b", "c", "d"],
        "site": ["oropharynx", "larynx", "a|b", None],
        "pack_years": [10.0, None, None, None],  # 10, <10, >20, <20
        "pack_years_min": [10.0, None, 20.001, None],
        "pack_years_max": [10.0, 9.999, None, 19.999],
        "os_event": [True, False, None, True],
        "^odd$": [1.0, 2.0, 3.0, None],
    }
)
VARIABLES = Catalog(
    [
        Variable("patient_id", "Patient", "text"),
        Variable("site", "Tumor site", "category", levels=("oropharynx", "larynx", "a|b"), aliases=("Ds Site",)),
        Variable("pack_years", "Pack-years", "number"),
        Variable("os_event", "Died", "category"),
        Variable("^odd$", "Odd", "number"),
    ]
)


def picked(test):
    return "".join(PATIENTS.filter(Condition.parse(test).expression(VARIABLES, PATIENTS.schema))["patient_id"])


@pytest.mark.parametrize(
    ("test", "patients"),
    [
        ("site=oropharynx", "a"),
        (" DS SITE = Oropharynx ", "a"),
        ("site=oropharynx|larynx", "ab"),
        (r"site=a\|b", "c"),
        ("site!=larynx", "ac"),
        ("site=*", "abc"),
        ("site!=*", "d"),
        ("pack_years<=10", "ab"),
        ("pack_years>10", "c"),
        ("pack_years=10", "a"),
        ("os_event=yes", "ad"),
        ("os_event!=true", "b"),
        ("patient_id=B", "b"),
        ("^odd$>=2", "bc"),
    ],
)
def test_picks(test, patients):
    assert picked(test) == patients


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("site", "is not a test"),
        ("site=", "is not a test"),
        ("sight=larynx", "Did you mean site"),
        ("site=tonsil", "Use one of: oropharynx, larynx"),
        ("site<larynx", "not a number"),
        ("pack_years>many", "'many' is not a number"),
        ("pack_years>nan", "'nan' is not a number"),
    ],
)
def test_a_mistyped_test_is_an_error_and_not_an_empty_selection(test, message):
    with pytest.raises(InputError, match=message):
        picked(test)


@given(st.lists(st.text("ab|,' <=µ", min_size=1).filter(lambda v: v == v.strip() and v[0] != "="), min_size=1))
def test_text_form_round_trips(values):
    condition = Condition("site", "!=", tuple(values))
    assert Condition.parse(str(condition)) == condition
