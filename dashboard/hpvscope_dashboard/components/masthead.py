"""The line above every page: the study, who is selected, and what the results may be used for."""

from pathlib import Path

import streamlit as st

from hpvscope.store.study import Study
from hpvscope_dashboard import text
from hpvscope_dashboard.state import options

_HERE = Path(__file__).parent
_mount = st.components.v2.component(
    "hpvscope_masthead",
    js=(_HERE / "masthead.js").read_text(encoding="utf-8"),
    css=(_HERE / "app.css").read_text(encoding="utf-8"),
    isolate_styles=False,
)


def masthead(study: Study | None, page: str, selected: int | None = None) -> None:
    parts = {
        "study": study.name if study else "hpvscope",
        "count": f"{selected:,} of {study.patients.height:,} patients selected"
        if study and selected is not None
        else "",
        "research": text.RESEARCH_ONLY,
        "simulated": text.SIMULATED if study and study.simulated else "",
    }
    query = options.link_query(options.everything(), study.variables) if study else None
    # Streamlit clears the address on a change of page. `page` makes the component run again then, and restore it.
    _mount(key="masthead", data={"parts": parts, "query": query, "page": page})
