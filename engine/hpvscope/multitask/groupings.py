"""Which task a patient belongs to: by topography code, or by the value of any variable."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from hpvscope.conditions import column_named
from hpvscope.errors import InputError
from hpvscope.multitask.settings import MAX_TASKS, MultitaskSettings
from hpvscope.variables import Catalog

ANY_SITE = "any site"


@cache
def _topography() -> dict[str, Any]:
    return tomllib.loads((files("hpvscope_data") / "multitask" / "topography.toml").read_text(encoding="utf-8"))


def text_of(name: str, patients: pl.DataFrame) -> pl.Expr:
    """A column as text, all missing where the patients lack it."""
    if name not in patients.schema:
        return pl.repeat(None, pl.len(), dtype=pl.String)
    text = column_named(name).cast(pl.String)
    return text.str.strip_suffix(".0") if patients.schema[name].is_float() else text


def once_per_value(columns: pl.DataFrame, meaning: pl.Expr) -> pl.Series:
    """`meaning` for each row, worked out only for the distinct ones: a registry repeats a few values endlessly."""
    meanings = columns.unique().with_columns(meaning=meaning)
    return columns.join(meanings, columns.columns, "left", nulls_equal=True, maintain_order="left")["meaning"]


def topography_code(patients: pl.DataFrame) -> pl.Series:
    """The recorded ICD-O-3 code, else the one that the words for site and subsite stand for."""
    written = patients.select(text_of(name, patients).alias(name) for name in ("site_code", "site", "subsite"))
    site, subsite = (pl.col(name).str.to_lowercase() for name in ("site", "subsite"))
    by_subsite = (
        pl.when((site == "oropharynx") & subsite.str.contains(pattern)).then(pl.lit(code))
        for pattern, code in _topography()["oropharynx_subsite_codes"].items()
    )
    by_site = site.replace_strict(_topography()["site_codes"], default=None, return_dtype=pl.String)
    return once_per_value(written, pl.coalesce(pl.col("site_code").str.to_uppercase(), *by_subsite, by_site))


@dataclass(frozen=True)
class TaskGrouping:
    """By `codes` (task: topography codes), by `variable`, or with neither one task for everybody."""

    name: str
    variable: str | None = None
    codes: dict[str, list[str]] = field(default_factory=dict)

    def assign(self, patients: pl.DataFrame) -> pl.Series:
        if self.variable is not None:
            task = text_of(self.variable, patients)
        elif self.codes:
            tasks = {code: task for task, codes in self.codes.items() for code in codes}
            code = pl.lit(topography_code(patients))
            exact, any_subsite = (
                part.replace_strict(tasks, default=None, return_dtype=pl.String) for part in (code, code.str.head(3))
            )
            task = pl.coalesce(exact, any_subsite)
        else:
            task = pl.repeat(ANY_SITE, pl.len())
        return patients.select(task=task).to_series()

    @property
    def without_task(self) -> str:
        if self.codes:
            return f"The site is missing or not among those of '{self.name}'."
        return f"{self.name} is not recorded, and the model needs it."


def choose_groupings(training: pl.DataFrame, variables: Catalog, settings: MultitaskSettings) -> list[TaskGrouping]:
    """The groupings to fit; the first gives the predictions. Only training patients bear on the choice."""
    listed = [*_topography()["groupings"].items(), *settings.groupings.items()]
    by_code = {
        name.casefold(): TaskGrouping(name, codes={task: list(codes) for task, codes in tasks.items()})
        for name, tasks in listed
    }
    own = [by_code[name] for name in dict.fromkeys(name.casefold() for name in settings.groupings)]
    if settings.task is not None and settings.task.casefold() not in by_code:
        return [_by_variable(settings.task, training, variables, list(dict(listed))), *own]
    main = by_code[settings.task.casefold()] if settings.task else next(iter(by_code.values()))
    # A head and neck cohort may have codes too, but most of it lies outside the HPV-related sites.
    coded = training.filter(text_of("site_code", training).is_not_null())
    if settings.task or 2 * main.assign(coded).count() > training.height or (settings.preset == "paper" and len(coded)):
        return [main, *(grouping for grouping in by_code.values() if grouping is not main)]
    if training.select(text_of("site", training).count()).item():
        return [TaskGrouping(variables["site"].label, "site"), *own]
    return [TaskGrouping("One task"), *own]


def _by_variable(typed: str, training: pl.DataFrame, variables: Catalog, groupings: list[str]) -> TaskGrouping:
    try:
        variable = variables.find(typed)
    except InputError as error:
        raise InputError(f"`task`: {error} The groupings are: {', '.join(groupings)}.") from error
    grouping = TaskGrouping(variable.label, variable.name)
    if variable.kind != "category" and (count := grouping.assign(training).n_unique()) > MAX_TASKS:
        raise InputError(f"`task`: {variable.name} has {count:,} different values. Name a variable with few.")
    return grouping
