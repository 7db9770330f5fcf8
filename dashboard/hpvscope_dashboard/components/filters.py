"""Adding and removing filters, and pasting a list of patients."""

import re
from typing import Any

import streamlit as st

from hpvscope.conditions import PRESENT, Condition
from hpvscope.errors import InputError
from hpvscope.store.selection import Selection
from hpvscope.variables import Catalog, Variable
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import controls
from hpvscope_dashboard.state import options
from hpvscope_dashboard.state.study import OpenStudy

MAX_PASTED_CHARACTERS = 2_000_000
_ENDS = {">=": "At least", "<=": "At most"}
_PRESENCE = {"is recorded": "=", "is missing": "!="}


def active_filters(variables: Catalog) -> None:
    """One button a filter, which removes it."""
    look: dict[str, Any] = {
        "icon": ":material/close:",
        "icon_position": "right",
        "width": "stretch",
        "size": "small",
        "wrap": True,
    }
    for index, test in enumerate(options.many(options.WHERE)):
        try:
            label = Condition.parse(test).describe(variables)
        except InputError:
            label = test
        st.button(text.markdown(label), f"chip_{index}", on_click=options.remove_filter, args=(test,), **look)
    if ids := options.many(options.IDS):
        label = formats.counted(len(ids), "pasted id")
        st.button(label, "chip_ids", on_click=options.forget, args=(options.IDS,), **look)


def filter_editor(opened: OpenStudy) -> None:
    offered = opened.choices.variables
    name = st.selectbox("Variable", list(offered), None, offered.__getitem__, "filter_variable", placeholder="Search")
    if name is None:
        return
    variable = opened.study.variables[name]
    if variable.note:
        st.caption(text.markdown(variable.note))
    tests = ["is between"] if variable.kind == "number" else ["is", "is not"]
    test = st.radio("Test", [*tests, *_PRESENCE], horizontal=True, label_visibility="collapsed")
    if test == "is between":
        _range_inputs(variable)
    elif test not in _PRESENCE:
        _value_inputs(variable)
    # Not disabled while empty: a number just typed arrives only with the click.
    st.button("Apply filter", type="primary", on_click=_apply, args=(name, test))


def _range_inputs(variable: Variable) -> None:
    unit = f" ({text.markdown(variable.unit)})" if variable.unit else ""
    with controls.row():
        for operator, words in _ENDS.items():
            key = f"filter_{operator}{variable.name}"
            st.number_input(f"{words}{unit}", value=None, format="%g", step=1.0, placeholder="any", key=key)


def _value_inputs(variable: Variable) -> None:
    key = f"filter_values_{variable.name}"
    if 0 < len(variable.levels) <= 16:
        st.pills("Values", variable.levels, selection_mode="multi", format_func=text.markdown, key=key)
    else:
        st.multiselect("Values", variable.levels, key=key, accept_new_options=not variable.levels)


def _apply(name: str, test: str) -> None:
    if test in _PRESENCE:
        conditions = [Condition(name, _PRESENCE[test], (PRESENT,))]
    elif test == "is between":
        ends = {operator: st.session_state[f"filter_{operator}{name}"] for operator in _ENDS}
        conditions = [Condition(name, operator, (f"{end:.15g}",)) for operator, end in ends.items() if end is not None]
    else:
        values = tuple(st.session_state[f"filter_values_{name}"])
        conditions = [Condition(name, "=" if test == "is" else "!=", values)] if values else []
    if conditions:
        options.add_filters(*conditions)
        st.session_state["closing"] = "filter_editor"


def id_editor(opened: OpenStudy) -> None:
    with st.form("pasted_ids", border=False):
        pasted = st.text_area(
            "Patient ids, one a line or with commas",
            "\n".join(options.many(options.IDS)),
            height=160,
            max_chars=MAX_PASTED_CHARACTERS,
        )
        st.caption("Ids stay out of the link. A saved view keeps them.")
        if st.form_submit_button("Keep only these patients", type="primary"):
            options.put(options.IDS, split_ids(pasted, opened.scope((), (), ()).compute(known_ids)))
            options.forget(options.WITHHELD)
            close_and_redraw("id_editor")


def known_ids(selection: Selection) -> frozenset[str]:
    return frozenset(selection.frame.get_column("patient_id").str.to_lowercase())


def split_ids(pasted: str, known: frozenset[str]) -> list[str]:
    """Lines, then commas, semicolons and tabs, then spaces part ids, unless the whole is a patient's id."""
    pieces = pasted.splitlines()
    for separator in (r"[,;\t]", r"\s+", r"$^"):
        pieces = [piece.strip().strip("\"'") for piece in pieces]
        pieces = [p for piece in pieces for p in ([piece] if piece.lower() in known else re.split(separator, piece))]
    return list(dict.fromkeys(piece for piece in pieces if piece))


def close_and_redraw(popover: str) -> None:
    st.session_state["closing"] = popover
    st.rerun()
