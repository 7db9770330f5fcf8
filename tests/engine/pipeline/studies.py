"""Small studies for pipeline tests."""

import functools

import numpy as np

from hpvscope import open_study
from hpvscope.demo.painting import paint_slide
from hpvscope.demo.patients import Histology
from hpvscope.slides.writer import write_pyramid

MAPPING = """
[cohort.columns]
patient_id = "id"
age = "age"
[cohort.endpoints.os]
time = "months"
unit = "months"
event = { column = "status", yes = ["dead"], no = ["alive"] }
"""


@functools.cache
def tissue(seed):
    return paint_slide(Histology(0.8, 0), (1, 1), np.random.default_rng(seed))[:, 512:1536].copy()


def write_study(folder, ids=("1", "2", "3"), slides=(), cohort="", ending=""):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f"{patient},{50 + row},{10 + row},{'dead' if row % 2 else 'alive'}" for row, patient in enumerate(ids)]
    (folder / "table.csv").write_text("\n".join(["id,age,months,status", *rows]))
    for seed, name in enumerate(slides):
        write_pyramid(folder / "slides" / name, tissue(seed), 0.5)
    lines = ["[[cohort]]", 'name = "A"', 'tables = ["table.csv"]', 'slides = "slides"' * bool(slides), cohort]
    (folder / "study.toml").write_text("\n".join([*lines, MAPPING, ending]))
    return folder


def contents(folder):
    """Every stored value, apart from those that name the run."""
    study = open_study(folder)
    return {name: sorted(map(repr, study.table(name).rows())) for name in study.table_names - {"meta", "runs"}}


def slide_states(folder):
    return dict(open_study(folder).table("slides").select("name", "status").rows())
