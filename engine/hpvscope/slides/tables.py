"""A slide's cells and patches as Parquet."""

from collections.abc import Sequence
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
    versioned = table.replace_schema_metadata({"hpvscope_format_version": str(FORMAT_VERSION)})
    with atomic_path(path) as partial:
        pq.write_table(versioned, partial, row_group_size=_ROW_GROUP_ROWS, use_dictionary=["label"])


def _columns(records: np.ndarray) -> dict[str, pa.Array]:
    return {name: pa.array(np.ascontiguousarray(records[name])) for name in records.dtype.names or ()}
