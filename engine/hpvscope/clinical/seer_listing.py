"""SEER*Stat case listings: a delimited file, perhaps gzipped, and the dictionary (.dic) that describes it."""

import configparser
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import polars as pl

from hpvscope.clinical.formats.archive import read_members
from hpvscope.clinical.formats.delimited import TOO_WIDE, read_delimited
from hpvscope.clinical.formats.grid import decode
from hpvscope.clinical.headers import HEAD_ROWS, unique_headers
from hpvscope.clinical.limits import check_bytes
from hpvscope.clinical.seer_columns import is_seer_header, words_of
from hpvscope.errors import InputError

_DATA_SUFFIXES = (".txt", ".csv", ".tsv", ".gz")
_HEAD_BYTES = 64_000
_MAX_DICTIONARY_BYTES = 20_000_000


@dataclass(frozen=True)
class _Dictionary:
    names: list[str] = field(default_factory=list)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by variable and code
    missing: str = "NA"
    output_name: str = ""


def _stem(path: Path) -> str:
    return re.sub(r"(\.(dic|txt|csv|tsv))?(\.gz)?$", "", path.name.lower())


def _beside(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(f for f in path.parent.iterdir() if f.suffix.lower() in suffixes and _stem(f) == _stem(path))


def _head(path: Path) -> str:
    with path.open("rb") as content:
        # Without its zero bytes, UTF-16 shows the same ASCII words.
        return words_of(content.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1"))


def _dictionary_file(path: Path) -> Path | None:
    return next((file for file in _beside(path, (".dic",)) if "export options" in _head(file)), None)


def is_listing(path: Path) -> bool:
    if path.suffix.lower() not in (".dic", *_DATA_SUFFIXES) or not path.is_file():
        return False
    return bool(_dictionary_file(path)) or all(
        part in _head(path) for part in ("survival months", "vital status recode")
    )


def source_files(path: Path) -> list[Path]:
    """The data file, then its dictionary if there is one."""
    if path.suffix.lower() != ".dic":
        return [path, *filter(None, [_dictionary_file(path)])]
    # The dictionary gives a path on the exporter's computer, of which only the name still holds.
    named = path.parent / _read_dictionary(path).output_name
    found = _beside(path, _DATA_SUFFIXES) or [file for file in [named] if file.is_file()]
    if len(found) != 1:
        problem = (
            f"could describe {' or '.join(file.name for file in found)}" if found else "has no data file beside it"
        )
        raise InputError(f"{path} {problem}. Name the data file itself, and keep both in one folder under one name.")
    return [found[0], path]


def _read_dictionary(path: Path) -> _Dictionary:
    if path.stat().st_size > _MAX_DICTIONARY_BYTES:
        raise InputError(f"{path} is too large for a SEER*Stat dictionary. Use the .dic file that the export wrote.")
    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False, allow_no_value=True)
    lines = decode(path.read_bytes(), path.name, None).splitlines()
    try:
        parser.read_file((line.strip() for line in lines), path.name)
    except configparser.Error as error:
        raise InputError(f"{path} is damaged ({error}). Export the case listing again.") from error
    sections = {name.lower(): {key: (value or "").strip('"') for key, value in parser[name].items()} for name in parser}
    if (kind := sections.get("session options", {}).get("type", "Case Listing")).lower() != "case listing":
        raise InputError(f"{path} describes a {kind} session, which has no patients. Export a Case Listing session.")
    variables = sections.get("variables", {})
    numbered = {int(match[1]): name for key, name in variables.items() if (match := re.fullmatch(r"var(\d+)name", key))}
    return _Dictionary(
        names=[numbered[number] for number in sorted(numbered)],
        labels={name.removeprefix("format="): codes for name, codes in sections.items() if name.startswith("format=")},
        missing=sections.get("export options", {}).get("missing character", "NA"),
        output_name=PureWindowsPath(sections.get("system", {}).get("output filename", "")).name,
    )


def read(path: Path) -> pl.DataFrame:
    """The listing under its own headers, with labels in place of codes."""
    data, *described = source_files(path)
    dictionary = _read_dictionary(described[0]) if described else _Dictionary()
    check_bytes(data.name, data.stat().st_size)
    content = read_members(data)[0][1] if data.suffix.lower() == ".gz" else data.read_bytes()
    cells = read_delimited(content, data.name).cells.select(pl.all().str.strip_chars().replace("", None))
    cells = _with_headers(cells, dictionary, data.name)
    columns = []
    for column in cells.iter_columns():
        labels = {code.lstrip("0"): label for code, label in dictionary.labels.get(column.name.lower(), {}).items()}
        cell = pl.lit(column.replace(dictionary.missing, None))
        label = cell.str.strip_chars_start("0").replace_strict(labels, default=cell, return_dtype=pl.String)
        columns.append(label.alias(column.name))
    return pl.select(columns)


def _with_headers(cells: pl.DataFrame, dictionary: _Dictionary, name: str) -> pl.DataFrame:
    """Take the headers from the file where it has them, since it may have been edited after the export."""
    known = {header.lower() for header in dictionary.names}
    head = cells.head(HEAD_ROWS).rows()
    matches = [sum(cell.lower() in known or is_seer_header(cell) for cell in row if cell) for row in head]
    first = next((index + 1 for index, count in enumerate(matches) if count >= 2), 0)
    headers = list(head[first - 1]) if first else [*dictionary.names]
    body, remedy = (
        cells[first:],
        "Export it again from SEER*Stat with tab as the delimiter, and keep its .dic beside it.",
    )
    wide = body.to_series().str.starts_with(TOO_WIDE).fill_null(False)
    for column in body.get_columns()[len(headers) :] + [c for c, h in zip(body, headers, strict=False) if not h]:
        wide |= column.is_not_null() & (column.name != body.columns[0])  # an unnamed first column holds row numbers
    if wide.any():
        raise InputError(
            f"{name}, row {first + wide.arg_true()[0] + 1} has more cells than there are headers. {remedy}"
        )
    if len(headers) > cells.width:
        raise InputError(f"{name} has {cells.width} columns and its dictionary lists {len(headers)}. {remedy}")
    columns = zip(body, headers, unique_headers(headers), strict=False)
    body = pl.DataFrame([column.alias(unique) for column, header, unique in columns if header])
    repeats_header = body.to_series().eq_missing(body.columns[0])
    return body.filter(~repeats_header & pl.any_horizontal(pl.all().is_not_null()))
