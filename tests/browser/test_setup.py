"""From an empty folder to results, without a terminal."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from hpvscope import open_study
from hpvscope.study.config import load_config
from tests.browser.driving import settle


def hospital_table():
    """It does not say the unit of time or which code means dead, and its age column has a name of its own."""
    random = np.random.default_rng(0)
    rows = [
        f"{n:03},{40 + n % 30},{'positive' if n % 3 else 'negative'},{random.integers(30, 2000)},{'AB'[n % 4 == 0]}"
        for n in range(1, 41)
    ]
    return "\n".join(["Patient ID,Jahre **x**,HPV,Follow-up,Vital status", *rows]).encode()


def pick(page, label, option):
    menu = page.get_by_role("combobox", name=label)
    # An open list closes when the page scrolls, so nothing may be left to unfold or to scroll to.
    page.wait_for_function("document.getAnimations().every((animation) => animation.playState !== 'running')")
    menu.evaluate("menu => menu.scrollIntoView({ block: 'center' })")
    settle(page)
    menu.click()
    page.get_by_role("option", name=option, exact=True).click()
    page.mouse.click(5, 300)  # closes a list that takes several
    settle(page)


def test_upload_answer_correct_and_run(serve, page, tmp_path):
    folder = tmp_path / "Bob's [study]"
    serve(folder).open(page)
    upload = {"name": "patients.csv", "mimeType": "text/csv", "buffer": hospital_table()}
    page.locator("input[type=file]").set_input_files(upload)
    expect(page.get_by_text("40 patients").first).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="HPV status")).to_contain_text("negative (13), positive (27)")
    expect(page.get_by_role("button", name="Save and run")).to_be_disabled()

    page.get_by_label("The folder that holds them").fill(str(tmp_path / "typo"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("There is no folder")).to_be_visible()
    page.get_by_label("The folder that holds them").fill("")
    page.keyboard.press("Enter")

    pick(page, "unit", "days")
    pick(page, "mean", "B")
    page.get_by_text("Choose the columns yourself").click()
    pick(page, re.compile(r"\bAge$"), "Jahre **x**")
    expect(page.get_by_role("row").filter(has_text="Jahre **x**")).to_contain_text("Age")
    page.get_by_role("button", name="Save and run").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("The results are up to date")).to_be_visible(timeout=120_000)
    page.get_by_role("button", name="Open the results").click()
    expect(page.get_by_text("40 of 40 patients selected")).to_be_visible()

    (cohort,) = load_config(folder / "study.toml").cohort
    assert [table.file for table in cohort.tables] == ["tables/patients.csv"]
    patients = open_study(folder).patients
    assert (patients["patient_id"][0], patients["age"][0], patients["os_event"].sum()) == ("001", 41, 10)
    assert patients["os_months"][0] == pytest.approx(int(hospital_table().split(b"\n")[1].split(b",")[3]) / 30.4375)
