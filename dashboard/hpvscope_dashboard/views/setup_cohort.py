"""Adding a cohort: upload its tables, name its slide folder, and check how the columns were understood."""

from functools import lru_cache, partial
from pathlib import Path

import streamlit as st

from hpvscope.clinical.tables import read_table
from hpvscope.study import edits
from hpvscope.study.folder import StudyFolder
from hpvscope.study.guess.draft import Question
from hpvscope.study.guess.study import Guess, guess_study
from hpvscope_dashboard import formats, text
from hpvscope_dashboard.components import messages
from hpvscope_dashboard.server import runs

ROLES = {
    "training": "Training: the models learn from these patients",
    "validation": "Validation: the models are only tested on them",
}
UPLOADS, ANSWERS = "setup_uploads", "setup_answers"
NO_COLUMN = ""

Answers = dict[str, str | tuple[str, ...]]


def new_cohort(folder: StudyFolder, *, first: bool) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        st.subheader("1. Patients", anchor=False)
        tables = _uploaded_tables(folder)
    with right:
        st.subheader("2. Slides", anchor=False)
        typed = st.text_input("The folder that holds them, if you have slides", placeholder="Paste its full path")
        messages.note("Slides are not copied. Each file's name should hold its patient's id, such as P017_HE.svs.")
    if not tables and not typed.strip():
        return
    st.subheader("3. Check what was found", anchor=False)
    answers: Answers = st.session_state.setdefault(ANSWERS, {})
    guess = None
    with st.container(), messages.explained():
        slides = edits.slide_folder(folder, typed) if typed.strip() else None
        with st.spinner("Reading…"):
            guess = _guess(folder.root, tables, slides, tuple(answers.items()), _changed_at(slides))
        _check(guess, answers, has_slides=slides is not None)
    for path in tables:
        _first_rows(path)
    if answers:
        st.button("Undo my answers and corrections", on_click=answers.clear, icon=":material/undo:", type="tertiary")
    if guess:
        with messages.explained():
            _finish(folder, guess, first)


def _uploaded_tables(folder: StudyFolder) -> tuple[Path, ...]:
    """Kept in the study's folder for as long as they are listed here."""
    label = "A table with a row for each patient: Excel, CSV or JSON"
    uploads = {upload.file_id: upload for upload in st.file_uploader(label, accept_multiple_files=True)}
    stored: dict[str, Path] = st.session_state.setdefault(UPLOADS, {})
    if stored.keys() != uploads.keys():
        st.session_state[ANSWERS] = {}
        _guess.cache_clear()
    for file_id in stored.keys() - uploads.keys():
        edits.discard_upload(folder, stored.pop(file_id))
    for file_id, upload in uploads.items():
        if file_id not in stored:
            stored[file_id] = edits.store_upload(folder, upload.name, upload.getvalue())
    messages.note("Several tables are joined on the patient id.")
    return tuple(stored.values())


def _changed_at(slides: Path | None) -> int | None:
    return slides.stat().st_mtime_ns if slides else None


@lru_cache(maxsize=4)
def _guess(
    root: Path,
    tables: tuple[Path, ...],
    slides: Path | None,
    answers: tuple[tuple[str, str | tuple[str, ...]], ...],
    _slides_changed_at: int | None,
) -> Guess:
    return guess_study(root, tables, slides, dict(answers))


def _check(guess: Guess, answers: Answers, *, has_slides: bool) -> None:
    found = [formats.counted(guess.n_patients, "patient")] * bool(guess.headers)
    st.markdown(f"**{' and '.join(found + [formats.counted(guess.n_slides, 'slide')] * has_slides)}**")
    if guess.asked:
        with st.container(border=True):
            st.markdown("**Please answer what your table does not say.**")
            for question in guess.asked:
                _ask(question, answers)
    if guess.findings:
        rows = [
            {"Understood as": row.label, "Your column": row.source, "What it holds": row.summary}
            for row in guess.findings
        ]
        st.table([{heading: text.markdown(cell) for heading, cell in row.items()} for row in rows], border="horizontal")
    if guess.correctable:
        with st.expander("Something wrong or missing? Choose the columns yourself"):
            _corrections(guess, answers)
    for note in guess.notes:
        messages.note(note)


def _first_rows(path: Path) -> None:
    rows = st.expander(
        f"The first rows of {text.markdown(path.name)}", key=f"setup_rows_{path.name}", on_change="rerun"
    )
    if rows.open:
        with rows, messages.explained():
            st.dataframe(read_table(path).head(10), hide_index=True, placeholder="")


def _ask(question: Question, answers: Answers) -> None:
    def store() -> None:
        picked = st.session_state[key]
        # Which codes mean "no" is asked of those that do not mean "yes".
        if question.key.endswith(":yes"):
            answers.pop(question.key.removesuffix("yes") + "no", None)
        answers.pop(question.key, None)
        if picked not in (None, []):
            answers[question.key] = tuple(picked) if question.multiple else picked

    key, given = f"setup_answer_{question.key}", answers.get(question.key)
    st.session_state[key] = list(given or ()) if question.multiple else given
    widget = partial(st.multiselect, select_all=False) if question.multiple else partial(st.selectbox, index=None)
    shown = {option: option or "(empty cell)" for option in question.options}
    widget(text.markdown(question.text), question.options, format_func=shown.__getitem__, key=key, on_change=store)


def _corrections(guess: Guess, answers: Answers) -> None:
    def store(answer_key: str) -> None:
        name = answer_key.removeprefix("column:")
        about = {"os_time": "os_unit"}.get(name, name)
        for stale in [key for key in answers if key.partition(":")[0] == about]:
            del answers[stale]
        answers[answer_key] = st.session_state[f"setup_{answer_key}"]

    first = ("column:patient_id", "column:os_event", "column:os_time", "column:os_start", "column:hpv", "column:p16")
    ordered = dict.fromkeys(key for key in first if key in guess.correctable) | guess.correctable
    with st.container(horizontal=True, height=365, border=False):
        for answer_key in ordered:
            label, header = guess.correctable[answer_key]
            key = f"setup_{answer_key}"
            st.session_state[key] = header if header in guess.headers else NO_COLUMN
            st.selectbox(
                text.markdown(label),
                (NO_COLUMN, *guess.headers),
                format_func=lambda option: option or "Not in my table",
                key=key,
                on_change=store,
                args=(answer_key,),
                width=296,
            )


def _finish(folder: StudyFolder, guess: Guess, first: bool) -> None:
    st.subheader("4. Run", anchor=False)
    with st.container(horizontal=True, gap="large"):
        name = st.text_input("Name of this group of patients", "Cohort 1" if first else "", width=300)
        role = st.radio("Use", list(ROLES), int(not first), format_func=ROLES.__getitem__)
    if guess.questions:
        messages.caution(f"Answer the {formats.counted(len(guess.questions), 'open question')} above to go on.")
    if st.button("Save and run", type="primary", disabled=bool(guess.questions)):
        edits.add_cohort(folder, guess.text, name, role)
        st.session_state.update({UPLOADS: {}, ANSWERS: {}})
        runs.start(folder)
        st.rerun()
