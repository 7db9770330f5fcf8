"""`hpvscope init`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hpvscope.cli.console import console, printable


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder; it is created if need be.")],
    table: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A table of patients (CSV, TSV, XLSX, JSON). Repeat it to join several."),
    ] = None,
    slides: Annotated[Path | None, typer.Option(metavar="FOLDER", help="The folder of H&E slides.")] = None,
) -> None:
    """Start a study: write study.toml with a guessed, commented mapping."""
    from hpvscope.clinical.mapping import unfinished_lines
    from hpvscope.study.folder import StudyFolder
    from hpvscope.study.guess.study import guess_study, refuse_existing, write_study

    refuse_existing(StudyFolder.at(folder).config)
    guess = guess_study(folder, table or (), slides)
    path = write_study(guess)
    given = ((table, guess.n_patients, "patient"), (slides, guess.n_slides, "slide"))
    counts = [f"{count:,} {noun}{'' if count == 1 else 's'}" for source, count, noun in given if source]
    lines = [f"Wrote {path}" + (f" for {' and '.join(counts)}." if counts else ".")]
    if guess.findings:
        width = max(len(finding.name) for finding in guess.findings)
        _, id_header = guess.correctable["column:patient_id"]
        lines += ["", "Guessed; please check:", f"  {'patient_id':<{width}}  [{id_header or 'not known'}]"]
        lines += [f"  {found.name:<{width}}  [{found.source}] {found.summary}" for found in guess.findings]
    if guess.notes:
        lines += ["", "Notes:", *(f"  {note}" for note in guess.notes)]
    if unfinished := unfinished_lines(guess.text):
        lines += ["", "The tables do not say everything. Fill in these lines of study.toml:", *unfinished]
    for line in [*lines, "", f"Next: hpvscope run {shlex.quote(str(folder))}"]:
        console.print(printable(line))
