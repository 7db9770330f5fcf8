"""Nested settings and model facts as a table of two columns."""

from collections.abc import Iterator
from typing import Any

import polars as pl


def listing(facts: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(list(_flattened(facts)), schema={"Item": pl.String, "Value": pl.String}, orient="row")


def _flattened(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(inner, (*path, name.replace("_", " ")))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield from _flattened({str(index): item for index, item in enumerate(value, start=1)}, path)
    elif value is not None and value != []:
        items = value if isinstance(value, list) else [value]
        yield " › ".join(path), ", ".join(f"{item:.5g}" if isinstance(item, float) else str(item) for item in items)
