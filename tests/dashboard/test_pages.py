from importlib import import_module
from urllib.parse import parse_qs

import pytest

from hpvscope_dashboard import text
from hpvscope_dashboard.state.choices import Choices
from tests.dashboard.apps import masthead, messages, open_page, panels, rerun
from tests.dashboard.studies import MARKUP, table_study

TABS = [
    (page, {f"{page}_tab": tab})
    for page in ("cohort", "hpv", "survival", "hazards", "tils", "multitask", "methods")
    for tab in import_module(f"hpvscope_dashboard.views.{page}")._TABS
]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return table_study(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="module")
def no_outcomes(tmp_path_factory):
    return table_study(tmp_path_factory.mktemp("no_outcomes"), outcomes=False)


def shows_something(test):
    return panels(test) or test.info or test.code or test.image


@pytest.mark.parametrize(("page", "tab"), TABS)
def test_every_tab_of_the_demo_is_drawn_and_marked_simulated(demo_study, monkeypatch, page, tab):
    test = open_page(demo_study, monkeypatch, page, endpoint="dfs", **tab)
    assert shows_something(test)
    assert "Not estimable" not in messages(test)
    assert masthead(test)["parts"].items() >= {"simulated": text.SIMULATED, "research": text.RESEARCH_ONLY}.items()


@pytest.mark.parametrize("where", ["age>=0", "age=61", "hpv=positive", "age>200"], ids=["all", "few", "one", "none"])
def test_every_tab_takes_markup_and_hopeless_selections(awkward, monkeypatch, where):
    for page, tab in TABS:
        link = {"marker": MARKUP, "where": where, "side": "arm", "adjust": "arm", "charts": ["arm", MARKUP], **tab}
        test = open_page(awkward, monkeypatch, page, **link)
        assert shows_something(test), tab
        assert not any("<b>*x*" in str(panel.get("spec", {}).get("layout")) for panel in panels(test).values()), tab


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("survival", "no outcomes"),
        ("hazards", "no outcomes"),
        ("tils", "no slides"),
        ("multitask", "no multitask model"),
    ],
)
def test_a_page_says_what_it_lacks(no_outcomes, monkeypatch, page, message):
    test = open_page(no_outcomes, monkeypatch, page)
    assert message in messages(test) and not panels(test)
    assert masthead(test)["parts"]["simulated"] == ""


def test_a_link_that_does_not_fit_shows_no_results_until_it_is_cleared(awkward, monkeypatch):
    test = open_page(awkward, monkeypatch, "survival", where="grade=G3", cut="nonsense", marker="absent")
    assert "There is no variable 'grade'" in messages(test) and not panels(test)
    test = rerun(test.button(key="chip_0").click())
    assert "n = 90." in panels(test)["Overall survival by Age"]["notes"]


def test_a_link_without_its_ids_says_so(awkward, monkeypatch):
    test = open_page(awkward, monkeypatch, "cohort", withheld="patients", ids="P001")
    assert "Links carry no ids" in messages(test)
    assert masthead(test)["parts"]["count"] == "90 of 90 patients selected"


def test_labels_of_single_patients_stay_out_of_the_link(tmp_path, monkeypatch):
    test = open_page(table_study(tmp_path, patients=12), monkeypatch, "cohort", where="block=B-3")
    assert masthead(test)["parts"]["count"].startswith("1 of 12")
    assert masthead(test)["query"] == "withheld=patients"


def test_a_preset_that_the_study_cannot_meet_says_what_it_needs(awkward, monkeypatch):
    test = open_page(awkward, monkeypatch, "cohort")
    test = rerun(test.selectbox(key="control_preset").select("Meets the NRG-HN002 criteria"))
    assert "needs the site" in messages(test)
    assert masthead(test)["query"] == ""


def test_a_typed_threshold_does_not_outlive_its_marker(awkward, monkeypatch):
    test = open_page(awkward, monkeypatch, "survival", marker="age", cut="=60")
    assert "Exploratory cut-off 60." in panels(test)["Overall survival by Age"]["notes"]
    test = rerun(test.selectbox(key="control_marker").select(MARKUP))
    assert parse_qs(masthead(test)["query"]) == {"marker": [MARKUP]}


def test_new_results_appear_after_a_run(tmp_path, monkeypatch):
    test = open_page(table_study(tmp_path, patients=20), monkeypatch, "cohort")
    assert masthead(test)["parts"]["count"].startswith("20 of 20")
    table_study(tmp_path, patients=30)
    assert masthead(rerun(test))["parts"]["count"].startswith("30 of 30")


@pytest.mark.parametrize("page", ["cohort", "setup"])
def test_a_run_that_ends_while_a_page_is_drawn_is_no_fault(tmp_path, monkeypatch, page):
    folder, opening = table_study(tmp_path, patients=20), Choices.__init__

    def replace_results_once(self, study):
        monkeypatch.setattr(Choices, "__init__", opening)
        table_study(tmp_path, patients=30)
        opening(self, study)

    monkeypatch.setattr(Choices, "__init__", replace_results_once)
    test = open_page(folder, monkeypatch, page)
    assert "replaced" not in messages(test)
    assert page == "setup" or masthead(test)["parts"]["count"].startswith("30 of 30")


@pytest.mark.parametrize("pack_years", [10, 30])
def test_the_op_til_presets_select_the_papers_population(radcure_study, monkeypatch, pack_years):
    test = open_page(radcure_study, monkeypatch, "cohort", cohort_tab="patients", columns=["hpv", "t", "pack_years"])
    test = rerun(test.selectbox(key="control_preset").select(f"OP-TIL, at most {pack_years} pack-years"))
    (table,) = (panel["table"] for panel in panels(test).values())
    assert len(table["rows"]) == 100
    assert all(hpv == "positive" and t[:2] <= "T2" and float(py or 0) <= pack_years for *_, hpv, t, py in table["rows"])
