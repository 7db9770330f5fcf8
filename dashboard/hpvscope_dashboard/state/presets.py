"""Populations that papers and trials define, shipped as filters."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Preset:
    name: str
    where: tuple[str, ...]
    needs: str  # what a study must record, for the message when it does not
    endpoint: str | None = None


@cache
def presets() -> dict[str, Preset]:
    shipped = tomllib.loads((files("hpvscope_data") / "presets" / "populations.toml").read_text(encoding="utf-8"))
    return {entry["name"]: Preset(**{**entry, "where": tuple(entry["where"])}) for entry in shipped["preset"]}
