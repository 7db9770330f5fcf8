"""The numbers on the screen are R's, and every page of the demo works."""

import csv
import io
import re
from xml.etree import ElementTree

import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

from hpvscope_dashboard import text
from hpvscope_dashboard.app import PAGES
from tests.browser.driving import settle
from tests.browser.panels import cells, go_to, open_tab, panel, pick, saved

HANCOCK = "where=site=oropharynx&where=p16=*&where=cd3_z=*&where=cd8_z=*&marker=cd8_z"


def svg_words(drawing):
    return " ".join(ElementTree.fromstring(drawing).itertext())


def rate(value, low, high):
    return f"{value:.1%} ({low:.1%} to {high:.1%})"


def ratio(term, decimals=2):
    return "{hr:.{d}f} ({low:.{d}f} to {high:.{d}f})".format(**term, d=decimals)


def assert_groups(page, groups):
    for name, right in groups.items():
        shown = cells(panel(page, "Outcome by group"), name)
        assert (shown["Patients"], shown["Events"]) == (f"{right['n']:,}", str(right["events"]))
        for months, *estimate in zip(right["months"], right["survival"], right["low"], right["high"], strict=True):
            assert shown[f"At {months} months"] == rate(*estimate)
        assert shown["Median, months"].startswith(f"{right['median']:.1f}" if right["median"] else "not reached")
        assert shown["Mean over 60 months"].startswith(f"{right['rmst_60']:.1f}")


def test_radcure_from_preset_to_hazard_ratios(serve, page, radcure_study, expected):
    right = expected["radcure"]
    serve(radcure_study).open(page)
    pick(page, "Patients", "Oropharynx, HPV status known")
    expect(panel(page, "Selection")).to_contain_text("n = 1,358")

    go_to(page, "Survival")
    curves = panel(page, "Overall survival by HPV status")
    expect(curves).to_contain_text(f"HR {ratio(right['cox_hpv']['terms'][0])}")
    assert_groups(page, right["km_by_hpv"])
    expect(panel(page, "Outcome by group")).to_contain_text(f"χ² = {right['logrank_chi2']:.2f}")
    tick = curves.locator(".xtick text", has_text="24").first.bounding_box()
    for group in right["km_by_hpv"].values():
        at_risk = curves.locator(".textpoint").get_by_text(str(group["at_risk"][0]), exact=True).bounding_box()
        assert at_risk["x"] + at_risk["width"] / 2 == pytest.approx(tick["x"] + tick["width"] / 2, abs=1.5)

    go_to(page, "Hazard ratios")
    forest = panel(page, "hazard ratios")
    for term, decimals in zip(right["cox_adjusted"]["terms"], (2, 3, 2, 3), strict=True):
        expect(forest).to_contain_text(ratio(term, decimals))
    numbers = list(csv.DictReader(io.StringIO(saved(page, forest, "CSV").decode("utf-8-sig"))))
    terms = right["cox_hpv"]["terms"] + right["cox_adjusted"]["terms"]
    assert [float(row["hr"]) for row in numbers if row["hr"]] == pytest.approx([t["hr"] for t in terms], rel=1e-4)

    open_tab(page, "Proportional hazards")
    check = panel(page, "constant")
    for label, name in (("HPV status", "hpv"), ("Age", "age"), ("Sex", "male"), ("Whole model", "GLOBAL")):
        assert cells(check, label)["p"] == f"{right['schoenfeld_p_km_transform'][name]:.3f}"

    go_to(page, "TILs")
    expect(page.get_by_text("This study has no slides")).to_be_visible()
    go_to(page, "Multitask")
    expect(panel(page, "Task relationships")).to_contain_text("larynx")


def test_radcure_beside_the_trial_benchmarks(serve, page, radcure_study, expected):
    right = expected["radcure_clinical_rules"]["meets_hn002"]
    serve(radcure_study).open(page, "survival?survival_tab=trial&by=none*")
    pick(page, "Patients", "Meets the NRG-HN002 criteria")
    figure = panel(page, "Disease-free survival at two years")
    expect(figure).to_contain_text(f"{rate(right['survival_24'], right['low'], right['high'])}, n = {right['n']}")
    drawing = svg_words(saved(page, figure, "SVG"))
    assert "Simulated" not in drawing
    assert all(words in drawing for words in ("less treatment is safe", "98.1%", "n = 300", text.RESEARCH_ONLY))


