import csv
import io
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpvscope.errors import InputError
from hpvscope.exports import spreadsheets
from hpvscope.exports.spreadsheets import csv_bytes, xlsx_bytes

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "{=A1}", " =A1", "https://example.org"]


def rows_of(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_workbook_keeps_formulas_and_links_as_text():
    data = xlsx_bytes({"t": pl.DataFrame({"=B1": FORMULAS})}, notes=["=C1"])
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        sheets = b"".join(book.read(name) for name in book.namelist() if "worksheets/" in name)
    assert b"<f" not in sheets and b"hyperlink" not in sheets
    read = pl.read_excel(data, sheet_id=0)
    assert read["t"]["=B1"].str.strip_chars().to_list() == [formula.strip() for formula in FORMULAS]
    assert read["Notes"].item() == "=C1"


def test_workbook_keeps_types_and_leaves_non_numbers_blank():
    frame = pl.DataFrame(
        {"id": ["007", "8", "9"], "x": [-0.123456789012, float("nan"), float("inf")], "ok": [True] * 3}
    )
    read = pl.read_excel(xlsx_bytes({"t": frame}))
    assert read.rows() == [("007", -0.123456789012, True), ("8", None, True), ("9", None, True)]


def test_sheet_names_are_made_legal_and_distinct():
    one = pl.DataFrame({"a": [1]})
    read = pl.read_excel(
        xlsx_bytes({"a/b: " + "x" * 40: one, "A/B: " + "x" * 41: one, "notes": one}, ["n"]), sheet_id=0
    )
    assert len(read) == 4


def test_a_table_too_long_for_excel_is_refused(monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_SHEET_ROWS", 2)
    with pytest.raises(InputError, match="Save it as CSV"):
        xlsx_bytes({"t": pl.DataFrame({"a": [1, 2, 3]})})


def test_csv_defuses_text_but_not_numbers():
    data = csv_bytes(pl.DataFrame({"=h": ["=1+1", "-5", "a"], "x": [-1.5, None, 2.0]}))
    assert rows_of(data) == [["'=h", "x"], ["'=1+1", "-1.5"], ["-5", ""], ["a", "2.0"]]


def test_csv_notes_outnumber_the_rows():
    assert rows_of(csv_bytes(pl.DataFrame({"a": [1]}), ["x", "y"])) == [["a", "notes"], ["1", "x"], ["", "y"]]


@given(st.lists(st.text("=+-@\t\r\n ,\"'aµ", min_size=1), min_size=1))
def test_csv_gives_text_back_and_never_as_a_formula(cells):
    read = [row[0] for row in rows_of(csv_bytes(pl.DataFrame({"a": cells})))[1:]]
    assert all(got in (cell, f"'{cell}") for got, cell in zip(read, cells, strict=True))
    assert not any(got.lstrip().startswith(tuple("=+-@")) for got in read)
