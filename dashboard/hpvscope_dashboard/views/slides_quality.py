"""The quality table of the Slides page."""

from collections.abc import Callable

import polars as pl

from hpvscope.pipeline.status import patients_without_slides
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, panels
from hpvscope_dashboard.state.context import Context

HEADINGS = {
    "patient_id": "Patient",
    "cohort": "Cohort",
    "name": "Slide",
    "status": "Status",
    "focus_share": "In focus (%)",
    "ink_share": "Ink (%)",
    "blood_share": "Blood (%)",
    "tissue_mm2": "Tissue (mm²)",
    "tumor_mm2": "Tumor (mm²)",
    "n_cells": "Cells",
    "n_patches": "HPV patches",
    "n_tiles": "TIL tiles",
    "mpp": "µm per pixel",
}
ORDERS = {
    "status": "Problems first",
    "focus_share": "Most blurred first",
    "ink_share": "Most ink first",
    "tumor_mm2": "Least tumor first",
    "patient_id": "By patient",
}
_REASONS = ("reason", "no_patches_reason", "no_tiles_reason")


def order_control(ctx: Context) -> str:
    offered = {name: label for name, label in ORDERS.items() if name in ctx.study.table("slides").columns}
    return controls.choice("Order", "slides_order", offered, label_visibility="collapsed", width=220)


def quality_table(ctx: Context, order: str, on_pick: Callable[[str], None]) -> None:
    """Every slide of the study, whoever is selected."""
    slides = ctx.study.table("slides")
    reasons = pl.col([name for name in _REASONS if name in slides.columns]).cast(pl.String)
    slides = slides.with_columns(note=pl.concat_str(reasons, separator=" ", ignore_nulls=True))
    special = {"status": [pl.col("status") == "scored", pl.col("note") == ""], "ink_share": [-pl.col("ink_share")]}
    slides = slides.sort(*special.get(order, [pl.col(order)]), "cohort", "patient_id", "name", nulls_last=True)
    measured = [
        (pl.col(name) * 100 if name.endswith("_share") else pl.col(name)).alias(heading)
        for name, heading in HEADINGS.items()
        if name in slides.columns and slides[name].count()
    ]
    table = slides.select(*measured, Note="note")
    counts = slides.group_by("status").len().sort("status")
    summary = ", ".join(f"{n:,} {status}" for status, n in counts.iter_rows())
    action = panels.RowAction("Open", slides["slide_id"].head(panels.MAX_SHOWN_ROWS).to_list(), on_pick)
    title = f"{formats.counted(len(slides), 'slide')} in the study: {summary}"
    notes = ("Blurred areas, ink and blood are left out of every score. Tissue is what remains.",)
    panels.show_table(ctx, title, table, "slide_quality", notes, action=action)
    without = patients_without_slides(ctx.study).rename({"cohort": "Cohort", "patient_id": "Patient"})
    if len(without):
        panels.show_table(ctx, "Patients without a slide", without, "without_slides")
