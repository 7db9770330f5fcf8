"""The shipped code tables."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def code_table(name: str) -> dict[str, Any]:
    return tomllib.loads((files("hpvscope_data") / "codes" / f"{name}.toml").read_text(encoding="utf-8"))
