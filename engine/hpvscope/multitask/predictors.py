"""Turning patients into numbers: which predictors a model uses, and how each is encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from hpvscope.conditions import column_named
from hpvscope.multitask.groupings import once_per_value, text_of, topography_code
from hpvscope.variables import Catalog

# Of each tuple, the first that is recorded: surgical cohorts often give only the pathological categories.
_AT_DIAGNOSIS = (
    *[(name,) for name in ("age", "tumor_size_mm", "registry", "sex", "race", "histology", "site_code", "grade")],
    ("t", "pt"),
    ("n", "pn"),
    ("m",),
    ("stage", "pathological_stage"),
)
PRESETS = {
    "default": (*_AT_DIAGNOSIS, ("hpv",), ("smoking",), ("pack_years",)),
    "paper": (*_AT_DIAGNOSIS, ("node_surgery",), ("primary_surgery",)),
}

_STAGES = ("stage", "pathological_stage", "ajcc8_stage", "ajcc8_pathological_stage")
_ORDINAL_PREFIXES = {"grade": "G", "t": "T", "pt": "T", "n": "N", "pn": "N", "m": "M"}
_STAGE_GROUPS = ("0", "I", "II", "III", "IV")
# The eighth edition gave these new meanings for HPV-positive oropharyngeal cancer: the old stage IVA is mostly I.
_REDEFINED = ("n", "pn", "stage", "pathological_stage")

MIN_LEVEL_SIZE = 10
MAX_LEVELS = 50
UNKNOWN, OTHER = "unknown", "other (rare)"


@dataclass(frozen=True)
class Predictor:
    name: str
    label: str
    kind: Literal["number", "ordinal", "category"]
    levels: Sequence[str] = ()  # a column each
    rare: Sequence[str] = ()  # share the level OTHER
    unknown_in: Sequence[str] = ()  # cohorts whose missing values take the level UNKNOWN
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def named(cls, name: str, variables: Catalog) -> "Predictor":
        variable = variables[name]
        if name in _STAGES or name in _ORDINAL_PREFIXES:
            return cls(name, variable.label, "ordinal")
        return cls(name, variable.label, "number" if variable.kind == "number" else "category")

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "category" else 1

    @property
    def choices(self) -> tuple[str, ...]:
        """What can be entered for a new patient; nothing for a number."""
        if self.kind == "ordinal":
            prefix = _ORDINAL_PREFIXES.get(self.name)
            steps = range(int(self.low), int(self.high) + 1)
            return tuple(f"{prefix}{step}" if prefix else _STAGE_GROUPS[step] for step in steps)
        return tuple(level for level in (*self.levels, *self.rare) if level not in (UNKNOWN, OTHER))

    def read(self, patients: pl.DataFrame) -> pl.Series:
        """The value as a number or, for a category, in lower case; missing where it is not known."""
        if self.kind == "number":
            number = column_named(self.name) if self.name in patients.schema else text_of(self.name, patients)
            return patients.select(number.cast(pl.Float64, strict=False).fill_nan(None)).to_series()
        text = topography_code(patients).str.head(3) if self.name == "site_code" else text_of(self.name, patients)
        return once_per_value(patients.select(text=text), self._meaning(pl.col("text")))

    def _meaning(self, text: pl.Expr) -> pl.Expr:
        if self.kind == "category":
            return text.str.to_lowercase().replace(UNKNOWN, None)
        if self.name in _STAGES:
            group = text.str.to_uppercase().str.extract(r"^(?:STAGE )?(IV|I{1,3}|[0-4])(?:[A-C]\d?|S|IS|NOS)?$")
            return group.replace(_STAGE_GROUPS, list("01234")).cast(pl.Float64)
        step = text.str.to_lowercase().str.extract(r"^[cpyr]*[tnmg]?([0-4]|is|a$)(?:\D|$)")
        return step.replace(["is", "a"], "0").cast(pl.Float64)


@dataclass(frozen=True)
class Encoding:
    predictors: Sequence[Predictor]
    eighth_edition: bool = False  # how most HPV-positive oropharyngeal training patients were staged

    @classmethod
    def learn(cls, predictors: Sequence[Predictor], training: pl.DataFrame, task: pl.Series) -> "Encoding":
        """Levels and ranges, which use no outcome. Predictors that say nothing beyond the task are dropped."""
        eighth = training.select(_is_eighth_edition(training).fill_null(False).filter(_is_redefined(training)))
        blank = cls(predictors, 2 * eighth.to_series().sum() > eighth.height)
        learned = []
        for predictor, values in zip(predictors, blank.values(training).iter_columns(), strict=True):
            known = pl.DataFrame({"task": task, "value": values}).drop_nulls()
            if known.height < MIN_LEVEL_SIZE or known.n_unique() == known["task"].n_unique():
                continue
            if predictor.kind == "category":
                learned.append(_learn_levels(predictor, values, training["cohort"]))
            else:
                learned.append(replace(predictor, low=values.min(), high=values.max()))  # type: ignore[arg-type]
        return replace(blank, predictors=[p for p in learned if p.kind != "category" or p.width > 1])

    @property
    def depends_on_edition(self) -> bool:
        return any(predictor.name in _REDEFINED for predictor in self.predictors)

    @property
    def owners(self) -> np.ndarray:
        """The predictor of each column."""
        return np.repeat(np.arange(len(self.predictors)), [predictor.width for predictor in self.predictors])

    def values(self, patients: pl.DataFrame) -> pl.DataFrame:
        differs = _is_redefined(patients) & (_is_eighth_edition(patients) != self.eighth_edition)
        other_edition = patients.select(differs.fill_null(False)).to_series()
        columns = (p.read(patients).set(other_edition & (p.name in _REDEFINED), None) for p in self.predictors)
        return pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)])

    def encode(self, patients: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The columns, NaN where the task's average is to stand in, and for each predictor whether it was missing.

        What "unknown" foretells depends on why a cohort failed to record a value, so that level is never applied
        to another cohort's patients.
        """
        raw = np.empty((patients.height, len(self.owners)), dtype=np.float32)
        missing = np.empty((patients.height, len(self.predictors)), dtype=bool)
        for index, values in enumerate(self.values(patients).iter_columns()):
            predictor, columns = self.predictors[index], self.owners == index
            if predictor.kind != "category":
                missing[:, index] = values.is_null()
                raw[:, columns] = np.clip(values.to_numpy(), predictor.low, predictor.high)[:, None]
                continue
            positions = {level: position for position, level in enumerate(predictor.levels)}
            positions |= {level: positions.get(OTHER, -1) for level in predictor.rare}
            position = values.replace_strict(positions, default=-1, return_dtype=pl.Int64).to_numpy(writable=True)
            missing[:, index] = position < 0
            takes_unknown = values.is_null() & patients["cohort"].is_in(list(predictor.unknown_in)).fill_null(False)
            position[takes_unknown.to_numpy()] = positions.get(UNKNOWN, -1)
            raw[:, columns] = np.vstack([np.eye(predictor.width), np.full(predictor.width, np.nan)])[position]
        return raw, missing


