"""The quality table of the Slides page."""

from collections.abc import Callable

import polars as pl
import streamlit as st

from hpvscope.pipeline.status import patients_without_slides
from hpvscope_dashboard import formats
from hpvscope_dashboard.components import controls, panels
from hpvscope_dashboard.state.context import Context

NAMES = {"patient_id": "Patient", "cohort": "Cohort", "name": "Slide"}
MEASURES = {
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

    def show(title: str, rows: pl.DataFrame, columns: list[pl.Expr], key: str, *notes: str) -> None:
        table = rows.select(*(pl.col(name).alias(heading) for name, heading in NAMES.items()), *columns)
        action = panels.RowAction("Open", rows["slide_id"].head(panels.MAX_SHOWN_ROWS).to_list(), on_pick)
        panels.show_table(ctx, title, table, key, notes, action=action)

    slides = ctx.study.table("slides").sort("cohort", "patient_id", "name")
    counts = ", ".join(f"{n:,} {status}" for status, n in slides.group_by("status").len().sort("status").iter_rows())
    st.markdown(f"**{formats.counted(len(slides), 'slide')} in the study: {counts}**")

    reasons = pl.concat_list(pl.col([name for name in _REASONS if name in slides.columns]).cast(pl.String))
    why = reasons.list.drop_nulls().list.unique(maintain_order=True).list.join(" ").alias("Why")
    if len(lacking := slides.filter(why != "")):
        show("Slides that miss a score", lacking, [pl.col("status").alias("Status"), why], "slide_problems")

    measures = [
        (pl.col(name) * (100 if name.endswith("_share") else 1)).round(3 if name == "mpp" else 2).alias(heading)
        for name, heading in MEASURES.items()
        if name in slides.columns
    ]
    ordered = slides.sort(order, descending=order == "ink_share", nulls_last=True, maintain_order=True)
    note = "Blurred areas, ink and blood are left out of every score. Tissue is what remains."
    show("Measurements", ordered, measures, "slide_quality", note)

    without = patients_without_slides(ctx.study).rename(NAMES, strict=False)
    if len(without):
        panels.show_table(ctx, "Patients without a slide", without, "without_slides")
