"""Random crops that look as if another lab had stained and scanned them."""

import cv2
import numpy as np

from hpvscope.nets.training.samples import NOT_TUMOR, Sample
from hpvscope.nets.weights import GLASS

# Optical density of hematoxylin, eosin and what is left over, per RGB channel (Ruifrok and Johnston, 2001).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
_UNMIX = np.linalg.inv(STAINS)
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)


def random_crop(
    sample: Sample, size_px: int, zoom_spread: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A turned, mirrored and zoomed crop: its pixels, nuclei and mask. Beyond the image's edge is glass."""
    extent = np.array(sample.rgb.shape[1::-1], float)
    inset = np.minimum(0.35 * size_px, extent / 2)
    center = np.round(rng.uniform(inset, extent - inset)) + 0.5 * (1 - size_px % 2)
    # Resampling softens an image, so some crops keep the original pixels.
    exact = rng.random() < 0.3
    angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
    zoom = np.ones(2) if exact else np.exp(rng.uniform(-zoom_spread, zoom_spread) + rng.normal(0, 0.05, 2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * zoom * [rng.choice([-1, 1]), 1]
    affine = np.column_stack([linear, (size_px - 1) / 2 - linear @ center])

    size = (size_px, size_px)
    rgb = cv2.warpAffine(sample.rgb, affine, size, flags=cv2.INTER_LINEAR, borderValue=(GLASS,) * 3)
    mask = cv2.warpAffine(sample.mask, affine, size, flags=cv2.INTER_NEAREST, borderValue=(NOT_TUMOR,))
    nuclei = sample.nuclei.copy()
    nuclei[:, :2] = nuclei[:, :2] @ linear.T + affine[:, 2]
    nuclei[:, 3] *= zoom.prod()
    near = ((nuclei[:, :2] > -8) & (nuclei[:, :2] < size_px + 8)).all(axis=1)
    return rgb, nuclei[near], mask


def restain(
    rgb: np.ndarray, gains: np.ndarray, stains: np.ndarray = STAINS, haze: np.ndarray | None = None
) -> np.ndarray:
    """The same tissue with each stain's amount times its gain, in the hues of `stains`, under a haze in RGB density."""
    mixing = np.column_stack([(_UNMIX * gains @ stains).T, np.zeros(3) if haze is None else haze])
    light = cv2.exp(cv2.transform(cv2.LUT(rgb, _DENSITY), -mixing))
    return cv2.convertScaleAbs(light, alpha=255)


def recompress(rgb: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def random_look(rgb: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Another stain, lamp, contrast, focus and compression."""
    # Flat, not bell-shaped: under a bell, how dark a nucleus is would still hint at its class.
    depth = strength * rng.uniform(-0.5, 0.35)
    strength *= rng.uniform(0.4, 1.3)
    gains = np.exp(depth + strength * rng.normal(0, [0.18, 0.28, 0.3]))
    stains = STAINS + strength * rng.normal(0, 0.06, (3, 3))
    rgb = restain(rgb, gains, stains, strength * (rng.normal(0.01, 0.05) + rng.normal(0, 0.03, 3)))
    if rng.random() < 0.5:
        gray = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        saturation = float(np.exp(strength * rng.normal(0, 0.3)))
        contrast = float(np.exp(strength * rng.normal(0, 0.15)))
        rgb = cv2.addWeighted(rgb, saturation * contrast, gray, (1 - saturation) * contrast, 200 * (1 - contrast))
    focus = rng.random()
    if focus < 0.2:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 1.3))
    elif focus < 0.5:
        sharpening = rng.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + sharpening, cv2.GaussianBlur(rgb, (3, 3), 0), -sharpening, 0)
    return recompress(rgb, int(rng.integers(40, 95))) if rng.random() < 0.4 else rgb


def mean_density(rgb: np.ndarray) -> np.ndarray:
    """The optical density of the stained part of an image, per channel."""
    density = _DENSITY[rgb[::4, ::4]].reshape(-1, 3)
    stained = density[density[:, 1] > 0.2]
    return stained.mean(axis=0).clip(min=0.05) if len(stained) else np.full(3, 0.5)


def match_color(rgb: np.ndarray, own_density: np.ndarray, wanted_density: np.ndarray) -> np.ndarray:
    gains = np.clip(wanted_density / own_density, 0.4, 2.2)
    return cv2.LUT(rgb, np.round(255 * np.exp(-_DENSITY[:, None, None] * gains)).astype(np.uint8))
