"""Cells as a file holds them, before the header is known."""

from dataclasses import dataclass

import polars as pl
from bs4.dammit import UnicodeDammit

from hpvscope.errors import InputError


@dataclass(frozen=True)
class Grid:
    name: str  # the file, as messages call it
    cells: pl.DataFrame  # all text
    separator: str | None = None  # None where numbers are stored as numbers: workbooks and JSON
    short_rows: tuple[int, ...] = ()  # the numbers of rows that ended early and were padded
    has_names: bool = False  # the frame's column names are the headers


def decode(data: bytes, name: str, encoding: str | None) -> str:
    if not data:
        raise InputError(f"{name} is empty. Export the table again.")
    text = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or text.count("\0") > len(text) / 300:
        raise InputError(
            f"{name} is not a text table. Save it as CSV (UTF-8) or XLSX, or give its `encoding` in study.toml."
        )
    return text
