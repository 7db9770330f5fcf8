"""Writing a draft as study.toml, with comments that explain it."""

import textwrap
from collections.abc import Iterator
from typing import Any

import tomlkit

from hpvscope.clinical.mapping import TO_FILL
from hpvscope.clinical.standard import STANDARD
from hpvscope.study.config import FORMAT_VERSION
from hpvscope.study.guess.draft import Draft, Entry

_WIDTH = 116
_COMMENT_COLUMN = 44
_ENDPOINT_ORDER = ("time", "unit", "start", "end", "origin", "event", "first_of", "definition")
_ENDPOINT_EXAMPLE = """\
# [cohort.endpoints.os]
# time = "Follow-up"
# unit = "months"
# event = { column = "Status", yes = ["Dead"], no = ["Alive"] }"""
_CLOSING = """\
# To validate on other patients, add their cohort: hpvscope init DIR --add --name NAME --table FILE
"""


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{tomlkit.key(key).as_string()} = {_inline(v)}" for key, v in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return str(tomlkit.item(value).as_string())


def _one_line(text: str) -> str:
    """A line break in a user's cell must not end a comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(_one_line(text), _WIDTH, initial_indent="# ", subsequent_indent="#   ")


def _setting(key: str, value: Any, remark: str | None) -> list[str]:
    line = f"{key} = {_inline(value)}"
    if isinstance(value, list) and len(value) > 1 and len(line) > _WIDTH:
        return [*_comment(remark or ""), f"{key} = [", *(f"  {_inline(item)}," for item in value), "]"]
    beside = f"{line:<{_COMMENT_COLUMN - 2}}  # {_one_line(remark)}" if remark else line
    # The error of `run` quotes the unfinished line, so its question stays on it.
    return [beside] if len(beside) <= _WIDTH or TO_FILL in line else [*_comment(remark or ""), line]


def _endpoint(draft: Draft, name: str, entry: Entry, summary: str) -> Iterator[str]:
    yield from ("", f"[cohort.endpoints.{name}]", *_comment(summary))
    for key in _ENDPOINT_ORDER:
        if key in entry or key == "origin":
            remark = draft.remarks.get(f"{name}.{key}", "what the time counts from" if key == "origin" else None)
            yield from _setting(key, entry.get(key, "diagnosis"), remark)


def render(draft: Draft, study_name: str, summaries: dict[str, str]) -> str:
    lines = [
        "# Guessed by `hpvscope init`. Check each line against its counts, then start `hpvscope run`.",
        f"format_version = {FORMAT_VERSION}",
        f"name = {_inline(study_name)}",
        "",
        "[[cohort]]",
    ]
    for key, value in draft.settings.items():
        lines += _setting(key, value, draft.remarks.get(key))
    if "slides" not in draft.settings:
        lines.append('# slides = "slides/"')
    if not draft.columns:
        lines.append('# tables = ["patients.xlsx"]  # then add [cohort.columns] with patient_id = "its header"')
    else:
        lines += [
            "",
            "[cohort.columns]",
            "# variable = header. Columns that are not listed stay usable by their header.",
        ]
        order = {name: position for position, name in enumerate(("patient_id", *STANDARD))}
        for name in sorted(draft.columns, key=lambda name: order.get(name, len(order))):
            entry = draft.columns[name]
            short = entry["column"] if set(entry) == {"column"} else entry
            lines += _setting(name, short, draft.remarks.get(name) or summaries.get(name))
        for name, entry in draft.endpoints.items():
            lines += _endpoint(draft, name, entry, summaries.get(name, ""))
        if not draft.endpoints:
            lines += ["", _ENDPOINT_EXAMPLE]
    if draft.notes:
        lines += ["", *(line for note in draft.notes for line in _comment(note))]
    return "\n".join([*lines, "", _CLOSING])
