"""A pathologist's outlines, from QuPath GeoJSON or ASAP XML."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from lxml import etree

from hpvscope.errors import InputError
from hpvscope.slides.masks import polygons_of
from hpvscope.slides.reader import Slide

MAX_BYTES = 256 << 20
# What following a file's structure raises where that structure is not as expected.
_MALFORMED = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    SyntaxError,
    shapely.GEOSException,
)
_MAX_COORDINATE_PX = 1e7
_TUMOR_WORD = re.compile(r"tumou?r|carcinoma|cancer|malignant|metastas[ie]s|\b(op|o|hn)?scc\b")
_NOT_TUMOR_WORD = re.compile(
    r"\b(non|not?|peri)\W*(tumou?r|carcinoma|cancer|malignant|metasta)|\bfree\b|stroma|necro|normal|benign|\bbed\b"
    r"|margin|lymphocyt|immune|exclu|ignore"
)
_AUTOMATIC_NAME = re.compile(r"annotation \d+", re.IGNORECASE)
_REGION_OF_INTEREST = "region*"  # QuPath's class for a box that says nothing of its contents


@dataclass(frozen=True)
class Annotation:
    """In full-resolution pixels. `label` is its class or group."""

    label: str | None
    geometry: shapely.Geometry
    is_detection: bool = False  # found by software, not drawn
    name: str | None = None


def read_annotations(path: Path) -> list[Annotation]:
    is_asap = path.suffix.lower() == ".xml"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB. Export the annotations without cells.")
        data = path.read_bytes()
        return list(_asap(data) if is_asap else _geojson(json.loads(data)))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        kind, remedy = ("ASAP XML", "Save it again in ASAP") if is_asap else ("GeoJSON", "Export it again from QuPath")
        raise InputError(f"{path} is not valid {kind} ({cause}). {remedy}.") from error


def tumor_region(path: Path, tumor_classes: Sequence[str] | None = None) -> shapely.MultiPolygon:
    """What the file marks as tumor. Where outlines overlap the smaller decides, so necrosis drawn inside is a hole.

    Outlines without a class count only if no outline has one. A file with no objects says that there is no tumor.
    """
    annotations = read_annotations(path)
    areas = [each for each in annotations if each.geometry.area > 0 and not each.is_detection]
    areas = [each for each in areas if _fold(each.label or "") != _REGION_OF_INTEREST]
    # Some users type the class as the name. Beside real classes, a name is a note unless it names a tissue.
    names_are_classes = not any(each.label for each in areas)
    areas = [
        replace(each, label=each.label or each.name) if names_are_classes or _names_tissue(each.name) else each
        for each in areas
    ]
    if annotations and not areas:
        raise InputError(f"{path} has only points, lines or detections. Draw the tumor as annotations with an area.")
    classed = [each for each in areas if each.label]
    if not classed:
        return polygons_of(shapely.union_all([each.geometry for each in areas]))
    is_tumor = np.array([_is_tumor(each.label or "", tumor_classes) for each in classed])
    if not is_tumor.any():
        found = ", ".join(sorted({repr(each.label) for each in classed})[:12])
        raise InputError(
            f"{path} has no outline classed as tumor; it has {found}. Class them as Tumor, or list the classes "
            "that mean tumor as tumor_classes under [slides] in study.toml."
        )
    geometries = np.array([each.geometry for each in classed])
    others = shapely.STRtree(geometries[~is_tumor])
    pieces = []
    for tumor in geometries[is_tumor]:
        touching = others.geometries[others.query(tumor)]
        pieces.append(tumor.difference(shapely.union_all(touching[shapely.area(touching) < tumor.area])))
    return polygons_of(shapely.union_all(pieces))


def tumor_on_slide(path: Path, slide: Slide, tumor_classes: Sequence[str] | None) -> shapely.Geometry:
    region = tumor_region(path, tumor_classes)
    if path.suffix.lower() != ".xml":
        region = shapely.transform(region, lambda xy: xy + slide.scan_origin_px)
    on_slide = region.intersection(shapely.box(0, 0, slide.width_px, slide.height_px))
    if not region.is_empty and on_slide.is_empty:
        raise InputError(
            f"{path} outlines an area outside {slide.path.name}, which is {slide.width_px:,} x {slide.height_px:,} px. "
            "Check that it was drawn on this slide, and exported in full-resolution pixels."
        )
    return polygons_of(on_slide)


def _fold(label: str) -> str:
    return " ".join(label.replace("_", " ").casefold().split())


def _names_tissue(name: str | None) -> bool:
    return any(words.search(_fold(name or "")) for words in (_TUMOR_WORD, _NOT_TUMOR_WORD))


def _is_tumor(label: str, tumor_classes: Sequence[str] | None) -> bool:
    label = _fold(label)
    if tumor_classes is None:
        return bool(_TUMOR_WORD.search(label)) and not _NOT_TUMOR_WORD.search(label)
    # QuPath writes a subclass as "Tumor: Positive".
    return not {label, label.partition(":")[0].strip()}.isdisjoint(map(_fold, tumor_classes))


def _geojson(node: Any) -> Iterator[Annotation]:
    """QuPath exports a feature collection, a bare list of features, or one feature."""
    if isinstance(node, list) or node["type"] == "FeatureCollection":
        for feature in node if isinstance(node, list) else node["features"]:
            yield from _geojson(feature)
    elif node["type"] != "Feature":
        yield Annotation(None, _geometry(node))
    elif node["geometry"] is not None:
        properties = node.get("properties") or {}
        kind = str(properties.get("objectType") or properties.get("object_type") or node.get("id")).lower()
        is_detection = any(word in kind for word in ("detection", "cell", "tile"))
        name = _typed_label(properties.get("name"))
        yield Annotation(_qupath_label(properties), _geometry(node["geometry"]), is_detection, name)


def _qupath_label(properties: dict[str, Any]) -> str | None:
    label = properties.get("classification")
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", ()))
    return _typed_label(label)


def _typed_label(label: object) -> str | None:
    text = "" if label is None else str(label).strip()
    return None if text in ("", "None") or _AUTOMATIC_NAME.fullmatch(text) else text


def _geometry(node: dict[str, Any]) -> shapely.Geometry:
    match node["type"]:
        case "Polygon":
            return _area(node["coordinates"])
        case "MultiPolygon":
            return shapely.union_all([_area(rings) for rings in node["coordinates"]])
        case "GeometryCollection":
            return shapely.union_all([_geometry(part) for part in node["geometries"]])
        case "Point":
            return shapely.Point(_points([node["coordinates"]])[0])
        case "MultiPoint":
            return shapely.MultiPoint(_points(node["coordinates"]))
        case "LineString":
            return _line(node["coordinates"])
        case "MultiLineString":
            return shapely.union_all([_line(line) for line in node["coordinates"]])
    raise ValueError(f"{node['type']!r} is not a kind of geometry")


def _asap(data: bytes) -> Iterator[Annotation]:
    root = etree.fromstring(data, etree.XMLParser(resolve_entities=False))
    if root.tag != "ASAP_Annotations":
        raise ValueError(f"it starts with <{root.tag}>, not <ASAP_Annotations>")
    for element in root.iterfind("Annotations/Annotation"):
        corners = sorted(element.iterfind("Coordinates/Coordinate"), key=lambda corner: int(corner.get("Order", 0)))
        # ASAP writes numbers in the computer's locale, without grouping.
        xy = [[float(corner.attrib[axis].replace(",", ".")) for axis in "XY"] for corner in corners]
        match element.attrib["Type"].lower():
            case "polygon" | "rectangle" | "spline":
                geometry = _area([xy])
            case "dot" | "pointset":
                geometry = shapely.MultiPoint(_points(xy))
            case "measurement" | "none":
                geometry = _line(xy)
            case other:
                raise ValueError(f"line {element.sourceline} has the unknown type {other!r}")
        yield Annotation(_typed_label(element.get("PartOfGroup")), geometry, name=_typed_label(element.get("Name")))


def _points(positions: Any) -> np.ndarray:
    xy = np.array([(position[0], position[1]) for position in positions], float).reshape(len(positions), 2)
    if not (np.abs(xy) < _MAX_COORDINATE_PX).all():
        raise ValueError("a coordinate is not a position on a slide")
    return xy


def _line(positions: Any) -> shapely.LineString:
    return shapely.LineString(_points(positions) if len(positions) > 1 else None)


def _area(rings: Any) -> shapely.MultiPolygon:
    """The first ring less the others. A freehand ring may cross itself, or be a slip of the hand with no area."""
    shapes = [shapely.Polygon(xy if len(xy) >= 3 else None) for xy in map(_points, rings)]
    shell, *holes = (
        shapely.make_valid(each, method="structure", keep_collapsed=False) for each in shapes or [shapely.Polygon()]
    )
    return polygons_of(shell.difference(shapely.union_all(holes)) if holes else shell)
