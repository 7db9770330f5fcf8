"""A board as PowerPoint, one slide a case, with editable text and charts."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from pptx import Presentation
from pptx.chart.data import XyChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.dml import MSO_LINE
from pptx.enum.text import PP_ALIGN
from pptx.util import Inches, Pt

from hpvscope.board.card import Card, Peers
from hpvscope.store.study import Study
from hpvscope_dashboard import text
from hpvscope_dashboard.figures.colors import BLUE, GRID, INK, MUTED
from hpvscope_dashboard.reports.sheet import NO_ADVICE, Picture, Sheet, slide_picture
from hpvscope_dashboard.viewer import layers

Box = tuple[float, float, float, float]  # left, top, width and height in inches

_TITLE_ONLY_LAYOUT = 5
_CAUTION = "#9A4A00"
_LONGEST_NOTE = 160


@dataclass(frozen=True)
class _Line:
    text: str
    strong: str = ""  # follows in bold
    points: float = 13
    color: str = INK
    space_before: float = 2


def board_pptx(study: Study, name: str, sheets: Sequence[Sheet]) -> bytes:
    deck = Presentation()
    deck.slide_width, deck.slide_height = Inches(13.333), Inches(7.5)
    deck.core_properties.title = name
    deck.core_properties.last_modified_by = deck.core_properties.comments = ""
    for sheet in sheets:
        slide = deck.slides.add_slide(deck.slide_layouts[_TITLE_ONLY_LAYOUT])
        title = slide.shapes.title
        title.left, title.top, title.width, title.height = map(Inches, (0.3, 0.15, 12.7, 0.6))
        _fill(title.text_frame, [_Line("", sheet.title, 26)])
        _text(slide, (0.3, 0.8, 3.5, 6.2), list(_record(sheet)))
        _slide_picture(slide, (4.0, 0.9, 4.9, 2.75), slide_picture(study, sheet.card))
        _peers(slide, (3.9, 4.15, 5.1, 2.85), sheet.card.peers)
        _text(slide, (9.1, 0.8, 4.0, 6.2), list(_findings(sheet.card)))
        _text(slide, (0.3, 7.0, 12.7, 0.4), [_small(" ".join((f"{name}.", *text.stamps(study), NO_ADVICE)))])
        if sheet.notes:
            slide.notes_slide.notes_text_frame.text = "\n".join(sheet.notes)
    content = io.BytesIO()
    deck.save(content)
    return content.getvalue()


def _heading(words: str) -> _Line:
    return _Line("", words, 12, BLUE, space_before=8)


def _small(words: str, color: str = MUTED) -> _Line:
    return _Line(words, points=10, color=color, space_before=0)


def _record(sheet: Sheet) -> Iterator[_Line]:
    yield from (_heading("Question for the board"), _Line(sheet.question), _heading("Patient"))
    yield from (_Line(f"{label}: ", value) for label, value in sheet.facts.items())
    if sheet.card.slide_ids or sheet.card.quality:
        yield _heading("Slide quality")
        yield from [_small(flag, _CAUTION) for flag in sheet.card.quality] or [_Line("No flags")]
    if sheet.changed:
        yield _small(sheet.changed, _CAUTION)
    if sheet.notes:
        yield _heading("Latest note (all are in the speaker notes)")
        yield _small(sheet.notes[-1][:_LONGEST_NOTE] + "…" * (len(sheet.notes[-1]) > _LONGEST_NOTE))


def _findings(card: Card) -> Iterator[_Line]:
    yield _heading("Laboratory")
    yield from (_Line(f"{label}: ", value) for label, value in card.laboratory.items())
    yield from (_small(line, _CAUTION) for line in card.disagreements)
    yield _heading("Research markers from the slide")
    for marker in card.markers:
        yield from (_Line(f"{marker.label}: ", marker.finding, 12, space_before=4), _small(marker.detail))
        if marker.caution:
            yield _small(marker.caution, _CAUTION)
    prognosis = card.prognosis
    yield from (_heading("From the clinical record"), _Line("Predicted five-year survival: ", prognosis.finding))
    yield from map(_small, (prognosis.detail, *prognosis.associations))
    if prognosis.imputed:
        yield _small(f"Not recorded, so imputed: {', '.join(prognosis.imputed)}", _CAUTION)


def _color(hexadecimal: str) -> Any:
    return RGBColor.from_string(hexadecimal.removeprefix("#").upper())


def _text(slide: Any, box: Box, lines: Sequence[_Line], align: PP_ALIGN = PP_ALIGN.LEFT) -> None:
    _fill(slide.shapes.add_textbox(*map(Inches, box)).text_frame, lines, align)


def _fill(frame: Any, lines: Sequence[_Line], align: PP_ALIGN = PP_ALIGN.LEFT) -> None:
    frame.word_wrap = True
    for index, line in enumerate(lines):
        paragraph = frame.add_paragraph() if index else frame.paragraphs[0]
        paragraph.alignment, paragraph.space_before = align, Pt(line.space_before if index else 0)
        for words, bold in ((line.text, False), (line.strong, True)):
            if words:
                run = paragraph.add_run()
                run.text = words
                run.font.size, run.font.bold, run.font.color.rgb = Pt(line.points), bold, _color(line.color)


def _slide_picture(slide: Any, box: Box, picture: Picture) -> None:
    left, top, width, height = box
    if picture.jpeg:
        across, down = Image.open(io.BytesIO(picture.jpeg)).size
        scale = min(width / across, height / down)
        place = (left + (width - across * scale) / 2, top + height - down * scale, across * scale, down * scale)
        slide.shapes.add_picture(io.BytesIO(picture.jpeg), *map(Inches, place))
    if picture.legend:
        ramp = io.BytesIO()
        Image.fromarray(layers.shades(picture.legend.colors, np.linspace(0, 1, 256)[None].repeat(4, 0))).save(
            ramp, "PNG"
        )
        slide.shapes.add_picture(ramp, *map(Inches, (left, top + height + 0.04, width, 0.08)))
        for label, align in ((picture.legend.labels[0], PP_ALIGN.LEFT), (picture.legend.labels[-1], PP_ALIGN.RIGHT)):
            _text(slide, (left - 0.1, top + height + 0.08, width + 0.2, 0.25), [_small(label)], align)
    _text(slide, (left, top + height + 0.24, width, 0.25), [_small(picture.caption)], PP_ALIGN.CENTER)


def _peers(slide: Any, box: Box, peers: Peers) -> None:
    left, top, width, height = box
    lines = [_heading(peers.title), _small(peers.summary, INK), _small(peers.description)]
    _text(slide, (left, top, width, 0.95), lines)
    if not peers.curve:
        return
    data, last = XyChartData(), max(peers.at_risk)
    # Each time twice, so that straight lines draw steps.
    months = [time for time in peers.curve["months"] for _ in range(2)][1:]
    for name, column in (("Survival", "survival"), ("95% CI, lower", "low"), ("95% CI, upper", "high")):
        series = data.add_series(name)
        for time, value in zip(months, [value for value in peers.curve[column] for _ in range(2)], strict=False):
            if value is not None:
                series.add_data_point(time, value)
    place = map(Inches, (left, top + 0.9, width, height - 1.05))
    chart = slide.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER_LINES_NO_MARKERS, *place, data).chart
    _style(chart, peers.time_axis, last)
    at_risk = ", ".join(f"{n:,}" for n in peers.at_risk.values())
    _text(slide, (left, top + height - 0.25, width, 0.25), [_small(f"At risk at these months: {at_risk}")])


def _style(chart: Any, time_axis: str, last_months: float) -> None:
    chart.has_legend = chart.has_title = False
    chart.font.size = Pt(10)
    time, share = chart.category_axis, chart.value_axis
    time.minimum_scale, time.maximum_scale, time.major_unit = 0, last_months, 12
    _fill(time.axis_title.text_frame, [_small(time_axis)])
    share.minimum_scale, share.maximum_scale, share.major_unit = 0, 1, 0.25
    share.tick_labels.number_format, share.tick_labels.number_format_is_linked = "0%", False
    share.major_gridlines.format.line.color.rgb = _color(GRID)
    for index, series in enumerate(chart.plots[0].series):
        series.smooth = False
        series.format.line.color.rgb, series.format.line.width = _color(BLUE), Pt(0.75 if index else 2)
        series.format.line.dash_style = MSO_LINE.DASH if index else MSO_LINE.SOLID
