"""SEER exports, as one row a patient in the standard column names."""

from pathlib import Path

import polars as pl

from hpvscope.clinical import seer_fixed_width, seer_listing
from hpvscope.clinical.seer_columns import standardise


def is_seer(path: Path) -> bool:
    return seer_listing.is_listing(path) or seer_fixed_width.is_fixed_width(path)


def companion_files(path: Path) -> list[Path]:
    """The other files that reading this one reads."""
    reader = seer_listing if seer_listing.is_listing(path) else seer_fixed_width
    return [file for file in reader.source_files(path) if file != path] if is_seer(path) else []


def read_seer(path: Path) -> pl.DataFrame:
    """A case listing or its .dic, a fixed-width file, or a .sas layout with the files below it. All text."""
    reader = seer_listing if seer_listing.is_listing(path) else seer_fixed_width
    return standardise(reader.read(path), path.name)
