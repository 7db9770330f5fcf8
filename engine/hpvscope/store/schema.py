"""The tables that every results.duckdb has. Stages may add their own."""

from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT_VERSION = 1

_PATIENT = "cohort VARCHAR, patient_id VARCHAR"

TABLES = {
    "meta": "format_version INTEGER, build_id VARCHAR, name VARCHAR, simulated BOOLEAN, description VARCHAR, "
    "inputs JSON, complete BOOLEAN",
    "cohorts": "cohort VARCHAR, role VARCHAR",
    "variables": "name VARCHAR, label VARCHAR, kind VARCHAR, source VARCHAR, unit VARCHAR, levels VARCHAR[], "
    "aliases VARCHAR[], note VARCHAR, modeled BOOLEAN, cutoffs DOUBLE[], tiers VARCHAR[]",
    "endpoints": "cohort VARCHAR, name VARCHAR, label VARCHAR, origin VARCHAR, definition VARCHAR",
    "notices": f"{_PATIENT}, file VARCHAR, row BIGINT, kind VARCHAR, message VARCHAR",
    "slides": f"{_PATIENT}, slide_id VARCHAR, name VARCHAR, path VARCHAR, status VARCHAR, reason VARCHAR, "
    "specimen VARCHAR, timing VARCHAR, mpp DOUBLE, outline VARCHAR, products JSON",
    "patch_scores": f"{_PATIENT}, slide_id VARCHAR, x_px INTEGER, y_px INTEGER, size_px INTEGER, logit FLOAT",
    "til_features": f"{_PATIENT}, feature VARCHAR, value DOUBLE",
    "markers": f"{_PATIENT}, marker VARCHAR, value DOUBLE, basis VARCHAR, tier VARCHAR, reason VARCHAR, flag VARCHAR",
    "models": "name VARCHAR, status VARCHAR, reason VARCHAR, details JSON",
    "mtl_predictions": f"{_PATIENT}, grouping VARCHAR, task VARCHAR, survival_5y DOUBLE, basis VARCHAR",
    "mtl_task_relations": "grouping VARCHAR, task_a VARCHAR, task_b VARCHAR, correlation DOUBLE",
    "runs": "run_id VARCHAR, started TIMESTAMP, seconds DOUBLE, device VARCHAR, versions JSON, settings JSON, "
    "files JSON",
}

MARKER_DETAILS = ("basis", "tier", "reason", "flag")


@dataclass(frozen=True)
class ModelRecord:
    """What became of one model. `details` holds its population, counts and settings, as JSON values."""

    name: str
    status: Literal["fitted", "imported", "not fitted"]
    reason: str = ""
    details: dict[str, Any] = field(default_factory=dict)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    """For the few statements that take no parameters: ATTACH and views."""
    return "'" + str(text).replace("'", "''") + "'"
