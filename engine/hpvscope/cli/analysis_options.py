"""Options that the statistics commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hpvscope.errors import InputError

if TYPE_CHECKING:
    from hpvscope.store.selection import Selection

WhereOption = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="TEST", help="Keep patients with NAME=VALUE, NAME=* (present), !=, <, <=, >, >=."),
]
CohortOption = Annotated[
    list[str] | None, typer.Option("--cohort", metavar="NAME", help="Keep this cohort; repeatable.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
BasisOption = Annotated[
    Literal["auto", "external", "out_of_fold", "pooled"],
    typer.Option("--basis", help="Which scores of a fitted marker to use. Auto never mixes the two kinds."),
]


def select(directory: Path, cohorts: list[str] | None, where: list[str] | None) -> "Selection":
    from hpvscope import open_study

    selection = open_study(directory).select(cohorts or None, where or ())
    if not len(selection):
        emptied = next(step for step in selection.steps if not step.n)
        raise InputError(f"No patient in {directory} is left after '{emptied.label}'. Loosen --where or --cohort.")
    return selection


def listed(options: list[str] | None, selection: "Selection") -> list[str]:
    """Names from an option that may be repeated or hold several. A column's own name may hold a comma."""
    names = []
    for option in options or ():
        names += [option] if option in selection.study.variables else option.split(",")
    return [name.strip() for name in names if name.strip()]
