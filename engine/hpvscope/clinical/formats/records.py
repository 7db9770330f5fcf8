"""JSON: a list of records, records by id, columns by name, or one record a line."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from hpvscope.clinical.formats.grid import Grid, decode
from hpvscope.clinical.limits import check_shape
from hpvscope.errors import InputError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_records(data: bytes, name: str, encoding: str | None = None) -> Grid:
    try:
        documents = list(_documents(decode(data, name, encoding), name))
        records = _records(documents[0] if len(documents) == 1 else documents)
        if not records:
            raise InputError(f'{name} holds no table. Save it as a list of records: [{{"patient_id": "1", ...}}, ...].')
        columns: dict[str, list[str | None]] = {}
        for row, record in enumerate(records):
            for header, cell in _flatten(record):
                if header not in columns:
                    check_shape(name, len(records), len(columns) + 1)
                    columns[header] = [None] * len(records)
                columns[header][row] = cell
        return Grid(name, pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), has_names=True)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}, character {error.colno}: this is not valid JSON ({error.msg}). "
            "Correct it, or export the file again."
        ) from error
    except (RecursionError, UnicodeEncodeError) as error:
        raise InputError(f"{name} is nested too deeply or holds broken text. Save it as flat records.") from error


def _documents(text: str, name: str) -> Iterator[Any]:
    def one_value_a_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs) and (twice := [key for key, value in pairs if record[key] != value]):
            raise InputError(f"{name} gives '{twice[0]}' twice in one record, with different values. Delete one.")
        return record

    # Numbers stay as written, so that an id is never rounded.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=one_value_a_key)
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            document, position = decoder.raw_decode(text, position)
            yield document


def _records(document: Any) -> list[dict[str, Any]]:
    if isinstance(document, list):
        records = [record for record in document if record is not None]
        return records if all(isinstance(record, dict) for record in records) else []
    return _unwrap(document) if isinstance(document, dict) and document else []


def _unwrap(document: dict[str, Any]) -> list[dict[str, Any]]:
    values = list(document.values())
    match document:
        case {"columns": [*names], "data": [*rows]} if all(isinstance(r, list) and len(r) == len(names) for r in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if wrapped := [records for value in values if isinstance(value, list) and (records := _records(value))]:
        return max(wrapped, key=len)
    if all(isinstance(value, list) for value in values) and len({len(value) for value in values}) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) for value in values):
        return [document]
    if len(values) == 1 and len(inner := _records(values[0])) > 1:
        return inner
    if all(key.isdigit() for key in values[0]):  # pandas' default: {header: {row number: cell}}
        return [{header: column.get(row) for header, column in document.items()} for row in values[0]]
    return [{"id": key, **record} for key, record in document.items()]


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if value is None or isinstance(value, str):
            yield prefix + key, value
            continue
        items = value if isinstance(value, list) else [value]
        if len(items) == 1 and isinstance(items[0], dict):
            yield from _flatten(items[0], f"{prefix}{key}.")
        elif not any(isinstance(item, dict | list) for item in items):
            yield prefix + key, ";".join(item if isinstance(item, str) else json.dumps(item) for item in items)
