"""Guessing the standard variables: the header proposes, and the cells must agree."""

import re
from collections.abc import Sequence

import polars as pl

from hpvscope.clinical.cells import CohortCells, Column
from hpvscope.clinical.codes import code_table
from hpvscope.clinical.columns import MAX_LEVELS, clinical_or_pathological, fits
from hpvscope.clinical.headers import header_words
from hpvscope.clinical.leaks import spelled_out_label
from hpvscope.clinical.mapping import ColumnMapping
from hpvscope.clinical.numbers import AmbiguousNumber
from hpvscope.clinical.standard import NUMBER_RULES, PATHOLOGIST_PREFIX, RESULTS, STANDARD
from hpvscope.clinical.vocabulary import known_site, reader_for, site_code
from hpvscope.study.guess.draft import Draft, Entry

_PATHOLOGIST = r"(?:pathologist|reader|rater|observer) ?(\w+?)(?: hpv| call| prediction)*"
_GDC_PREFIX = r"^(?:cases|demographic|diagnoses|exposures|treatments)\."


def words_of(column: Column) -> str:
    return header_words(re.sub(_GDC_PREFIX, "", column.header))


def rank_in(patterns: Sequence[str], words: str) -> int | None:
    return next((rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, words)), None)


def candidates(cells: CohortCells, patterns: Sequence[str]) -> list[Column]:
    """The filled columns whose header matches: surest first, then fullest."""
    ranked = [(rank_in(patterns, words_of(column)), column) for column in cells.columns.values()]
    matching = [(rank, column) for rank, column in ranked if rank is not None and column.known.height]
    return [column for _, column in sorted(matching, key=lambda pair: (pair[0], -pair[1].known["count"].sum()))]


def guess_variables(draft: Draft, cells: CohortCells) -> None:
    for name, patterns in code_table("headers")["columns"].items():
        if name == "slide":
            continue
        corrected = draft.correction(name)
        if corrected is not None:
            columns = [cells.column(corrected, name)] if corrected else []
        else:
            columns = [column for column in candidates(cells, patterns) if not _is_taken(draft, column)]
        _guess_variable(draft, name, columns, insisted=corrected is not None)
        draft.chosen[name] = draft.columns.get(name, {}).get("column")
    _subsite_from_site(draft, cells)
    # Left unmapped, a column headed like a standard variable would still be read as that variable.
    refused = [c for c in cells.columns.values() if draft.correction(words_of(c).replace(" ", "_")) == ""]
    if ignore := [column.header for column in refused if not _is_taken(draft, column)]:
        draft.settings["ignore"] = ignore
    for column in candidates(cells, [_PATHOLOGIST]):
        name = PATHOLOGIST_PREFIX + re.sub(_PATHOLOGIST, r"\1", words_of(column), count=1).split()[0]
        if name not in draft.columns and _fits(name, column, {"column": column.header}):
            draft.columns[name] = {"column": column.header}


def _is_taken(draft: Draft, column: Column) -> bool:
    return any(entry.get("column") == column.header for entry in draft.columns.values())


def _fits(name: str, column: Column, entry: Entry) -> bool:
    try:
        return fits(name, column, ColumnMapping(**entry))
    except AmbiguousNumber:
        return True  # a number either way; the preview asks which


def _guess_variable(draft: Draft, name: str, columns: list[Column], *, insisted: bool) -> None:
    for column in columns:
        entry = {"column": column.header, **_unit(name, column)}
        if name == "grade" and (cell := spelled_out_label(name, column)):
            draft.notes.append(
                f"'{column.header}' is not used as the grade: it holds '{cell}', which gives away HPV status."
            )
        elif _fits(name, column, entry) and (insisted or not _belongs_elsewhere(name, column)):
            target = name if insisted else clinical_or_pathological(name, column)
            draft.columns.setdefault(target, entry | _results(name, column))
            return
    if columns and STANDARD[name].levels == RESULTS and columns[0].known.height <= MAX_LEVELS:
        _ask_results(draft, name, columns[0])
    elif columns and insisted:
        draft.columns[name] = {"column": columns[0].header}
    elif columns and name not in ("grade", "site", "site_code"):
        shown = ", ".join(columns[0].known["cell"].head(4))
        draft.notes.append(f"'{columns[0].header}' is not read as {name}: it holds {shown}. Map it with `codes`.")


def _unit(name: str, column: Column) -> Entry:
    factors = NUMBER_RULES[name].factors if name in NUMBER_RULES else {}
    named = [unit for unit, factor in factors.items() if factor != 1 and unit in words_of(column).split()]
    return {"unit": named[0]} if named else {}


def _share(column: Column, matches: pl.Series) -> float:
    return int(column.known.filter(matches)["count"].sum()) / int(column.known["count"].sum())


def _belongs_elsewhere(name: str, column: Column) -> bool:
    """A `Site` of C09.9 is a site code, and a `Path` of files is no histology."""
    if name == "site":
        return all(map(site_code, column.known["key"]))
    return name == "histology" and _share(column, column.known["key"].str.contains(r"[/\\].*\.\w+$")) > 0.5


def _results(name: str, column: Column) -> Entry:
    """The cells read as positive and as negative, spelled out so that the user can check them."""
    read = reader_for(name, set(column.known["key"])) if STANDARD[name].levels == RESULTS else None
    if read is None:
        return {}
    cells = column.known.unique("key", keep="first", maintain_order=True).select("cell", "key").rows()
    return {level: [cell for cell, key in cells if read(key) == level] for level in reversed(RESULTS)}


def _ask_results(draft: Draft, name: str, column: Column) -> None:
    texts = tuple(f"Which values of '{column.header}' mean {level}?" for level in reversed(RESULTS))
    cells = column.known.unique("key", keep="first")["cell"].sort().to_list()
    positive, negative = draft.ask_two_way(name, (texts[0], texts[1]), cells, name)
    draft.columns[name] = {"column": column.header, "positive": positive, "negative": negative}
    if f"{name}:no" in draft.answers and (rest := [cell for cell in cells if cell not in (*positive, *negative)]):
        draft.columns[name]["missing"] = rest


def _subsite_from_site(draft: Draft, cells: CohortCells) -> None:
    """A site column that says Tonsil is grouped under oropharynx; its own words stay as the subsite."""
    if "site" not in draft.columns or "subsite" in draft.columns or draft.correction("subsite") is not None:
        return
    column = cells.columns[draft.columns["site"]["column"]]
    sites = [site for site in map(known_site, set(map(header_words, column.known["key"]))) if site]
    if len(set(sites)) < len(sites):
        draft.columns["subsite"] = {"column": column.header}
        draft.chosen["subsite"] = column.header
