"""Escaping for text that came from users' files, and the lines that every screen and export carries."""

import html
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hpvscope.store.study import Study

RESEARCH_ONLY = "For research only. Not for diagnosis or treatment decisions."
SIMULATED = "Simulated data: these are not real patients, and the results are no evidence of accuracy."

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


def stamps(study: "Study") -> tuple[str, ...]:
    """The lines that an export of this study must carry."""
    return (SIMULATED, RESEARCH_ONLY) if study.simulated else (RESEARCH_ONLY,)
