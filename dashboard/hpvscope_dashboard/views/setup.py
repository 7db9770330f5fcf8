"""Setup: from an empty folder to results, and later the study's cohorts and runs."""

from pathlib import Path
from typing import Any

import streamlit as st

from hpvscope.study import edits
from hpvscope.study.folder import StudyFolder
from hpvscope_dashboard import text
from hpvscope_dashboard.components import messages
from hpvscope_dashboard.server import runs
from hpvscope_dashboard.server.location import is_shared
from hpvscope_dashboard.views.setup_cohort import ROLES, new_cohort
from hpvscope_dashboard.views.setup_run import run_panel


def show(location: Path) -> None:
    folder = StudyFolder.at(location)
    cohorts = edits.cohorts(folder)
    with st.container(width=980):
        if is_shared():
            messages.empty_state("This study is shared", "It can be set up and run only on the computer that holds it.")
            if cohorts:
                run_panel(folder, editable=False)
        elif not cohorts:
            st.header("Start a study", anchor=False)
            messages.note(
                f"You need a table of patients, a folder of H&E slides, or both. Everything stays in {folder.root}. "
                "To look around first with simulated patients, start “hpvscope demo” instead."
            )
            new_cohort(folder, first=True)
        else:
            _existing(folder, cohorts)


def _existing(folder: StudyFolder, cohorts: list[dict[str, Any]]) -> None:
    st.header("Analysis", anchor=False)
    run_panel(folder, editable=True)
    st.header("Cohorts", anchor=False)
    for index, cohort in enumerate(cohorts):
        with st.expander(text.markdown(f"{cohort.get('name')} ({cohort.get('role', 'training')})")):
            _cohort_settings(folder, cohort, f"setup_{index}_{cohort.get('name')}")
    if st.toggle("Add a cohort", key=f"setup_adding_{len(cohorts)}", disabled=runs.is_running(folder)):
        new_cohort(folder, first=False)
    messages.note(f"Every setting is in {folder.config}, which any text editor opens.")


def _cohort_settings(folder: StudyFolder, cohort: dict[str, Any], key: str) -> None:
    name, busy = str(cohort.get("name")), runs.is_running(folder)
    with st.form(key, border=False):
        typed = st.text_input("Slide folder", cohort.get("slides", ""), placeholder="None", key=f"{key}_slides")
        index = int(cohort.get("role") == "validation")
        role = st.radio("Use", list(ROLES), index, format_func=ROLES.__getitem__, key=f"{key}_role")
        with st.container(horizontal=True):
            save = st.form_submit_button("Save", disabled=busy)
            remove = st.form_submit_button("Remove from the study", disabled=busy, type="tertiary")
        messages.note("To match its columns afresh, remove the cohort and add it again. None of your files is deleted.")
    with messages.explained():
        if save:
            unchanged = typed == cohort.get("slides")
            slides = typed if unchanged else str(edits.slide_folder(folder, typed)) if typed.strip() else None
            edits.change_cohort(folder, name, role=role, slides=slides)
            st.rerun()
        if remove:
            _confirm_removal(folder, name)


@st.dialog("Remove this cohort?")
def _confirm_removal(folder: StudyFolder, name: str) -> None:
    st.markdown(f"The patients of **{text.markdown(name)}** leave the results at the next run.")
    if st.button("Remove", type="primary"):
        edits.remove_cohort(folder, name)
        st.rerun()
