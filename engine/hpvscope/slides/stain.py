"""Macenko stain normalization, in the variant that OP-TIL uses."""

from dataclasses import dataclass

import cv2
import numpy as np

from hpvscope.slides.sources.base import Pixels

_LIGHT = 240
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / _LIGHT)
_MIN_DENSITY = 0.15
_MIN_PIXELS = 100
_REFERENCE_STAINS = np.array([[0.5626, 0.2159], [0.7201, 0.8012], [0.4062, 0.5581]])
_REFERENCE_STRENGTH = np.array([1.9705, 1.0308])


@dataclass(frozen=True)
class StainMap:
    """Takes optical densities in one slide's stains to those in the reference stains."""

    matrix: np.ndarray

    def apply(self, rgb: Pixels) -> Pixels:
        exponent = cv2.transform(cv2.LUT(rgb, _DENSITY), -self.matrix)
        return np.asarray(cv2.convertScaleAbs(cv2.exp(np.minimum(exponent, 1, out=exponent)), alpha=_LIGHT))


def fit_macenko(rgb: Pixels) -> StainMap | None:
    """None if there is too little stain, or only one color, to tell two stains apart."""
    density = _DENSITY[rgb.reshape(-1, 3)].astype(np.float64)
    stained = density[(density >= _MIN_DENSITY).all(axis=1)]
    if len(stained) < _MIN_PIXELS:
        return None
    variances, axes = np.linalg.eigh(np.cov(stained.T))
    if variances[1] <= 1e-10:
        return None
    plane = axes[:, [2, 1]] * [np.sign(axes[:, 2].sum()) or 1, 1]
    along, across = (stained @ plane).T
    angles = np.percentile(np.arctan2(across, along), [1, 99])
    stains = plane @ np.array([np.cos(angles), np.sin(angles)])
    unmix = np.linalg.pinv(stains[:, np.argsort(-stains[0])])  # hematoxylin absorbs more red
    strength = np.percentile(density @ unmix.T, 99, axis=0)
    if (strength <= 0).any():
        return None
    return StainMap(_REFERENCE_STAINS @ (unmix * (_REFERENCE_STRENGTH / strength)[:, None]))


def macenko(rgb: Pixels) -> tuple[Pixels, bool]:
    """One image normalized by its own stains, and whether that was possible; if not, it is unchanged."""
    stain_map = fit_macenko(rgb)
    return (rgb, False) if stain_map is None else (stain_map.apply(rgb), True)
