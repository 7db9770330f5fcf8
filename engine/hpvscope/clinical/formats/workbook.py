"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fastexcel
import polars as pl

from hpvscope.clinical.formats.grid import Grid
from hpvscope.clinical.headers import find_header
from hpvscope.clinical.limits import check_bytes, check_shape
from hpvscope.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{path.name} cannot be opened as a workbook: it is damaged, has a password, or is another kind of file. "
            "Open it in a spreadsheet program and save it as XLSX without a password."
        ) from error


def _check_size(path: Path) -> None:
    """The reader fills the whole rectangle that a sheet spans, however empty."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_bytes(path.name, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                with archive.open(member) as sheet:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
                if corner:
                    columns = sum((letter - 64) * 26**power for power, letter in enumerate(corner[1][::-1]))
                    check_shape(path.name, cells=int(corner[2]) * columns)


def read_sheets(path: Path, sheet: str | None = None) -> Iterator[tuple[str, Grid]]:
    """The named sheet, or every visible sheet in turn."""
    with _explained(path):
        _check_size(path)
        book = fastexcel.read_excel(path)
        names = book.sheet_names
        chosen = find_header(names, sheet) if sheet else None
        if sheet and chosen is None:
            raise InputError(f"{path.name} has no sheet '{sheet}'. Set `sheet` to one of: {', '.join(names)}.")
        for name in [chosen] if chosen else names:
            loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if loaded.width and (chosen or loaded.visible == "visible"):
                shown = f"{path.name}, sheet {name}" if len(names) > 1 else path.name
                check_shape(shown, loaded.height, loaded.width)
                yield name, Grid(shown, loaded.to_polars())
