"""The tables behind the TILs page."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from hpvscope.errors import NotEstimable
from hpvscope.pipeline.stages.base import StageInputs
from hpvscope.pipeline.stages.image_models import KEY_SCHEMA, Patient
from hpvscope.pipeline.stages.til_measures import Measured, used_tiles
from hpvscope.til import PATIENT_FEATURE_NAMES, describe_feature
from hpvscope.til.descriptions import feature_family
from hpvscope.til.embedding import tsne
from hpvscope.til.names import tile_feature_of
from hpvscope.til.risk import RiskModel

EXAMPLES = 6
_MIN_STABILITY = 0.25  # for listing a feature that the final model did not choose
_PATIENTS_A_PIECE = 250
_PLACE = ("x_px", "y_px", "size_px")


def features(measured: Mapping[Patient, Measured]) -> Iterator[pl.DataFrame]:
    patients, names = list(measured), pl.DataFrame({"feature": PATIENT_FEATURE_NAMES})
    for start in range(0, len(patients), _PATIENTS_A_PIECE):
        piece = patients[start : start + _PATIENTS_A_PIECE]
        keys = pl.DataFrame(piece, KEY_SCHEMA, orient="row").join(names, how="cross", maintain_order="left_right")
        yield keys.with_columns(value=np.concatenate([measured[patient].vector for patient in piece]))


def models(endpoints: Mapping[str, Mapping[str, Any]]) -> pl.DataFrame:
    counts = dict.fromkeys(("n", "events", "n_features", "empty_folds", "folds"), pl.Int64)
    rows = [{"marker": f"til_risk_{name}", "endpoint": name, **about} for name, about in endpoints.items()]
    schema = {"marker": pl.String, "endpoint": pl.String, **counts, "reason": pl.String}
    return pl.DataFrame([[row.get(name) for name in schema] for row in rows], schema, orient="row")


def selected_features(endpoints: Mapping[str, Mapping[str, Any]], arrays: Mapping[str, np.ndarray]) -> pl.DataFrame:
    rows = []
    for endpoint in (name for name, about in endpoints.items() if not about["reason"]):
        final, signs = RiskModel.from_arrays(arrays, f"{endpoint}/final"), arrays[f"{endpoint}/signs"]
        coefficients, stability = np.zeros(len(PATIENT_FEATURE_NAMES)), signs.sum(axis=0)
        coefficients[final.scaling.columns] = final.coefficients
        listed = np.flatnonzero((coefficients != 0) | (stability >= _MIN_STABILITY))
        for i in listed[np.lexsort((-stability[listed], -np.abs(coefficients[listed])))]:
            name, chosen = PATIENT_FEATURE_NAMES[i], bool(coefficients[i])
            agreeing = signs[int(coefficients[i] > 0), i] if chosen else signs[:, i].max()
            same_sign = agreeing / stability[i] if stability[i] else None
            words = (f"til_risk_{endpoint}", endpoint, name, describe_feature(name), feature_family(name))
            rows.append((*words, chosen, coefficients[i], stability[i], same_sign))
    text = dict.fromkeys(("marker", "endpoint", "feature", "label", "family"), pl.String)
    numbers = dict.fromkeys(("coefficient", "stability", "same_sign"), pl.Float64)
    return pl.DataFrame(rows, {**text, "chosen": pl.Boolean, **numbers}, orient="row")


def example_tiles(patient_features: Iterable[str], measured: Mapping[Patient, Measured]) -> pl.DataFrame:
    """For each feature the tiles with its lowest and its highest values, each from another patient."""
    sources = {feature: tile_feature_of(feature) for feature in patient_features}
    columns = sorted(set(sources.values()))
    rows = []
    for patient, own in measured.items() if columns else ():
        for slide in own.slides:
            tiles = used_tiles(slide, [*_PLACE, *columns])
            for column, values in zip(columns, tiles[:, len(_PLACE) :].T, strict=True):
                if not np.isnan(values).all():
                    for end, tile in (("low", np.nanargmin(values)), ("high", np.nanargmax(values))):
                        place = tiles[tile, : len(_PLACE)].astype(int).tolist()
                        rows.append((column, end, *patient, slide.slide_id, *place, values[tile]))
    schema = {"source": pl.String, "end": pl.String, **KEY_SCHEMA, "slide_id": pl.String}
    extremes = (
        pl.DataFrame(rows, {**schema, **dict.fromkeys(_PLACE, pl.Int32), "value": pl.Float64}, orient="row")
        .sort(pl.when(pl.col("end") == "low").then("value").otherwise(-pl.col("value")), maintain_order=True)
        .unique(["source", "end", *KEY_SCHEMA], keep="first", maintain_order=True)
        .with_columns(rank=pl.int_range(pl.len()).over("source", "end"))
        .filter(pl.col("rank") < EXAMPLES)
    )
    wanted = pl.DataFrame(list(sources.items()), {"feature": pl.String, "source": pl.String}, orient="row")
    return wanted.join(extremes, on="source").drop("source").sort("feature", "end", "rank")


def patient_map(inputs: StageInputs, measured: Mapping[Patient, Measured]) -> pl.DataFrame:
    x, seed = np.array([own.vector for own in measured.values()]), inputs.config.models.til.seed
    try:
        xy = inputs.fit_once("til-map", [x, seed], lambda: ({}, {"xy": tsne(x, seed)}))[1]["xy"]
    except NotEstimable:
        return pl.DataFrame(schema={**KEY_SCHEMA, "x": pl.Float32, "y": pl.Float32})
    return pl.DataFrame(list(measured), KEY_SCHEMA, orient="row").with_columns(x=xy[:, 0], y=xy[:, 1])
