"""A list of patients, each one click from their slides."""

from collections.abc import Mapping, Sequence

import polars as pl

from hpvscope_dashboard.components.panels import MAX_SHOWN_ROWS, RowAction, show_table
from hpvscope_dashboard.state import navigation
from hpvscope_dashboard.state.context import Context


def show_patients(
    ctx: Context, title: str, frame: pl.DataFrame, headers: Mapping[str, str], key: str, notes: Sequence[str]
) -> None:
    """`frame` has cohort and patient_id. `headers` gives its other columns to show, with their plain names."""
    patients = frame.head(MAX_SHOWN_ROWS).select("cohort", "patient_id").rows()
    payloads = [list(patient) if patient in ctx.choices.with_slides else None for patient in patients]
    action = RowAction("Slides", payloads, lambda patient: navigation.open_slides(*patient)) if any(payloads) else None
    columns: dict[str, pl.Series] = {}
    for name, header in {"patient_id": "Patient", "cohort": "Cohort", **headers}.items():
        columns[header if header not in columns else f"{header} [{name}]"] = frame.get_column(name)
    show_table(ctx, title, pl.DataFrame(columns), key, notes, action=action)
