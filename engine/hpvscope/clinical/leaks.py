"""Catching a variable that gives away the HPV label, which would make any model that used it look perfect."""

import re
from dataclasses import replace

import polars as pl

from hpvscope.clinical.cells import Column
from hpvscope.clinical.columns import MAX_LEVELS, Values
from hpvscope.clinical.standard import PATHOLOGIST_PREFIX
from hpvscope.variables import Variable

_NOTE = "Gives away HPV status"
_NAMES_HPV = r"hpv|p16"
_FEWEST_PATIENTS = 10
_AGREEMENT = 0.98


def gives_away_hpv(variable: Variable) -> bool:
    return _NOTE in variable.note


def _is_test(name: str) -> bool:
    return re.search(_NAMES_HPV, name.lower()) is not None or name.startswith(PATHOLOGIST_PREFIX)


def spelled_out_label(name: str, column: Column) -> str | None:
    """The commonest cell that names HPV or p16, in a column where such cells are more than stray remarks."""
    if _is_test(name):
        return None
    naming = column.known.filter(pl.col("key").str.contains(_NAMES_HPV)).sort("count", descending=True)
    return naming["cell"][0] if naming["count"].sum() > 0.02 * int(column.known["count"].sum()) else None


def flag_leak(values: Values, hpv: pl.Series) -> tuple[Values, str | None]:
    """Marks a category whose levels, a blank among them, tell HPV-positive from negative almost without fail."""
    variable = values.variable
    if variable.kind != "category" or variable.source == "derived" or _is_test(variable.name):
        return values, None
    tested = pl.DataFrame({"level": values.values, "positive": hpv == "positive"}).drop_nulls("positive")
    counts = tested.group_by("level").agg(positive=pl.col("positive").sum(), negative=(~pl.col("positive")).sum())
    positives, negatives = int(counts["positive"].sum()), int(counts["negative"].sum())
    if min(positives, negatives) < _FEWEST_PATIENTS or counts.height > min(MAX_LEVELS, tested.height / 5):
        return values, None
    calls = counts.filter(pl.col("positive") > pl.col("negative"))
    if calls["positive"].sum() < _AGREEMENT * positives or calls["negative"].sum() > (1 - _AGREEMENT) * negatives:
        return values, None
    levels = " or ".join(sorted(f"'{level}'" if level else "blank" for level in calls["level"]))
    note = f"{_NOTE}: it is {levels} for the HPV-positive patients, and hardly for any other."
    return replace(values, variable=replace(variable, note=note)), f"{variable.label}. {note}"
