import io

import pytest
from playwright.sync_api import expect
from pptx import Presentation

from hpvscope import open_study
from hpvscope.board.storage import Boards
from tests.browser.driving import at_rest, settle

MARKUP = '<img src=x onerror="alert(1)"> **bold** =1+1'


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    settle(page)


def type_in(page, placeholder, words):
    page.get_by_placeholder(placeholder).first.fill(words)
    page.keyboard.press("Enter")
    settle(page)


def start_board(page, name, patients):
    type_in(page, "Its name or date", name)
    page.get_by_role("combobox", name="Patients to discuss").click()
    for patient in patients:
        page.keyboard.type(patient)
        page.get_by_role("option", name=patient).first.click()
        settle(page)
    page.keyboard.press("Escape")
    press(page, "Add to the board")


def overflow_px(page):
    return page.get_by_test_id("stMain").evaluate("main => main.scrollHeight - main.clientHeight")


@pytest.fixture
def projector(page):
    page.set_viewport_size({"width": 1920, "height": 1080})
    return page


def test_building_presenting_and_exporting_a_board(serve, projector, demo_study):
    page, study = projector, open_study(demo_study)
    new = study.patients.filter(patient_id="SIM-C-043").row(0, named=True)
    server = serve(demo_study)
    server.open(page, "board")
    start_board(page, "Tuesday", ["SIM-B-001", "SIM-C-043"])
    press(page, "Down")
    type_in(page, "Question for the board", MARKUP)
    press(page, "Present")
    at_rest(page)

    shown = page.get_by_test_id("stMain").inner_text()
    for words in (
        "Case 1",
        MARKUP,
        f"{new['hpv_ps_tier']} ({new['hpv_ps']:.2f})",
        f"{new['survival_5y']:.0%}",
        "Simulated",
    ):
        assert words in shown
    assert "SIM-C" not in shown
    assert shown.index("Laboratory") < shown.index("HPV-ps")
    assert overflow_px(page) <= 0
    type_in(page, "Add a note", "Repeat the p16 stain")
    page.get_by_role("heading", name="Case 1").click()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", name="Case 2")).to_be_visible(timeout=60_000)
    settle(page)
    assert "Pen ink" in page.get_by_test_id("stMain").inner_text()
    assert "Known outcome" not in page.get_by_test_id("stMain").inner_text()
    assert overflow_px(page) <= 0

    server.open(page, "board")
    page.locator(".st-key-case_1").get_by_role("button", name="Open").click()
    settle(page)
    expect(page.get_by_text("Repeat the p16 stain")).to_be_visible()
    expect(page.get_by_role("heading", name="Case 1: SIM-C-043")).to_be_visible()
    assert overflow_px(page) <= 0
    press(page, "Case list")
    with page.expect_download() as download:
        page.get_by_role("button", name="PowerPoint").click()
    assert len(Presentation(io.BytesIO(download.value.path().read_bytes())).slides) == 2
    board = next(board for board in Boards(study.folder).all()[0] if board.name == "Tuesday")
    assert [len(case.shown) for case in board.agenda] == [1, 1]


def test_a_case_without_slides(serve, projector, radcure_study):
    page = projector
    patient = open_study(radcure_study).patients.filter(ang_risk="low")["patient_id"][0]
    serve(radcure_study).open(page, "board")
    start_board(page, "No slides", [patient])
    press(page, "Present")
    shown = page.get_by_test_id("stMain").inner_text()
    for words in ("There is no slide", "638 patients", "Ang 2010 low risk", "not recorded", "AJCC 7"):
        assert words in shown
    assert overflow_px(page) <= 0
