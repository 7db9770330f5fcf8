"""Reading one column as a variable, as study.toml maps it or as its cells suggest."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from hpvscope.clinical.cells import CohortCells, Column, fold_all, too_many
from hpvscope.clinical.dates import parse_dates, read_days
from hpvscope.clinical.labels import plain_label
from hpvscope.clinical.mapping import ColumnMapping
from hpvscope.clinical.numbers import AmbiguousNumber, parse_numbers, plain_numbers
from hpvscope.clinical.standard import NUMBER_RULES, RESULTS, YES_NO, standard_variable
from hpvscope.clinical.vocabulary import UNKNOWN, known_site, reader_for
from hpvscope.errors import InputError
from hpvscope.variables import Variable

MAX_LEVELS = 50  # an unmapped column with more distinct words is free text
_MAX_STANDARD_LEVELS = 2_000


@dataclass(frozen=True)
class Values:
    """A variable's values in one cohort. `low` and `high` are set for a number where some cell is only a bound."""

    variable: Variable
    values: pl.Series
    low: pl.Series | None = None
    high: pl.Series | None = None


def read_mapped(cells: CohortCells, name: str, mapping: ColumnMapping, column: Column) -> Values:
    if mapping.missing:
        column = replace(column, missing=(*column.missing, *mapping.missing))
    known = standard_variable(name)
    if known is None:
        kind = mapping.kind or ("category" if mapping.levels else _suggested_kind(column, cells.mapping.decimal))
        known = Variable(name, plain_label(name), kind, unit=mapping.unit, levels=tuple(mapping.levels))
    aliases = (column.header,) if mapping.column else ()
    variable = replace(known, source="mapped", label=mapping.label or known.label, aliases=aliases)
    if mapping.born:
        return _age_at(cells, variable, cells.column(mapping.born, f"the birth date for {name}"), column)
    if variable.kind == "number":
        return _read_number(cells, variable, mapping, column)
    levels, unreadable = _levels(variable, mapping, column)
    options = f" ({', '.join(variable.levels)})" if variable.levels else ""
    example = (variable.levels or ("LEVEL",))[-1]
    remedy = (
        f'In study.toml, say what they mean: {name} = {{ column = "{column.header}", '
        f'codes = {{ {example} = ["..."] }}, missing = ["..."] }}.'
    )
    cells.check_readable(column, unreadable, f"a known value for {name}{options}", remedy)
    return Values(variable, column.spread(levels))


def read_unmapped(cells: CohortCells, name: str, column: Column) -> Values:
    label = column.table.labels.get(column.header) or plain_label(column.header)
    variable = Variable(name, label, "text", "unmapped", aliases=(column.header,))
    if not column.missing and not cells.mapping.decimal and (numbers := plain_numbers(column.cells)) is not None:
        return Values(replace(variable, kind="number"), numbers)
    try:
        variable = replace(variable, kind=_suggested_kind(column, cells.mapping.decimal))
    except AmbiguousNumber as doubt:
        cells.notices.add("ambiguous number", f"{doubt} Until then the column is text.", column.table.name)
    if variable.kind == "number":
        return _read_number(cells, variable, ColumnMapping(column=column.header), column)
    return Values(variable, column.spread(_as_recorded(column, variable)))


def clinical_or_pathological(name: str, column: Column) -> str:
    """`T` holding pT2 is the pathological category."""
    prefixed = column.known.filter(pl.col("key").str.contains("^y?p"))["count"].sum()
    return f"p{name}" if name in ("t", "n") and prefixed > column.known["count"].sum() / 2 else name


def unreadable_as(name: str, column: Column, mapping: ColumnMapping, decimal: str | None = None) -> pl.DataFrame:
    """The rows of `column.distinct` that the standard variable `name` cannot take."""
    variable = standard_variable(name)
    if variable is None:
        raise KeyError(name)
    if variable.kind == "number":
        return column.distinct.filter(_numbers(name, mapping, column, decimal)["unreadable"])
    if name == "site":  # a column of hospitals may have the same header
        known = column.known.head(_MAX_STANDARD_LEVELS)
        strange = known.filter(pl.Series([known_site(key) is None for key in known["key"]], dtype=pl.Boolean))
        return strange if strange["count"].sum() > known["count"].sum() / 2 else strange.clear()
    return column.distinct.filter(_levels(variable, mapping, column)[1])


def fits(name: str, column: Column, mapping: ColumnMapping, decimal: str | None = None) -> bool:
    total = int(column.known["count"].sum())
    return total > 0 and not too_many(int(unreadable_as(name, column, mapping, decimal)["count"].sum()), total)


def _suggested_kind(column: Column, decimal: str | None) -> Literal["number", "category", "text"]:
    known = column.known
    is_code = known["key"].str.contains(r"^0\d+$").any()  # leading zeros would be lost
    digits = known.filter(pl.col("key").str.contains(r"^[^\p{L}]*\d(?:e[+-]?\d+)?[^\p{L}]*$"))["count"].sum()
    if not is_code and digits > known["count"].sum() / 2:
        parsed = column.distinct.hstack(parse_numbers(column, decimal=decimal))
        exact, odd = (int(parsed.filter(rows)["count"].sum()) for rows in (pl.col("value").is_not_null(), "unreadable"))
        if exact > known["count"].sum() / 2 and not too_many(odd, int(known["count"].sum())):
            return "number"
    return "category" if known["key"].n_unique() <= MAX_LEVELS else "text"