def _is_redefined(patients: pl.DataFrame) -> pl.Expr:
    status = pl.coalesce(text_of("p16", patients), text_of("hpv", patients))
    in_oropharynx = pl.lit(topography_code(patients)).str.contains(r"^C(01|02\.4|05\.[12]|09|10)")
    anywhere = text_of("site", patients).is_null()
    return (in_oropharynx.fill_null(anywhere) & (status == "positive")).fill_null(False)


def _is_eighth_edition(patients: pl.DataFrame) -> pl.Expr:
    return text_of("edition", patients).cast(pl.Float64, strict=False) >= 8


def _learn_levels(predictor: Predictor, values: pl.Series, cohort: pl.Series) -> Predictor:
    counts = values.drop_nulls().alias("level").value_counts().sort("count", "level", descending=[True, False])
    common = min(MAX_LEVELS, int((counts["count"] >= MIN_LEVEL_SIZE).sum()))
    levels, rare = sorted(counts["level"][:common]), counts[common:]
    if rare["count"].sum() >= MIN_LEVEL_SIZE:
        levels.append(OTHER)
    recording = cohort.filter(values.is_not_null()).unique()
    gaps = cohort.filter(values.is_null() & cohort.is_in(recording.to_list()))
    if len(gaps) >= MIN_LEVEL_SIZE:
        levels.append(UNKNOWN)
    return replace(predictor, levels=levels, rare=sorted(rare["level"]), unknown_in=sorted(gaps.unique()))
