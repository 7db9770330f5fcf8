"""`hpvscope train cells` and `hpvscope train tumor`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from hpvscope.errors import InputError

train_app = typer.Typer(help="Train a model on your own images.", no_args_is_help=True)


def _command(kind: str) -> Callable[..., None]:
    def command(
        folder: Annotated[Path, typer.Argument(help="Images or slides, each with its labels beside it.")],
        out: Annotated[Path, typer.Option(help="Folder for the model and its card. The same command resumes.")],
        mpp: Annotated[float | None, typer.Option(min=0.01, help="µm per pixel, instead of the files' own.")] = None,
        classes: Annotated[
            list[str] | None, typer.Option("--class", help='What a class of yours is: "Plasma cell=other". Repeatable.')
        ] = None,
        start: Annotated[Path | None, typer.Option(help="Fine-tune this model instead of the shipped one.")] = None,
        from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
        steps: Annotated[int | None, typer.Option(min=1, help="1,000 by default; 20,000 from scratch.")] = None,
        learning_rate: Annotated[
            float | None, typer.Option(min=1e-7, max=0.1, help="0.0004 by default; 0.006 from scratch.")
        ] = None,
        seed: Annotated[int, typer.Option(min=0, help="Sets the split and every random draw.")] = 0,
        skip_test: Annotated[bool, typer.Option("--skip-test", help="Leave the test patients unscored.")] = False,
        device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    ) -> None:
        if start and from_scratch:
            raise InputError("--start and --from-scratch exclude each other. Give one of them.")
        from rich.table import Table

        from hpvscope.cli.console import console, progress_bars
        from hpvscope.exports.stamps import RESEARCH_ONLY
        from hpvscope.nets.devices import resolve_devices
        from hpvscope.nets.training.run import TrainingJob, train

        job = TrainingJob(
            kind,
            folder,
            out,
            mpp=mpp,
            classes=_parse_classes(classes or []),
            start=start,
            from_scratch=from_scratch,
            steps=steps,
            learning_rate=learning_rate,
            seed=seed,
            skip_test=skip_test,
            device=resolve_devices(device)[0],
        )
        with progress_bars() as progress:
            result = train(job, progress)
        header, *rows = result.table()
        table = Table(*header, box=None)
        for row in rows:
            table.add_row(*row)
        console.print(table)
        for note in result.notes:
            console.print(note)
        setting = "cell_model" if kind == "cells" else "tumor_model"
        console.print(f"To use the model, set {setting} = '{result.model.resolve()}' under [slides] in study.toml.")
        console.print(RESEARCH_ONLY)

    return command


def _parse_classes(pairs: list[str]) -> dict[str, str]:
    from hpvscope.nets.peaks import LABELS

    classes = {}
    for pair in pairs:
        name, _, label = (part.strip().lower() for part in pair.rpartition("="))
        if not name or label not in LABELS:
            raise InputError(f"--class {pair!r} is not understood. Write NAME=LABEL, with one of {', '.join(LABELS)}.")
        classes[name] = label
    return classes


train_app.command("cells", help="Train the network that finds and classifies nuclei.")(_command("cells"))
train_app.command("tumor", help="Train the network that outlines tumor.")(_command("tumor"))
