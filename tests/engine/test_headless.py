import subprocess
import sys

import pytest

IMPORT_WITHOUT = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(sys.argv[1].split(",")))
for name in sys.argv[2:]:
    module = importlib.import_module(name)
    for found in pkgutil.walk_packages(getattr(module, "__path__", []), name + "."):
        importlib.import_module(found.name)
"""


@pytest.mark.parametrize(
    ("absent", "packages"),
    [
        ("streamlit,plotly,hpvscope_dashboard", ["hpvscope"]),
        ("duckdb,polars", ["hpvscope.slides", "hpvscope.nets", "hpvscope.til", "hpvscope.pipeline.slide_task"]),
        ("torch,polars,duckdb,scipy,streamlit", ["hpvscope_dashboard.cli"]),
    ],
)
def test_imports_without(absent, packages):
    done = subprocess.run([sys.executable, "-c", IMPORT_WITHOUT, absent, *packages], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
