"""One case as the screen, the HTML file and the PowerPoint all present it."""

import io
from dataclasses import dataclass

import polars as pl

from hpvscope.board.card import NOT_RECORDED, Card
from hpvscope.board.cases import patient_card
from hpvscope.board.storage import Board, Case
from hpvscope.errors import InputError
from hpvscope.store.study import Study
from hpvscope_dashboard.figures.colors import BLUE
from hpvscope_dashboard.figures.figure import Figure
from hpvscope_dashboard.figures.survival import Panel, kaplan_meier
from hpvscope_dashboard.viewer import layers, pictures
from hpvscope_dashboard.viewer.opened import opened_slide

NO_ADVICE = "The markers describe groups of past patients and recommend no treatment."
_GROUP = "Similar"


@dataclass(frozen=True)
class Disclosure:
    identifiers: bool = False
    outcomes: bool = False


@dataclass(frozen=True)
class Sheet:
    title: str
    card: Card
    facts: dict[str, str]
    question: str
    notes: list[str]
    changed: str


@dataclass(frozen=True)
class Picture:
    """A slide under its heatmap. Without `jpeg`, the caption says why."""

    caption: str
    jpeg: bytes | None = None
    legend: layers.Legend | None = None


def case_sheet(case: Case, number: int, card: Card, disclosure: Disclosure, changed: str = "") -> Sheet:
    return Sheet(
        title=f"Case {number}" + (f": {case.patient_id} ({case.cohort})" if disclosure.identifiers else ""),
        card=card,
        facts=card.facts | ({"Known outcome": card.outcome} if disclosure.outcomes else {}),
        question=(case.questions[-1].text if case.questions else "") or NOT_RECORDED,
        notes=[f"{note.written:%Y-%m-%d}: {note.text}" for note in case.notes],
        changed=changed,
    )


def current_sheet(case: Case, number: int, card: Card | None, disclosure: Disclosure) -> Sheet:
    """A patient who has left the study appears as the board last saw them."""
    if card:
        return case_sheet(case, number, card, disclosure, case.changes(card))
    if not case.shown:
        raise InputError(f"The patient of case {number} is no longer in the study. Remove the case from the board.")
    last = case.shown[-1]
    gone = f"No longer in the study. This is what was shown on {last.at:%Y-%m-%d}."
    return case_sheet(case, number, last.card, disclosure, gone)


def board_sheets(study: Study, board: Board, disclosure: Disclosure) -> list[Sheet]:
    if not board.agenda:
        raise InputError(f"The board '{board.name}' has no cases. Add some on the Tumor board page.")
    return [
        current_sheet(case, number, patient_card(study, case.cohort, case.patient_id), disclosure)
        for number, case in enumerate(board.agenda, start=1)
    ]


def heatmap_layer(study: Study, slide_id: str) -> str | None:
    available = layers.available(opened_slide(study, slide_id))
    return next((layer for layer in ("hpv", "til") if layer in available), None)


def slide_picture(study: Study, card: Card) -> Picture:
    if not card.slide_ids:
        return Picture("There is no slide to show for this patient.")
    try:
        layer = heatmap_layer(study, card.slide_ids[0])
        image = pictures.overview(study, card.slide_ids[0], layer, max_px=1400)
    except InputError:  # its message names the file, and so the patient
        return Picture("The slide's file cannot be opened. Is its disk connected?")
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=88)
    legend = layers.legend(study, layer) if layer else None
    which = f" Slide 1 of {len(card.slide_ids)}." if card.slide_ids[1:] else ""
    return Picture(f"{legend.title if legend else 'H&E'}.{which}", jpeg.getvalue(), legend)


def peer_figure(card: Card, plot_px: int) -> Figure | None:
    peers = card.peers
    if not peers.curve:
        return None
    curve = pl.DataFrame(peers.curve, schema=dict.fromkeys(peers.curve, pl.Float64)).with_columns(group=pl.lit(_GROUP))
    at_risk = pl.DataFrame({"group": _GROUP, "months": list(peers.at_risk), "at_risk": list(peers.at_risk.values())})
    figure = kaplan_meier(
        peers.title,
        [Panel(curve, at_risk)],
        {_GROUP: BLUE},
        until_months=max(peers.at_risk),
        plot_px=plot_px,
        time_axis=peers.time_axis,
        value_axis="Survival",
    )
    figure.layout["showlegend"] = False
    figure.layout["xaxis"]["range"][0] *= 2.5  # the plot is narrow, and the first number at risk needs room
    return figure
