"""A slide's cells and patches as Parquet."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hpvscope.files import atomic_path
from hpvscope.slides.blocks import CELL
from hpvscope.slides.summary import FORMAT_VERSION

# A few blocks' worth, so that a viewer reads only the groups under its window.
_ROW_GROUP_ROWS = 32_768


def cell_table(cells: np.ndarray, labels: Sequence[str]) -> pa.Table:
    columns = _columns(cells)
    return pa.table(columns | {"label": pa.array(labels).take(columns["label"])})


def write_cells(path: Path, cells: np.ndarray, labels: Sequence[str]) -> None:
    """A group at a time: with their labels spelled out, a large slide's cells would take a gigabyte."""
    starts = range(0, max(1, len(cells)), _ROW_GROUP_ROWS)
    groups = (cell_table(cells[start : start + _ROW_GROUP_ROWS], labels) for start in starts)
    _write(path, cell_table(cells[:0], labels).schema, groups)


def read_cells(path: Path, labels: Sequence[str]) -> np.ndarray:
    """Rows of CELL."""
    with pq.ParquetFile(path, read_dictionary=["label"]) as file:
        cells, done = np.empty(file.metadata.num_rows, CELL), 0
        for batch in file.iter_batches(use_threads=False):
            part, label = cells[done : done + len(batch)], batch["label"]
            for name in ("x", "y", "area_um2"):
                part[name] = batch[name]
            part["label"] = np.array([labels.index(name) for name in label.dictionary.to_pylist()])[label.indices]
            done += len(batch)
    return cells


def patch_table(patches: np.ndarray, embeddings: np.ndarray) -> pa.Table:
    embedding = pa.FixedSizeListArray.from_arrays(pa.array(embeddings.ravel()), embeddings.shape[1])
    return pa.table(_columns(patches) | {"embedding": embedding})


def write_table(path: Path, table: pa.Table) -> None:
    _write(path, table.schema, [table])


def _write(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    versioned = schema.with_metadata({"hpvscope_format_version": str(FORMAT_VERSION)})
    with atomic_path(path) as partial, pq.ParquetWriter(partial, versioned, use_dictionary=["label"]) as writer:
        for part in parts:
            writer.write_table(part)


def _columns(records: np.ndarray) -> dict[str, pa.Array]:
    return {name: pa.array(np.ascontiguousarray(records[name])) for name in records.dtype.names or ()}
