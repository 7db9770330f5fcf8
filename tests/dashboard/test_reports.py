import re

import pytest
from lxml import html
from pptx import Presentation

from hpvscope import open_study
from hpvscope.board.storage import Boards
from hpvscope.errors import InputError
from hpvscope_dashboard.reports.cli import report

MARKUP = "</script><b>µ & =1+1"


def texts(deck):
    return [" ".join(shape.text for shape in slide.shapes if shape.has_text_frame) for slide in deck.slides]


def test_a_saved_board_as_powerpoint_and_html(demo_study, tmp_path):
    study = open_study(demo_study)
    store = Boards(study.folder)
    board = store.create("Friday")
    store.add_cases(board.id, [("Hospital C", "SIM-C-042"), ("Hospital A", "SIM-A-001"), ("Hospital B", "SIM-B-002")])
    store.add_note(board.id, store.all()[0][0].cases[0].id, MARKUP)
    report(demo_study, [tmp_path / "b.pptx", tmp_path / "b.html"], board="friday")

    deck, page = Presentation(tmp_path / "b.pptx"), html.parse(tmp_path / "b.html").getroot()
    score = study.patients.filter(patient_id="SIM-C-042")["hpv_ps"].item()
    for cases in (texts(deck), [section.text_content() for section in page.iter("section")]):
        assert [re.search(r"Case \d", case)[0] for case in cases] == ["Case 1", "Case 2", "Case 3"]
        assert MARKUP in cases[0]
        assert f"({score:.2f})" in cases[0]
        assert all("Simulated data" in case and "research only" in case for case in cases)
        assert not any("SIM-" in case or "Known outcome" in case for case in cases)
    (chart,) = [shape.chart for shape in deck.slides[0].shapes if shape.has_chart]
    survival = list(chart.plots[0].series[0].values)
    assert survival[0] == 1 > survival[-1]
    assert survival == sorted(survival, reverse=True)
    assert all(link.startswith("data:") for link in page.xpath("//@src | //@href"))
    assert all(store.picture(case.shown[0]) for case in store.all()[0][0].cases)


def test_identifiers_and_outcomes_only_on_request(radcure_study, tmp_path):
    patient = open_study(radcure_study).patients.filter(os_event=True).row(0, named=True)
    report(radcure_study, [tmp_path / "b.pptx"], patients=[patient["patient_id"]], identifiers=True, outcomes=True)
    (case,) = texts(Presentation(tmp_path / "b.pptx"))
    assert patient["patient_id"] in case
    assert f"Overall survival: event at {patient['os_months']:.0f} months" in case


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("b.pdf", {}, "no known ending"), ("taken.html", {}, "--force"), ("b.html", {"board": "x"}, "no board named x")],
)
def test_bad_requests(radcure_study, tmp_path, name, options, message):
    (tmp_path / "taken.html").write_text("mine")
    with pytest.raises(InputError, match=message):
        report(radcure_study, [tmp_path / name], **options)
    assert (tmp_path / "taken.html").read_text() == "mine"
