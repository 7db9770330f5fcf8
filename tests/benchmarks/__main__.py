"""Run the named benchmarks, or all that need no GPU, and print a Markdown table."""

import argparse
import importlib
import tempfile
from pathlib import Path

ON_CPU = ("slides", "multitask", "sweep", "dashboard", "viewer", "study")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=ON_CPU, help=f"any of: {', '.join(ON_CPU)}, cuda")
    names = parser.parse_args().names
    print("| Work | Seconds | Beside | Seconds | Ratio | Note |\n|---|---|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"tests.benchmarks.{name}").run(Path(scratch)):
                cells = (row.work, f"{row.seconds:.3g}", row.beside, f"{row.beside_seconds:.3g}", row.ratio, row.note)
                print(f"| {' | '.join(cells)} |", flush=True)
