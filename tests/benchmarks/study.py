"""Commands on whole studies: start-up, table import, exports, reports, and the results of 5,000 slides."""

import subprocess
import sys
import time

import numpy as np
import psutil

from hpvscope.demo.registry import simulate_registry
from hpvscope.pipeline.plan import make_plan
from hpvscope.study.folder import StudyFolder
from tests.benchmarks.measure import Row, best_of
from tests.benchmarks.slides import _watch
from tests.benchmarks.slides_mosaic import write_mosaic

TORCH = '`python -c "import torch"`'
TEMPLATES, SLIDES, TRAINING = 12, 5000, 100
COHORT = """
[[cohort]]
name = "{name}"
role = "{name}"
tables = ["{name}.csv"]
slides = "{name}"
columns = {{ patient_id = "patient_id", hpv = "hpv" }}
[cohort.endpoints.os]
time = "os_months"
unit = "months"
event = {{ column = "vital_status", yes = ["dead"], no = ["alive"] }}
"""


def timed(*arguments):
    """Seconds, and a note of the peak memory."""
    command = psutil.Popen(
        [sys.executable, "-m", "hpvscope_dashboard", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    start = time.perf_counter()
    _, peak_bytes = _watch(command)
    assert command.returncode == 0, arguments
    return time.perf_counter() - start, f"peak {peak_bytes / 2**30:.2f} GB" if peak_bytes > 2**26 else ""


def run(scratch):
    torch = best_of(lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True))

    def row(work, *arguments):
        seconds, note = timed(*arguments)
        return Row(work, seconds, TORCH, torch, note)

    yield row("`--help`", "--help")
    for patients in (30_000, 1_000_000):
        folder, table, size = scratch / str(patients), scratch / f"{patients}.csv", f"{patients:,} rows"
        simulate_registry(patients, 1).write_csv(table)
        yield row(f"`init`, {size}", "init", folder, "--table", table)
        with (folder / "study.toml").open("a", encoding="utf-8") as config:
            config.write("\n[models.multitask]\nstudy = false\n")
        yield row(f"`run` up to the predictions, {size}", "run", folder)
        yield row(f"`run` with nothing changed, {size}", "run", folder)
        yield row(f"`survival --adjust`, {size}", "survival", folder, "--by", "hpv", "--adjust", "age,sex")
        yield row(f"`export` as CSV, {size}", "export", folder, "--out", folder / "patients.csv")
    yield row("`export` as XLSX, 30,000 rows", "export", scratch / "30000", "--out", scratch / "patients.xlsx")

    folder = _study_of_read_slides(scratch / "slides")
    yield row(f"`run` on the stored products of {SLIDES:,} slides", "run", folder)
    yield row(f"`run` with nothing changed, {SLIDES:,} slides", "run", folder)
    yield row(f"`roc`, {SLIDES:,} slides", "roc", folder, "--marker", "hpv_ps", "--truth", "hpv")
    cases = [part for number in range(10) for part in ("--patient", f"T{number}")]
    yield row(
        "`report`, ten cases as PowerPoint",
        "report",
        scratch / "slides-templates",
        *cases,
        "--out",
        scratch / "board.pptx",
    )


def _study_of_read_slides(folder):
    """Stand-in files whose products are links to those of a few real-tissue slides of 10 mm²."""
    templates = folder.with_name("slides-templates")
    (templates / "slides").mkdir(parents=True)
    for number in range(TEMPLATES):
        write_mosaic(templates / "slides" / f"T{number}.tif", 10, 0.5, seed=number)
    (templates / "study.toml").write_text('[[cohort]]\nname = "T"\nslides = "slides"')
    timed("run", templates)
    patients = simulate_registry(SLIDES, 2).select("patient_id", "hpv", "os_months", "vital_status")
    for name, rows in (("training", patients[:TRAINING]), ("validation", patients[TRAINING:])):
        (folder / name).mkdir(parents=True)
        rows.write_csv(folder / f"{name}.csv")
        for patient_id in rows["patient_id"]:
            (folder / name / f"{patient_id}.tif").write_text(patient_id)
    (folder / "study.toml").write_text(COHORT.format(name="training") + COHORT.format(name="validation"))
    sources, rng = list(make_plan(StudyFolder(templates)).products.values()), np.random.default_rng(0)
    for files in make_plan(StudyFolder(folder)).products.values():
        files.summary.parent.mkdir(parents=True)
        for link, source in zip(files.paths(), sources[rng.integers(TEMPLATES)].paths(), strict=True):
            link.hardlink_to(source)
    return folder
