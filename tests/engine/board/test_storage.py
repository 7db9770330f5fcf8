import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hpvscope.board.storage import Boards
from hpvscope.errors import InputError
from hpvscope.study.folder import StudyFolder


@pytest.fixture
def store(tmp_path):
    store = Boards(StudyFolder(tmp_path))
    store.add_cases(store.create("Tuesday").id, [("A", "1"), ("A", "2"), ("A", "3"), ("A", "1")])
    return store


def only(store):
    (board,), problems = store.all()
    assert not problems
    return board


def test_cases_keep_their_order_and_a_removed_one_its_notes(store):
    board = only(store)
    first, _, third = board.agenda
    store.add_note(board.id, first.id, "Repeat p16")
    store.move_case(board.id, third.id, -1)
    store.remove_case(board.id, first.id)
    assert [case.patient_id for case in only(store).agenda] == ["3", "2"]
    store.add_cases(board.id, [("A", "1")])
    assert [note.text for note in only(store).case(first.id).notes] == ["Repeat p16"]


def test_people_editing_at_once_lose_no_note(store, tmp_path):
    board = only(store)

    def edit(number):
        own = Boards(StudyFolder(tmp_path))
        own.add_note(board.id, board.cases[0].id, str(number))
        own.move_case(board.id, board.cases[number % 3].id, 1)

    with ThreadPoolExecutor(4) as people:
        list(people.map(edit, range(24)))
    assert sorted(int(note.text) for note in only(store).case(board.cases[0].id).notes) == list(range(24))


def test_a_taken_name_is_refused(store):
    with pytest.raises(InputError, match="already a board"):
        store.create(" tuesday ")


def test_a_newer_board_is_reported_and_left_alone(store):
    board = only(store)
    path = store.root / f"{board.id}.json"
    newer = json.dumps(json.loads(path.read_text()) | {"format_version": 2})
    path.write_text(newer)
    assert "newer hpvscope" in store.all()[1][0]
    with pytest.raises(InputError):
        store.add_note(board.id, board.cases[0].id, "lost?")
    assert path.read_text() == newer
