"""Oddities that are reported and do not stop a run."""

from dataclasses import dataclass, field

import polars as pl

NOTICE_SCHEMA = {
    "cohort": pl.String,
    "file": pl.String,
    "row": pl.Int64,
    "patient_id": pl.String,
    "kind": pl.String,
    "message": pl.String,
}
MAX_LISTED = 500  # rows listed for one problem; the rest are counted


@dataclass
class Notices:
    cohort: str
    entries: list[tuple[str, str | None, int | None, str | None, str, str]] = field(default_factory=list)

    def add(self, kind: str, message: str, file: str | None = None) -> None:
        self.entries.append((self.cohort, file, None, None, kind, message))

    def add_rows(
        self,
        kind: str,
        message: str,
        file: str,
        rows: pl.Series,
        ids: pl.Series | None = None,
        cells: pl.Series | None = None,
    ) -> None:
        """One notice a row. Where `cells` are given, each is quoted after the message."""
        for index, row in enumerate(rows.head(MAX_LISTED)):
            quoted = "" if cells is None else f" The cell holds '{(cells[index] or '')[:80]}'."
            self.entries.append((self.cohort, file, row, None if ids is None else ids[index], kind, message + quoted))
        if len(rows) > MAX_LISTED:
            self.add(kind, f"And {len(rows) - MAX_LISTED:,} more rows: {message}", file)

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(list(dict.fromkeys(self.entries)), schema=NOTICE_SCHEMA, orient="row")
