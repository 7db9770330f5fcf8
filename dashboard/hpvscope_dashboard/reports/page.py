"""A case as HTML: its parts for the screen, and a board as one printable file that needs no network."""

import base64
from collections.abc import Sequence
from typing import Any

import jinja2

from hpvscope.store.study import Study
from hpvscope_dashboard import text
from hpvscope_dashboard.reports.sheet import NO_ADVICE, Sheet, peer_figure, slide_picture

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hpvscope_dashboard.reports"), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


def part(name: str, *arguments: Any) -> str:
    """One macro of case.html."""
    return str(getattr(_TEMPLATES.get_template("case.html").module, name)(*arguments))


def board_html(study: Study, name: str, sheets: Sequence[Sheet]) -> bytes:
    from plotly.offline import get_plotlyjs

    figures = [peer_figure(sheet.card, plot_px=120) for sheet in sheets]
    page = _TEMPLATES.get_template("board.html").render(
        name=name,
        cases=[(sheet, slide_picture(study, sheet.card)) for sheet in sheets],
        figures=[figure and figure.spec() for figure in figures],
        stamps=(*text.stamps(study), NO_ADVICE),
        plotly=get_plotlyjs(),
    )
    return page.encode()
