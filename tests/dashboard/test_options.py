from urllib.parse import parse_qs

from hypothesis import given
from hypothesis import strategies as st

from hpvscope.conditions import Condition
from hpvscope.variables import Catalog, Variable
from hpvscope_dashboard.components.filters import split_ids
from hpvscope_dashboard.state.options import link_query

VARIABLES = Catalog(
    [
        Variable("site", "Site", "category"),
        Variable("age", "Age", "number"),
        Variable("MRN", "MRN", "number", "unmapped"),
        Variable("name", "Name", "text", "unmapped"),
    ]
)


@given(st.lists(st.text("a&=#+%|, é", min_size=1).filter(str.strip), min_size=1, max_size=3))
def test_the_link_gives_the_options_back(levels):
    options = {"where": (str(Condition("site", "=", ("x", *levels))), "age>=55"), "cut": ("=1.5",), "adjust": ("",)}
    restored = parse_qs(link_query(options, VARIABLES, {"name"}), keep_blank_values=True)
    assert restored == {name: list(values) for name, values in options.items()}


def test_the_link_names_no_patient_and_says_that_it_left_them_out():
    for private in (
        {"ids": ("P-0042",)},
        {"where": ("name=Doe",)},
        {"where": ("MRN=42",)},
        {"where": ("patient_id=42",)},
    ):
        assert link_query(private, VARIABLES, {"name"}) == "withheld=patients"
    assert link_query({"where": ("name=*",), "ids": ("",)}, VARIABLES, {"name"}) == "where=name%3D%2A"


def test_ids_are_split_as_people_paste_them():
    pasted = 'a1, a2;a3\tA1\r\n\n"a4"  a5\nCase 7\nCase 8, x,y\nx,y'
    known = frozenset({"case 7", "case 8", "x,y"})
    assert split_ids(pasted, known) == ["a1", "a2", "a3", "A1", "a4", "a5", "Case 7", "Case 8", "x", "y", "x,y"]
