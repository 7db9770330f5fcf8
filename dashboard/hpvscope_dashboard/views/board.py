"""Tumor board: build the case list, then go through the cases."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl
import streamlit as st

from hpvscope.board.cases import find_patient
from hpvscope.board.storage import MAX_NAME_LENGTH, Board, Boards
from hpvscope.errors import InputError
from hpvscope.store.selection import Selection
from hpvscope_dashboard import text
from hpvscope_dashboard.components import messages
from hpvscope_dashboard.reports.files import FORMATS, board_file
from hpvscope_dashboard.reports.sheet import Disclosure
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.views import board_case

_OFFERED_PATIENTS = 2000
_LONGEST_QUESTION = 300


def show(ctx: Context) -> None:
    store, state = Boards(ctx.study.folder), st.session_state
    boards, problems = store.all()
    board = next((board for board in boards if board.id == state.get("board")), boards[0] if boards else None)
    if board and board.agenda and state.get(board_case.MODE):
        board_case.show(ctx, store, board)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if board:
            state["board"] = state["board_menu"] = board.id
            names = {each.id: each.name for each in boards}
            st.selectbox("Board", names, format_func=names.__getitem__, key="board_menu", on_change=_choose, width=320)
        with st.form("new_board", border=False, width=480), st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input("New board", key="board_name", placeholder="Its name or date", max_chars=MAX_NAME_LENGTH)
            st.form_submit_button("Create", on_click=_attempt, args=(partial(_create, store),))
    for problem in filter(None, (*problems, state.pop("board_problem", None))):
        messages.caution(problem)
    if board is None:
        messages.empty_state("No board yet", "Name one above, then add the patients to be discussed.")
        return
    _patient_picker(ctx, store, board)
    if board.agenda:
        _agenda(store, board)
        _actions(ctx, board)


def _attempt(edit: Callable[[], None]) -> None:
    try:
        edit()
    except InputError as error:
        st.session_state["board_problem"] = str(error)


def _choose() -> None:
    st.session_state["board"] = st.session_state["board_menu"]


def _create(store: Boards) -> None:
    st.session_state["board"] = store.create(st.session_state["board_name"]).id
    st.session_state["board_name"] = ""


def _offered(selection: Selection) -> list[str]:
    """Those without an outcome first, since a board mostly sees new patients."""
    followed = pl.any_horizontal(
        pl.lit(False), *(pl.col(f"{e.name}_months").is_not_null() for e in selection.study.endpoints)
    )
    patient, qualified = pl.col("patient_id"), pl.concat_str("cohort", "patient_id", separator="/")
    shared = selection.study.patients["patient_id"].is_duplicated().any()
    names = selection.frame.select(name=qualified if shared else patient, followed=followed)
    return names.sort("followed", maintain_order=True)["name"].head(_OFFERED_PATIENTS).to_list()


def _patient_picker(ctx: Context, store: Boards, board: Board) -> None:
    def add() -> None:
        store.add_cases(board.id, [find_patient(ctx.study, typed) for typed in st.session_state["board_patients"]])
        st.session_state["board_patients"] = []

    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "Pick from the selection, or type any id"
        offered = ctx.cached(_offered)
        st.multiselect(
            "Patients to discuss", offered, key="board_patients", placeholder=hint, accept_new_options=True, width=660
        )
        st.button("Add to the board", on_click=_attempt, args=(add,))


def _agenda(store: Boards, board: Board) -> None:
    def save_question(case_id: str) -> None:
        store.set_question(board.id, case_id, st.session_state[f"question_{case_id}"])

    for number, case in enumerate(board.agenda, start=1):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key=f"case_{number}"):
            st.markdown(f"**Case {number}** &ensp; {text.markdown(case.patient_id)}", width=220)
            st.session_state[f"question_{case.id}"] = case.questions[-1].text if case.questions else ""
            st.text_input(
                "Question for the board",
                key=f"question_{case.id}",
                placeholder="Question for the board",
                label_visibility="collapsed",
                max_chars=_LONGEST_QUESTION,
                on_change=save_question,
                args=(case.id,),
            )
            st.button("Open", key=f"open_{case.id}", on_click=board_case.go, args=("review", number - 1))
            for word, places, at_end in (("Up", -1, number == 1), ("Down", 1, number == len(board.agenda))):
                move = partial(store.move_case, board.id, case.id, places)
                st.button(word, key=f"{word}_{case.id}", on_click=move, disabled=at_end)
            kept = "Its notes are kept, and return if the patient is added again."
            st.button(
                "Remove", key=f"remove_{case.id}", help=kept, on_click=store.remove_case, args=(board.id, case.id)
            )


def _actions(ctx: Context, board: Board) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Present", type="primary", on_click=board_case.go, args=("present", 0))
        disclosure = Disclosure(
            st.toggle("Show patient ids", key=board_case.IDENTIFIERS, persist_state="session"),
            st.toggle("Show known outcomes", key=board_case.OUTCOMES, persist_state="session"),
        )
        stem = re.sub(r"\W+", "-", board.name).strip("-") or "board"
        for suffix, label in FORMATS.items():
            make = partial(board_file, ctx.study, board, suffix, disclosure)
            st.download_button(label, make, stem + suffix, "application/octet-stream", on_click="ignore")
    messages.note("The two switches apply to the presentation and the files. Questions and notes appear as typed.")
