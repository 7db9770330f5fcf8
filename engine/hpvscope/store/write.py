"""Building results.duckdb beside the old one and swapping it in."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb
import polars as pl

from hpvscope.files import atomic_path
from hpvscope.store.connection import OFFLINE
from hpvscope.store.schema import MARKER_DETAILS, TABLES, identifier, literal

Source = pl.DataFrame | Path
"""Rows in memory or in a Parquet file."""


def write_results(results: Path, tables: Mapping[str, Sequence[Source]], markers: Sequence[str]) -> None:
    """Write each table from its sources. Columns beyond the fixed schema are added as they come."""
    try:
        with atomic_path(results) as partial:
            config = OFFLINE | {"memory_limit": "2GB", "temp_directory": f"{partial}.spill"}
            with duckdb.connect(config=config) as connection:
                # The old storage format opens in every DuckDB client since 1.0.
                connection.execute(f"ATTACH {literal(partial)} AS results (STORAGE_VERSION 'v1.0.0'); USE results")
                connection.begin()
                for name, columns in TABLES.items():
                    connection.execute(f"CREATE TABLE {name} ({columns})")
                for name, sources in tables.items():
                    for index, source in enumerate(sources):
                        _append(connection, name, source, exists=name in TABLES or index > 0)
                connection.execute(_patient_view(markers))
                connection.commit()
                connection.execute("CHECKPOINT results")
    except duckdb.Error as error:
        if "No space left" in str(error):
            raise OSError(errno.ENOSPC, "No space left on device", str(results)) from error
        raise


def _append(connection: duckdb.DuckDBPyConnection, name: str, source: Source, *, exists: bool) -> None:
    # A file object's batches, since DuckDB would read brackets in the study's path as a pattern.
    if isinstance(source, Path):
        import pyarrow as pa
        import pyarrow.parquet as pq

        stored = pq.ParquetFile(source)
        connection.register("source", pa.RecordBatchReader.from_batches(stored.schema_arrow, stored.iter_batches()))
    elif source.width:
        connection.register("source", source.to_arrow())
    else:
        return
    table = identifier(name)
    if exists:
        present = {column.casefold() for column in connection.sql(f"FROM {table}").columns}
        for column, kind, *_ in connection.execute("DESCRIBE source").fetchall():
            if column.casefold() not in present:
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {identifier(column)} {kind}")
        connection.execute(f"INSERT INTO {table} BY NAME FROM source")
    else:
        connection.execute(f"CREATE TABLE {table} AS FROM source")
    connection.unregister("source")


def _patient_view(markers: Sequence[str]) -> str:
    """One row a patient, with the markers beside the clinical columns: what every analysis starts from."""
    columns = "".join(
        f", any_value({field}) FILTER (marker = {literal(marker)}) AS {identifier(marker + suffix)}"
        for marker in markers
        for field, suffix in [("value", ""), *((detail, f"_{detail}") for detail in MARKER_DETAILS)]
    )
    return (
        "CREATE VIEW patient_markers AS FROM patients LEFT JOIN "
        f"(SELECT cohort, patient_id{columns} FROM markers GROUP BY cohort, patient_id) USING (cohort, patient_id)"
    )
