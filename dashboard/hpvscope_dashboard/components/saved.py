"""Presets and saved views."""

import streamlit as st

from hpvscope.errors import InputError
from hpvscope.store.saved_views import MAX_NAME_LENGTH, SavedView, delete_view, save_view, saved_views
from hpvscope.store.study import Study
from hpvscope_dashboard import text
from hpvscope_dashboard.components import controls, messages
from hpvscope_dashboard.components.filters import close_and_redraw
from hpvscope_dashboard.state import navigation, options
from hpvscope_dashboard.state.presets import Preset, presets

EVERYONE = Preset("All patients", (), "")
_OWN_FILTERS = "Your own filters"


def preset_control(study: Study) -> None:
    offered = {EVERYONE.name: EVERYONE, **presets()}
    where = options.many(options.WHERE)
    matching = (name for name, preset in offered.items() if preset.where == where and not options.many(options.IDS))

    def apply(name: str | None) -> None:
        preset = offered[name or EVERYONE.name]
        try:
            study.select(where=preset.where)
        except InputError:
            st.session_state["preset_problem"] = f"'{name}' needs {preset.needs}. This study lacks some of that."
            return
        options.put(options.WHERE, preset.where)
        options.forget(options.IDS, options.WITHHELD)
        if any(endpoint.name == preset.endpoint for endpoint in study.endpoints):
            options.put("endpoint", str(preset.endpoint))

    binding = controls.bound("preset", next(matching, None), apply)
    st.selectbox("Patients", list(offered), None, placeholder=_OWN_FILTERS, **binding)
    if problem := st.session_state.pop("preset_problem", None):
        messages.caution(problem)


def view_manager(study: Study, page: str) -> None:
    views, problems = saved_views(study.folder)
    for problem in problems:
        messages.caution(problem)
    for index, view in enumerate(views.values()):
        with controls.row():
            st.button(text.markdown(view.name), f"open_view_{index}", on_click=_open, args=(view,), width="stretch")
            with st.popover("Delete", type="tertiary"):
                arguments = (study.folder, view.name)
                st.button("Delete this view", f"delete_view_{index}", on_click=delete_view, args=arguments)
    with st.form("save_view", border=False):
        name = st.text_input("Save this view as", max_chars=MAX_NAME_LENGTH, placeholder="Name")
        replace = st.checkbox("Replace a view of the same name") if views else False
        st.caption("To share a view, copy the browser's address.")
        if st.form_submit_button("Save view", type="primary"):
            with messages.explained():
                save_view(study.folder, name, page, options.everything(), replace=replace)
                st.session_state["announcement"] = f"Saved the view '{name}'."
                close_and_redraw("view_manager")


def _open(view: SavedView) -> None:
    options.replace(view.options)
    st.session_state["closing"] = "view_manager"
    navigation.go_to(view.page)
