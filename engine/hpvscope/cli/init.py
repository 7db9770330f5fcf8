"""`hpvscope init`"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from hpvscope.cli.console import console, printable
from hpvscope.errors import InputError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder; it is created if need be.")],
    table: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A table of patients (CSV, TSV, XLSX, JSON). Repeat it to join several."),
    ] = None,
    slides: Annotated[Path | None, typer.Option(metavar="FOLDER", help="The folder of H&E slides.")] = None,
    name: Annotated[str | None, typer.Option(help="The cohort's name.", show_default="that of DIR")] = None,
    role: Annotated[
        Literal["training", "validation"] | None,
        typer.Option(help="Models are fitted on training cohorts.", show_default="training; with --add, validation"),
    ] = None,
    add: Annotated[bool, typer.Option("--add", help="Add this cohort to an existing study.")] = False,
) -> None:
    """Start a study: write study.toml with a guessed, commented mapping."""
    from hpvscope.clinical.mapping import unfinished_lines
    from hpvscope.study.edits import add_cohort
    from hpvscope.study.folder import StudyFolder
    from hpvscope.study.guess.study import guess_study

    study = StudyFolder.at(folder)
    if study.config.exists() and not add:
        raise InputError(f"{study.config} already exists and is left as it is. To add a cohort to it, use --add.")
    if add and not (study.config.exists() and name):
        raise InputError(f"--add needs an existing {study.config}, and a --name for the new cohort.")
    guess = guess_study(folder, table or (), slides)
    add_cohort(study, guess.text, name or study.root.name, role or ("validation" if add else "training"))
    given = ((table, guess.n_patients, "patient"), (slides, guess.n_slides, "slide"))
    counts = [f"{count:,} {noun}{'' if count == 1 else 's'}" for source, count, noun in given if source]
    lines = [f"Wrote {study.config}" + (f" for {' and '.join(counts)}." if counts else ".")]
    if guess.findings:
        width = max(len(finding.name) for finding in guess.findings)
        _, id_header = guess.correctable["column:patient_id"]
        lines += ["", "Guessed; please check:", f"  {'patient_id':<{width}}  [{id_header or 'not known'}]"]
        lines += [f"  {found.name:<{width}}  [{found.source}] {found.summary}" for found in guess.findings]
    if guess.notes:
        lines += ["", "Notes:", *(f"  {note}" for note in guess.notes)]
    if unfinished := unfinished_lines(study.config.read_text(encoding="utf-8")):
        lines += ["", "The tables do not say everything. Fill in these lines of study.toml:", *unfinished]
    for line in [*lines, "", f"Next: hpvscope run {shlex.quote(str(folder))}"]:
        console.print(printable(line))
