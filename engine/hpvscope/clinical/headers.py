"""Comparing headers, and finding the row that holds them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from hpvscope.clinical.codes import code_table

HEAD_ROWS = 100  # the header is looked for among these
_CACHED_HEADERS = 20_000


@lru_cache(maxsize=_CACHED_HEADERS)
def header_words(header: str) -> str:
    """`PatientID`, `patient_id` and `Patient-Id ` all give "patient id"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header)
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(letter))
    return " ".join(re.findall(r"[^\W_]+|[+%<>]", plain.casefold()))


@lru_cache(maxsize=_CACHED_HEADERS)
def _squeezed(header: str) -> str:
    return header_words(header).replace(" ", "") or header


def find_header(headers: Iterable[str], typed: str) -> str | None:
    """The header that a user means, whatever its case and spacing. None if there is none, or several."""
    candidates = list(headers)
    if typed in candidates:
        return typed
    for spelling in (lambda header: header.strip().casefold(), _squeezed):
        wanted = spelling(typed)
        matches = [header for header in candidates if spelling(header) == wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def id_rank(header: str) -> int | None:
    """How surely the header names a patient id: 0 is surest, None is not at all."""
    words = header_words(header)
    patterns = code_table("headers")["patient_id"]
    return next((rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, words)), None)


def names_id(cell: str, id_header: str | None) -> bool:
    return id_rank(cell) is not None or (id_header is not None and _squeezed(cell) == _squeezed(id_header))


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[\d.,]+", cell) is not None


def find_header_row(rows: Sequence[Sequence[str | None]], id_header: str | None) -> int:
    """The first row that is as wide as the table and names the id; titles and comments above it are neither."""
    filled = [[cell for cell in row if cell] for row in rows]
    widest = max(map(len, filled))
    wide = [index for index, cells in enumerate(filled) if len(cells) >= max(min(widest, 2), widest / 3)]
    plain = [index for index in wide if not filled[index][0].startswith("#")]
    for candidates in (plain, wide):
        for index in candidates:
            cells = filled[index]
            typed = id_header is not None and _squeezed(id_header) in map(_squeezed, cells)
            # "case" or "patient" can be a value too, but then it stands among numbers.
            if typed or (any(id_rank(cell) is not None for cell in cells) and not any(map(_is_number, cells))):
                return index
    return next((index for index in plain if len(filled[index]) >= 0.75 * widest), (plain or wide)[0])


def unique_headers(cells: Sequence[str | None]) -> list[str]:
    headers: list[str] = []
    taken: set[str] = set()
    for position, cell in enumerate(cells, start=1):
        header = stem = " ".join(unicodedata.normalize("NFC", cell).split()) if cell else f"(column {position})"
        if re.fullmatch(r"\*|\^.*\$", stem):  # Polars would take it for a pattern
            header = stem = f"({stem})"
        copy = 1
        while header in taken:
            copy += 1
            header = f"{stem} ({copy})"
        headers.append(header)
        taken.add(header)
    return headers


def is_unnamed(header: str) -> bool:
    return re.fullmatch(r"\(column \d+\)|Unnamed: \d+", header) is not None
