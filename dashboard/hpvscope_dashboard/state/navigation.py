"""Moving between pages, from a page's body or from a callback."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st


@dataclass(frozen=True)
class SlideRequest:
    """A patient whose slides to open, and perhaps the center and size of a place on one of them."""

    cohort: str
    patient_id: str
    slide_id: str | None = None
    x_px: float | None = None
    y_px: float | None = None
    size_px: float | None = None
    layer: str | None = None


def remember_pages(pages: Mapping[str, Any]) -> None:
    st.session_state["pages"] = pages


def go_to(url_path: str) -> None:
    """Stays on this page if there is no such page."""
    if page := st.session_state["pages"].get(url_path):
        st.switch_page(page)


def open_slides(cohort: str, patient_id: str, slide_id: str | None = None, **place: Any) -> None:
    """The request travels in the session, since a link never names a patient."""
    st.session_state["slide_request"] = SlideRequest(cohort, patient_id, slide_id, **place)
    go_to("slides")


def take_slide_request() -> SlideRequest | None:
    request: SlideRequest | None = st.session_state.pop("slide_request", None)
    return request
