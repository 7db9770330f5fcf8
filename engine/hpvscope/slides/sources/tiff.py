"""TIFF slides: tiffslide parses the file; tiles are decoded here, one by one.

Decoding tiles directly lets JPEG come out at a half, a quarter or an eighth of its size for less work, and shows
missing tiles as glass.
"""

import threading
import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tiffslide
from cachetools import LRUCache, cached
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from hpvscope.slides.sources.base import (
    CONVERT_ADVICE,
    MAX_UNTILED_PX,
    Level,
    Pixels,
    Source,
    Unsupported,
    check_size,
    on_white,
    stored_levels,
)
from hpvscope.slides.sources.tiff_layout import find_scan, pyramid_pages, stated_mpp

_CACHE_BYTES, _ENTRY_BYTES = 128 << 20, 1000
_JPEG_REDUCTIONS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
# Aperio stores RGB, not YCbCr, in its JPEG tiles and says so only in the TIFF header. This marker tells the decoder.
_ADOBE_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_JPEG_END = b"\xff\xd9"


class TiffSource(Source):
    name = "tiffslide"

    def __init__(self, path: Path) -> None:
        # An open file, because tiffslide reads a name as a URL.
        self._file = path.open("rb")
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about metadata that is not used
                self._describe(tiffslide.TiffSlide(self._file), path.stat().st_size)
        except BaseException:
            self._file.close()
            raise
        self._lock = threading.Lock()
        tile_bytes = 3 * self._pages[0].chunks[0] * self._pages[0].chunks[1]
        capacity = max(_CACHE_BYTES, tile_bytes + _ENTRY_BYTES)
        tiles: LRUCache[Any, Any] = LRUCache(capacity, lambda tile: getattr(tile, "nbytes", 0) + _ENTRY_BYTES)
        self._tile = cached(tiles, condition=threading.Condition())(self._decode)

    def _describe(self, slide: tiffslide.TiffSlide, file_bytes: int) -> None:
        tiff = slide.ts_tifffile
        first: Any = tiff.pages.first
        check_size(first.imagewidth, first.imagelength, tiled=first.is_tiled)
        if tiff.is_bif or tiff.is_scn or tiff.is_philips or first.software.startswith("MedScan"):
            raise ValueError("its tiles cannot be placed without the vendor's layout")
        scan = find_scan(tiff)
        self._pages = pyramid_pages(tiff.series[scan])
        for page in self._pages:
            _check_tiles(page, file_bytes)
        stored = stored_levels([(page.imagewidth, page.imagelength) for page in self._pages])
        self.levels = stored + [reduced for level in stored for reduced in self._reduced_levels(level)]
        self.description = first.description
        self.has_icc_profile = self._pages[0].iccprofile is not None
        self.stated_mpp = stated_mpp(slide, scan)

    def _reduced_levels(self, level: Level) -> list[Level]:
        """Sizes round down, since a partial pixel would be mixed with the tile's padding."""
        page = self._pages[level.index]
        return [
            Level(level.index, level.width_px // by, level.height_px // by, level.downsample * by, by)
            for by in (2, 4, 8)
            if _is_color_jpeg(page) and page.chunks[0] % by == page.chunks[1] % by == 0
        ]

    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        page = self._pages[level.index]
        tile_height, tile_width = (side // level.reduction for side in page.chunks[:2])
        columns = -(-page.imagewidth // page.chunks[1])
        region = np.full((height, width, 3), 255, np.uint8)
        for row in range(y // tile_height, (y + height - 1) // tile_height + 1):
            for column in range(x // tile_width, (x + width - 1) // tile_width + 1):
                tile = self._tile(level, row * columns + column)
                if tile is not None:
                    left, top = column * tile_width - x, row * tile_height - y
                    part = tile[max(0, -top) : height - top, max(0, -left) : width - left]
                    region[max(0, top) :, max(0, left) :][: part.shape[0], : part.shape[1]] = part
        return region

    def _decode(self, level: Level, index: int) -> Pixels | None:
        page = self._pages[level.index]
        if page.planarconfig == 2:
            per_plane = len(page.dataoffsets) // page.samplesperpixel
            indexes = range(index, len(page.dataoffsets), per_plane)
        else:
            indexes = range(index, index + 1)
        encoded = [self._bytes(page, each) for each in indexes]
        if not all(encoded):
            return None
        if _is_color_jpeg(page):
            return _decode_jpeg(encoded[0], page, level.reduction)
        planes = [
            page.decode(data, each, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0][0]
            for data, each in zip(encoded, indexes, strict=True)
        ]
        tile = np.concatenate(planes, axis=2)
        return on_white(Image.fromarray(tile)) if tile.shape[2] == 4 else tile

    def _bytes(self, page: Any, index: int) -> bytes:
        with self._lock:
            self._file.seek(page.dataoffsets[index])
            return self._file.read(page.databytecounts[index])

    def close(self) -> None:
        self._tile.cache_clear()
        self._file.close()


def _is_color_jpeg(page: Any) -> bool:
    whole_streams = page.compression == COMPRESSION.JPEG and page.jpegheader is None  # NDPI cuts one stream up
    return bool(whole_streams and page.planarconfig == 1 and page.samplesperpixel == 3)


def _decode_jpeg(data: bytes, page: Any, reduction: int) -> Pixels:
    marker = _ADOBE_RGB_MARKER if page.photometric == PHOTOMETRIC.RGB else b""
    tables = page.jpegtables[2:-2] if page.jpegtables else b""
    stream = np.frombuffer(data[:2] + marker + tables + data[2:], np.uint8)
    tile = cv2.imdecode(stream, _JPEG_REDUCTIONS[reduction] | cv2.IMREAD_IGNORE_ORIENTATION)
    if tile is None or _JPEG_END not in data:  # the decoder fills an unfinished tile with gray
        raise ValueError("a JPEG tile is damaged")
    return np.asarray(cv2.cvtColor(tile, cv2.COLOR_BGR2RGB))


def _check_tiles(page: Any, file_bytes: int) -> None:
    check_size(page.imagewidth, page.imagelength, tiled=page.is_tiled)
    if page.is_tiled and page.tilewidth * page.tilelength > MAX_UNTILED_PX:
        raise Unsupported(f"has tiles of over {MAX_UNTILED_PX:,} pixels. {CONVERT_ADVICE}")
    ends = np.add(page.dataoffsets, page.databytecounts, dtype=np.float64)
    if len(ends) < np.prod(page.chunked) or ends.max() > file_bytes:
        raise Unsupported("is cut short, as after an interrupted copy. Copy it again.")
