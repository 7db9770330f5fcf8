"""Where the tumor nests and the cells of a simulated section lie. Lengths are in pixels of the slide."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from hpvscope.demo.patients import Histology

MPP = 0.5
WIDTH_PX, HEIGHT_PX = 2048, 1024
_COARSE = 4  # smooth maps are made at a quarter of the size


@dataclass(frozen=True)
class Section:
    tissue: np.ndarray  # above 0 inside the section
    nests: np.ndarray  # above 0 inside tumor, and highest in the middle of a nest
    tumor_xy: np.ndarray
    stromal_xy: np.ndarray
    lymphocyte_xy: np.ndarray
    pearls: np.ndarray  # x, y and radius of keratin pearls


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale_px: float) -> np.ndarray:
    """Random hills about `scale_px` apart, with an SD near 1."""
    knots = rng.standard_normal((int(shape[0] / scale_px) + 2, int(shape[1] / scale_px) + 2), dtype=np.float32)
    return cv2.resize(knots, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def values_at(field: np.ndarray, xy: np.ndarray) -> np.ndarray:
    column, row = np.clip(xy, 0, (WIDTH_PX - 1, HEIGHT_PX - 1)).astype(int).T
    return np.asarray(field[row, column])


def lay_out(histology: Histology, rng: np.random.Generator) -> Section:
    tissue, nests = _regions(rng)
    lymphocytes = _lymphocytes(histology.infiltration, tissue, nests, rng)
    middles = _scatter(260, rng)
    middles = middles[(values_at(nests, middles) > 0.5) & (rng.random(len(middles)) < 0.7 - histology.basaloid)]
    pearls = np.column_stack([middles, rng.uniform(28, 55, len(middles))])
    tumor = _scatter(34 - 9 * histology.basaloid, rng)
    tumor = tumor[(values_at(nests, tumor) > 0.04) & (values_at(tissue, tumor) > 0.02)]
    for x, y, radius in pearls:
        tumor = tumor[np.hypot(*(tumor - (x, y)).T) > radius + 6]
    stromal = _scatter(38, rng)
    in_stroma = (values_at(nests, stromal) < -0.06) & (values_at(tissue, stromal) > 0.02)
    stromal = stromal[in_stroma & (rng.random(len(stromal)) < 0.6)]
    nearest = KDTree(lymphocytes)
    tumor, stromal = (xy[nearest.query(xy)[0] > 14] for xy in (tumor, stromal))
    return Section(tissue, nests, tumor, stromal, lymphocytes, pearls)


def _regions(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shape = (HEIGHT_PX // _COARSE, WIDTH_PX // _COARSE)
    y, x = np.meshgrid(*(np.linspace(-1, 1, size, dtype=np.float32) for size in shape), indexing="ij")
    tissue = 0.95 - (x**4 + y**4) ** 0.25 + 0.018 * smooth_noise(rng, shape, 40) + 0.004 * smooth_noise(rng, shape, 6)
    nests = smooth_noise(rng, shape, 80) + 0.25 * smooth_noise(rng, shape, 22)
    nests -= np.quantile(nests[tissue > 0], 1 - rng.uniform(0.6, 0.72))
    return cv2.resize(tissue, (WIDTH_PX, HEIGHT_PX)), cv2.resize(nests, (WIDTH_PX, HEIGHT_PX))


def _scatter(spacing_px: float, rng: np.random.Generator, jitter: float = 0.17) -> np.ndarray:
    """A shaken honeycomb, so that points keep their distance as cells do."""
    x, y = np.meshgrid(np.arange(0.0, WIDTH_PX, spacing_px), np.arange(0, HEIGHT_PX, spacing_px * 0.87))
    x[1::2] += spacing_px / 2
    xy = np.column_stack([x.ravel(), y.ravel()])
    return xy + rng.normal(0, jitter * spacing_px, xy.shape)


def _lymphocytes(infiltration: float, tissue: np.ndarray, nests: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Their number varies at random; infiltration sets how they are spread."""
    total = int(430 * np.exp(0.12 * infiltration + rng.normal(0, 0.2)))
    clusters = int(np.clip(round(22 + 10 * infiltration), 2, 60))
    centers = _scatter(140, rng, jitter=0.12)
    centers = centers[values_at(tissue, centers) > 0.05]
    prefers_tumor = np.sign(values_at(nests, centers)) * infiltration + rng.gumbel(size=len(centers))
    centers = centers[np.argsort(-prefers_tumor)[:clusters]]
    places = _scatter(15, rng, jitter=0.11)
    places = places[values_at(tissue, places) > 0.02]
    distance = KDTree(centers).query(places)[0] * rng.uniform(0.75, 1.3, len(places))
    distance[rng.choice(len(places), 25, replace=False)] = 0  # a few strays
    return np.asarray(places[np.argsort(distance)[:total]])
