"""Writing a picture as a JPEG-tiled pyramid, as scanners do."""

from pathlib import Path

import cv2
import numpy as np
from tifffile import TiffWriter

from hpvscope.files import atomic_path
from hpvscope.slides.sources.base import Pixels

_TILE_PX = 256


def write_pyramid(path: Path, rgb: Pixels, mpp: float | None, description: str = "", quality: int = 85) -> None:
    """Levels are four times apart, down to about one tile. An `mpp` of None leaves the scale out."""
    with atomic_path(path) as partial, TiffWriter(partial, bigtiff=rgb.nbytes > 1 << 32) as tiff:
        level, downsample = rgb, 1
        while True:
            per_cm = None if mpp is None else 1e4 / (mpp * downsample)
            tiff.write(
                level,
                tile=(_TILE_PX, _TILE_PX),
                photometric="rgb",
                compression="jpeg",
                compressionargs={"level": quality},
                subfiletype=int(downsample > 1),
                resolution=None if per_cm is None else (per_cm, per_cm),
                resolutionunit="NONE" if per_cm is None else "CENTIMETER",
                description=description if downsample == 1 else None,
                metadata=None,
                maxworkers=1,
            )
            height, width = level.shape[0] // 4, level.shape[1] // 4
            if max(height, width) < _TILE_PX or min(height, width) < 16:
                return
            whole_bins = level[: height * 4, : width * 4]
            level = np.asarray(cv2.resize(whole_bins, (width, height), interpolation=cv2.INTER_AREA))
            downsample *= 4
