"""Moving between pages, from a page's body or from a callback."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from hpvscope_dashboard.viewer.focus import focus_patient


def remember_pages(pages: Mapping[str, Any]) -> None:
    st.session_state["pages"] = pages


def go_to(url_path: str) -> None:
    """Stays on this page if there is no such page."""
    if page := st.session_state["pages"].get(url_path):
        st.switch_page(page)


def open_slides(cohort: str, patient_id: str) -> None:
    focus_patient(cohort, patient_id)
    go_to("slides")