def _numbers(name: str, mapping: ColumnMapping, column: Column, decimal: str | None) -> pl.DataFrame:
    rule = NUMBER_RULES.get(name)
    if rule is None:
        unit = re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", fold_all([mapping.unit])[0])
        return parse_numbers(column, decimal=decimal, unit=unit or "%")
    if mapping.unit and mapping.unit not in rule.factors:
        raise InputError(f"study.toml: the unit of {name} may be {', '.join(rule.factors) or 'left out'}.")
    factor = rule.factors.get(mapping.unit, 1)
    parsed = parse_numbers(column, decimal=decimal, unit=rule.beside if factor == 1 else mapping.unit)
    parsed = parsed.with_columns(pl.col("value", "low", "high") * factor)
    impossible = (~pl.coalesce("low", "high").is_between(0, rule.highest)).fill_null(False)
    low = pl.when(pl.col("high").is_not_null()).then(pl.col("low").fill_null(0)).otherwise("low")
    return parsed.select(
        value=pl.when(~impossible).then("value"),
        low=pl.when(~impossible).then(low),
        high=pl.when(~impossible).then("high"),
        unreadable=pl.col("unreadable") | impossible,
    )


def _read_number(cells: CohortCells, variable: Variable, mapping: ColumnMapping, column: Column) -> Values:
    parsed = _numbers(variable.name, mapping, column, cells.mapping.decimal)
    rule = NUMBER_RULES.get(variable.name)
    remedy = (
        f'Correct them, or in study.toml write {variable.name} = {{ column = "{column.header}", missing = ["..."] }}'
        + (f", with a `unit` if need be ({', '.join(rule.factors)})." if rule and len(rule.factors) > 1 else ".")
    )
    expected = f"a number from 0 to {rule.highest:g}" if rule else "a number"
    cells.check_readable(column, parsed["unreadable"], expected, remedy)
    values = Values(variable, column.spread(parsed["value"]))
    if parsed.select((pl.col("value").is_null() & pl.coalesce("low", "high").is_not_null()).any()).item():
        return replace(values, low=column.spread(parsed["low"]), high=column.spread(parsed["high"]))
    return values


def _age_at(cells: CohortCells, variable: Variable, born: Column, dated: Column) -> Values:
    """Whole years, from which the birth date cannot be worked back. No notice quotes one."""
    births = parse_dates(born, cells.mapping.date_order)["value"]
    years = ((read_days(cells, dated) - born.spread(births) + 0.5) / 365.25).floor()
    short_year = (years < 0) & ~born.cells.str.contains(r"\d{4}")  # born in '45, which is read as 2045
    years += 100 * short_year.cast(pl.Int8)
    odd = ~years.is_between(0, NUMBER_RULES["age"].highest).fill_null(False) & ~born.spread(born.distinct["missing"])
    odd = odd.fill_null(False)
    message = f"'{born.header}' and '{dated.header}' give no possible age, so it counts as missing."
    cells.notices.add_rows("unreadable value", message, born.table.name, born.rows.filter(odd), cells.ids.filter(odd))
    return Values(replace(variable, kind="number", unit="years", aliases=(born.header,)), years.set(odd, None))


def _as_recorded(column: Column, variable: Variable) -> pl.Series:
    """Each cell's own words; for a category, in the commonest of the spellings that differ only in case."""
    key, cell = pl.col("key"), pl.col("cell")
    dash = (key == "-") & ~key.str.ends_with("+").any()
    spelling = cell if variable.kind == "text" else cell.get(pl.col("count").arg_max()).over("key")
    return column.distinct.select(pl.when(~pl.col("missing") & ~dash).then(spelling)).to_series()


def _levels(variable: Variable, mapping: ColumnMapping, column: Column) -> tuple[pl.Series, pl.Series]:
    """The level of each distinct cell, and whether it is unreadable. Listed codes win over the usual words."""
    distinct = column.distinct
    reader = reader_for(variable.name, set(column.known["key"].head(_MAX_STANDARD_LEVELS)))
    if reader is None and not mapping.levels:
        return _as_recorded(column, variable), pl.zeros(distinct.height, pl.Boolean, eager=True)
    listed = {}
    for level, codes in mapping.levels.items():
        standard = reader(fold_all([level])[0]) if reader else level
        if standard is None:
            raise InputError(
                f"study.toml: '{level}' is not a level of {variable.name}. "
                f"Use {', '.join(variable.levels) or 'its usual notation'}, or give the variable a name of your own."
            )
        listed.update(dict.fromkeys(fold_all(codes), standard))
    if "" in listed:
        raise InputError(f"study.toml: a blank cell cannot be a level of {variable.name}. Fill in the table instead.")
    levels: list[str | None] = []
    for cell, key, missing in distinct.select("cell", "key", "missing").iter_rows():
        if key in listed or missing:
            levels.append(listed.get(key, UNKNOWN))
        elif reader is None:
            levels.append(None if mapping.positive or mapping.negative else cell)
        else:
            levels.append(UNKNOWN if key == "-" and variable.levels not in (RESULTS, YES_NO) else reader(key))
    read = pl.Series(levels, dtype=pl.String)
    return read.replace(UNKNOWN, None), read.is_null()
