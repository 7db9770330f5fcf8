"""A board as a file. What leaves the app counts as shown, and is kept with the board."""

from hpvscope.board.card import Card
from hpvscope.board.storage import Board, Boards, Case
from hpvscope.store.study import Study
from hpvscope_dashboard.reports.sheet import Disclosure, board_sheets, slide_picture

FORMATS = {".pptx": "PowerPoint", ".html": "Printable HTML"}


def keep_as_shown(study: Study, board: Board, case: Case, card: Card) -> None:
    if not case.shown or card.changes_since(case.shown[-1].card):
        Boards(study.folder).record_shown(board.id, case.id, card, slide_picture(study, card).jpeg)


def board_file(study: Study, board: Board, suffix: str, disclosure: Disclosure, *, saved: bool = True) -> bytes:
    from hpvscope_dashboard.reports.deck import board_pptx
    from hpvscope_dashboard.reports.page import board_html

    sheets = board_sheets(study, board, disclosure)
    content = (board_pptx if suffix == ".pptx" else board_html)(study, board.name, sheets)
    if saved:
        for case, sheet in zip(board.agenda, sheets, strict=True):
            keep_as_shown(study, board, case, sheet.card)
    return content
