import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.analysis.describe import baseline_table, distribution, missing_values
from hpvscope.stats.histogram import round_edges
from tests.engine.analysis.studies import make_study
from tests.engine.stats.reference import PATIENTS, R, close


@pytest.mark.parametrize("variable", ["score", "age"])
def test_each_bin_is_a_filter_that_finds_its_patients(everyone, variable):
    bins = distribution(everyone, variable).table
    assert bins["n"].sum() == 400
    for start, end, n in bins.select("start", "end", "n").rows():
        assert len(everyone.where(f"{variable}>={start}", f"{variable}<{end}")) == n


@given(st.lists(st.floats(-1e12, 1e12, width=64).map(lambda x: round(x, 12)), min_size=1, max_size=5))
def test_edges_cover_any_values(values):
    edges = round_edges(np.array(values), 30)
    assert edges[0] <= min(values) <= max(values) < edges[-1]
    assert len(set(edges)) == len(edges) <= 31


def test_levels_by_group(everyone):
    row = distribution(everyone, "stage", by="sex").table.filter(group="male", label="II")
    assert row["share"].item() == (PATIENTS.filter(sex="male")["stage"] == "II").mean()


def test_baseline_tests_equal_r(everyone):
    result = baseline_table(everyone, "hpv", ["age", "stage", "hpv"])
    assert result.tests["p"].to_list() == close([R["baseline"]["mann_whitney"], R["baseline"]["chi_squared"]])
    assert (
        result.table.filter(variable="age", group="positive")["median"].item()
        == PATIENTS.filter(hpv="positive")["age"].median()
    )


def test_missing_values_get_their_own_row_and_stay_out_of_the_shares(tmp_path):
    patients = pl.DataFrame(
        {"cohort": "A", "hpv": ["negative"] * 2 + ["positive"] * 3, "sex": ["female", "male", "male", None, None]}
    )
    selection = make_study(tmp_path, patients).select()
    wide = baseline_table(selection, "hpv").wide()
    assert wide.columns[2:5] == ["All (n = 5)", "negative (n = 2)", "positive (n = 3)"]
    assert wide.drop("p", "Test").rows() == [
        ("Sex", "female", "1 (33%)", "1 (50%)", "0 (0%)"),
        ("", "male", "2 (67%)", "1 (50%)", "1 (100%)"),
        ("", "Missing", "2", "0", "2"),
    ]
    assert baseline_table(selection, None).wide().columns == ["Characteristic", "Level", "All (n = 5)"]
    assert missing_values(selection, ["sex"]).table.row(0) == ("sex", "Sex", 3, 2, 0.4)
    assert distribution(selection, "sex").missing == 2
