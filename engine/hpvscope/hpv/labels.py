"""The HPV status that a patient's patches are trained with."""

import polars as pl

_TESTS = ("p16", "hpv_dna", "hpv")


def training_labels(patients: pl.DataFrame) -> pl.DataFrame:
    """For each row `positive` (null if unknown or discordant) and `source`, the results behind it in words."""
    p16, dna, overall = (pl.col(n) == "positive" if n in patients.columns else pl.lit(None, pl.Boolean) for n in _TESTS)
    discordant = ((p16 != dna) | (p16 != overall) | (dna != overall)).fill_null(False)
    source = (
        pl.when(discordant)
        .then(pl.lit("discordant, left out"))
        .when(p16.is_not_null() & dna.is_not_null())
        .then(pl.lit("p16 and HPV DNA"))
        .when(p16.is_not_null())
        .then(pl.lit("p16 only"))
        .when(dna.is_not_null())
        .then(pl.lit("HPV DNA only"))
        .when(overall.is_not_null())
        .then(pl.lit("HPV status as recorded"))
        .otherwise(pl.lit("no result, left out"))
    )
    labeled = patients.with_columns(positive=pl.when(~discordant).then(pl.coalesce(p16, dna, overall)), source=source)
    return labeled.select("positive", "source")
