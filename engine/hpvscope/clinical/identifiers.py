"""Columns that could identify a person. They are dropped on reading, unless study.toml names them."""

import re

import polars as pl

from hpvscope.clinical.codes import code_table
from hpvscope.clinical.headers import header_words

_SAMPLE = 200


def header_identifies(header: str) -> bool:
    words = header_words(header)
    rules = code_table("identifiers")
    return any(re.search(rf"\b(?:{pattern})\b", words) for pattern in rules["headers"]) and not re.search(
        rf"\b(?:{rules['harmless']})\b", words
    )


def looks_identifying(header: str, cells: pl.Series) -> bool:
    if header_identifies(header):
        return True
    sample = cells.drop_nulls().head(_SAMPLE)
    if sample.is_empty() or sample.n_unique() < 0.8 * len(sample):
        return False
    return any(sample.str.contains(pattern).sum() > len(sample) / 2 for pattern in code_table("identifiers")["cells"])
