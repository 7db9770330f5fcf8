"""Starting a run from the Setup page, and following it."""

from contextlib import suppress

import streamlit as st

from hpvscope.errors import HpvscopeError
from hpvscope.pipeline.monitor import RunProgress
from hpvscope.pipeline.status import cohort_counts, study_status
from hpvscope.store.study import Study, results_stamp
from hpvscope.study.folder import StudyFolder
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import messages
from hpvscope_dashboard.server import runs
from hpvscope_dashboard.state import navigation
from hpvscope_dashboard.state.study import current_study


def run_panel(folder: StudyFolder, *, editable: bool) -> None:
    progress = runs.progress(folder)
    if progress and progress.state == "running":
        _follow(folder, results_stamp(folder.root), editable)
    else:
        _outcome(folder, progress)
        if folder.results.is_file():
            with suppress(HpvscopeError):  # unreadable results are reported above
                _what_was_read(current_study())
    with st.container(horizontal=True):
        has_results = folder.results.is_file()
        if has_results and st.button("Open the results", type="primary"):
            navigation.go_to("cohort")
        if editable and not (progress and progress.state == "running"):
            label = "Run again" if has_results else "Run the analysis"
            st.button(label, on_click=runs.start, args=(folder,), type="secondary" if has_results else "primary")


@st.fragment(run_every=1)
def _follow(folder: StudyFolder, stamp: object, editable: bool) -> None:
    progress = runs.progress(folder)
    if progress is None or progress.state != "running" or results_stamp(folder.root) != stamp:
        st.rerun()
    share = min(1.0, progress.done / progress.total) if progress.total else 0.0
    st.progress(share, text.markdown(f"{progress.step}: {share:.0%}" if share else f"{progress.step}…"))
    messages.note(
        "Tables take a minute or so, and slides up to a few minutes each. You may close this tab, but keep the "
        "window that started hpvscope open. A stopped run goes on from where it was."
    )
    if editable and runs.can_stop(folder) and st.button("Stop"):
        runs.stop(folder)
        st.rerun()


def _outcome(folder: StudyFolder, progress: RunProgress | None) -> None:
    try:
        with st.spinner("Checking the files…"):
            stale = study_status(folder).stale
    except HpvscopeError as error:
        stale = [str(error)]
        if not (progress and progress.state == "failed"):
            messages.caution(str(error))
            return
    if progress and progress.state == "failed":
        st.error(text.markdown(progress.message), title="The run could not finish")
        messages.note("Nothing is lost. Correct this and run again.")
    elif progress and progress.state == "stopped":
        messages.empty_state("The run was stopped", "Run it again to go on from where it was.")
    elif not folder.results.is_file():
        messages.empty_state("Ready to run", "The run reads your tables and slides and works out the markers.")
    elif stale:
        messages.caution(f"The results are out of date. {formats.sentence('; '.join(stale))} Run again to update them.")
    else:
        st.success("The results are up to date.", icon=":material/check:")


def _what_was_read(study: Study | None) -> None:
    if study is None:
        return
    counts = cohort_counts(study)
    for cohort in counts.iter_rows(named=True):
        slides = f", {cohort['scored']:,} of {formats.counted(cohort['slides'], 'slide')} scored" * bool(
            cohort["slides"]
        )
        st.markdown(f"**{text.markdown(cohort['cohort'])}**: {formats.counted(cohort['patients'], 'patient')}{slides}")
    if counts["scored"].sum() < counts["slides"].sum():
        messages.note("The Slides page says why a slide was not scored, under “Quality of all slides”.")
    if odd := len(study.table("notices")):
        messages.note(f"The Methods page lists {formats.counted(odd, 'finding')} in your tables, under “Odd rows”.")
