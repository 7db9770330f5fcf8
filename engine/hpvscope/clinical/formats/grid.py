"""Cells as a file holds them, before the header is known."""

from dataclasses import dataclass

import polars as pl
from bs4.dammit import UnicodeDammit

from hpvscope.errors import InputError


@dataclass(frozen=True)
class Grid:
    name: str  # the file, as messages call it
    cells: pl.DataFrame  # all text
    first_row: int = 1  # the number that the user's editor shows for the first row
    separator: str | None = None  # None where numbers are stored as numbers: workbooks and JSON
    has_names: bool = False  # the frame's column names are the headers


def decode(data: bytes, name: str, encoding: str | None) -> str:
    text = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text[:100_000]:
        raise InputError(
            f"{name} is not a text table. Save it as CSV (UTF-8) or XLSX, or give its `encoding` in study.toml."
        )
    return text
