"""The one selection, drawn once for every page."""

from collections.abc import Callable

import streamlit as st

from hpvscope.errors import InputError
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import controls, filters, messages, saved, threshold
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.state.study import OpenStudy

_MARKER_HELP = "Any number per patient: a score computed from slides or tables, or a column of your own."


def selection_sidebar(opened: OpenStudy, page: str) -> Context:
    """Raises InputError, once every control is drawn, if a filter does not fit this study."""
    study, choices = opened.study, opened.choices
    if closing := st.session_state.pop("closing", None):
        st.session_state[closing] = False
    if announcement := st.session_state.pop("announcement", None):
        st.toast(text.markdown(announcement))
    with st.sidebar:
        with st.container(gap="xsmall"):
            saved.preset_control(study)
            if len(study.cohorts) > 1:
                roles = {name: f"{name} ({role})" for name, role in study.cohorts.items()}
                controls.choices("Cohorts", "cohort", roles, placeholder="All cohorts", wrap=True)
            filters.active_filters(study.variables)
        with st.container(horizontal=True, gap="xsmall"):
            _editor("Filter", "filter_editor", lambda: filters.filter_editor(opened))
            _editor("Paste ids", "id_editor", lambda: filters.id_editor(opened))
            _editor("Views", "view_manager", lambda: saved.view_manager(study, page))
        endpoint = controls.choice("Endpoint", "endpoint", choices.endpoints) if choices.endpoints else None
        marker, cut, basis = None, threshold.MEDIAN, "auto"
        if choices.markers:
            marker = controls.choice("Marker", "marker", choices.markers, resets=["cut", "by"], help=_MARKER_HELP)
            cut = threshold.threshold_controls(study, study.variables[marker])
            basis = threshold.basis_control(study.variables[marker])
    try:
        scope = opened.scope(options.many("cohort"), options.many(options.WHERE), options.many(options.IDS))
    except InputError as error:
        st.button("Clear the selection", on_click=options.forget, args=("cohort", options.WHERE))
        raise InputError(f"The selection does not fit this study. {error}") from error
    return Context(study, choices, scope, endpoint, marker, cut, basis)


def selection_cautions(opened: OpenStudy) -> None:
    """Say where the patients shown are not those that the user may expect."""
    if options.chosen(options.WITHHELD):
        messages.caution(
            "This link came from a view of particular patients. Links carry no ids, so more patients are shown here. "
            "Paste the ids again, or open a saved view."
        )
        st.button("Go on without the list", on_click=options.forget, args=(options.WITHHELD,), size="small")
    if ids := options.many(options.IDS):
        known = opened.scope((), (), ()).compute(filters.known_ids)
        if unknown := [patient for patient in ids if patient.lower() not in known]:
            listed = ", ".join(unknown[:10]) + (", …" if len(unknown) > 10 else "")
            messages.caution(f"{formats.counted(len(unknown), 'pasted id')} matched nobody in this study: {listed}")


def _editor(label: str, key: str, draw: Callable[[], None]) -> None:
    popover = st.popover(label, key=key, on_change="rerun", size="small")
    if popover.open:
        with popover, st.container(width=360):
            draw()
