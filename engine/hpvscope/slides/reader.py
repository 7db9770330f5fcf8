"""Opening a slide and reading any region of it at any scale."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from hpvscope.errors import InputError
from hpvscope.slides.formats import IMAGE_SUFFIXES, SIMULATED_MARK, SLIDE_SUFFIXES, fingerprint
from hpvscope.slides.sources.base import CONVERT_ADVICE, Level, Pixels, Source, Unsupported

__all__ = ["SLIDE_SUFFIXES", "Slide", "fingerprint", "open_slide"]

# The networks were trained on pixels as scanners store them, so color profiles are never applied.
ICC_POLICY = "not applied"
PLAUSIBLE_MPP = (0.05, 40.0)
_MAX_PIXEL_ASPECT = 1.02
_MAX_DECODED_PX = 25_000_000

# tifffile logs what is wrong with a damaged file; the refusal says it in plain words.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Slide:
    """Coordinates are pixels of the full resolution. `mpp` is None when unknown, and `mpp_problem` says why."""

    def __init__(self, path: Path, source: Source, mpp: float | None) -> None:
        self.path = path
        self._source = source
        self.reader = source.name
        self.width_px, self.height_px = source.levels[0].width_px, source.levels[0].height_px
        self.simulated = SIMULATED_MARK in source.description
        self.fluorescence = source.fluorescence
        self.has_icc_profile = source.has_icc_profile
        self.scan_origin_px = source.scan_origin_px
        self.mpp_problem = None if mpp is not None else _mpp_problem(source.stated_mpp)
        self.mpp, self.mpp_source = mpp, "missing" if mpp is None else "override"
        if mpp is None and source.stated_mpp and not self.mpp_problem:
            self.mpp, self.mpp_source = sum(source.stated_mpp) / 2, "file"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    def read(self, x_px: float, y_px: float, width_px: float, height_px: float, downsample: float = 1.0) -> Pixels:
        """RGB pixels of a region, round(size / downsample) a side, white beyond the edges. Thread-safe."""
        width, height = max(1, round(width_px / downsample)), max(1, round(height_px / downsample))
        return self._resample(x_px, y_px, width, height, downsample)

    def thumbnail(self, max_side_px: int) -> Pixels:
        downsample = max(1.0, max(self.width_px, self.height_px) / max_side_px)
        return self.read(0, 0, self.width_px, self.height_px, downsample)

    def native_downsample(self, wanted: float, tolerance: float) -> float:
        """The nearest downsample that needs no interpolation, if one is within `tolerance`; else `wanted`."""
        level, binning = self._plan(wanted * (1 + tolerance))
        native = level.downsample * binning
        return native if abs(native / wanted - 1) <= tolerance else wanted

    def _plan(self, downsample: float) -> tuple[Level, int]:
        """The coarsest level that has enough detail, and how many of its pixels a side are averaged into one."""
        reach = downsample * (1 + 1e-6)
        usable = [level for level in self._source.levels if level.downsample <= reach] or self._source.levels[:1]
        level = max(usable, key=lambda level: (level.downsample, -level.reduction))
        return level, max(1, int(reach / level.downsample))

    def _resample(self, x_px: float, y_px: float, width: int, height: int, downsample: float) -> Pixels:
        level, binning = self._plan(downsample)
        if x_px >= self.width_px or y_px >= self.height_px:
            return np.full((height, width, 3), 255, np.uint8)
        if width * height * (downsample / level.downsample) ** 2 > _MAX_DECODED_PX and max(width, height) > 1:
            return self._resample_halves(x_px, y_px, width, height, downsample)
        step = level.downsample * binning
        x, y, scale = x_px / step, y_px / step, downsample / step
        if math.isclose(scale, 1, rel_tol=1e-6):
            return self._binned(level, binning, round(x), round(y), width, height)
        # Sampling on one slide-wide grid makes overlapping reads agree.
        left, top = math.floor(x) - 1, math.floor(y) - 1
        pixels = self._binned(level, binning, left, top, math.ceil(width * scale) + 3, math.ceil(height * scale) + 3)
        center = (scale - 1) / 2
        to_source = np.array([[scale, 0, x - left + center], [0, scale, y - top + center]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(pixels, to_source, (width, height), flags=flags))

    def _resample_halves(self, x_px: float, y_px: float, width: int, height: int, downsample: float) -> Pixels:
        """Keeps memory bounded when a wide view is asked of a slide that has no pyramid."""
        if width > height:
            half = width // 2
            parts = [(x_px, y_px, half, height), (x_px + half * downsample, y_px, width - half, height)]
        else:
            half = height // 2
            parts = [(x_px, y_px, width, half), (x_px, y_px + half * downsample, width, height - half)]
        return np.concatenate([self._resample(*part, downsample) for part in parts], axis=int(width > height))

    def _binned(self, level: Level, binning: int, x: int, y: int, width: int, height: int) -> Pixels:
        pixels = self._padded(level, x * binning, y * binning, width * binning, height * binning)
        if binning == 1:
            return pixels
        return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))

    def _padded(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, level.width_px), min(y + height, level.height_px)
        if right <= left or bottom <= top:
            return np.full((height, width, 3), 255, np.uint8)
        try:
            pixels = self._source.read(level, left, top, right - left, bottom - top)
        except MemoryError:
            raise
        except Exception as error:  # each codec raises its own kind
            place = f"x = {left * level.downsample:.0f}, y = {top * level.downsample:.0f}"
            raise InputError(f"{self.path} cannot be decoded near {place} ({error}). Copy or scan it again.") from error
        if pixels.shape[:2] == (height, width):
            return pixels
        borders = top - y, y + height - bottom, left - x, x + width - right
        return np.asarray(cv2.copyMakeBorder(pixels, *borders, cv2.BORDER_CONSTANT, value=(255, 255, 255)))


def open_slide(path: Path | str, mpp: float | None = None) -> Slide:
    """Open a slide or a plain picture. `mpp`, in µm per pixel, overrides whatever the file states."""
    path = Path(path)
    if mpp is not None and not PLAUSIBLE_MPP[0] <= mpp <= PLAUSIBLE_MPP[1]:
        raise InputError(
            f"{path}: {mpp:g} is not a plausible µm per pixel. A 40x scan has about 0.25, and a 20x scan about 0.5."
        )
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    failures = []
    for decoder in _decoders(path):
        try:
            return Slide(path, decoder(path), mpp)
        except Unsupported as refusal:
            raise InputError(f"{path} {refusal}") from refusal
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # a damaged file can raise anything inside a decoder
            failures.append(error)
    raise InputError(f"{path} {_why_unreadable(path, failures[0])}") from failures[0]


def _decoders(path: Path) -> list[Callable[[Path], Source]]:
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return [_plain]
    if suffix == ".ndpi":
        return [_ndpi]
    if suffix in (".bif", ".scn", ".mrxs", ".dcm", ".vms", ".svslide"):
        return [_openslide]
    return [_tiff, _openslide]


def _plain(path: Path) -> Source:
    from hpvscope.slides.sources.plain import PlainSource

    return PlainSource(path)


def _tiff(path: Path) -> Source:
    from hpvscope.slides.sources.tiff import TiffSource

    return TiffSource(path)


def _openslide(path: Path) -> Source:
    from hpvscope.slides.sources.openslide import OpenSlideSource

    return OpenSlideSource(path)


def _ndpi(path: Path) -> Source:
    from hpvscope.slides.sources.ndpi import open_ndpi

    return open_ndpi(path)


def _why_unreadable(path: Path, error: Exception) -> str:
    suffix = path.suffix.lower()
    if path.stat().st_size == 0:
        return "is empty. Copy it again."
    if isinstance(error, PermissionError):
        return "cannot be read. Check its permissions."
    if suffix == ".mrxs" and not path.with_suffix("").is_dir():
        return f"is only the preview of a MIRAX slide. Copy the folder {path.stem} beside it."
    if suffix in (".bif", ".scn"):
        return f"cannot be stitched ({error}), and is never read as a plain TIFF, which misplaces it. {CONVERT_ADVICE}"
    if suffix not in SLIDE_SUFFIXES + IMAGE_SUFFIXES:
        return f"is not in a format that hpvscope reads. {CONVERT_ADVICE}"
    return f"is damaged, or is not the {suffix} file that its name says ({error}). Copy or export it again."


def _mpp_problem(stated: tuple[float, float] | None) -> str | None:
    if stated is None:
        return "The file does not state its µm per pixel."
    if not all(PLAUSIBLE_MPP[0] <= value <= PLAUSIBLE_MPP[1] for value in stated):
        return f"The file states {stated[0]:g} µm per pixel, which is not a plausible scan."
    if max(stated) / min(stated) > _MAX_PIXEL_ASPECT:
        return f"The file states pixels that are not square ({stated[0]:g} x {stated[1]:g} µm)."
    return None