def test_hancock_detection_tiers_and_best_cut(serve, page, hancock_study, expected):
    right = expected["hancock"]
    serve(hancock_study).open(page, f"hpv?{HANCOCK}&rivals=cd3_z&cut=30,70")
    areas = [
        f"AUC {v:.3f} ({low:.3f} to {high:.3f})"
        for low, v, high in (right[f"auc_cd{n}_low_value_high"] for n in (8, 3))
    ]
    expect(panel(page, "against HPV status")).to_contain_text(f"{areas[0]}, n = {right['n']}")
    assert cells(panel(page, "At this threshold"), "Sensitivity")["Patients"].endswith(f"of {right['p16_positive']}")
    open_tab(page, "Several markers")
    expect(panel(page, "Markers against")).to_contain_text(areas[1])
    expect(panel(page, "Difference in AUC").get_by_role("cell").last).to_have_text(f"{right['delong_paired_p']:.2f}")

    go_to(page, "Survival")
    assert_groups(page, right["km_by_cd8_tier"])
    cutoffs = "Exploratory cut-offs {:.1f} and {:.1f}".format(*right["cd8_percentiles_30_70"])
    expect(panel(page, "Overall survival by")).to_contain_text(cutoffs)
    pick(page, "Threshold", "Two groups, by percentile")
    expect(panel(page, "Overall survival by")).to_contain_text(ratio(right["cox_cd8_above_median"]["terms"][0]))
    open_tab(page, "Threshold sweep")
    best = right["best_cut_10_90"]
    expect(panel(page, "every cut-off")).to_contain_text(f"at {best['cut']}: p = {best['p_lausen_schumacher']:.3f}")


def test_every_page_of_the_demo_opens_and_says_what_it_is(serve, page, demo_study):
    serve(demo_study).open(page)
    for listed in PAGES:
        go_to(page, listed.title)
        expect(page.get_by_text(text.SIMULATED).first).to_be_visible()
        expect(page.get_by_text(text.RESEARCH_ONLY)).to_have_count(1)


def test_a_moved_threshold_reaches_every_page_and_export(serve, page, demo_study):
    serve(demo_study).open(page, "hpv")
    expect(panel(page, "High is above")).to_contain_text("(locked)")
    pick(page, "Threshold", "Two groups, by percentile")
    before = cells(panel(page, "High is above"), "Marker high")
    page.get_by_role("slider").press("PageDown")
    page.wait_for_url("**cut=4*")
    settle(page)
    after = cells(panel(page, "High is above"), "Marker high")
    assert int(after["HPV status positive"]) > int(before["HPV status positive"])

    open_tab(page, "Misclassified")
    first = panel(page, "misclassified").locator("tbody tr").first
    patient = first.get_by_role("cell").nth(1).inner_text()
    first.get_by_role("button", name="Slides").click()
    page.wait_for_url("**/slides?*cut=4*")
    expect(page.get_by_role("combobox", name="Slide").first).to_have_value(re.compile(patient))
    assert patient not in page.url

    go_to(page, "Survival")
    curves = panel(page, "Overall survival by HPV-ps")
    drawing = svg_words(saved(page, curves, "SVG"))
    assert all(words in drawing for words in ("Exploratory cut-off", "External scores", "Left out", text.SIMULATED))
    assert Image.open(io.BytesIO(saved(page, curves, "PNG"))).width == 3000
    workbook = pl.read_excel(saved(page, panel(page, "Outcome by group"), "XLSX"), sheet_id=0)
    assert workbook["Outcome by group"]["Group"].to_list() == ["low", "high"]
    assert {text.SIMULATED, text.RESEARCH_ONLY} <= set(workbook["Notes"]["Notes"])
