"""CSV, TSV and other delimited text."""

import csv
import io
from collections import Counter
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv

from hpvscope.clinical.formats.grid import Grid, decode
from hpvscope.clinical.limits import check_shape
from hpvscope.errors import InputError

SEPARATORS = ("\t", ";", ",", "|")
TOO_WIDE = "\ufffftoo wide"  # stands in for a row with more cells than the others
_SAMPLE_CHARACTERS = 500_000
_SAMPLE_ROWS = 300
_BLOCK_BYTES = 16 << 20


def read_delimited(data: bytes, name: str, encoding: str | None = None) -> Grid:
    check_shape(name, max(data.count(b"\n"), data.count(b"\r")), 1)
    text = decode(data, name, encoding).rstrip("\x1a")
    if not text or text.isspace():
        raise InputError(f"{name} is empty. Export the table again.")
    try:
        separator, width = _layout(text[:_SAMPLE_CHARACTERS])
        check_shape(name, text.count("\n"), width)
        grid = _parse(text, name, separator, width)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f'{name} cannot be split into cells. Look for a quote (") that is never closed.') from error
    _refuse_open_quote(grid.cells, name, separator)
    return grid


def _split(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, _SAMPLE_ROWS))


def _layout(sample: str) -> tuple[str, int]:
    """The separator that gives most rows the same width, and that width."""
    scores: dict[str, tuple[int, int]] = {}
    for separator in (*SEPARATORS, " "):
        try:
            rows = [row for row in _split(sample, separator) if row]
        except csv.Error:
            continue
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        widths = Counter(len(row) for row in rows if len(row) > 1)
        split = widths.total()
        if split and (separator != " " or (not scores and max(widths.values()) == len(rows))):
            width = max(widths, key=lambda width: (widths[width], width))
            # Some programs drop trailing blank cells, which leaves the header as the widest row.
            width = max(width, next((len(row) for row in rows if len(row) >= width), width))
            scores[separator] = (split + max(widths.values()), width)
    if not scores:
        return ",", 1
    best = max(scores, key=lambda separator: scores[separator])
    return best, scores[best][1]


def _parse(text: str, name: str, separator: str, width: int) -> Grid:
    """Arrow splits the regular rows. Rows of another width keep their place, so that row numbers stay true."""
    irregular: list[tuple[int, str]] = []
    short_rows: list[int] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        irregular.append((row.number - 1, row.text))
        if row.actual_columns < width:
            short_rows.append(row.number)
        return "skip"

    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(f"{text}\n".encode(errors="replace")),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    regular = pl.DataFrame(table)
    if not irregular:
        return Grid(name, regular, separator)
    refitted = pl.DataFrame(
        [_refit(line, f"{name}, row {index + 1}", separator, width) for index, line in irregular],
        schema=dict.fromkeys(names, pl.String),
        orient="row",
    )
    places = pl.Series([index for index, _ in irregular])
    everywhere = pl.int_range(regular.height + len(places), eager=True)
    order = pl.concat([everywhere.filter(~everywhere.is_in(places.implode())), places]).arg_sort()
    return Grid(name, pl.concat([regular, refitted])[order], separator, tuple(short_rows))


def _refit(line: str, place: str, separator: str, width: int) -> list[str]:
    cells = next(iter(_split(line, separator)), [])
    if any(cell.count(separator) >= max(width - 1, 1) and "\n" in cell for cell in cells):
        raise _open_quote(place)
    if len(cells) > width and any(cell.strip() for cell in cells):
        cells = ["#" if cells[0].startswith("#") else TOO_WIDE]  # harmless in a title; refused below the header
    return (cells + [""] * width)[:width]


def _open_quote(place: str) -> InputError:
    return InputError(f'{place}: a quote (") opens a cell and swallows the rows after it. Close or delete the quote.')


def _refuse_open_quote(cells: pl.DataFrame, name: str, separator: str) -> None:
    for column in cells:
        broken = column.str.contains("\n", literal=True)
        if broken.any():
            after_break = column.str.extract(r"(?s)\n(.*)")
            swallowed = after_break.str.count_matches(separator, literal=True) >= max(cells.width - 1, 1)
            if swallowed.any():
                raise _open_quote(f"{name}, row {swallowed.arg_true()[0] + 1}")
