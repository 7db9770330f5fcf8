"""A selection's columns as arrays. They are kept while the selection lives, since a moved control reuses most."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from hpvscope.clinical.standard import YES_NO
from hpvscope.errors import InputError
from hpvscope.stats.results import Codes, Flags, Floats
from hpvscope.store.selection import Selection

_Reader = TypeVar("_Reader", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Categories:
    codes: Codes  # into `levels`; -1 is missing
    levels: tuple[str, ...]

    def take(self, rows: Codes) -> "Categories":
        """Those patients, with only the levels that they have."""
        codes = self.codes.take(rows)
        present = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if present.all():
            return Categories(codes, self.levels)
        levels = tuple(level for level, kept in zip(self.levels, present, strict=True) if kept)
        return Categories(np.append(np.cumsum(present) - 1, -1)[codes], levels)

    def has(self, *levels: str) -> Flags:
        return np.array([level in levels for level in self.levels] + [False])[self.codes]

    def counts(self, among: Flags | None = None) -> Codes:
        codes = self.codes if among is None else self.codes.compress(among)
        return np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:]

    def rows(self) -> dict[str, Codes]:
        return {level: np.flatnonzero(self.codes == code) for code, level in enumerate(self.levels)}

    def series(self, name: str) -> pl.Series:
        return pl.Series(name, [*self.levels, None], pl.String).gather(self.codes)


def _kept_with_selection(read: _Reader) -> _Reader:
    kept: WeakKeyDictionary[Selection, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(read)
    def remembering(selection: Selection, name: str) -> Any:
        known = kept.setdefault(selection, {})
        if name not in known:
            known[name] = read(selection, name)
        return known[name]

    return cast(_Reader, remembering)


@_kept_with_selection
def numbers(selection: Selection, name: str) -> Floats:
    """NaN is missing."""
    column = selection.frame[name]
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"{name} is not a number. Choose a numeric variable, or use it without a cut-off.")
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


@_kept_with_selection
def categories(selection: Selection, name: str) -> Categories:
    """The catalog's levels come first, in its order. A column that the study lacks is missing for everyone."""
    if name not in selection.frame.schema:
        return Categories(np.full(len(selection), -1), ())
    column = selection.frame[name]
    if column.dtype == pl.Boolean:
        return Categories(column.cast(pl.Int64).fill_null(-1).to_numpy(), YES_NO)
    variable, column = selection.study.variables.get(name), column.cast(pl.String)
    levels = variable.levels if variable else ()
    coded = column.cast(pl.Enum(levels), strict=False)
    if coded.null_count() > column.null_count():
        levels = (*levels, *column.filter(coded.is_null()).drop_nulls().unique().sort())
        coded = column.cast(pl.Enum(levels))
    return Categories(coded.to_physical().cast(pl.Int64).fill_null(-1).to_numpy(), levels)


@_kept_with_selection
def follow_up(selection: Selection, endpoint: str) -> tuple[Floats, Flags, Codes]:
    """Months (NaN without an outcome), event, and the rows in order of time."""
    event = numbers(selection, f"{endpoint}_event")
    # Times that differ only by the rounding of a unit conversion are tied, as in R.
    months = numbers(selection, f"{endpoint}_months").round(8)
    months[np.isnan(event) | (months < 0)] = np.nan
    return months, event == 1, np.argsort(np.nan_to_num(months))
