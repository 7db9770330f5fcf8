"""Escaping for text that came from users' files, and the lines that every screen and export carries."""

import html
import re

from hpvscope.exports.stamps import RESEARCH_ONLY, SIMULATED, stamps

__all__ = ["RESEARCH_ONLY", "SIMULATED", "markdown", "plotly", "stamps"]

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds emoji codes, links and arrows after backslashes are resolved, so an invisible joiner parts them.
_AFTER_PARSING = re.compile(r"(?<=:)(?=\S)|(?<=www)(?=\.)|(?<=@)(?=\S)|(?<=-)(?=[->])|(?<=<)(?=-)", re.IGNORECASE)


def markdown(text: object) -> str:
    """`text` as one line that Streamlit's Markdown shows literally."""
    parted = _AFTER_PARSING.sub("\u2060", " ".join(str(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", parted)


def plotly(text: object) -> str:
    """`text` as Plotly shows it literally, in labels and in hover templates."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")
