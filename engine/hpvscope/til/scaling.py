"""Preparing patient vectors for a model, from training rows alone."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

_CONSTANT = 1e-9


@dataclass(frozen=True)
class Scaling:
    """The usable columns, each with its training median, range, mean and SD."""

    columns: np.ndarray
    median: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        """Leaves out columns that are constant, more than half missing, or a rescaled copy of an earlier one."""
        ordered = np.sort(x, axis=0)
        present, every = (~np.isnan(x)).sum(axis=0), np.arange(x.shape[1])
        low, high = ordered[0], ordered[present - 1, every]
        median = (ordered[(present - 1) // 2, every] + ordered[present // 2, every]) / 2
        columns = np.flatnonzero((2 * present >= len(x)) & (high - low > _CONSTANT * np.maximum(abs(low), abs(high))))
        filled = np.where(np.isnan(x), median, x)[:, columns]
        mean, sd = filled.mean(axis=0), filled.std(axis=0)
        # The lasso would share a coefficient among copies arbitrarily. Copies agree in any projection, up to sign.
        projected = np.abs(np.random.default_rng(0).normal(size=(2, len(x))) @ ((filled - mean) / sd)).round(7)
        first = np.sort(np.unique(projected[0] + 1j * projected[1], return_index=True)[1])
        columns = columns[first]
        return cls(columns, median[columns], low[columns], high[columns], mean[first], sd[first])

    def subset(self, kept: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[kept] for field in fields(self)))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Z-scores. Values are held to the training range: some features have no upper bound, and one would rule."""
        values = x[..., self.columns]
        return (np.clip(np.where(np.isnan(values), self.median, values), self.low, self.high) - self.mean) / self.sd

    def far_outside(self, vector: np.ndarray) -> np.ndarray:
        """The columns in which a patient lies beyond the training range by more than its width."""
        values, width = vector[self.columns], self.high - self.low
        return self.columns[(values > self.high + width) | (values < self.low - width)]
