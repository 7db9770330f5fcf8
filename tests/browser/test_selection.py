"""Picking patients: clicks, filters, pasted ids, the link and saved views."""

import pytest
from playwright.sync_api import expect

from hpvscope import open_study
from tests.browser.driving import settle
from tests.browser.panels import click_mark, go_to, panel, pick
from tests.dashboard.studies import MARKUP, table_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return open_study(table_study(tmp_path_factory.mktemp("selection")))


def assert_selected(page, n):
    expect(page.locator(".masthead-count")).to_have_text(f"{n} of 90 patients selected")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def test_clicks_and_filters_hold_across_pages_and_in_the_link(serve, page, study):
    serve(study.folder.root).open(page, "?charts=hpv")
    click_mark(page, panel(page, "Distributions").locator(".bars .point").last)
    assert_selected(page, len(study.select(where="hpv=positive")))

    press(page, "Filter")
    pick(page, "Variable", "Age")
    page.get_by_role("spinbutton", name="At least").fill("55")
    press(page, "Apply filter")
    n = len(study.select(where=["hpv=positive", "age>=55"]))
    assert_selected(page, n)
    expect(page.get_by_role("button", name="Apply filter")).to_be_hidden()

    go_to(page, "Survival")
    pick(page, "Compare groups by", "Marker: Age")
    expect(panel(page, "Overall survival by Age")).to_contain_text(f"n = {n}.")
    page.reload()
    expect(panel(page, "Overall survival by Age")).to_contain_text(f"n = {n}.")

    page.get_by_role("button", name="Age at least 55").click()
    assert_selected(page, len(study.select(where="hpv=positive")))
    page.go_back()
    expect(panel(page, "Distributions")).to_be_visible()


def test_pasted_ids_stay_out_of_the_link_and_in_a_saved_view(serve, page, study):
    server = serve(study.folder.root)
    server.open(page, "survival")
    press(page, "Paste ids")
    page.get_by_role("textbox").fill("p001, P002\nP003 P999")
    press(page, "Keep only these patients")
    assert_selected(page, 3)
    expect(page.get_by_text("1 pasted id matched nobody in this study: P999")).to_be_visible()
    assert "00" not in page.url.partition("?")[2]

    press(page, "Views")
    page.get_by_role("textbox", name="Save this view as").fill("*Three* patients")
    press(page, "Save view")
    page.reload()
    expect(page.get_by_text("Links carry no ids")).to_be_visible()
    assert_selected(page, 90)

    server.open(page)
    press(page, "Views")
    press(page, "*Three* patients")
    assert_selected(page, 3)
    page.wait_for_url("**/survival*")


def test_markup_in_a_table_is_shown_as_typed(serve, page, study):
    serve(study.folder.root).open(page, "?charts=arm&charts=age")
    expect(page.locator(".masthead-study")).to_have_text(MARKUP)
    click_mark(page, panel(page, "Distributions").locator(".bars .point").first)
    chip = page.locator("[class*=st-key-chip_] [data-testid=stMarkdownContainer]").first
    assert chip.inner_text().replace("\u2060", "") == f"Arm is {MARKUP}"
    expect(panel(page, "Selection").locator(".annotation-text").last).to_contain_text("<b>*x*</b> [a](http://b.c)")
    expect(page.locator("[data-testid=stSidebar] a, .panel a")).to_have_count(0)
