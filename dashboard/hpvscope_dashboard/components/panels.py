"""Figures and tables on a page. A file is made only when its button is pressed."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import streamlit as st

from hpvscope.errors import InputError
from hpvscope.exports.spreadsheets import csv_bytes, xlsx_bytes
from hpvscope_dashboard import text
from hpvscope_dashboard.figures.figure import Figure, Spec
from hpvscope_dashboard.state.context import Context

MAX_SHOWN_ROWS = 100

_mount = st.components.v2.component(
    "hpvscope_panel", js=Path(__file__).with_name("panel.js").read_text(encoding="utf-8"), isolate_styles=False
)
_Makers = Mapping[str, Callable[[], bytes | Spec]]


@dataclass(frozen=True)
class RowAction:
    """A button at the start of each shown row whose payload is not None."""

    label: str
    payloads: Sequence[object]
    on_click: Callable[[Any], None]


def show_figure(ctx: Context, figure: Figure, key: str, on_click: Callable[[Any], None] | None = None) -> None:
    """`on_click` gets the clicked point's `customdata`, before the page is drawn again."""
    stamps = text.stamps(ctx.study)
    makers: _Makers = {
        "svg": lambda: figure.stamped(stamps),
        "png": lambda: figure.stamped(stamps),
        "csv": lambda: csv_bytes(figure.table, (figure.title, *figure.notes, *stamps)),
    }
    content = {"spec": figure.spec(), "clickable": on_click is not None}
    _panel(key, figure.title, figure.notes, content, makers, on_click)


def show_table(
    ctx: Context,
    title: str,
    frame: pl.DataFrame,
    key: str,
    notes: Sequence[str] = (),
    shown: pl.DataFrame | Sequence[Mapping[str, object]] | None = None,
    *,
    action: RowAction | None = None,
    provenance: Sequence[str] = (),
) -> None:
    """`shown` is the table as people read it. The workbook holds it, and `frame` with every digit.

    `provenance` is for a table under a figure that already states it: only the files repeat it.
    """
    readable = frame if shown is None else shown
    head = readable[:MAX_SHOWN_ROWS]
    rows = head.to_dicts() if isinstance(head, pl.DataFrame) else head
    table: Spec = {"columns": list(rows[0]) if rows else [], "rows": [list(map(_cell, row.values())) for row in rows]}
    if action:
        table["action"] = {"label": action.label, "payloads": action.payloads}
    lines = (title, *notes, *provenance, *text.stamps(ctx.study))

    def workbook() -> bytes:
        if shown is None:
            return xlsx_bytes({title: frame}, lines)
        as_read = shown if isinstance(shown, pl.DataFrame) else pl.DataFrame(shown, infer_schema_length=None)
        return xlsx_bytes({title: as_read, "Numbers": frame}, lines)

    if len(readable) > len(rows):
        notes = (f"The first {len(rows)} of {len(readable):,} rows are shown; the files have all.", *notes)
    makers = {"xlsx": workbook, "csv": lambda: csv_bytes(frame, lines)}
    _panel(key, title, notes, {"table": table}, makers, action.on_click if action else None)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def _panel(
    key: str,
    title: str,
    notes: Sequence[str],
    content: Spec,
    makers: _Makers,
    on_click: Callable[[Any], None] | None = None,
) -> None:
    key = f"panel_{key}"
    data = {"title": title, "notes": " ".join(filter(None, notes)), "formats": list(makers), **content}
    wanted = st.session_state.pop(f"{key}_wanted", None)
    if wanted and wanted["format"] in makers:
        data["file"] = {**wanted, **_file(title, wanted["format"], makers[wanted["format"]])}

    def remember_wanted() -> None:
        st.session_state[f"{key}_wanted"] = st.session_state[key].get("wanted")

    def report_click() -> None:
        clicked = st.session_state[key].get("clicked")
        if on_click and clicked is not None:
            on_click(clicked)

    _mount(key=key, data=data, on_wanted_change=remember_wanted, on_clicked_change=report_click)


def _file(title: str, suffix: str, make: Callable[[], bytes | Spec]) -> Spec:
    try:
        made = make()
    except InputError as error:
        return {"problem": str(error)}
    stem = re.sub(r"\W+", "-", title.lower()).strip("-")[:80]
    body = {"base64": base64.b64encode(made).decode()} if isinstance(made, bytes) else {"spec": made}
    return {"name": f"{stem}.{suffix}", **body}
