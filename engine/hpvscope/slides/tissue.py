"""Telling tissue from glass, ink, blood and blur, by color and texture alone."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from hpvscope.slides.sources.base import Pixels

Flags = NDArray[np.bool_]

# Sizes below are in pixels of 2 µm: BINNING pixels a side of the 0.5 µm input.
BINNING = 4
CONTEXT_PX = 128  # of the input, on each side
FOCUS_SQUARE_PX = 128  # of the input

GLASS_GRAY = 240
_MAX_TISSUE_GRAY = 220  # the OP-TIL rule
_MIN_FRAGMENT_PX = 16  # its 1,000 pixels of 0.25 µm
# Sharp H&E from six sources measures above 0.33; blurred by a Gaussian of 1 µm it measures about 0.22.
_MIN_SHARPNESS = 0.26
_NOISE_GRAY = 2.0


class Artifact(IntEnum):
    NONE = 0
    BLUR = 1
    INK = 2
    BLOOD = 3


@dataclass(frozen=True)
class TissueMap:
    """At 2 µm a pixel."""

    tissue: Flags  # without artifacts
    artifact: Pixels  # Artifact codes
    may_hold_cells: Flags  # tissue and the pale gaps in it, where a lone nucleus is too small to count as tissue


@dataclass(frozen=True)
class Colors:
    """Channels as signed numbers, after glass is brightened to a neutral GLASS_GRAY."""

    red: NDArray[np.int16]
    green: NDArray[np.int16]
    blue: NDArray[np.int16]
    gray: Pixels

    @classmethod
    def of(cls, rgb: Pixels, glass: tuple[float, float, float]) -> "Colors":
        balanced = cv2.transform(rgb, np.diag(np.maximum(1.0, GLASS_GRAY / np.array(glass))))
        red, green, blue = (channel.astype(np.int16) for channel in cv2.split(balanced))
        return cls(red, green, blue, np.asarray(cv2.cvtColor(balanced, cv2.COLOR_RGB2GRAY)))

    @property
    def brightest(self) -> NDArray[np.int16]:
        return np.maximum(np.maximum(self.red, self.green), self.blue)

    @property
    def chroma(self) -> NDArray[np.int16]:
        return self.brightest - np.minimum(np.minimum(self.red, self.green), self.blue)

    def stained(self) -> Flags:
        """Both dyes absorb green most. Dust, shadows and the coverslip's edge are gray."""
        tint = self.red + self.blue - 2 * self.green
        return ((self.gray <= _MAX_TISSUE_GRAY) & (tint >= 8)) | ((self.gray <= GLASS_GRAY - 8) & (tint >= 24))

    def green_or_blue_ink(self) -> Flags:
        """Neither dye lets more green through than red."""
        red, green, blue = self.red, self.green, self.blue
        green_ink = (green > red + 20) & (10 * green > 14 * red)
        blue_ink = (blue > red + 60) & (2 * blue > 5 * red) & (10 * green > 9 * red)
        pale_blue_ink = (blue > red + 80) & (10 * green > 12 * red)
        return green_ink | blue_ink | pale_blue_ink

    def green_specks(self) -> Flags:
        """Of the ink that marks a surgical margin."""
        return (self.green > self.red + 20) & (10 * self.green > 8 * self.blue)

    def black_ink(self) -> Flags:
        return (self.brightest < 70) & (self.chroma < 28)

    def blood(self) -> Flags:
        """Red cells and red ink are red; eosin lets more blue through and is pink."""
        red, green, blue = self.red, self.green, self.blue
        return (red > green + 80) & (red > 2 * green) & (10 * red > 18 * blue)


def find_tissue(rgb: Pixels, glass: tuple[float, float, float] = (GLASS_GRAY,) * 3) -> TissueMap:
    """Map the middle of an image at 0.5 µm/px: whole focus squares, inside a border of CONTEXT_PX."""
    colors = Colors.of(shrink(rgb, BINNING), glass)
    unscanned = _wide(colors.brightest <= 2, 5)  # some scanners leave it black
    black = colors.black_ink() & ~unscanned
    # A nucleus can be as dark as ink but not as wide, so dark specks count only near a wide blot.
    ink = _wide(_closed(colors.green_or_blue_ink(), 3), 7) | (black & _grown(_wide(black, 11), 31))
    ink = _grown(ink, 9)
    stained = colors.stained() & ~ink
    tissue = _without_fragments(_closed(stained, 3)) & ~ink
    # Nuclei inside a pool of blood are circulating cells, not infiltrating ones.
    blood = _closed(_grown(_wide(_closed(colors.blood(), 3), 9), 3), 15) & tissue

    inner = (slice(CONTEXT_PX // BINNING, -CONTEXT_PX // BINNING),) * 2
    blurred = _blurred(rgb, tissue[inner])
    artifact = np.zeros(blurred.shape, np.uint8)
    artifact[blurred & tissue[inner]] = Artifact.BLUR
    artifact[blood[inner]] = Artifact.BLOOD
    artifact[ink[inner]] = Artifact.INK
    clean = (artifact == Artifact.NONE) & ~blurred
    near_tissue = _grown(stained, 5) & _grown(tissue, 21) & ~_grown(colors.green_specks(), 3)
    return TissueMap(tissue[inner] & clean, artifact, near_tissue[inner] & clean)


def shrink(image: Pixels, factor: int) -> Pixels:
    """Average squares of `factor` pixels, a power of two. Halving is OpenCV's fast path."""
    for _ in range(factor.bit_length() - 1):
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return image


def _blurred(rgb: Pixels, tissue: Flags) -> Flags:
    """Squares with little detail at 1 µm beside their detail at 4 µm. The ratio does not depend on the stain."""
    gray = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
    side = FOCUS_SQUARE_PX // BINNING
    squares = tissue.shape[1] // side, tissue.shape[0] // side
    fine_gray = shrink(gray, 2)
    details = []
    for factor, image in ((2, fine_gray), (8, shrink(fine_gray, 4))):
        border = CONTEXT_PX // factor
        edges = cv2.Laplacian(image, cv2.CV_32F)[border:-border, border:-border]
        details.append(cv2.resize(np.abs(edges), squares, interpolation=cv2.INTER_AREA))
    share = cv2.resize(tissue.astype(np.float32), squares, interpolation=cv2.INTER_AREA)
    blurred = (details[0] < np.hypot(_MIN_SHARPNESS * details[1], _NOISE_GRAY * share)) & (share > 0)
    return np.asarray(blurred.repeat(side, axis=0).repeat(side, axis=1))


def _morph(flags: Flags, operation: int, width: int) -> Flags:
    square = np.ones((width, width), np.uint8)
    return np.asarray(cv2.morphologyEx(flags.view(np.uint8), operation, square)).view(np.bool_)


def _wide(flags: Flags, width: int) -> Flags:
    return _morph(flags, cv2.MORPH_OPEN, width)


def _closed(flags: Flags, width: int) -> Flags:
    return _morph(flags, cv2.MORPH_CLOSE, width)


def _grown(flags: Flags, width: int) -> Flags:
    return _morph(flags, cv2.MORPH_DILATE, width)


def _without_fragments(flags: Flags) -> Flags:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(flags.view(np.uint8), connectivity=8)
    return np.asarray((stats[:, cv2.CC_STAT_AREA] >= _MIN_FRAGMENT_PX).take(np.asarray(labels, np.intp)) & flags)
