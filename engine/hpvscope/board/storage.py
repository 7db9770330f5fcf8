"""Boards on disk. Every edit is made to the latest file under a lock, and notes are only ever added."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from hpvscope.board.card import Card
from hpvscope.errors import InputError
from hpvscope.files import check_format, write_bytes, write_text
from hpvscope.study.folder import StudyFolder

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 80
MAX_NOTE_LENGTH = 5000
MAX_CASES = 200


def _now() -> datetime:
    return datetime.now().astimezone()


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


class Note(BaseModel):
    text: str
    written: datetime = Field(default_factory=_now)


class Shown(BaseModel):
    card: Card
    picture: str | None = None  # a file beside the board's
    at: datetime = Field(default_factory=_now)


class Case(BaseModel):
    cohort: str
    patient_id: str
    id: str = Field(default_factory=_new_id)
    listed: bool = True  # a removed case keeps its notes, and has them again when it is added back
    questions: list[Note] = []  # the last one counts
    notes: list[Note] = []
    shown: list[Shown] = []

    def changes(self, card: Card) -> str:
        """How `card` differs from the last different one that the board saw."""
        for earlier in reversed(self.shown):
            if changes := card.changes_since(earlier.card):
                return (
                    f"Changed since it was shown on {earlier.at:%Y-%m-%d}: "
                    + "; ".join(c.rstrip(".") for c in changes)
                    + "."
                )
        return ""


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class Board(_Versioned):
    name: str
    id: str = Field(default_factory=_new_id)
    created: datetime = Field(default_factory=_now)
    cases: list[Case] = []

    @property
    def agenda(self) -> list[Case]:
        return [case for case in self.cases if case.listed]

    def case(self, case_id: str) -> Case:
        return next(case for case in self.cases if case.id == case_id)


class Boards:
    """The boards of one study."""

    def __init__(self, folder: StudyFolder) -> None:
        self.root = folder.workspace / "boards"

    def all(self) -> tuple[list[Board], list[str]]:
        """The newest first, and a message for each file that cannot be read."""
        boards, problems = [], []
        for path in self.root.glob("[!.]*.json"):
            try:
                boards.append(_read(path))
            except InputError as error:
                problems.append(str(error))
        return sorted(boards, key=lambda board: board.created, reverse=True), problems

    def create(self, name: str) -> Board:
        board = Board(name=" ".join(name.split()))
        if not 0 < len(board.name) <= MAX_NAME_LENGTH:
            raise InputError(f"Give the board a name of 1 to {MAX_NAME_LENGTH} characters.")
        with self._lock():
            if any(other.name.casefold() == board.name.casefold() for other in self.all()[0]):
                raise InputError(f"There is already a board named '{board.name}'. Choose another name.")
            self._write(board)
        return board

    def add_cases(self, board_id: str, patients: Iterable[tuple[str, str]]) -> None:
        with self._editing(board_id) as board:
            cases = {(case.cohort, case.patient_id): case for case in board.cases}
            for cohort, patient_id in patients:
                cases.setdefault((cohort, patient_id), Case(cohort=cohort, patient_id=patient_id)).listed = True
            board.cases = list(cases.values())
            if len(board.agenda) > MAX_CASES:
                raise InputError(f"A board holds up to {MAX_CASES} cases. Start another board for the rest.")

    def remove_case(self, board_id: str, case_id: str) -> None:
        with self._editing(board_id) as board:
            board.case(case_id).listed = False

    def move_case(self, board_id: str, case_id: str, places: int) -> None:
        with self._editing(board_id) as board:
            agenda, case = board.agenda, board.case(case_id)
            if case.listed:
                position = agenda.index(case)
                agenda.insert(max(position + places, 0), agenda.pop(position))
                board.cases = agenda + [other for other in board.cases if not other.listed]

    def set_question(self, board_id: str, case_id: str, text: str) -> None:
        with self._editing(board_id) as board:
            board.case(case_id).questions.append(_note(text))

    def add_note(self, board_id: str, case_id: str, text: str) -> None:
        with self._editing(board_id) as board:
            if text.strip():
                board.case(case_id).notes.append(_note(text))

    def record_shown(self, board_id: str, case_id: str, card: Card, jpeg: bytes | None = None) -> None:
        """Keep the card, and the slide's picture, unless they are what the board last saw."""
        with self._editing(board_id) as board:
            shown = board.case(case_id).shown
            if shown and not card.changes_since(shown[-1].card):
                return
            shown.append(Shown(card=card, picture=f"{_new_id()}.jpg" if jpeg else None))
            if jpeg:
                write_bytes(self.root / str(shown[-1].picture), jpeg)

    def picture(self, shown: Shown) -> bytes | None:
        path = self.root / Path(shown.picture or "").name
        return path.read_bytes() if path.is_file() else None

    @contextmanager
    def _editing(self, board_id: str) -> Iterator[Board]:
        with self._lock():
            board = _read(self.root / f"{board_id}.json")
            yield board
            self._write(board)

    def _lock(self) -> FileLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / ".lock")

    def _write(self, board: Board) -> None:
        write_text(self.root / f"{board.id}.json", board.model_dump_json())


def _note(text: str) -> Note:
    if len(text) > MAX_NOTE_LENGTH:
        raise InputError(f"A note holds up to {MAX_NOTE_LENGTH:,} characters. Split it in two.")
    return Note(text=text.strip())


def _read(path: Path) -> Board:
    try:
        stored = path.read_bytes()
        check_format(path, _Versioned.model_validate_json(stored).format_version, FORMAT_VERSION)
        return Board.model_validate_json(stored)
    except (OSError, ValidationError) as error:
        raise InputError(f"{path} cannot be read as a board. Restore it from a backup.") from error
