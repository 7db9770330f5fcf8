"""What is known about each per-patient column: clinical variables, endpoints and computed markers."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from hpvscope.errors import InputError

KEYS = ("cohort", "patient_id")


@dataclass(frozen=True)
class Variable:
    name: str
    label: str
    kind: Literal["number", "category", "text"]
    source: Literal["mapped", "derived", "unmapped", "marker"] = "mapped"
    unit: str = ""
    levels: tuple[str, ...] = ()  # in display order; the first is the reference level
    aliases: tuple[str, ...] = ()  # the headers it was read from
    note: str = ""
    modeled: bool = False  # a fitted marker, with a basis for each patient
    cutoffs: tuple[float, ...] = ()  # locked with the model
    tiers: tuple[str, ...] = ()  # one more than the cut-offs, lowest values first


@dataclass(frozen=True)
class Endpoint:
    """One cohort's definition of an endpoint. Cohorts are pooled only where origin and definition agree."""

    cohort: str
    name: str
    label: str
    origin: str
    definition: str


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Catalog(Mapping[str, Variable]):
    """A study's variables by name."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = {variable.name: variable for variable in variables}

    def __getitem__(self, name: str) -> Variable:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def find(self, typed: str) -> Variable:
        """The variable that a user means: by name, source header or label, in any case."""
        if typed in self._variables:
            return self._variables[typed]
        wanted = _loose(typed)
        for spellings in (lambda v: (v.name,), lambda v: v.aliases, lambda v: (v.label,)):
            matches = [v for v in self.values() if wanted in map(_loose, spellings(v))]
            if len(matches) == 1:
                return matches[0]
            if matches:
                raise InputError(
                    f"'{typed}' could mean {' or '.join(v.name for v in matches)}. Use one of these names."
                )
        close = difflib.get_close_matches(wanted, list(self), n=5, cutoff=0.6)
        hint = f"Did you mean {', '.join(close)}?" if close else f"The study has: {', '.join(list(self)[:40])}."
        raise InputError(f"There is no variable '{typed}'. {hint}")
