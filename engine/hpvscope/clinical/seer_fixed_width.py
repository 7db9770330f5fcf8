"""SEER's fixed-width research files, read by the SAS layout that came with them."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from hpvscope.clinical.limits import check_shape
from hpvscope.errors import InputError

_RECORD = re.compile(r"\s*\d{8}[\dA-Z ]{100}")
_FIELD = re.compile(r"@\s*(\d+)\s+(\w+)\s+\$?(?:char)?(\d+)\.", re.IGNORECASE)
_REQUIRED = ("PUBCSNUM", "PRIMSITE", "STAT_REC", "SRV_TIME_MON")
_LAYOUT_CHARACTERS = 1_000_000
_MAX_LINE = 10_000
_BATCH = 100_000


@dataclass(frozen=True)
class _Layout:
    name: str
    fields: dict[str, list[int]]  # start (from 1) and width
    length: int


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads((files("hpvscope_data") / "seer" / "fixed_width.toml").read_text(encoding="utf-8"))


def _head(path: Path, characters: int) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(characters)


def _holds_records(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.is_file() and bool(_RECORD.match(_head(path, 1000)))


def _is_layout(path: Path) -> bool:
    return path.suffix.lower() == ".sas" and path.is_file() and "PUBCSNUM" in _head(path, _LAYOUT_CHARACTERS).upper()


def is_fixed_width(path: Path) -> bool:
    return _holds_records(path) or _is_layout(path)


def source_files(path: Path) -> list[Path]:
    """Data files and at most one layout. A release keeps its layout one folder above the data."""
    if _is_layout(path):
        data = sorted(file for pattern in ("*", "*/*") for file in path.parent.glob(pattern) if _holds_records(file))
        if not data:
            raise InputError(f"{path} has no SEER .TXT files beside it or one folder down. Put them there.")
        return [*data, path]
    for folder in path.resolve().parents[:2]:
        layouts = sorted(file for file in folder.glob("*.[sS][aA][sS]") if _is_layout(file))
        if len(layouts) > 1:
            raise InputError(f"{folder} has {len(layouts)} SEER layouts (.sas). Keep only the one for {path.name}.")
        if layouts:
            return [path, *layouts]
    return [path]


def _read_layout(path: Path | None) -> _Layout:
    if path is None:
        return _Layout("the layout of November 2017", _tables()["default_layout"], _tables()["default_length"])
    text = _head(path, _LAYOUT_CHARACTERS)
    fields = {name.upper(): [int(start), int(width)] for start, name, width in _FIELD.findall(text)}
    if lacking := [name for name in _REQUIRED if name not in fields]:
        raise InputError(f"{path} gives no position for {', '.join(lacking)}. Use the layout as SEER supplied it.")
    ends = [start + width - 1 for start, width in fields.values()]
    length = max(*ends, *map(int, re.findall(r"(?i)lrecl\s*=\s*(\d+)", text)))
    return _Layout(path.name, {name: fields[name] for name in _tables()["headers"] if name in fields}, length)


def read(path: Path) -> pl.DataFrame:
    """The records under the headers and labels of a case listing."""
    sources = source_files(path)
    layout = _read_layout(sources.pop() if _is_layout(sources[-1]) else None)
    wanted = pl.col("PRIMSITE").str.zfill(3).str.contains(f"^{_tables()['release_sites']}$") | (not _is_layout(path))
    parts, rows = [], 0
    for records in (batch for source in sources for batch in _batches(source, layout)):
        parts.append(records.filter(wanted))
        rows += parts[-1].height
        check_shape(path.name, rows, records.width)
    return pl.concat(parts).select(_labelled(name).alias(_tables()["headers"][name]) for name in layout.fields)


def _batches(path: Path, layout: _Layout) -> Iterator[pl.DataFrame]:
    fields = [
        pl.col("line").str.slice(start - 1, width).str.strip_chars().replace("", None).alias(name)
        for name, (start, width) in layout.fields.items()
    ]
    # An editor may have trimmed trailing blanks, but every record reaches the end of the survival time.
    shortest = max(sum(layout.fields[name]) - 1 for name in _REQUIRED)
    fits = (
        pl.col("line").str.len_chars().is_between(shortest, layout.length)
        & pl.col("PRIMSITE").str.contains(r"^C?\d{1,3}$")
        & pl.col("STAT_REC").is_in(["0", "1", "4"])
        & pl.col("SRV_TIME_MON").str.contains(r"^\d+$").fill_null(True)
    )
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        lines, first_row = iter(lambda: text.readline(_MAX_LINE), ""), 1
        while batch := list(islice(lines, _BATCH)):
            numbered = pl.DataFrame({"line": pl.Series(batch).str.strip_chars_end(" \n\x1a")}).with_row_index(
                "row", first_row
            )
            records = numbered.filter(pl.col("line") != "").with_columns(fields)
            if len(misfits := records.filter(~fits.fill_null(False))):
                raise InputError(
                    f"{path.name}, row {misfits['row'][0]} does not follow {layout.name}. Put the layout of this "
                    "release (read.seer.research.*.sas) beside the file, or copy the file again if it was cut short."
                )
            yield records.drop("row", "line")
            first_row += len(batch)


def _labelled(name: str) -> pl.Expr:
    if (labels := _tables()["labels"].get(name)) is None:
        return pl.col(name)
    by_code = {code: label for label, codes in labels.items() for code in codes}
    return pl.col(name).cast(pl.Int64, strict=False).replace_strict(by_code, default=None, return_dtype=pl.String)
