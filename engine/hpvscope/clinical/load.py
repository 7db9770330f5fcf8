"""From the tables of study.toml to the patients frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from hpvscope.clinical import seer
from hpvscope.clinical.cells import CohortCells
from hpvscope.clinical.cohort import read_variables
from hpvscope.clinical.combine import stack
from hpvscope.clinical.definitions import describe
from hpvscope.clinical.join import read_cohort
from hpvscope.clinical.mapping import CohortTables
from hpvscope.clinical.notices import NOTICE_SCHEMA
from hpvscope.errors import InputError
from hpvscope.variables import Endpoint, Variable


@dataclass(frozen=True)
class ClinicalData:
    patients: pl.DataFrame
    variables: list[Variable]
    endpoints: list[Endpoint]
    notices: pl.DataFrame


def load_clinical(cohorts: Sequence[CohortTables], base: Path, *, separate_ids: bool = False) -> ClinicalData:
    """`base` is the folder that relative paths start from. A cohort without tables has no rows."""
    joined = [read_cohort(cohort, base) for cohort in cohorts if cohort.tables]
    if not separate_ids:
        _refuse_shared_ids(joined)
    return interpret(joined)


def interpret(joined: Sequence[CohortCells]) -> ClinicalData:
    endpoints = [describe(cells.mapping, name) for cells in joined for name in cells.mapping.endpoints]
    endpoint_names = sorted({endpoint.name for endpoint in endpoints})
    read = [read_variables(cells, endpoint_names) for cells in joined]
    columns, variables = stack(read, [len(cells.ids) for cells in joined])
    notices = pl.concat([pl.DataFrame(schema=NOTICE_SCHEMA), *(cells.notices.frame() for cells in joined)])
    return ClinicalData(_keys(joined).hstack(columns), variables, endpoints, notices)


def input_files(cohort: CohortTables, base: Path) -> list[Path]:
    """Every file that loading the cohort reads."""
    paths = [file.path(base) for file in cohort.tables]
    companions = [
        other for path in paths if path.is_file() and seer.is_seer(path) for other in seer.companion_files(path)
    ]
    return list(dict.fromkeys([*paths, *companions]))


def _keys(joined: Sequence[CohortCells]) -> pl.DataFrame:
    keys = [pl.select(cohort=pl.lit(cells.mapping.name), patient_id=cells.ids) for cells in joined]
    return pl.concat([pl.DataFrame(schema={"cohort": pl.String, "patient_id": pl.String}), *keys], rechunk=True)


def _refuse_shared_ids(joined: Sequence[CohortCells]) -> None:
    if len(joined) < 2:
        return
    keys = _keys(joined).with_columns(key=pl.col("patient_id").str.to_lowercase())
    shared = keys.filter(pl.col("key").is_duplicated())
    if shared.height:
        first = shared.filter(pl.col("key") == shared["key"][0])
        raise InputError(
            f"Patient '{first['patient_id'][0]}' is in the cohorts {' and '.join(first['cohort'])} (ids in more than "
            f"one cohort: {shared['key'].n_unique():,}). A model would be validated on its own training patients. "
            "Remove them from one cohort or, if the cohorts number their patients separately, put "
            "separate_patient_ids = true at the top of study.toml."
        )
