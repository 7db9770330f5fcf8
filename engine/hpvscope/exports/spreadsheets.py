"""Tables as XLSX and CSV. Text that looks like a formula stays text when a spreadsheet opens it."""

import io
import re
from collections.abc import Mapping, Sequence

import polars as pl
import xlsxwriter

from hpvscope.errors import InputError

MAX_SHEET_ROWS = 1_048_575  # Excel's limit, less the header
MAX_SHEET_NAME = 31
NOTES_SHEET = "Notes"

_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def csv_bytes(frame: pl.DataFrame, notes: Sequence[str] = ()) -> bytes:
    """UTF-8 that Excel recognizes. The notes fill the top of a last column, so the file stays one plain table."""
    if notes:
        name = "notes" if "notes" not in frame.columns else "notes on this export"
        height = max(frame.height, len(notes))
        columns = [*frame.get_columns(), pl.Series(name, notes, pl.String)]
        frame = pl.DataFrame([column.extend_constant(None, height - len(column)) for column in columns])
    defused = frame.with_columns(_defused(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)).name.keep())
    header = pl.DataFrame({"name": frame.columns}, {"name": pl.String}).select(_defused(pl.col("name")))
    buffer = io.BytesIO()
    header.transpose().write_csv(buffer, include_header=False, include_bom=True)
    defused.write_csv(buffer, include_header=False)
    return buffer.getvalue()


def _defused(text: pl.Expr) -> pl.Expr:
    formula = text.str.contains(_FORMULA_START) & ~text.str.contains(_PLAIN_NUMBER)
    return pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)


def xlsx_bytes(sheets: Mapping[str, pl.DataFrame], notes: Sequence[str] = ()) -> bytes:
    """One sheet a table, with numbers as numbers, and the notes on a sheet of their own."""
    tables = [*sheets.items(), *([(NOTES_SHEET, pl.DataFrame({NOTES_SHEET: list(notes)}))] if notes else [])]
    for title, frame in tables:
        if frame.height > MAX_SHEET_ROWS:
            raise InputError(
                f"'{title}' has {frame.height:,} rows and a sheet holds {MAX_SHEET_ROWS:,}. "
                "Save it as CSV, or select fewer patients."
            )
    buffer = io.BytesIO()
    # Rows are flushed as they are written, so memory does not grow with the table.
    with xlsxwriter.Workbook(buffer, {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for title, frame in tables:
            sheet = book.add_worksheet(_sheet_name(title, {s.name.casefold() for s in book.worksheets()}))
            sheet.add_write_handler(str, lambda s, *cell: s.write_string(*cell))
            sheet.freeze_panes(1, 0)
            for index, column in enumerate(frame.head(200).iter_columns()):
                widest = max(len(str(cell)) for cell in [column.name, *column.cast(pl.String)])
                sheet.set_column(index, index, min(widest + 2, 120 if frame.width == 1 else 50))
            sheet.write_row(0, 0, frame.columns, bold)
            for row, cells in enumerate(_without_infinities(frame).iter_rows(), start=1):
                sheet.write_row(row, 0, cells)
    return buffer.getvalue()


def _without_infinities(frame: pl.DataFrame) -> pl.DataFrame:
    floats = pl.col(pl.Float32, pl.Float64)
    return frame.with_columns(pl.when(floats.is_finite()).then(floats).name.keep())


def _sheet_name(title: str, taken: set[str]) -> str:
    base = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", title).strip()[:MAX_SHEET_NAME] or "Table"
    name, copy = base, 1
    while name.casefold() in taken:
        copy += 1
        name = f"{base[: MAX_SHEET_NAME - 4]} {copy}"
    return name
