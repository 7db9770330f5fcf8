"""Building the demo. The dashboard's `demo` command then serves it."""

from pathlib import Path

from hpvscope.cli.console import console, progress_bars
from hpvscope.cli.run import run
from hpvscope.demo.study import simulate_study
from hpvscope.study.folder import StudyFolder


def build_demo(directory: Path, seed: int = 0) -> None:
    console.print(f"A simulated study in {directory}. Making it takes a few minutes, once.")
    with progress_bars() as progress:
        simulate_study(StudyFolder.at(directory), seed, progress)
    run(directory)
