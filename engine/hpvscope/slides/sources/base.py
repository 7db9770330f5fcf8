"""What every decoder offers the reader."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]

MAX_SIDE_PX = 200_000
# An image without tiles has to be decoded whole.
MAX_UNTILED_PX = 150_000_000
CONVERT_ADVICE = "Convert it to a tiled pyramid, for example with QuPath's File > Export images > OME TIFF."


class Unsupported(Exception):
    """The file is understood and refused, so no other decoder should try it. The message follows the file's name."""


@dataclass(frozen=True, eq=False)
class Level:
    """A resolution that a decoder delivers directly: stored level `index`, decoded at 1 / `reduction` of its size."""

    index: int
    width_px: int
    height_px: int
    downsample: float
    reduction: int = 1


class Source(ABC):
    """The scan alone. Labels and macro photographs, which may show a patient's name, are out of its reach."""

    name: str
    levels: list[Level]  # the first is the full resolution
    stated_mpp: tuple[float, float] | None = None
    description: str = ""
    fluorescence: bool = False
    has_icc_profile: bool = False
    scan_origin_px: tuple[int, int] = (0, 0)  # where QuPath puts its (0, 0), in formats with empty borders

    @abstractmethod
    def read(self, level: Level, x: int, y: int, width: int, height: int) -> Pixels:
        """RGB pixels of a region that lies inside the level, in the level's coordinates. Thread-safe."""

    @abstractmethod
    def close(self) -> None: ...


def stored_levels(sizes: list[tuple[int, int]]) -> list[Level]:
    full_width, full_height = sizes[0]
    levels = []
    for index, (width, height) in enumerate(sizes):
        ratio = (full_width / width + full_height / height) / 2
        whole = max(1, round(ratio))
        # Scanners divide by a whole number and round the size, so the ratio of sizes is slightly off.
        rounded = abs(full_width / whole - width) < 2 and abs(full_height / whole - height) < 2
        levels.append(Level(index, width, height, whole if rounded else ratio))
    return levels


def check_size(width_px: int, height_px: int, *, tiled: bool) -> None:
    size = f"{width_px:,} x {height_px:,} px"
    if max(width_px, height_px) > MAX_SIDE_PX:
        raise Unsupported(f"is {size}, over the limit of {MAX_SIDE_PX:,} px a side. Export the tissue in parts.")
    if not tiled and width_px * height_px > MAX_UNTILED_PX:
        raise Unsupported(f"is {size} without tiles, over the limit of {MAX_UNTILED_PX:,} pixels. {CONVERT_ADVICE}")


def on_white(image: Image.Image) -> Pixels:
    """RGB pixels, with transparent areas as glass rather than black."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
