"""`hpvscope run`."""

from typing import Annotated, Literal

import typer

from hpvscope.cli.console import console, progress_bars
from hpvscope.cli.status import StudyArgument, print_results


def run(
    directory: StudyArgument,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto uses every GPU there is.")] = "auto",
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Read slides on a Dask cluster.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Cores to use.", show_default="all")] = None,
    refit: Annotated[bool, typer.Option("--refit", help="Fit the models again even if nothing changed.")] = False,
) -> None:
    """Read the tables and slides, fit the markers and write results.duckdb."""
    from hpvscope import open_study
    from hpvscope.pipeline.run import run_study

    with progress_bars() as progress:
        changed = run_study(
            directory, device=device, scheduler=scheduler, cores=workers, refit=refit, progress=progress
        )
    if changed:
        print_results(open_study(directory))
    console.print(f"{'Done' if changed else 'Nothing changed'}. See the results with: hpvscope serve {directory}")
