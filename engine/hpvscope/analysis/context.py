"""What every result says about itself: whom it covers, who was left out, and how far to trust it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from hpvscope.stats.results import Schema

Basis = Literal["auto", "external", "out_of_fold", "pooled"]

BASIS_WORDS = {
    "external": "external scores",
    "out_of_fold": "out-of-fold scores",
    "pooled": "out-of-fold and external scores pooled",
}


@dataclass(frozen=True)
class Exclusion:
    reason: str
    n: int


@dataclass(frozen=True)
class Context:
    n: int
    selected: int  # n and everyone in `excluded`
    excluded: tuple[Exclusion, ...] = ()
    cohorts: tuple[str, ...] = ()
    marker: str | None = None
    basis: str | None = None  # a key of BASIS_WORDS, for a fitted marker
    cutoff: Literal["locked", "exploratory"] | None = None
    cutoffs: tuple[float, ...] = ()
    endpoint: str | None = None
    origin: str | None = None
    notes: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def time_axis(self) -> str:
        return f"Months from {self.origin}" if self.origin else "Months"

    def caption(self) -> str:
        """One line to stand under a figure or table."""
        parts = [f"n = {self.n:,}"]
        if self.excluded:
            parts.append("Left out: " + "; ".join(f"{left.n:,} ({left.reason})" for left in self.excluded))
        if self.basis:
            parts.append(BASIS_WORDS[self.basis].capitalize())
        if self.cutoff:
            values = " and ".join(map(format_number, self.cutoffs))
            parts.append(f"{self.cutoff.capitalize()} cut-off{'s' * (len(self.cutoffs) > 1)} {values}".strip())
        if self.simulated:
            parts.append("Simulated data")
        return ". ".join(parts) + "."


@dataclass(frozen=True, eq=False)
class Result:
    """With a `reason`, the result is not estimable and its tables are empty."""

    context: Context
    reason: str | None = None


def empty(schema: Schema) -> Callable[[], pl.DataFrame]:
    return lambda: pl.DataFrame(schema=schema)


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
