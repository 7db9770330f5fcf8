"""Runs the manual's commands, beside the files that it speaks of. `study` and `hpvscope-demo` are the demo."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
from PIL import Image
from typer.testing import CliRunner

from hpvscope import open_study
from hpvscope.board.storage import Boards
from hpvscope_dashboard.cli import app
from tests.browser.driving import running_server
from tests.engine.clinical.test_seer import write_listing

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
HOW_TO = ROOT / "docs" / "how-to"


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["hpvscope"]]


def run(words):
    """What the command printed."""
    if words[0] == "serve":
        options = " ".join(words[2:]).replace("--port 8501", "").split()
        with running_server(words[1], Path("serve.log"), *options) as server:
            return server.link
    words = [part for word in words for part in (map(str, Path().glob(word)) if "*." in word else [word])]
    if words[:2] in (["train", "cells"], ["train", "tumor"]):
        words += ["--steps", "2", "--mpp", "0.5"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def desk(tmp_path, monkeypatch, demo_study):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_study, "study", ignore=shutil.ignore_patterns("workspace"))
    Path("hpvscope-demo").symlink_to(demo_study)
    return tmp_path


def a_board(_):
    store = Boards(open_study("study").folder)
    store.add_cases(store.create("Tuesday").id, [("Hospital C", "SIM-C-041")])


def slides(shared):
    Path("slides").mkdir()
    shutil.copy(shared / "imaging" / "wsi-formats" / "CMU-1-Small-Region.svs", "slides")
    shutil.copy(min((shared / "imaging" / "brca-m2c" / "images").iterdir()), "field.png")


def tables(shared):
    slides(shared)
    patients = pl.read_csv("study/tables/simulated-hospital-a.csv")
    patients.write_excel("patients.xlsx")
    patients.select("patient_id", cd8=pl.col("age") * 7).write_csv("cd8.csv")


def labeled_images(shared):
    Path("my-images").mkdir()
    folder = shared / "imaging" / "brca-m2c"
    nuclei = pl.read_csv(folder / "nuclei.csv").with_columns(
        pl.col("label").replace({"tumour_epithelial": "tumor", "stromal": "other"})
    )
    for image in sorted((folder / "images").iterdir())[:3]:
        Image.open(image).save(Path("my-images", image.name))
        nuclei.filter(image=image.name).drop("image").write_csv(Path("my-images", f"{image.stem}.cells.csv"))


def seer_export(_):
    headers = [
        "Patient ID",
        "Sex",
        "Primary Site - labeled",
        "Survival months",
        "Vital status recode (study cutoff used)",
    ]
    rows = [[n, "Male", "C09.9-Tonsil, NOS", n, "Dead" if n % 2 else "Alive"] for n in range(1, 30)]
    write_listing(Path(), headers, rows)


FILES = {"tumor-board": a_board, "slides": slides, "tables": tables, "networks": labeled_images, "seer": seer_export}


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p) and p.parent != HOW_TO], ids=lambda page: page.stem)
def test_commands_of_the_reference(page, desk, request):
    if page.stem in FILES:
        FILES[page.stem](request.getfixturevalue("shared"))
    for words in commands(page):
        assert run(words)


def test_from_a_workbook_to_a_hazard_ratio(tmp_path, monkeypatch, shared, expected):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shared / "clinical" / "radcure" / "RADCURE_Clinical_v04_20241219.xlsx", ".")
    page = HOW_TO / "hazard-ratio.md"
    *_, hazards, trial = map(run, commands(page))
    hpv = expected["radcure"]["cox_adjusted"]["terms"][0]
    assert f"{hpv['hr']:.4f}" in hazards
    assert "{hr:.2f} ({low:.2f} to {high:.2f})".format(**hpv) in page.read_text(encoding="utf-8")
    assert f"{expected['radcure_clinical_rules']['meets_hn002']['survival_24']:.4f}" in trial


def test_validating_and_presenting_a_new_patient(desk):
    page = HOW_TO / "validate-and-present.md"
    Path("new.csv").write_text(blocks(page, "csv")[0])
    Path("new-slides").mkdir()
    shutil.copy("study/slides/C/SIM-C-043.tif", "new-slides/N-001.tif")
    shutil.copytree("study/cache/slides", "trial/cache/slides")  # spares finding the cells again
    *validating, add, rerun, report = commands(page)
    *_, roc, survival = map(run, validating)
    assert all("External scores" in printed and "Locked cut-off" in printed for printed in (roc, survival))
    before = open_study("trial").table("markers")
    for words in (add, rerun, report):
        run(words)
    after = open_study("trial").table("markers")
    assert after.filter(pl.col("cohort") != "New").equals(before)
    assert after.filter(patient_id="N-001", marker="hpv_ps")["tier"].item()
    assert Path("board.pptx").is_file()


def test_correcting_an_outline(desk):
    import shapely

    from hpvscope.slides.annotations import tumor_region
    from hpvscope.slides.qupath import write_geojson

    export, rerun = commands(HOW_TO / "correct-an-outline.md")
    before = open_study("study").patients
    run(export)
    left_half = tumor_region(Path("to-correct/SIM-B-003.tumor.geojson")) & shapely.box(0, 0, 1024, 1024)
    write_geojson(Path("study/outlines/SIM-B-003.geojson"), outlines=left_half)
    run(rerun)
    study = open_study("study")
    assert study.patients.filter(study.patients["hpv_ps"] != before["hpv_ps"])["patient_id"].to_list() == ["SIM-B-003"]
    assert study.table("patch_scores", patient_id="SIM-B-003")["x_px"].max() < 1024


def test_notebook_and_sql_agree_with_the_command(desk):
    page, notebook = HOW_TO / "notebook-and-sql.md", {}
    exec(blocks(page, "python")[0], notebook)
    rows = notebook["counts"].rows()
    assert sorted(rows) == sorted(notebook["study"].sql(blocks(page, "sql")[0]).rows())
    printed = run(commands(page)[0])
    assert all(re.search(rf"{tier} +{n} +{events} ", printed) for tier, n, events in rows)


@pytest.mark.parametrize("page", ["statistics.md", "multitask.md", "slide-viewer.md"])
def test_python_examples(page, desk):
    (example,) = blocks(ROOT / "docs" / page, "python")
    exec(example, names := {})
    assert names.keys() & {"result", "slide_id"}


def test_settings_are_toml_and_links_lead_somewhere():
    for page in PAGES:
        for block in blocks(page, "toml"):
            tomllib.loads(block)
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.is_file(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )
