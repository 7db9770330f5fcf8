"""Input past a limit is refused by the commands, in less memory than reading it would take."""

import gzip
import itertools
import os
import zipfile
import zlib

import pytest
import tifffile

from tests.commands import hpvscope

resource = pytest.importorskip("resource")
CAP_BYTES = 2 * 2**30


def refusal(*arguments):
    # Each thread's stack counts toward the cap, so the machine's size must not set their number.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    return hpvscope(
        *arguments,
        fails=True,
        env=os.environ | threads,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES)),
    )


def test_too_many_rows(tmp_path):
    (tmp_path / "rows.csv").write_bytes(b"patient_id,age\n" + b"1,2\n" * 40_000_000)
    assert "2,000,000" in refusal("init", tmp_path / "study", "--table", tmp_path / "rows.csv")


def test_a_file_that_unpacks_to_gigabytes(tmp_path):
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 256)
    assert "1,000 MB" in refusal("init", tmp_path / "study", "--table", tmp_path / "rows.csv.gz")


def test_a_workbook_that_unpacks_to_too_much(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(66):
            sheet.write(bytes(2**24))
    assert "1,000 MB" in refusal("init", tmp_path / "study", "--table", tmp_path / "book.xlsx")


def test_too_wide_a_slide(tmp_path):
    side, tile = 52 * 4096, zlib.compress(bytes(3 * 4096**2))
    layout = {"shape": (side, side, 3), "dtype": "uint8", "tile": (4096, 4096), "compression": "zlib"}
    tifffile.imwrite(tmp_path / "wide.tif", itertools.chain([tile], itertools.repeat(b"", 52 * 52 - 1)), **layout)
    assert "200,000" in refusal("predict", tmp_path / "wide.tif", "--out", tmp_path / "out", "--mpp", "0.5")
