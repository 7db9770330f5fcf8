"""From SEER's headers and one row a tumor to the standard columns and one row a patient."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from hpvscope.clinical import seer_values as values
from hpvscope.clinical.codes import code_table
from hpvscope.errors import InputError

Decoder = Callable[[str], str | None]

_ID = r"patient id$"
_GROUPED_AGE = r"age recode (?!with single)"
_STATUS = r"vital status recode"
_TOPOGRAPHY = (r"primary site labeled", r"primary site$")

# Headers are matched by their start, since year ranges change between releases. The first that has a value wins.
_COLUMNS: dict[str, tuple[Decoder, tuple[str, ...]]] = {
    "age": (values.age, (r"age at diagnosis", r"age recode with single", _GROUPED_AGE)),
    "sex": (str, (r"sex$",)),
    "race": (values.race, (r"race recode(?! w b)", r"race recode w b", r"race and origin recode")),
    "registry": (values.registry, (r"seer registry",)),
    "year_of_diagnosis": (values.year, (r"year of diagnosis$",)),
    "site_code": (values.topography, _TOPOGRAPHY),
    "subsite": (values.subsite, _TOPOGRAPHY[:1]),
    "histology": (values.histology, (r"histologic type icd o 3", r"icd o 3 hist behav", r"histology recode broad")),
    "in_situ": (values.in_situ, (r"behavior (code|recode)", r"icd o 3 hist behav")),
    "grade": (values.grade, (r"grade( recode)?( thru|$)", r"grade clinical", r"grade pathological")),
    "tumor_size_mm": (values.size_mm, (r"cs tumor size( \d|$)", r"tumor size summary", r"tumor size over time")),
    "hpv": (values.hpv, (r"hpv recode",)),
    "primary_surgery": (values.primary_surgery, (r"rx summ surg prim site",)),
    "node_surgery": (values.node_surgery, (r"rx summ scope reg ln sur",)),
    "sequence": (values.sequence, (r"sequence number",)),
    "os_months": (values.months, (r"survival months$",)),
    "vital_status": (str, (_STATUS,)),
    "cancer_death": (values.cancer_death, (r"seer cause specific death",)),
}
# The sixth edition comes first because it covers all of 2004 to 2015. A patient's categories come from one system.
_STAGING = (
    ("6", r"derived ajcc {} 6th"),
    ("7", r"derived ajcc {} 7th"),
    ("7", r"derived seer (combined|cmb) {}( \d|$)"),
    ("8", r"derived eod 2018 {}( recode)?( \d|$)"),
)
_CATEGORIES: dict[str, tuple[Decoder, str]] = {
    **{letter.lower(): (partial(values.category, letter), letter.lower()) for letter in "TNM"},
    "stage": (values.stage, "(stage group|stg grp)"),
}
# The same factor holds other things at other sites: for the vulva, factor 10 is the FIGO stage.
_HPV_FACTORS = {10: r"^C(0[129]|05|10)", 1: r"^C21", 12: r"^C60"}


def words_of(header: str) -> str:
    """Without case or punctuation, which R and other programs change: `Survival.months`, `survival_months`."""
    return re.sub(r"[^a-z0-9]+", " ", header.lower()).strip()


def _matches(pattern: str, header: str) -> bool:
    return bool(re.match(pattern, words_of(header)))


def is_seer_header(cell: str) -> bool:
    return any(_matches(pattern, cell) for _, patterns in [(str, (_ID,)), *_COLUMNS.values()] for pattern in patterns)


class _Export:
    """Remembers which columns were decoded, so that the others can be passed on as they are."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self.cells = cells
        self.used: set[str] = set()

    def find(self, *patterns: str) -> list[pl.Series]:
        return [column for pattern in patterns for column in self.cells if _matches(pattern, column.name)]

    def decode(self, decoder: Decoder, *patterns: str) -> pl.Series | None:
        decoded = []
        for column in self.find(*patterns):
            self.used.add(column.name)
            folded = {cell: " ".join(cell.lower().split()) for cell in column.drop_nulls().unique()}
            meanings = {cell: None if values.is_not_known(key) else decoder(key) for cell, key in folded.items()}
            decoded.append(column.replace_strict(meanings, default=None, return_dtype=pl.String))
        return pl.select(pl.coalesce(decoded)).to_series() if decoded else None


