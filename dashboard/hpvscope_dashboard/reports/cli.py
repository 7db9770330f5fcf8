"""`hpvscope report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpvscope.cli.console import console
from hpvscope.cli.export import Force, refuse_overwriting
from hpvscope.cli.status import StudyArgument
from hpvscope.errors import InputError

if TYPE_CHECKING:
    from hpvscope.board.storage import Board
    from hpvscope.store.study import Study


def report(
    directory: StudyArgument,
    out: Annotated[list[Path], typer.Option(metavar="FILE", help="A .pptx or .html file to write; repeatable.")],
    board: Annotated[str | None, typer.Option(metavar="NAME", help="A saved board.", show_default="the newest")] = None,
    patients: Annotated[
        list[str] | None, typer.Option("--patient", metavar="ID", help="A case, instead of a board; repeatable.")
    ] = None,
    identifiers: Annotated[bool, typer.Option("--identifiers", help="Show patient ids beside case numbers.")] = False,
    outcomes: Annotated[bool, typer.Option("--outcomes", help="Show the patients' known outcomes.")] = False,
    force: Force = False,
) -> None:
    """Write a tumor board as PowerPoint or as a printable HTML file."""
    from hpvscope import open_study
    from hpvscope.files import write_bytes
    from hpvscope_dashboard.reports.files import FORMATS, board_file
    from hpvscope_dashboard.reports.sheet import Disclosure

    for path in out:
        if path.suffix.lower() not in FORMATS:
            raise InputError(f"{path} has no known ending. Name a {' or '.join(FORMATS)} file.")
    if board and patients:
        raise InputError("Give either --board or --patient.")
    refuse_overwriting(out, force)
    study = open_study(directory)
    chosen = _listed_board(study, patients) if patients else _saved_board(study, board)
    for path in out:
        write_bytes(
            path, board_file(study, chosen, path.suffix.lower(), Disclosure(identifiers, outcomes), saved=not patients)
        )
        console.print(f"Wrote {path}")


def _listed_board(study: "Study", typed: list[str]) -> "Board":
    from hpvscope.board.cases import find_patient
    from hpvscope.board.storage import Board, Case

    patients = dict.fromkeys(find_patient(study, patient) for patient in typed)
    return Board(name="Tumor board", cases=[Case(cohort=cohort, patient_id=name) for cohort, name in patients])


def _saved_board(study: "Study", name: str | None) -> "Board":
    from hpvscope.board.storage import Boards

    boards, problems = Boards(study.folder).all()
    found = [board for board in boards if name is None or board.name.casefold() == name.strip().casefold()]
    if not found:
        known = f"Use one of: {', '.join(board.name for board in boards)}." if boards else "Name cases with --patient."
        raise InputError(" ".join([f"The study has no board{f' named {name}' if name else ''}.", known, *problems]))
    return found[0]
