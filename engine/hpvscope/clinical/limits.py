"""The largest tables that are read. Each limit is checked before the memory is spent."""

from hpvscope.errors import InputError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_BYTES = 1_000_000_000  # of a file, and of an archive or a workbook once unpacked
MAX_ARCHIVE_FILES = 1_000
_HEADER_ALLOWANCE = 100  # rows of titles and headers


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_BYTES / 1e6:,.0f} MB of data, which is the limit. "
            "Export only the rows and columns that the study needs."
        )


def check_shape(name: str, rows: int = 0, columns: int = 0, cells: int = 0) -> None:
    rows -= _HEADER_ALLOWANCE
    counts = (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells or rows * columns, MAX_CELLS, "cells"),
    )
    for count, limit, what in counts:
        if count > limit:
            raise InputError(
                f"{name} has more than {limit:,} {what}, which is the limit. Export only the rows and columns "
                "that the study needs, and delete stray cells far below or beside the table."
            )
