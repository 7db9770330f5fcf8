"""A study's results, as notebooks, the command line and the dashboard read them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import polars as pl

from hpvscope.conditions import Condition
from hpvscope.errors import InputError, ResultsReplaced
from hpvscope.files import check_format
from hpvscope.store.connection import reading
from hpvscope.store.schema import FORMAT_VERSION, ModelRecord, identifier
from hpvscope.store.selection import Selection, Step
from hpvscope.study.folder import StudyFolder
from hpvscope.variables import Catalog, Endpoint, Variable

if TYPE_CHECKING:
    from hpvscope.pipeline.slide_keys import SlideFiles


@dataclass(frozen=True)
class StoredSlide:
    slide_id: str
    cohort: str
    patient_id: str
    name: str
    path: Path
    status: str
    mpp: float | None
    files: "SlideFiles | None"  # None where the slide was not read


class Study:
    """One build of results.duckdb. It holds no connection, so a run can replace the file at any time."""

    def __init__(self, folder: StudyFolder) -> None:
        self.folder = folder
        self._whole_tables: dict[str, pl.DataFrame] = {}
        with reading(folder.results) as connection:
            try:
                meta = _rows(connection, "meta")[0]
            except duckdb.CatalogException as error:
                raise InputError(f"{folder.results} was not written by hpvscope. Move it away and run.") from error
            check_format(folder.results, meta["format_version"], FORMAT_VERSION)
            self.build_id: str = meta["build_id"]
            self.name: str = meta["name"]
            self.description: str = meta["description"]
            self.simulated: bool = meta["simulated"]
            self.complete: bool = meta["complete"]  # false while the multitask comparison is still to come
            self.input_keys: dict[str, str] = json.loads(meta["inputs"])
            self.cohorts: dict[str, str] = {row["cohort"]: row["role"] for row in _rows(connection, "cohorts")}
            self.variables = Catalog(Variable(**row) for row in _rows(connection, "variables"))
            self.endpoints = [Endpoint(**row) for row in _rows(connection, "endpoints")]
            self.models = {
                row["name"]: ModelRecord(**row | {"details": json.loads(row["details"])})
                for row in _rows(connection, "models")
            }
            self.table_names = frozenset(name for (name,) in connection.execute("SHOW TABLES").fetchall())

    def __repr__(self) -> str:
        return f"Study({self.name!r}, cohorts={list(self.cohorts)}, simulated={self.simulated})"

    @cached_property
    def patients(self) -> pl.DataFrame:
        """Clinical columns, then each marker with its `_basis`, `_tier`, `_reason` and `_flag`."""
        return self.sql("FROM patient_markers ORDER BY cohort, patient_id").rechunk()

    def select(
        self,
        cohorts: str | Sequence[str] | None = None,
        where: str | Iterable[str | Condition] = (),
        ids: Iterable[str] | None = None,
    ) -> Selection:
        selection = Selection(self, self.patients, (Step("All patients", self.patients.height, 0),))
        if cohorts is not None:
            names = (cohorts,) if isinstance(cohorts, str) else tuple(cohorts)
            if set(names) != set(self.cohorts):
                selection = selection.where(Condition("cohort", "=", names))
        if ids is not None:
            wanted = [str(patient_id).strip().lower() for patient_id in ids]
            selection = selection.keep(pl.col("patient_id").str.to_lowercase().is_in(wanted), "In the list of patients")
        return selection.where(*([where] if isinstance(where, str) else where))

    def table(self, name: str, /, **equal: object) -> pl.DataFrame:
        """A stored table, or its rows with the given values. A table that no stage made is empty."""
        if name not in self.table_names:
            return pl.DataFrame()
        if equal:
            tests = " AND ".join(f"{identifier(column)} = ?" for column in equal)
            return self.sql(f"FROM {identifier(name)} WHERE {tests}", list(equal.values()))
        if name not in self._whole_tables:
            self._whole_tables[name] = self.sql(f"FROM {identifier(name)}")
        return self._whole_tables[name]

    def sql(self, query: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        with self._connection() as connection:
            return pl.DataFrame(connection.sql(query, params=list(parameters) or None).to_arrow_table())

    def patient_counts(self) -> pl.DataFrame:
        return self.sql("SELECT cohort, count(*) AS patients FROM patients GROUP BY cohort")

    def slide(self, slide_id: str) -> StoredSlide:
        from hpvscope.pipeline.slide_keys import SlideFiles

        rows = self.table("slides").filter(pl.col("slide_id") == slide_id)
        if rows.is_empty():
            raise InputError("This study has no such slide. Take a slide_id from the slides table.")
        row = rows.row(0, named=True)
        products = json.loads(row["products"] or "{}")
        files = SlideFiles(**{name: self.folder.root / path for name, path in products.items()}) if products else None
        path = self.folder.resolve(row["path"])
        return StoredSlide(
            slide_id, row["cohort"], row["patient_id"], row["name"], path, row["status"], row["mpp"], files
        )

    def model_path(self, name: str) -> Path:
        return self.folder.models / f"{name}.safetensors"

    @contextmanager
    def _connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with reading(self.folder.results) as connection:
            if connection.execute("SELECT build_id FROM meta").fetchall() != [(self.build_id,)]:
                raise ResultsReplaced("A run has replaced these results. Open the study again, or reload the page.")
            yield connection


def _rows(connection: duckdb.DuckDBPyConnection, table: str) -> list[dict[str, Any]]:
    rows = connection.execute(f"FROM {table}").fetchall()
    names = [column[0] for column in connection.description]
    return [{n: tuple(v) if isinstance(v, list) else v for n, v in zip(names, row, strict=True)} for row in rows]


def results_stamp(location: str | Path) -> tuple[int, int] | None:
    """Changes whenever a run replaces the results, and costs one `stat`: a key for caches. None before any run."""
    results = StudyFolder.at(location).results
    if not results.is_file():
        return None
    stat = results.stat()
    return stat.st_ino, stat.st_mtime_ns
