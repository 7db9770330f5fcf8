"""A simulated section as H&E pixels: amounts of each stain, then the light that passes them."""

import cv2
import numpy as np

from hpvscope.demo.patients import Histology
from hpvscope.demo.tissue import Section, lay_out, smooth_noise, values_at

_ABSORBANCE = np.array([[0.65, 0.16], [0.84, 0.86], [0.38, 0.36]], np.float32)  # RGB by hematoxylin and eosin
_GLASS = 244


def paint_slide(histology: Histology, staining: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """`staining` scales hematoxylin and eosin, as laboratories differ."""
    section = lay_out(histology, rng)
    grain = smooth_noise(rng, section.nests.shape, 2.2)
    hematoxylin, eosin = _background(section, histology.basaloid, grain, rng)
    _add_pearls(section, hematoxylin, eosin, rng)
    chromatin, rims = _nuclei(section, histology.basaloid, rng)
    is_nucleus = chromatin > 0
    np.copyto(hematoxylin, (chromatin * (1 + 0.16 * grain) + rims * (1 + 0.3 * grain)), where=is_nucleus)
    np.copyto(eosin, 0.3 + 0.25 * eosin, where=is_nucleus)
    stains = cv2.merge([hematoxylin, eosin])
    stains[section.tissue < 0] = 0
    strength = np.array(staining) * rng.normal(1, 0.04, 2)
    density = cv2.transform(cv2.GaussianBlur(stains, (0, 0), 0.7), -_ABSORBANCE * strength.astype(np.float32))
    return cv2.convertScaleAbs(cv2.exp(np.minimum(density, 0)), alpha=_GLASS)


def _background(
    section: Section, basaloid: float, grain: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    shape = section.nests.shape
    mottle, waves = smooth_noise(rng, shape, 7), smooth_noise(rng, shape, 28)
    # Collagen runs around the nests, so its fibers follow their contour lines.
    fibers = np.sin(70 * section.nests + 2.2 * waves + 0.5 * mottle) + 0.45 * mottle
    eosin = np.maximum(0.42 + 0.15 * fibers + 0.06 * grain + 0.05 * waves, 0.12)
    hematoxylin = 0.07 + 0.16 * eosin
    in_tumor = section.nests > 0
    texture = 1 + 0.12 * mottle + 0.11 * grain + 0.05 * waves
    np.copyto(hematoxylin, (0.18 + 0.17 * basaloid) * texture, where=in_tumor)
    np.copyto(eosin, (0.52 - 0.16 * basaloid) * texture, where=in_tumor)
    return hematoxylin, eosin


def _add_pearls(section: Section, hematoxylin: np.ndarray, eosin: np.ndarray, rng: np.random.Generator) -> None:
    for x, y, radius in section.pearls:
        squash, angle = rng.uniform(0.75, 1), rng.uniform(0, 180)
        for ring in np.arange(radius, 2, -3.5):
            ellipse = ((x + rng.normal(0, 1), y + rng.normal(0, 1)), (2 * ring, 2 * ring * squash), angle)
            cv2.ellipse(eosin, ellipse, (rng.uniform(0.6, 1.15),), cv2.FILLED)
            cv2.ellipse(hematoxylin, ellipse, (0.12,), cv2.FILLED)


def _nuclei(section: Section, basaloid: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Hematoxylin in the chromatin, and what membranes and nucleoli add."""
    chromatin, rims = np.zeros_like(section.nests), np.zeros_like(section.nests)
    x, y = (values_at(section.nests, section.stromal_xy + step) for step in ((4, 0), (0, 4)))
    here = values_at(section.nests, section.stromal_xy)
    along_fibers = np.degrees(np.arctan2(y - here, x - here)) + 90
    kinds = (  # centers, mean length and width, hematoxylin, direction, has a nucleolus
        (section.stromal_xy, (21, 6.5), 1.0, along_fibers, False),
        (section.tumor_xy, (23 - basaloid, 17.5 - basaloid), 0.68 + 0.25 * basaloid, None, True),
        (section.lymphocyte_xy, (11, 10), 1.9, None, False),
    )
    for centers, size, darkness, direction, has_nucleolus in kinds:
        n = len(centers)
        sizes = np.array(size) * rng.normal(1, 0.12 if has_nucleolus else 0.06, (n, 1)) * rng.normal(1, 0.06, (n, 2))
        angles = rng.uniform(0, 180, n) if direction is None else direction + rng.normal(0, 10, n)
        shades = darkness * rng.normal(1, 0.12, n)
        for center, axes, angle, shade in zip(centers.tolist(), sizes.tolist(), angles, shades, strict=True):
            cv2.ellipse(chromatin, (center, axes, angle), (shade,), cv2.FILLED)
            cv2.ellipse(rims, (center, axes, angle), (0.4,), 2 if has_nucleolus else 1)
        if has_nucleolus:
            for spot in (centers + rng.normal(0, 2.2, (n, 2))).astype(int).tolist():
                cv2.circle(rims, spot, 2, (0.5,), cv2.FILLED)
    return chromatin, rims


def out_of_focus(rgb: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(rgb, (0, 0), 6)


def with_pen_mark(rgb: np.ndarray) -> np.ndarray:
    ink = np.full_like(rgb, 255)
    height, width = rgb.shape[:2]
    cv2.ellipse(ink, (width // 2, height // 2), (int(width * 0.44), int(height * 0.7)), 0, -28, 28, (40, 170, 110), 60)
    return cv2.multiply(rgb, cv2.GaussianBlur(ink, (0, 0), 3), scale=1 / 255)
