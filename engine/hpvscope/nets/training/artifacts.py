"""Drawn glass, pen ink and blood, laid over training crops so that the networks learn to find nothing there."""

from functools import cache

import cv2
import numpy as np

_SIZE_PX = 256
_DRAWN_MPP = 0.5
_INKS = np.array([(20, 20, 25), (25, 50, 150), (15, 115, 85), (30, 130, 170), (190, 35, 45), (60, 40, 110)], float)


def clouds(size_px: int, grain_px: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a spread of about one."""
    knots = max(2, round(size_px / grain_px))
    noise = rng.standard_normal((knots, knots), dtype=np.float32)
    return cv2.resize(noise, (size_px, size_px), interpolation=cv2.INTER_CUBIC)


def _to_image(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.clip(values + rng.normal(0, rng.uniform(0, 4), values.shape), 0, 255).astype(np.uint8)


def draw_glass(mpp: float, rng: np.random.Generator) -> np.ndarray:
    shade = rng.uniform(215, 255) + rng.normal(0, 3, 3)
    return _to_image(shade + rng.uniform(0, 4) * clouds(_SIZE_PX, 30 / mpp, rng)[..., None], rng)


def draw_ink(mpp: float, rng: np.random.Generator) -> np.ndarray:
    """From a solid stroke to scattered droplets, which are as large and as dark as lymphocytes."""
    color = _INKS[rng.integers(len(_INKS))] + rng.normal(0, 12, 3)
    texture = clouds(_SIZE_PX, rng.uniform(3, 14) / mpp, rng) + 0.6 * clouds(_SIZE_PX, 40 / mpp, rng)
    cover = np.clip((texture + rng.uniform(-1.5, 3)) * rng.uniform(0.3, 3), 0, rng.uniform(0.7, 1))[..., None]
    return _to_image(cover * color + (1 - cover) * draw_glass(mpp, rng), rng)


def draw_blood(mpp: float, rng: np.random.Generator) -> np.ndarray:
    plasma = 245 - rng.uniform(0, 1) * np.array([15, 75, 50])
    color = np.array([rng.uniform(165, 235), rng.uniform(35, 105), rng.uniform(55, 125)])
    image = np.full((_SIZE_PX, _SIZE_PX, 3), plasma, np.uint8)
    for _ in range(round((_SIZE_PX * mpp / 6) ** 2 * rng.uniform(0.15, 2))):
        x, y = rng.uniform(0, _SIZE_PX, 2)
        axes, angle = rng.uniform([5, 3], [7.5, 7]) / mpp, rng.uniform(0, 180)
        shade = color * rng.uniform(0.85, 1.1)
        for scale, paint in ((1, shade * 0.88), (0.8, shade), (0.35, shade + rng.uniform(0, 0.5) * (plasma - shade))):
            cv2.ellipse(image, ((x, y), tuple(axes * scale), angle), paint.tolist(), -1, cv2.LINE_AA)
    return _to_image(cv2.GaussianBlur(image, (0, 0), rng.uniform(0.2, 0.5) / mpp), rng)


@cache
def _textures(mpp: float) -> list[np.ndarray]:
    """Drawn finely and then reduced, as a slide is: drawn at 1 µm, red cells come out swollen."""
    rng = np.random.default_rng(0)
    drawn = (draw(_DRAWN_MPP, rng) for draw in (draw_glass, draw_ink, draw_ink, draw_blood, draw_blood) * 24)
    side = round(_SIZE_PX * _DRAWN_MPP / mpp)
    fill = ((0, _SIZE_PX - side), (0, _SIZE_PX - side), (0, 0))
    return [np.pad(cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA), fill, "symmetric") for rgb in drawn]


def overlay(rgb: np.ndarray, texture: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A random blot of `texture` over a square crop, and where it lies."""
    size_px = len(rgb)
    top, left = rng.integers(0, len(texture) - size_px + 1, 2)
    cover = np.clip(12 * (clouds(size_px, size_px / 3, rng) - rng.uniform(-0.6, 0.8)), 0, 1)
    blot = np.ascontiguousarray(texture[top : top + size_px, left : left + size_px])
    return cv2.blendLinear(blot, rgb, cover, 1 - cover), cover > 0.5


def add_artifact(rgb: np.ndarray, mpp: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    textures = _textures(mpp)
    return overlay(rgb, textures[rng.integers(len(textures))], rng)
