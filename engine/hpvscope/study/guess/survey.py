"""Reading the tables before there is a mapping: which column holds the ids, and which rows belong."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hpvscope.clinical.cells import CohortCells
from hpvscope.clinical.codes import code_table
from hpvscope.clinical.headers import find_header, header_words, id_rank, is_unnamed
from hpvscope.clinical.identifiers import header_identifies
from hpvscope.clinical.join import KeyedTable, join_keys, join_tables
from hpvscope.clinical.mapping import CohortTables, TableFile
from hpvscope.clinical.tables import Table, read_tables
from hpvscope.slides.formats import SLIDE_SUFFIXES
from hpvscope.study.guess.draft import Draft, Entry, Question, is_open

_SAMPLE = 20_000


@dataclass(frozen=True)
class Survey:
    cells: CohortCells
    published: dict[str, Entry]  # the recognized formats, by name
    headers: tuple[str, ...]


def as_written(path: Path, folder: Path) -> str:
    """Relative inside the study folder, so that it can be moved as a whole; absolute otherwise."""
    path = path.expanduser().absolute()
    resolved = path.parent.resolve() / path.name if path.name not in ("", "..") else path.resolve()
    return (resolved.relative_to(folder) if resolved.is_relative_to(folder) else resolved).as_posix()


def survey_tables(draft: Draft, folder: Path, paths: Sequence[Path]) -> Survey:
    names = list(dict.fromkeys(as_written(path, folder) for path in paths))
    files = _fullest_first([(name, read_tables(TableFile(file=name), folder)) for name in names])
    first = files[0][1][0]
    main_id = _main_id(draft, first)
    keyed: list[KeyedTable] = []
    draft.settings["tables"] = []
    for name, tables in files:
        headers = [main_id if table is first else _matching_id(table, keyed or [(first, main_id)]) for table in tables]
        keyed += zip(tables, headers, strict=True)
        own_id = headers[0] if find_header(tables[0].cells.columns, main_id) != headers[0] else None
        entry = {key: value for key, value in (("sheet", tables[0].sheet), ("patient_id", own_id)) if value}
        draft.settings["tables"].append({"file": name, **entry} if entry else name)
    published = _published(draft, keyed)
    columns = {"patient_id": main_id}
    if slide := _slide_column(draft, keyed):
        columns["slide"] = slide
        draft.columns["slide"] = {"column": slide}
    mapping = CohortTables.model_validate({**draft.settings, "name": "cohort", "columns": columns})
    cells = join_tables(mapping, keyed)
    return Survey(cells, published, tuple(dict.fromkeys([*first.cells.columns, *cells.columns])))


def _fullest_first(files: list[tuple[str, list[Table]]]) -> list[tuple[str, list[Table]]]:
    """Where tables repeat a column and disagree, the first is used; so it had better be the fullest."""
    headers = [header_words(h) for _, tables in files for h in tables[0].cells.columns if id_rank(h) is None]
    if len(set(headers)) == len(headers):
        return files
    return sorted(files, key=lambda file: -file[1][0].cells.width)


def _distinct_share(table: Table, header: str) -> float:
    sample = table.cells[header].head(_SAMPLE)
    return sample.drop_nulls().n_unique() / len(sample)


def _holds_names(cells: pl.Series) -> bool:
    sample = cells.drop_nulls().head(_SAMPLE)
    return sample.str.contains(r"^\p{L}[\p{L}'.-]*,? \p{L}[\p{L}'. -]*$").sum() > len(sample) / 2


def _evident_id(table: Table) -> str | None:
    """A column named as an id, else a first column of codes that all differ. Never a name or a record number."""
    named = sorted(
        (rank, position, header)
        for position, header in enumerate(table.cells.columns)
        if (rank := id_rank(header)) is not None
        and (_distinct_share(table, header) > 0.2 or (rank == 0 and table.cells[header].n_unique() > 1))
        and not _holds_names(table.cells[header])
    )
    if named:
        return named[0][2]
    first = table.cells.to_series()
    words = header_words(first.name)
    measured = any(re.fullmatch("|".join(patterns), words) for patterns in code_table("headers")["columns"].values())
    codes = first.str.contains(r"^[\w-]*\d[\w-]*$").all() and first.n_unique() == len(first)
    return first.name if codes and not measured and not header_identifies(first.name) else None


def _main_id(draft: Draft, table: Table) -> str:
    """While the question is open, the most varied column stands in, so that the rest can be guessed."""
    header = find_header(table.cells.columns, draft.correction("patient_id") or "\0") or _evident_id(table)
    written = header
    if header is None:
        options = sorted(table.cells.columns, key=lambda header: -_distinct_share(table, header))
        text = "Which column holds the patient id? It shows on every page, so prefer a study code to a record number."
        written = draft.ask(Question("patient_id", text, tuple(options)), "patient_id")
        header = find_header(options, written) or options[0]
    draft.columns["patient_id"] = {"column": written}
    draft.chosen["patient_id"] = None if is_open(written) else header
    return header


def _matching_id(table: Table, earlier: list[KeyedTable]) -> str:
    """The column with the ids of the earlier tables, whatever its header."""
    known = pl.concat([other.cells[header] for other, header in earlier]).drop_nulls()

    def shared(header: str) -> int:
        own, theirs = join_keys([table.cells[header].drop_nulls().unique(), known])
        return int(own.is_in(theirs.implode()).sum())

    named = [header for header in (find_header(table.cells.columns, earlier[0][1]), _evident_id(table)) if header]
    if matching := next(filter(shared, named), None):
        return matching
    # Ages would "match" ids that count from 1, so plain numbers must stand in the first column.
    varied = [
        header
        for position, header in enumerate(table.cells.columns)
        if _distinct_share(table, header) > 0.4
        and not is_unnamed(header)
        and (position == 0 or not table.cells[header].str.contains(r"^[\d.,]+$").all())
    ]
    best = max(varied, key=shared, default=None)
    return best if best and shared(best) else (*named, table.cells.columns[0])[0]


def _published(draft: Draft, keyed: list[KeyedTable]) -> dict[str, Entry]:
    recognized = {}
    for name, facts in code_table("published").items():
        for table, id_header in keyed:
            if all(find_header(table.cells.columns, header) for header in facts["headers"]):
                recognized[name] = facts
                others = [other.cells[header] for other, header in keyed if other is not table]
                _keep(draft, facts.get("keep", {}), table, table.cells[id_header], others)
    return recognized


def _keep(draft: Draft, keep: dict[str, list[str]], table: Table, ids: pl.Series, others: list[pl.Series]) -> None:
    """Of a table of many cancers: the kinds that the other tables' patients have, else the HPV-related ones."""
    for typed, related in keep.items():
        header = find_header(table.cells.columns, typed) or typed
        kinds = table.cells[header]
        joined = kinds.filter(ids.is_in(pl.concat(others).implode())).drop_nulls() if others else kinds.clear()
        wanted = joined.unique(maintain_order=True).to_list() or [kind for kind in related if (kinds == kind).any()]
        if wanted and kinds.n_unique() > len(wanted):
            draft.settings["keep"] = {header: wanted}
            draft.remarks["keep"] = f"of {kinds.n_unique()} kinds of cancer in this table"


def _slide_column(draft: Draft, keyed: list[KeyedTable]) -> str | None:
    """Known before the join, because a patient's rows may differ in it."""
    endings = "|".join(map(re.escape, SLIDE_SUFFIXES))
    named = "|".join(code_table("headers")["columns"]["slide"])
    columns = [cells for table, id_header in keyed for cells in table.cells if cells.name != id_header]
    header = draft.correction("slide")
    if header is None:
        samples = [cells.drop_nulls().head(100) for cells in columns]
        files = [cells for cells in samples if cells.str.contains(f"(?i)(?:{endings})$").sum() > len(cells) / 2]
        stems = [cells for cells in samples if re.fullmatch(named, header_words(cells.name))]
        header = next((cells.name for cells in files + stems if cells.n_unique() > 0.8 * len(cells) > 0), None)
    draft.chosen["slide"] = header or None
    return header or None
