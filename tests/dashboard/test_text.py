import html

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hpvscope_dashboard import formats, text

MARKUP = st.lists(st.sampled_from([*"*_`[]()<>!#$&|~\\:-1. a", "<b>", "&amp;", "%{x}", "http://a.b"])).map("".join)


@given(MARKUP)
def test_markdown_is_shown_as_typed(typed):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text.markdown(typed))
    parts = [part for token in tokens for part in token.children or ()]
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    assert {part.type for part in parts} <= {"text"}
    assert "".join(part.content for part in parts).replace("\u2060", "") == " ".join(typed.split())


@given(MARKUP)
def test_plotly_text_has_no_tag_or_template(typed):
    escaped = text.plotly(typed)
    assert "<" not in escaped and "%{" not in escaped
    assert html.unescape(escaped) == typed


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (formats.p_phrase(8e-45), "p < 0.001"),
        (formats.p_phrase(0.0496), "p = 0.050"),
        (formats.interval(0.23914, 0.19585, 0.29201), "0.24 (0.20 to 0.29)"),
        (formats.ratio_interval(1.01062, 1.00661, 1.01466), "1.011 (1.007 to 1.015)"),
        (formats.interval(None, None, None), "–"),
        (formats.number(float("nan")), "–"),
        (formats.number(0.00123), "0.0012"),
        (formats.sentence("p16 is missing"), "p16 is missing."),
        (formats.sentence("no events"), "No events."),
    ],
)
def test_numbers_read_as_in_a_journal(shown, expected):
    assert shown == expected
