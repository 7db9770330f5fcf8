"""Small cohorts for tests."""

import csv
import tomllib

from hpvscope.clinical.load import load_clinical
from hpvscope.clinical.mapping import CohortTables

OS = {"os": {"time": "months", "unit": "months", "event": {"column": "status", "yes": ["Dead"], "no": ["Alive"]}}}


def write_csv(path, columns, delimiter=","):
    """From a dict of columns; ids P1, P2, ... are added unless it has its own."""
    size = len(next(iter(columns.values())))
    columns = {"id": [f"P{number}" for number in range(1, size + 1)], **columns}
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def cohort(*tables, columns=None, name="A", **settings):
    return CohortTables(name=name, tables=tables, columns={"patient_id": "id", **(columns or {})}, **settings)


def load_files(*tables, **settings):
    return load_clinical([cohort(*tables, **settings)], tables[0].parent, separate_ids=False)


def load_table(folder, table, delimiter=",", **settings):
    return load_files(write_csv(folder / "t.csv", table, delimiter), **settings)


def load_text(folder, text):
    """The cohorts of a study.toml."""
    cohorts = [
        {key: value for key, value in entry.items() if key != "slides"} for entry in tomllib.loads(text)["cohort"]
    ]
    return load_clinical([CohortTables(**entry) for entry in cohorts], folder, separate_ids=False)


def notices(data, kind):
    return [notice for notice in data.notices.iter_rows(named=True) if notice["kind"] == kind]


def variable(data, name):
    return next(variable for variable in data.variables if variable.name == name)
