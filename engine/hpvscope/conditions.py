"""Tests that pick patients, such as `site=oropharynx`, `t=T1|T2`, `age>=55` or `p16=*`."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from hpvscope.errors import InputError
from hpvscope.variables import Catalog, Variable

PRESENT = "*"
_TEST = re.compile(r"\s*(?P<name>.+?)\s*(?P<operator>!=|<=|>=|==?|<|>)\s*(?P<values>.*?)\s*", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WORDS = {"=": "is", "!=": "is not", "<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Condition:
    """One test. A patient whose value is missing fails every test but `NAME!=*`."""

    name: str
    operator: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, test: "str | Condition") -> "Condition":
        if isinstance(test, Condition):
            return test
        match = _TEST.fullmatch(test)
        if not match or not match["values"]:
            raise InputError(f"'{test}' is not a test. Write NAME=VALUE, NAME=* for present, or use !=, <, <=, >, >=.")
        values = tuple(value.strip().replace("\\|", "|") for value in re.split(r"(?<!\\)\|", match["values"]))
        return cls(match["name"], match["operator"].replace("==", "="), values)

    def __str__(self) -> str:
        return self.name + self.operator + "|".join(value.replace("|", "\\|") for value in self.values)

    def describe(self, variables: Catalog) -> str:
        label = variables.find(self.name).label
        if self._asks_presence:
            return f"{label} is {'recorded' if self.operator == '=' else 'missing'}"
        return f"{label} {_WORDS[self.operator]} {' or '.join(self.values)}"

    def expression(self, variables: Catalog, schema: Mapping[str, pl.DataType]) -> pl.Expr:
        variable = variables.find(self.name)
        column = column_named(variable.name)
        if self._asks_presence:
            return column.is_not_null() if self.operator == "=" else column.is_null()
        if self.operator in _ORDERS:
            return self._ordered(variable, schema).fill_null(False)
        if schema[variable.name] == pl.Boolean:
            equal = column.is_in([self._truth(value) for value in self.values])
        elif schema[variable.name].is_numeric():
            equal = column.cast(pl.Float64).is_in([self._number(value) for value in self.values])
        elif variable.levels:
            equal = column.is_in([level for value in self.values for level in self._levels(variable, value)])
        else:
            equal = column.cast(pl.String).str.to_lowercase().is_in([value.lower() for value in self.values])
        return (equal if self.operator == "=" else ~equal).fill_null(False)

    @property
    def _asks_presence(self) -> bool:
        return self.values == (PRESENT,) and self.operator in ("=", "!=")

    def _ordered(self, variable: Variable, schema: Mapping[str, pl.DataType]) -> pl.Expr:
        numeric_levels = variable.levels and all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in variable.levels)
        if not (schema[variable.name].is_numeric() or numeric_levels):
            example = f"{variable.name}={'|'.join(variable.levels[:2]) or 'A|B'}"
            raise InputError(f"In '{self}', {variable.name} is not a number. List the values instead: {example}.")
        # A recorded bound, such as "<10" pack-years, passes only if all that it allows would pass.
        bound = f"{variable.name}_{'max' if '<' in self.operator else 'min'}"
        has_bounds = variable.source != "marker" and bound in schema
        column = column_named(bound if has_bounds else variable.name).cast(pl.Float64)
        return _ORDERS[self.operator](column, self._number("|".join(self.values)))

    def _number(self, value: str) -> float:
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if math.isnan(number):
            raise InputError(f"In '{self}', '{value}' is not a number. Write one such as 10 or 2.5.")
        return number

    def _truth(self, value: str) -> bool:
        if value.casefold() not in _TRUTH:
            raise InputError(f"In '{self}', {self.name} is yes or no. Write one of these.")
        return _TRUTH[value.casefold()]

    def _levels(self, variable: Variable, value: str) -> list[str]:
        levels = [level for level in variable.levels if level.casefold() == value.casefold()]
        if not levels:
            known = ", ".join(variable.levels[:30])
            raise InputError(f"In '{self}', no patient has {variable.name} '{value}'. Use one of: {known}.")
        return levels


def column_named(name: str) -> pl.Expr:
    """`pl.col`, except that a user's header such as `*` or `^a$` is a name and not a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)
