"""Small studies of tables alone, each with something missing or awkward."""

import numpy as np
import polars as pl

from tests.commands import hpvscope

MARKUP = "<b>*x*</b> [a](http://b.c) :smile: $1$ %{y}|=1"
OUTCOME = """
[cohort.endpoints.os]
time = "months"
unit = "months"
event = { column = "dead", yes = ["1"], no = ["0"] }
"""


def table_study(folder, *, outcomes=True, patients=90):
    random = np.random.default_rng(1)
    positive = random.random(patients) < 0.5
    table = {
        "id": [f"P{index:03}" for index in range(patients)],
        "block": [f"B-{index}" for index in range(patients)],
        "age": random.integers(40, 80, patients),
        "hpv": np.where(positive, "positive", "negative"),
        "arm": random.choice([MARKUP, "=SUM(A1)"], patients),
        MARKUP: (random.normal(size=patients) + positive).round(3),
        "months": random.exponential(np.where(positive, 90, 30)).round(1) + 1,
        "dead": random.integers(0, 2, patients),
    }
    folder.mkdir(exist_ok=True)
    pl.DataFrame(table).write_csv(folder / "table.csv")
    cohort = '[[cohort]]\nname = "One"\nrole = "validation"\ntables = ["table.csv"]\n'
    columns = '[cohort.columns]\npatient_id = "id"\nage = "age"\nhpv = "hpv"\n'
    (folder / "study.toml").write_text(f"name = '{MARKUP}'\n{cohort}{columns}{OUTCOME * outcomes}")
    hpvscope("run", folder)
    return folder
