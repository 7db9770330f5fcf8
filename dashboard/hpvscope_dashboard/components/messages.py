"""What a page says when it has nothing to draw. Every function takes plain text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import streamlit as st

from hpvscope.errors import HpvscopeError, NotEstimable, ResultsReplaced
from hpvscope.store.study import Study
from hpvscope_dashboard import formats, text


def empty_state(title: str, what_it_needs: str) -> None:
    st.info(text.markdown(what_it_needs), title=text.markdown(title), icon=":material/lightbulb:")


def caution(message: str) -> None:
    st.warning(text.markdown(message), icon=":material/warning:")


def note(message: str) -> None:
    st.caption(text.markdown(message))


@contextmanager
def explained() -> Iterator[None]:
    """Show an expected failure as a message in place of the block, and carry on with the page."""
    try:
        yield
    except ResultsReplaced:
        st.rerun()
    except NotEstimable as error:
        estimable(str(error))
    except HpvscopeError as error:
        caution(str(error))


def estimable(reason: str | None) -> bool:
    """Whether a result can be shown. If not, its reason is."""
    if reason:
        empty_state("Not estimable", formats.sentence(reason))
    return not reason


def estimable_panels(results: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The results that can be drawn, and notes on the others. If none can, the page says why."""
    reasons = [formats.sentence(f"{name}: {r.reason}" if name else r.reason) for name, r in results.items() if r.reason]
    drawn = {name: result for name, result in results.items() if not result.reason}
    if not drawn:
        estimable(" ".join(reasons) or "No selected patient belongs to any of the panels.")
    return drawn, [f"Not drawn: {reason}" for reason in reasons]


def why_no_model(study: Study, name: str, otherwise: str) -> str:
    model = study.models.get(name)
    return formats.sentence(model.reason) if model and model.reason else otherwise
