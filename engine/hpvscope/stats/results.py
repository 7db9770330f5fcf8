"""The small results that every statistic shares. Intervals are 95% and tests are two-sided."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtrc, ndtr

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Codes = NDArray[np.integer[Any]]
Schema = Mapping[str, Any]  # column names and their Python types

Z_95 = 1.959963984540054
INTERVAL: Schema = {"low": float, "high": float}


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. NaN marks what the data do not reach."""

    value: float
    low: float
    high: float

    @classmethod
    def wald(cls, value: float, error: float, within: tuple[float, float] = (-np.inf, np.inf)) -> "Estimate":
        low, high = np.clip([value - Z_95 * error, value + Z_95 * error], *within)
        return cls(float(value), float(low), float(high))

    def row(self, name: str) -> dict[str, float]:
        return {name: self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True)
class Test:
    name: str
    statistic: float | None = None
    df: int | None = None
    p: float | None = None
    reason: str | None = None  # why it is not estimable

    __test__ = False  # pytest would collect the name

    @classmethod
    def chi_squared(cls, name: str, statistic: float, df: int) -> "Test":
        statistic = max(float(statistic), 0.0)
        return cls(name, statistic, int(df), float(chdtrc(df, statistic)))

    @classmethod
    def of_scores(cls, name: str, scores: Floats, variance: Floats) -> "Test":
        """The quadratic form of scores in their variance, which may be singular."""
        values, vectors = np.linalg.eigh(variance)
        informative = values > 1e-10 * max(values.max(initial=0.0), 1e-2)
        if not informative.any():
            return cls(name, reason="no event happened while the groups were at risk together")
        statistic = ((scores @ vectors[:, informative]) ** 2 / values[informative]).sum()
        return cls.chi_squared(name, statistic, informative.sum())

    def row(self) -> dict[str, Any]:
        return {"chi2": self.statistic, "df": self.df, "p": self.p, "reason": self.reason}


def normal_p(z: ArrayLike) -> Any:
    return 2 * ndtr(-np.abs(z))


def format_p(p: float | None) -> str:
    if p is None or np.isnan(p):
        return "not estimable"
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def table(rows: Iterable[Mapping[str, Any]], schema: Schema) -> pl.DataFrame:
    """Rows as a table that keeps its columns when empty. Absent keys and NaN become null."""
    listed = list(rows)
    return pl.DataFrame(
        [
            pl.Series(name, [_plain(row.get(name)) for row in listed], kind, strict=False)
            for name, kind in schema.items()
        ]
    )


def columns(**arrays: ArrayLike) -> pl.DataFrame:
    """Arrays as a table, with NaN as null."""
    return pl.DataFrame([pl.Series(name, np.asarray(values), nan_to_null=True) for name, values in arrays.items()])


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else value
