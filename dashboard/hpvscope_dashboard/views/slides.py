"""Slides: the tissue behind a patient's scores, two slides side by side, and the quality of all."""

from functools import partial
from pathlib import PurePath

import polars as pl
import streamlit as st

from hpvscope.errors import InputError
from hpvscope.exports.qupath import slide_geojson
from hpvscope.store.study import Study
from hpvscope.variables import KEYS
from hpvscope_dashboard import text
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.state import navigation, options
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.viewer.component import Place, slide_viewer
from hpvscope_dashboard.viewer.opened import opened_slide
from hpvscope_dashboard.views import slides_facts
from hpvscope_dashboard.views.slides_quality import order_control, quality_table

TABS = {"one": "One slide", "two": "Side by side", "quality": "Quality of all slides"}
TAB = "slides_tab"
# What is shown stays in the session and out of the link, which must not point at a patient.
FIRST, SECOND, PLACE, LAYER = "slides_first", "slides_second", "slides_place", "slides_layer"


def show(ctx: Context) -> None:
    study = ctx.study
    if study.table("slides").is_empty():
        messages.empty_state(
            "This study has no slides",
            "Name a folder of H&E slides on the Setup page and run the study. You can then look at each slide "
            "with its HPV heatmap, tumor outline and lymphocytes.",
        )
        return
    if request := navigation.take_slide_request():
        _follow(study, request)
    top = controls.row()
    with top:
        tab = controls.tabs(TAB, TABS)
    if tab == "quality":
        with top:
            order = order_control(ctx)
        quality_table(ctx, order, on_pick=_open)
    elif not (labels := _labels(ctx)):
        messages.empty_state("None of the selected patients has a slide", "Remove a filter in the sidebar.")
    elif tab == "one":
        with top:
            slide_id = _picker("Slide", FIRST, labels)
            _downloads(study, slide_id)
        _slide(study, slide_id, FIRST, patches=True)
    else:
        for position, (column, name) in enumerate(zip(st.columns(2), (FIRST, SECOND), strict=True)):
            with column:
                with controls.row():
                    slide_id = _picker(("Left slide", "Right slide")[position], name, labels, position)
                _slide(study, slide_id, name, patches=False)


def _follow(study: Study, request: navigation.SlideRequest) -> None:
    own = study.table("slides").filter(cohort=request.cohort, patient_id=request.patient_id)
    if own.is_empty():
        messages.caution(f"Patient {request.patient_id} has no slide. The slide below is another patient's.")
        return
    _open(request.slide_id or own.sort(pl.col("status") != "scored", "name")["slide_id"][0])
    st.session_state[LAYER] = request.layer
    if request.x_px is not None and request.y_px is not None:
        size_px = request.size_px or 512
        place = Place(request.x_px - size_px / 2, request.y_px - size_px / 2, size_px)
        st.session_state[PLACE] = {st.session_state[FIRST]: place}


def _open(slide_id: str) -> None:
    st.session_state.update({FIRST: slide_id, PLACE: {}})
    options.put(TAB, "one")


def _labels(ctx: Context) -> dict[str, str]:
    """The selected patients' slides, and any slide that the user opened from elsewhere."""
    slides = ctx.study.table("slides")
    selected = slides.join(ctx.selection.frame.select(KEYS), KEYS, "semi")["slide_id"].to_list()
    opened = [st.session_state[name] for name in (FIRST, SECOND) if name in st.session_state]
    listed = slides.filter(pl.col("slide_id").is_in(selected + opened)).sort(*KEYS, "name", nulls_last=True)
    label = pl.format("{} · {} · {}", pl.col("patient_id").fill_null("No patient"), "cohort", "name")
    return dict(listed.select("slide_id", label.alias("label")).iter_rows())


def _picker(label: str, name: str, labels: dict[str, str], default: int = 0) -> str:
    ids = list(labels)
    current = st.session_state.get(name)
    position = ids.index(current) if current in labels else min(default, len(ids) - 1)

    def choose(slide_id: str) -> None:
        st.session_state.update({name: slide_id, PLACE: {}})

    binding = controls.bound(name, ids[position], choose)
    st.selectbox(label, ids, format_func=labels.__getitem__, label_visibility="collapsed", **binding)
    for step, icon, hint in ((-1, "chevron_left", "Previous slide"), (1, "chevron_right", "Next slide")):
        target = ids[(position + step) % len(ids)]
        st.button("", f"{name}_{icon}", hint, choose, (target,), icon=f":material/{icon}:", disabled=len(ids) < 2)
    return ids[position]


def _slide(study: Study, slide_id: str, name: str, *, patches: bool) -> None:
    slides_facts.headline(study, slide_id)
    # In a container of its own, so that a message above it does not restart the viewer.
    with st.container(), messages.explained():
        slide_viewer(
            study,
            slide_id,
            key=f"viewer_{name}",
            height=f"max(420px, calc(100vh - {235 if patches else 300}px))",
            layer=st.session_state.get(LAYER) or ("hpv" if slides_facts.has_hpv_model(study) else "til"),
            place=st.session_state.get(PLACE, {}).get(slide_id),
            patches=patches,
        )
    slides_facts.details(study, slide_id)


def _downloads(study: Study, slide_id: str) -> None:
    try:
        slide = opened_slide(study, slide_id)
    except InputError:  # the viewer says why
        return
    stem = PurePath(slide.stored.name).stem
    with st.popover("For QuPath", icon=":material/download:", disabled=not slide.mask_px):
        for label, cells, suffix in (("Tumor outlines", False, "geojson"), ("Cells", True, "cells.geojson")):
            make = partial(slide_geojson, study, slide_id, cells=cells)
            st.download_button(label, make, f"{stem}.{suffix}", "application/geo+json", on_click="ignore")
        messages.note(
            "Open the slide in QuPath and drag a file onto it. To use corrected outlines, export them as GeoJSON, "
            f"save them as {stem}.geojson in the study's folder “{study.folder.outlines.name}”, and run again."
        )
        messages.note(" ".join(text.stamps(study)))
