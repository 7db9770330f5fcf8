"""Columns that could identify a person. They are dropped on reading, unless study.toml names them."""

import re

import polars as pl

from hpvscope.clinical.codes import code_table
from hpvscope.clinical.headers import header_words

_SAMPLE = 200
_FEWEST_NAMES = 20  # a few pairs of capitalized words may be sites or hospitals


def header_identifies(header: str) -> bool:
    words = header_words(header)
    rules = code_table("identifiers")
    return any(re.search(rf"\b(?:{pattern})\b", words) for pattern in rules["headers"]) and not re.search(
        rf"\b(?:{rules['harmless']})\b", words
    )


def looks_identifying(header: str, cells: pl.Series) -> bool:
    if header_identifies(header):
        return True
    if re.search(r"\b(?:slides?|files?|images?)\b", header_words(header)):
        return False  # slides are often named by their accession number, and are matched by it
    sample = cells.drop_nulls().head(_SAMPLE)
    if sample.is_empty() or sample.n_unique() < 0.45 * len(sample):  # a patient may have two rows
        return False
    rules = code_table("identifiers")
    patterns = rules["cells"] + (rules["names"] if sample.n_unique() >= _FEWEST_NAMES else [])
    return any(sample.str.contains(pattern).sum() > len(sample) / 2 for pattern in patterns)
