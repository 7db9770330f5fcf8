"""One cohort's variables: mapped, derived, endpoints, and every other column."""

import re
from dataclasses import replace

import polars as pl

from hpvscope.clinical.cells import CohortCells, Column, fold_all
from hpvscope.clinical.columns import Values, clinical_or_pathological, fits, read_mapped, read_unmapped
from hpvscope.clinical.definitions import describe
from hpvscope.clinical.derived import derive
from hpvscope.clinical.endpoints import read_endpoint
from hpvscope.clinical.headers import find_header, header_words, is_unnamed
from hpvscope.clinical.leaks import flag_leak, spelled_out_label
from hpvscope.clinical.mapping import ColumnMapping
from hpvscope.clinical.numbers import AmbiguousNumber
from hpvscope.clinical.standard import STANDARD, standard_variable
from hpvscope.clinical.tables import Table
from hpvscope.clinical.vocabulary import known_site
from hpvscope.errors import InputError
from hpvscope.variables import KEYS, Variable

_COMPUTED = r"(?:hpv_ps|til_risk|til_density|survival_5y)(?:_.*)?"


def read_variables(cells: CohortCells, endpoint_names: list[str]) -> list[Values]:
    """`endpoint_names` are those of the whole study, whose columns no header may take."""
    reserved = re.compile(
        "|".join([*KEYS, _COMPUTED, *(f"{name}_(?:months|event|first_event)" for name in endpoint_names)])
    )
    found = _mapped(cells, reserved)
    found.update(_named_like_standard(cells, found))
    _unknown_primary(cells, found)
    used = {alias for values in found.values() for alias in values.variable.aliases}
    for name, endpoint in cells.mapping.endpoints.items():
        used.update(find_header(cells.columns, typed) or "" for typed in endpoint.timing_headers)
        events = (find_header(cells.columns, event.header) or "" for event in endpoint.events)
        used.update(header for header in events if header.lower() == name or reserved.fullmatch(header.lower()))
    found = derive(found, cells.notices)
    for header, column in cells.columns.items():
        if header not in used and not is_unnamed(header):
            unmapped = read_unmapped(cells, _free_name(header, found, reserved), column)
            if unmapped.values.count():
                found[unmapped.variable.name.lower()] = unmapped
    variables = [_checked_for_leak(cells, values, found.get("hpv")) for values in found.values()]
    return variables + [values for name in cells.mapping.endpoints for values in _endpoint(cells, name)]


def _constant(cells: CohortCells, name: str, value: str) -> Column:
    repeated = pl.repeat(value.strip(), len(cells.ids), eager=True)
    rows = pl.repeat(1, len(cells.ids), eager=True)
    return Column(name, repeated, rows, Table(f"study.toml, cohort '{cells.mapping.name}'", repeated.to_frame(), rows))


def _mapped(cells: CohortCells, reserved: re.Pattern[str]) -> dict[str, Values]:
    found = {}
    for name, mapping in cells.mapping.columns.items():
        if name == "patient_id":
            continue
        if reserved.fullmatch(name) or not re.match(r"\w", name):
            raise InputError(f"study.toml: '{name}' under [cohort.columns] is not a free name. Choose another.")
        typed = mapping.column or ""
        if name == "site" and find_header(cells.columns, typed) is None and known_site(typed.lower()) == typed.lower():
            mapping = ColumnMapping(value=typed)
        column = cells.column(typed, name) if mapping.column else _constant(cells, name, mapping.value or "")
        if name == "grade" and (cell := spelled_out_label(name, column)):
            message = (
                f"'{column.header}' is not used as the grade: it holds '{cell}' in place of one, so even its gaps give "
                "away HPV status. It is kept under its own header, and no model uses it."
            )
            cells.notices.add("label leak", message, column.table.name)
        else:
            found[name] = read_mapped(cells, name, mapping, column)
    return found


def _named_like_standard(cells: CohortCells, found: dict[str, Values]) -> dict[str, Values]:
    """An unmapped column headed `Sex` or `T` is that variable, if its cells agree."""
    taken = {alias for values in found.values() for alias in values.variable.aliases}
    named: dict[str, Values] = {}
    for header, column in cells.columns.items():
        name = header_words(header).replace(" ", "_")
        name = clinical_or_pathological(name, column) if name in STANDARD else name
        variable = standard_variable(name)
        if not variable or variable.source == "derived" or name in (*cells.mapping.columns, *named) or header in taken:
            continue
        mapping = ColumnMapping(column=header)
        try:
            if fits(name, column, mapping, cells.mapping.decimal) and not (
                name == "grade" and spelled_out_label(name, column)
            ):
                named[name] = read_mapped(cells, name, mapping, column)
        except AmbiguousNumber:
            continue  # reported when it is read as an unmapped column
    return named


def _unknown_primary(cells: CohortCells, found: dict[str, Values]) -> None:
    """A site of "Unknown" is an unknown primary where those tumors are T0; otherwise it is just not known."""
    site, t = found.get("site"), found.get("t") or found.get("pt")
    mapping = cells.mapping.columns.get("site")
    if not (site and t and site.variable.aliases) or (mapping and "unknown" in fold_all(mapping.missing)):
        return
    column = cells.columns[site.variable.aliases[0]]
    unknown = column.spread(column.listed(["unknown"])).fill_null(False) & site.values.is_null()
    if t.values.filter(unknown).eq_missing("T0").sum() > unknown.sum() / 2:
        found["site"] = replace(site, values=site.values.set(unknown, "unknown primary"))


def _free_name(header: str, found: dict[str, Values], reserved: re.Pattern[str]) -> str:
    """The header, unless it could be taken for another column: names are unique whatever their case."""
    name = header
    stem = re.sub(r"_(?:min|max)$", "", name.lower())
    if standard_variable(stem) or (stem != name.lower() and stem in found) or reserved.fullmatch(name.lower()):
        name = f"{name} (as recorded)" if not re.fullmatch(_COMPUTED, name.lower()) else f"recorded_{name}"
    while name.lower() in found or name.lower() in STANDARD:
        name = f"{name} (as recorded)"
    return name


def _checked_for_leak(cells: CohortCells, values: Values, hpv: Values | None) -> Values:
    if hpv is None:
        return values
    values, message = flag_leak(values, hpv.values)
    if message:
        cells.notices.add("label leak", message)
    return values


def _endpoint(cells: CohortCells, name: str) -> list[Values]:
    label = describe(cells.mapping, name).label
    variables = (
        Variable(f"{name}_months", f"{label} time", "number", "derived", unit="months"),
        Variable(f"{name}_event", f"{label} event", "category", "derived"),
        Variable(f"{name}_first_event", f"{label}, first event", "category", "derived"),
    )
    return [Values(variable, values) for variable, values in zip(variables, read_endpoint(cells, name), strict=False)]
