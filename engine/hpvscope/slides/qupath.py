"""GeoJSON that QuPath imports: tumor outlines as annotations to correct, and nuclei as detections."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from hpvscope.files import atomic_path

# QuPath's own classes and colors.
_CLASSES = {
    "tumor": {"name": "Tumor", "color": [200, 0, 0]},
    "lymphocyte": {"name": "Immune cells", "color": [160, 90, 160]},
    "other": {"name": "Other", "color": [255, 200, 0]},
}
_ANGLES = np.arange(9) % 8 * np.pi / 4
_UNIT_OCTAGON = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / (2 * np.sqrt(2)) ** 0.5  # of area 1
_CELL = (
    '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[' + ",".join(["[%.1f,%.1f]"] * 9) + "]]},"
    '"properties":{"objectType":"detection","classification":%s,"measurements":{"Area µm^2":%.1f}}}'
)


def write_geojson(
    path: Path,
    outlines: shapely.Geometry | None = None,
    cells: pa.Table | None = None,
    mpp: float = 0.5,
    origin_px: tuple[int, int] = (0, 0),
) -> None:
    """Each nucleus is an octagon of its area, which takes the slide's `mpp`. `origin_px` is `Slide.scan_origin_px`."""
    features = chain(
        () if outlines is None else _outlines(outlines, origin_px),
        () if cells is None else _cells(cells, mpp, origin_px),
    )
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        file.writelines((",\n" if index else "\n") + feature for index, feature in enumerate(features))
        file.write("\n]}\n")


def _outlines(region: shapely.Geometry, origin_px: tuple[int, int]) -> Iterator[str]:
    properties = json.dumps({"objectType": "annotation", "classification": _CLASSES["tumor"]})
    for polygon in shapely.get_parts(shapely.transform(region, lambda xy: np.round(xy - origin_px, 2))):
        yield f'{{"type":"Feature","geometry":{shapely.to_geojson(polygon)},"properties":{properties}}}'


def _cells(cells: pa.Table, mpp: float, origin_px: tuple[int, int]) -> Iterator[str]:
    classes = {label: json.dumps(each, separators=(",", ":")) for label, each in _CLASSES.items()}
    for batch in cells.to_batches(max_chunksize=20_000):
        # QuPath measures from the corner of the first pixel, not from its center.
        centers = np.column_stack([batch["x"], batch["y"]]).astype(float) + 0.5 - origin_px
        areas_um2 = np.asarray(batch["area_um2"])
        corners = centers[:, None] + _UNIT_OCTAGON * (np.sqrt(areas_um2) / mpp)[:, None, None]
        rows = zip(corners.reshape(-1, 18).tolist(), batch["label"].to_pylist(), areas_um2.tolist(), strict=True)
        for ring, label, area_um2 in rows:
            yield _CELL % (*ring, classes[label], area_um2)
