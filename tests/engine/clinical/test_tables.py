import contextlib
import csv
import datetime
import gzip
import io
import json
import tarfile
import zipfile

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from hpvscope.clinical import limits
from hpvscope.clinical.mapping import TableFile
from hpvscope.clinical.tables import read_table, read_tables
from hpvscope.errors import InputError

HEADER = ["patient_id", "age", "hospital"]
ROWS = [("001", "61", "Zürich"), ("002", "55", None), ("003", "70", "Côte, Nord")]
CLEAN = 'patient_id,age,hospital\n001,61,Zürich\n002,55,\n003,70,"Côte, Nord"\n'
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def read(folder, content, name="t.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / name, **options)


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


SAVED_FORMS = {
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    **{f"separator {mark!r}": delimited([HEADER, *ROWS], delimiter=mark) for mark in ";\t|"},
    "all quoted": delimited([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "title": "Head and neck clinic, exported on Monday, 3 May, by the registry, final\n\n" + CLEAN,
    "title in cells": "Exported:,2024-05-03,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + delimited([HEADER, *ROWS], delimiter=";"),
    "comments": "#Patient Identifier,Age,Hospital\n#STRING,NUMBER,STRING\n" + CLEAN.replace("002", "# checked\n002"),
    "commented header": "#" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "stray spaces": CLEAN.replace(",", ", ").replace("Côte,  ", "Côte, ").replace("61", "61\u00a0"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "dropped blank end": CLEAN.replace("55,", "55"),
    "no last line break": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_text_as_people_save_it_reads_like_the_clean_file(tmp_path, form):
    table = read(tmp_path, SAVED_FORMS[form])
    assert (table.columns, table.rows()) == (HEADER, ROWS)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps({"version": 2, "patients": RECORDS}),
        json.dumps({"columns": HEADER, "data": ROWS}),
        json.dumps({header: [record[header] for record in RECORDS] for header in HEADER}),
        json.dumps({header: {n: record[header] for n, record in enumerate(RECORDS)} for header in HEADER}),
        "\n".join(map(json.dumps, RECORDS)),
    ],
)
def test_json_layouts(tmp_path, text):
    assert read(tmp_path, text, "t.json").to_dicts() == RECORDS


def test_json_keeps_long_numbers_and_flattens_nesting(tmp_path):
    text = '[{"id": 12345678901234567890, "dead": true, "tumor": {"t": "T2"}, "slides": ["a.svs", "b.svs"]}]'
    expected = {"id": "12345678901234567890", "dead": "true", "tumor.t": "T2", "slides": "a.svs;b.svs"}
    assert read(tmp_path, text, "t.json").to_dicts() == [expected]


def test_workbook_finds_the_patients_behind_other_sheets_and_numbers_rows_as_excel_does(tmp_path):
    sheets = {
        "Notes": [["Exported for research"]],
        "Dictionary": [["Column", "Meaning"], ["patient_id", "Study code"], ["age", "In years"]],
        "Data": [[], ["Cohort of 2024"], [], ["patient_id", "age", "seen"], ["001", 61.5, datetime.date(2020, 2, 1)]],
    }
    (table,) = read_tables(TableFile(file="t.xlsx"), workbook(tmp_path / "t.xlsx", sheets).parent)
    assert (table.sheet, table.rows.to_list()) == ("Data", [5])
    assert table.cells.rows() == [("001", "61.5", "2020-02-01 00:00:00")]
    with pytest.raises(InputError, match=r"no sheet 'Patients'.*Notes, Dictionary, Data"):
        read_table(tmp_path / "t.xlsx", sheet="Patients")


def test_header_over_two_rows(tmp_path):
    table = read(tmp_path, "id,Clinical,,Pathological,,Age\n,T,N,T,N,\nP1,T1,N0,T2,N1,60\n")
    assert table.columns == ["id", "Clinical T", "Clinical N", "Pathological T", "Pathological N", "Age"]


def test_rows_are_numbered_as_in_the_file(tmp_path):
    read(tmp_path, "Title\n\nid,a,b\nP1,1,2\n\nP2,1\nP3,1,2\n")
    assert read_tables(TableFile(file="t.csv"), tmp_path)[0].rows.to_list() == [4, 6, 7]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "id,age\n", "no rows below its header"),
        ("t.csv", "id,hpv,age\nP1,no,50\nP2,Yes, negative,60\nP3,no,70\n", "row 3 has more cells"),
        ("t.csv", "id,hpv,died\nP1,no,\nP2,Yes, negative,\nP3,no,\n", "row 3 has more cells"),
        ("t.txt", "id\tage\n1\tP1\t50\n2\tP2\t60\n", "row 2 has more cells"),
        ("t.csv", 'id,age,note\nP1,50,x\nP2,60,"open\nP3,70,y\nP4,80,z\n', "row 3: a quote"),
        ("t.csv", 'id,note,age\nP1,x,50\nP2,"open,60\nP3,y,70\nP4,z,80\n', "row 3: a quote"),
        ("t.csv", bytes(range(256)) * 4, "not a text table"),
        ("t.json", '[{"id": 1},\n{"id": }]', "line 2"),
        ("t.json", '[{"id": 1, "age": 5, "age": 6}]', "'age' twice"),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.xlsx", CLEAN, "cannot be opened as a workbook"),
        ("t.tar.gz", gzip.compress(CLEAN.encode())[:30], "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_files_are_refused_with_their_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, content, name)


def write_archives(folder, content):
    (folder / "t.csv.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(folder / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Some words")
        archive.writestr("export/t.csv", content)
    with tarfile.open(folder / "t.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("../t.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return [folder / name for name in ("t.csv.gz", "t.zip", "t.tar.gz")]


def test_archives_are_read_in_memory(tmp_path):
    (folder := tmp_path / "archives").mkdir()
    archives = write_archives(folder, CLEAN.encode())
    assert [read_table(path).rows() for path in archives] == [ROWS] * 3
    assert set(tmp_path.rglob("*")) == {folder, *archives}


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    rows = [HEADER, *[["P1", 1, 2]] * 5_000]
    for path in [*write_archives(tmp_path, delimited(rows).encode()), workbook(tmp_path / "t.xlsx", {"a": rows[:400]})]:
        assert path.stat().st_size < limits.MAX_BYTES
        with pytest.raises(InputError, match="which is the limit"):
            read_table(path)


def test_too_many_rows_columns_or_cells_are_refused(tmp_path):
    with pytest.raises(InputError, match="more than 2,000,000 rows"):
        read(tmp_path, "id,a\n" + "1,2\n" * 2_001_000)
    with pytest.raises(InputError, match="more than 5,000 columns"):
        read(tmp_path, ("a," * 6_000 + "\n") * 2)
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD100000", "stray")
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "t.xlsx")


cells = st.text("abé1 ,;|\"'#\t-.", max_size=6).map(str.strip)


@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Export\n", "# note\n\n"]),
)
def test_any_cells_survive_any_dialect(tmp_path_factory, rows, delimiter, encoding, line_end, title):
    rows = [(f"P{number}", *row) for number, row in enumerate(rows)]
    text = title + delimited([HEADER, *rows], delimiter=delimiter, lineterminator=line_end)
    table = read(tmp_path_factory.getbasetemp(), text.encode(encoding))
    assert table.rows() == [tuple(cell or None for cell in row) for row in rows]


@settings(max_examples=200)
@given(
    content=st.binary(max_size=60) | st.text('id1,;\t\n\r"# []{}:*', max_size=40).map(str.encode),
    name=st.sampled_from(["t.csv", "t.csv", "t.json", "t.xlsx", "t.xls", "t.gz"]),
)
def test_any_bytes_give_a_table_of_text_or_a_message(tmp_path_factory, content, name):
    with contextlib.suppress(InputError):
        table = read(tmp_path_factory.getbasetemp(), content, name)
        assert table.height > 0
        assert {str(dtype) for dtype in table.dtypes} == {"String"}
