"""The line above every page: the study, who is selected, and what the results may be used for."""

from pathlib import Path

import streamlit as st

from hpvscope.exports.stamps import RESEARCH_ONLY, SIMULATED
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.study import OpenStudy

_HERE = Path(__file__).parent
_mount = st.components.v2.component(
    "hpvscope_masthead",
    js=(_HERE / "masthead.js").read_text(encoding="utf-8"),
    css=(_HERE / "app.css").read_text(encoding="utf-8"),
    isolate_styles=False,
)


def masthead(opened: OpenStudy | None, page: str, selected: int | None = None) -> None:
    parts, query = {"study": "hpvscope", "count": "", "research": RESEARCH_ONLY, "simulated": ""}, None
    if opened:
        study = opened.study
        parts |= {"study": study.name, "simulated": SIMULATED * study.simulated}
        if selected is not None:
            parts["count"] = f"{selected:,} of {study.patients.height:,} patients selected"
        query = options.link_query(options.everything(), study.variables, opened.choices.identifying)
    # Streamlit clears the address on a change of page. `page` makes the component run again then, and restore it.
    _mount(key="masthead", data={"parts": parts, "query": query, "page": page})
