"""Where a slide's products are stored. Each is named by exactly what it depends on, so no change redoes more."""

from dataclasses import astuple, dataclass
from pathlib import Path

from hpvscope.errors import InputError
from hpvscope.nets.identity import encoder_identity, weights_digest
from hpvscope.pipeline.digests import digest, file_digest
from hpvscope.slides.formats import fingerprint
from hpvscope.slides.settings import SlideSettings
from hpvscope.til.settings import TileSettings

# Raise it when the same slide, models and settings give other products. A release alone does not redo hours of work.
METHOD_VERSION = 2


@dataclass(frozen=True)
class SlideTask:
    path: Path
    cache: Path
    settings: SlideSettings
    tiles: TileSettings
    mpp: float | None = None
    annotation: Path | None = None


@dataclass(frozen=True)
class SlideFiles:
    cells: Path
    tissue: Path
    tumor: Path
    quality: Path
    patches: Path
    tiles: Path
    summary: Path

    @property
    def fingerprint(self) -> str:
        return self.summary.parent.name

    def paths(self) -> tuple[Path, ...]:
        return astuple(self)

    def complete(self) -> bool:
        return all(path.is_file() for path in self.paths())


def slide_files(task: SlideTask) -> SlideFiles:
    settings, content = task.settings, fingerprint(task.path)
    scan = _key(METHOD_VERSION, content, task.mpp and float(task.mpp))
    cells = _key(scan, settings.stain, weights_digest("cells", settings.cell_model))
    tumor = _key(scan, _tumor_source(task))
    patches = _key(tumor, settings.stain, encoder_identity(settings.encoder), settings.patch_um)
    tiles = _key(cells, tumor, task.tiles)
    folder = task.cache / content
    return SlideFiles(
        cells=folder / f"cells-{cells}.parquet",
        tissue=folder / f"tissue-{scan}.png",
        tumor=folder / f"tumor-{tumor}.png",
        quality=folder / f"quality-{scan}.png",
        patches=folder / f"patches-{patches}.parquet",
        tiles=folder / f"tiles-{tiles}.parquet",
        summary=folder / f"summary-{_key(patches, tiles, settings.min_focus)}.json",
    )


def _tumor_source(task: SlideTask) -> tuple[object, ...]:
    if task.annotation is None:
        return "network", task.settings.stain, weights_digest("tumor", task.settings.tumor_model)
    try:
        return "outlines", file_digest(task.annotation), task.settings.tumor_classes
    except OSError as error:
        raise InputError(f"{task.annotation} cannot be read ({error.strerror}). Check the path.") from error


def _key(*parts: object) -> str:
    return digest(*parts, versioned=False)
