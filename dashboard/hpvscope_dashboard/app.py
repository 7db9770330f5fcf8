"""The Streamlit script: navigation, the one selection, and the page that is open."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import streamlit as st

from hpvscope_dashboard.components import messages
from hpvscope_dashboard.components.masthead import masthead
from hpvscope_dashboard.components.sidebar import selection_cautions, selection_sidebar
from hpvscope_dashboard.server.location import study_dir
from hpvscope_dashboard.state import navigation
from hpvscope_dashboard.state.context import Context
from hpvscope_dashboard.state.study import OpenStudy, current


@dataclass(frozen=True)
class Page:
    """`views/<path>.py` draws it, and is imported when the page is first opened."""

    path: str
    title: str
    needs_patients: bool = True


SETUP = Page("setup", "Setup", needs_patients=False)
PAGES = (
    Page("cohort", "Cohort", needs_patients=False),
    Page("hpv", "HPV detection"),
    Page("survival", "Survival"),
    Page("hazards", "Hazard ratios"),
    Page("tils", "TILs", needs_patients=False),
    Page("multitask", "Multitask", needs_patients=False),
    Page("slides", "Slides", needs_patients=False),
    Page("board", "Tumor board", needs_patients=False),
    Page("methods", "Methods", needs_patients=False),
    SETUP,
)


def main() -> None:
    st.set_page_config(layout="wide", initial_sidebar_state=300)
    opened: OpenStudy | None = None
    ctx: Context | None = None
    top = st.container(gap="xsmall")
    with top, messages.explained():
        opened = current()
    listed = {page.title: page for page in (PAGES if opened else (SETUP,))}

    def entry_for(page: Page, **how: Any) -> Any:
        return st.Page(lambda: _show(shown, ctx), title=page.title, **{"url_path": page.path, **how})

    entries, aliases = {page.path: entry_for(page) for page in listed.values()}, []
    if opened:
        # Streamlit serves its first page at "/" alone. Setup keeps its own path, and so stays open when results arrive.
        first = PAGES[0]
        entries[first.path], aliases = entry_for(first, url_path="home"), [entry_for(first, visibility="hidden")]
    navigation.remember_pages(entries)
    entry = st.navigation([*entries.values(), *aliases], position="top" if opened else "hidden")
    shown = listed[entry.title]
    with top:
        line = st.container()
        if opened and shown is not SETUP:
            with messages.explained():
                ctx = selection_sidebar(opened, shown.path)
                selection_cautions(opened)
    with line, messages.explained():
        masthead(opened, shown.path, len(ctx.selection) if ctx else None)
    entry.run()


def _show(page: Page, ctx: Context | None) -> None:
    view = import_module(f"hpvscope_dashboard.views.{page.path}")
    with messages.explained():
        if page is SETUP:
            view.show(study_dir())
        elif ctx and page.needs_patients and not len(ctx.selection):
            messages.empty_state("Nobody is selected", f"Remove a filter in the sidebar. {ctx.selected()}")
        elif ctx:
            view.show(ctx)


if __name__ == "__main__":
    main()
