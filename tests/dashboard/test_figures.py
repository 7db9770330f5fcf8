import json

import plotly.graph_objects as go
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpvscope_dashboard.figures.colors import group_colors
from hpvscope_dashboard.figures.forest import forest_plot
from hpvscope_dashboard.figures.matrix import matrix_figure
from hpvscope_dashboard.figures.survival import Panel, kaplan_meier, time_ticks

CURVES = pl.DataFrame(
    {
        "group": ["high", "high", "low", "low"],
        "months": [0.0, 20, 0, 30],
        "survival": [1.0, 0, 1, 0.5],
        "low": [1.0, None, 1, 0.2],
        "high": [1.0, float("nan"), 1, 0.8],
    }
)
RISK = pl.DataFrame({"group": ["high", "high", "low", "low"], "months": [0.0, 24, 0, 24], "at_risk": [3, 0, 1200, 7]})


def curves(panels):
    colors = group_colors(["low", "medium", "high"])
    return kaplan_meier("Title", panels, colors, time_axis="Months", value_axis="Survival")


def valid(spec):
    """Plotly's own validation, which the app skips for speed."""
    return go.Figure(json.loads(json.dumps(spec, allow_nan=False)))


@pytest.mark.parametrize("panels", [1, 2, 4, 7])
def test_risk_numbers_share_their_curves_time_axis_and_follow_their_group(panels):
    figure = valid(curves([Panel(CURVES, RISK, heading=str(index)) for index in range(panels)]).spec())
    tables = [trace for trace in figure.data if trace.mode == "text"]
    assert [table.xaxis for table in tables] == [trace.xaxis for trace in figure.data if trace.name == "low"]
    for table in tables:
        assert dict(zip(zip(table.y, table.x, strict=True), table.text, strict=True))[0, 0] == "1,200"
        assert "low" in figure.layout[table.yaxis.replace("y", "yaxis")].ticktext[0]


def test_a_group_keeps_its_color_when_another_is_filtered_out():
    both, alone = (curves([Panel(table, RISK)]) for table in (CURVES, CURVES.filter(group="high")))
    assert len({t["line"]["color"] for figure in (both, alone) for t in figure.traces if t.get("name") == "high"}) == 1


@given(st.lists(st.sampled_from(["low", "negative", "no", "yes", "high", "a", "b", "c", "d", "unknown"]), unique=True))
def test_groups_of_one_variable_differ_in_color(levels):
    assert len(set(group_colors(levels).values())) == len(levels)


@given(st.floats(0.1, 5000), st.integers(1, 20))
def test_time_ticks_start_at_zero_and_stay_few(last, panels):
    ticks = time_ticks(last, panels)
    assert ticks[0] == 0 and ticks[-1] <= last and len(ticks) <= 11


def test_an_export_carries_its_title_notes_and_stamps():
    figure = curves([Panel(CURVES, RISK)]).with_notes("n = 5 <i>")
    printed = " ".join(note.text for note in valid(figure.stamped(["For research"])).layout.annotations)
    assert all(words in printed for words in ("Title", "n = 5 &lt;i&gt;", "For research"))


def test_a_forest_plot_prints_what_it_cannot_draw():
    rows = [
        ("wide", 2.0, 1e-9, float("inf"), None),
        ("none", None, None, None, "no events"),
    ]
    table = pl.DataFrame(rows, ["label", "hr", "low", "high", "reason"], orient="row")
    figure = forest_plot("Title", table.with_columns(section=pl.lit("All"), n=9, events=1, p=0.5))
    drawn = valid(figure.spec())
    assert any("not estimable" in (trace.text or ()) for trace in drawn.data)
    assert any(trace.marker.symbol == ("square", "triangle-left", "triangle-right") for trace in drawn.data)
    assert figure.notes == ("none: No events.",)


def test_a_matrix_puts_each_value_under_its_names():
    table = pl.DataFrame({"a": ["2", "2", "1"], "b": ["x", "y", "y"], "v": [0.1, -0.2, 0.3]})
    drawn = valid(matrix_figure("Title", table, row="a", column="b", value="v", scale="r", signed=True).spec())
    assert (drawn.layout.yaxis.ticktext, drawn.layout.xaxis.ticktext) == (("2", "1"), ("x", "y"))
    assert [list(row) for row in drawn.data[0].z] == [[0.1, -0.2], [None, 0.3]]