def standardise(cells: pl.DataFrame, name: str) -> pl.DataFrame:
    export = _Export(cells)
    _refuse_bare_codes(export, name)
    ids = export.find(_ID)[:1]
    export.used.update(column.name for column in ids)
    # Named after the file, so that two exports without ids can be cohorts of one study.
    numbered = f"{name.partition('.')[0]}-" + pl.int_range(1, cells.height + 1, eager=True).cast(pl.String)
    decoded = {column: export.decode(decoder, *patterns) for column, (decoder, patterns) in _COLUMNS.items()}
    columns = {"patient_id": ids[0] if ids else numbered} | {k: v for k, v in decoded.items() if v is not None}
    tumors = _with_in_situ(_with_site(pl.DataFrame(columns | _staging(export)), export))
    taken = {column.casefold() for column in (*tumors.columns, "first_primary", "tumors_listed")}
    others = [
        c.alias(f"{c.name} (SEER)") if c.name.casefold() in taken else c for c in cells if c.name not in export.used
    ]
    return _earliest_tumors(tumors.hstack(others))


def _refuse_bare_codes(export: _Export, name: str) -> None:
    """SEER's 1 means alive, but a listing recoded by hand has 1 for dead; an age group's code is not an age."""
    for column in export.find(_STATUS, *([] if export.find(*_COLUMNS["age"][1][:2]) else [_GROUPED_AGE])):
        if len(codes := column.filter(column.str.contains(r"^\d+(\.0)?$"))):
            raise InputError(
                f"{name}, column '{column.name}' holds the code {codes[0]} and no label for it. Export with labels, "
                "or keep the export's .dic beside the file. If you recoded the file, give the column another header."
            )


def _staging(export: _Export) -> dict[str, pl.Series]:
    staged = pl.DataFrame({"edition": pl.repeat(None, export.cells.height, dtype=pl.String, eager=True)})
    for edition, header in _STAGING:
        decoded = {name: export.decode(decoder, header.format(word)) for name, (decoder, word) in _CATEGORIES.items()}
        if given := {name: column for name, column in decoded.items() if column is not None}:
            applies = pl.col("edition").is_null() & pl.any_horizontal(column.is_not_null() for column in given.values())
            staged = staged.with_columns(
                pl.when(applies).then(new).otherwise(pl.col(name) if name in staged.schema else None).alias(name)
                for name, new in {**given, "edition": pl.Series([edition])}.items()
            )
    return staged.to_dict() if staged.width > 1 else {}


def _with_site(tumors: pl.DataFrame, export: _Export) -> pl.DataFrame:
    if "site_code" not in tumors.schema:
        return tumors
    code, sites = pl.col("site_code"), code_table("sites")["codes"]
    words = (part.replace_strict(sites, default=None, return_dtype=pl.String) for part in (code, code.str.head(3)))
    results = [pl.col("hpv")] if "hpv" in tumors.schema else []
    for number, at_site in _HPV_FACTORS.items():
        if (factor := export.decode(values.hpv_factor, rf"cs site specific factor {number}\b")) is not None:
            results.append(pl.when(code.str.contains(at_site)).then(factor))
    tumors = tumors.with_columns(site=pl.coalesce(*words, code.str.extract(r"^C\d\d", 0), code))
    return tumors.with_columns(hpv=pl.coalesce(results)) if results else tumors


def _with_in_situ(tumors: pl.DataFrame) -> pl.DataFrame:
    if "in_situ" not in tumors.schema:
        return tumors
    in_situ = pl.col("in_situ").is_not_null()
    if "histology" in tumors.schema:
        tumors = tumors.with_columns(
            pl.col("histology") + pl.when(in_situ).then(pl.lit(" in situ")).otherwise(pl.lit(""))
        )
    recorded = pl.col("stage") if "stage" in tumors.schema else None
    return tumors.with_columns(stage=pl.when(in_situ).then(pl.lit("0")).otherwise(recorded)).drop("in_situ")


def _earliest_tumors(tumors: pl.DataFrame) -> pl.DataFrame:
    """A patient counted twice would be on both sides of a split, and would die twice in a survival curve."""
    patient = pl.col("patient_id")
    earlier = [
        pl.col(name).cast(pl.Int64, strict=False) for name in ("sequence", "year_of_diagnosis") if name in tumors
    ]
    # Follow-up runs from each diagnosis to the same last contact, so the longest belongs to the first.
    earlier += [-pl.col("os_months").cast(pl.Int64, strict=False)] if "os_months" in tumors else []
    order = tumors.select(pl.arg_sort_by([*earlier, pl.int_range(pl.len())], nulls_last=True)).to_series()
    ids = tumors["patient_id"].gather(order)
    kept = order.filter(ids.is_first_distinct() | ids.is_null()).sort()
    if len(kept) < tumors.height:
        tumors = tumors.with_columns(tumors_listed=pl.len().over(patient).cast(pl.String))
    if "sequence" in tumors:
        first = pl.col("sequence").eq("1").replace_strict({True: "yes", False: "no"}, default=None)
        tumors = tumors.with_columns(first_primary=first).drop("sequence")
    return tumors[kept]
