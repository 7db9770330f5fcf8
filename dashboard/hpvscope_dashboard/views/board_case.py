"""One case on one screen, to review or to present."""

import streamlit as st

from hpvscope.board.card import Card
from hpvscope.board.cases import patient_card
from hpvscope.board.storage import MAX_NOTE_LENGTH, Board, Boards, Case, Shown
from hpvscope.errors import InputError
from hpvscope.store.selection import Selection
from hpvscope_dashboard.components import messages
from hpvscope_dashboard.components.panels import show_figure
from hpvscope_dashboard.reports.files import keep_as_shown
from hpvscope_dashboard.reports.page import part
from hpvscope_dashboard.reports.sheet import (
    NO_ADVICE,
    Disclosure,
    Picture,
    Sheet,
    case_sheet,
    current_sheet,
    heatmap_layer,
    peer_figure,
    slide_picture,
)
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.viewer.component import slide_viewer

MODE, POSITION, IDENTIFIERS, OUTCOMES = "board_mode", "board_position", "board_identifiers", "board_outcomes"

_WHOLE_WINDOW = """
[data-testid="stSidebar"], [data-testid="stExpandSidebarButton"], .masthead-count { display: none; }
[data-testid="stMainBlockContainer"] { max-width: none !important; padding-bottom: 0 !important; }
.st-key-panel_peers figcaption { font-size: calc(0.85 * var(--case-type, 17px)); line-height: 1.25; color: inherit; }
.st-key-board_record { max-height: calc(100vh - 330px); overflow-y: auto; }
"""
_PRESENTING = """
[data-testid="stHeader"] { display: none; }
[data-testid="stMainBlockContainer"] { padding-top: 0.5rem !important; --case-type: clamp(14px, 2vh, 1.2vw); }
"""


def go(mode: str | None, position: int = 0) -> None:
    st.session_state[MODE], st.session_state[POSITION] = mode, position


def _card(selection: Selection, cohort: str, patient_id: str) -> Card | None:
    return patient_card(selection.study, cohort, patient_id)


def show(ctx: Context, store: Boards, board: Board) -> None:
    state, agenda = st.session_state, board.agenda
    presenting, position = state[MODE] == "present", min(state[POSITION], len(agenda) - 1)
    case = agenda[position]
    st.html(part("style") + f"<style>{_WHOLE_WINDOW}{_PRESENTING * presenting}</style>")
    disclosure = Disclosure(state.get(IDENTIFIERS, False) or not presenting, state.get(OUTCOMES, False))
    with st.container(horizontal=True, vertical_alignment="center"):
        title = st.container()
        earlier = None if presenting else _earlier_showing(case)
        for word, key, target in (("Previous", "Left", position - 1), ("Next", "Right", position + 1)):
            st.button(
                word, shortcut=key, disabled=not 0 <= target < len(agenda), on_click=go, args=(state[MODE], target)
            )
        st.button("Case list", on_click=go, args=(None,))
    if earlier:
        sheet = case_sheet(case, position + 1, earlier.card, disclosure, f"As shown on {earlier.at:%Y-%m-%d}.")
    else:
        sheet = current_sheet(case, position + 1, ctx.cached(_card, case.cohort, case.patient_id), disclosure)
    title.html(part("title", sheet))
    record, slide, findings = st.columns([26, 44, 30], gap="medium")
    with record:
        st.container(key="board_record").html(part("record", sheet))
        if not earlier:
            _note_box(ctx, store, board, case, sheet.card)
        messages.note(NO_ADVICE)
    with slide, st.container(gap="xsmall"):
        if earlier:
            st.html(part("slide", Picture("The slide as it was shown.", store.picture(earlier))))
        else:
            _slide(ctx, sheet, presenting)
        _peers(ctx, sheet.card)
    findings.html(part("findings", sheet.card))
    if presenting:
        keep_as_shown(ctx.study, board, case, sheet.card)


def _earlier_showing(case: Case) -> Shown | None:
    if not case.shown:
        return None
    labels = {-1: "As it is now"} | {i: f"As shown {shown.at:%Y-%m-%d %H:%M}" for i, shown in enumerate(case.shown)}
    key = f"showing_{case.id}"
    index = st.selectbox(
        "Version", labels, format_func=labels.__getitem__, key=key, label_visibility="collapsed", width=260
    )
    return case.shown[index] if index >= 0 else None


def _note_box(ctx: Context, store: Boards, board: Board, case: Case, card: Card) -> None:
    key = f"note_{case.id}"

    def save() -> None:
        store.add_note(board.id, case.id, st.session_state[key])
        st.session_state[key] = ""
        keep_as_shown(ctx.study, board, case, card)

    # Saved on Enter and on leaving the box, so moving to the next case loses nothing.
    hint = "Add a note, then press Enter"
    st.text_input(
        "Note", key=key, placeholder=hint, label_visibility="collapsed", max_chars=MAX_NOTE_LENGTH, on_change=save
    )


def _slide(ctx: Context, sheet: Sheet, presenting: bool) -> None:
    slide_ids, taken_px = sheet.card.slide_ids, 530 if presenting else 590
    slide_id = slide_ids[0] if slide_ids else None
    if slide_ids[1:]:
        names = {each: f"Slide {number}" for number, each in enumerate(slide_ids, start=1)}
        slide_id = st.pills(
            "Slide", names, default=slide_id, format_func=names.__getitem__, required=True, label_visibility="collapsed"
        )
        taken_px += 45
    try:
        if slide_id:
            layer = heatmap_layer(ctx.study, slide_id)
            slide_viewer(
                ctx.study,
                slide_id,
                key="board_slide",
                height=f"max(100vh - {taken_px}px, 260px)",
                layer=layer,
                compact=True,
            )
            return
    except InputError:
        pass  # the picture's caption gives the cause without the file's name
    st.html(part("slide", slide_picture(ctx.study, sheet.card)))


def _peers(ctx: Context, card: Card) -> None:
    if figure := peer_figure(card, plot_px=150):
        show_figure(ctx, figure.with_notes(card.peers.summary, card.peers.description), "peers")
    else:
        st.html(part("peers", card.peers, True))
