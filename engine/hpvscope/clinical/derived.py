"""Variables that follow from others: site, histology, HPV status and smoking."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from hpvscope.clinical.columns import Values
from hpvscope.clinical.notices import Notices
from hpvscope.clinical.staging import apply_rules
from hpvscope.clinical.standard import STANDARD
from hpvscope.clinical.vocabulary import is_squamous, known_site, site_of_code


def derive(mapped: Mapping[str, Values], notices: Notices) -> dict[str, Values]:
    """All of a cohort's variables. What the user has mapped is filled in, and never overruled."""
    found = dict(mapped)
    if "site_code" in found:
        _fill(found, "site", _each_level(found["site_code"], site_of_code))
    if "subsite" in found and (sites := _each_level(found["subsite"], known_site)).is_not_null().any():
        _fill(found, "site", sites)
    if "histology" in found:
        _fill(found, "squamous", _each_level(found["histology"], is_squamous))
    _hpv_status(found, notices)
    if "pack_years" in found:
        found["pack_years"] = _pack_years(found["pack_years"], found.get("smoking"))
    return {**apply_rules(found, notices), **found}


def _each_level(source: Values, read: Callable[[str], str | None]) -> pl.Series:
    levels = source.values.drop_nulls().unique()
    meanings = pl.Series([read(level) for level in levels], dtype=pl.String)
    return source.values.replace(levels, meanings)


def _fill(found: dict[str, Values], name: str, values: pl.Series) -> None:
    known = found.get(name)
    found[name] = replace(known, values=known.values.fill_null(values)) if known else Values(STANDARD[name], values)


def _hpv_status(found: dict[str, Values], notices: Notices) -> None:
    """As mapped, else the concordant result of p16 and HPV DNA, else the only one given."""
    tests = [found[name].values for name in ("p16", "hpv_dna") if name in found]
    mapped = found.get("hpv")
    if len(tests) == 1:
        _fill(found, "hpv", tests[0])
    elif tests:
        p16, dna = tests
        discordant = (p16 != dna).fill_null(False)
        if discordant.any() and "hpv" not in found:
            message = f"p16 and HPV DNA disagree for {discordant.sum():,} of the patients, whose HPV status is unknown."
            notices.add("discordant tests", message)
        _fill(found, "hpv", p16.fill_null(dna).set(discordant, None))
        signs = [test.replace({"negative": "-", "positive": "+"}) for test in tests]
        _fill(found, "p16_dna", pl.select(pl.format("p16{} DNA{}", *signs)).to_series())
    if mapped and (filled := mapped.values.null_count() - found["hpv"].values.null_count()):
        notices.add("clinical rules", f"For {filled:,} patients with no HPV status, it is taken from p16 and HPV DNA.")


def _pack_years(pack_years: Values, smoking: Values | None) -> Values:
    """A never-smoker with a blank has none, for every rule and filter.

    The number itself is filled in only where the table leaves never-smokers blank as a rule. Where it writes 0 for
    them, a blank is a gap in the record, and a model of complete cases leaves it out as it would any other.
    """
    value = pack_years.values
    low, high = (value if bound is None else bound for bound in (pack_years.low, pack_years.high))
    if smoking is None:
        return replace(pack_years, low=low, high=high)
    never = smoking.values.eq_missing("never")
    blank = never & low.is_null() & high.is_null()
    if blank.sum() > 0.05 * int(never.sum()):
        value = value.set(blank, 0)
    return replace(pack_years, values=value, low=low.set(blank, 0), high=high.set(blank, 0))
