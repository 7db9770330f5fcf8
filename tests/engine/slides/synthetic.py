"""Drawn tissue whose nuclei are known, and rule-based stand-ins for the networks that find exactly those."""

import cv2
import numpy as np

from hpvscope.nets.cells import Cells
from hpvscope.slides.networks import Networks

GLASS, STROMA, TUMOR, NUCLEUS = (243, 243, 243), (230, 160, 200), (170, 110, 190), (60, 25, 110)


def draw_slide(width, height, tissue=None, tumor=None, seed=0):
    """At 0.5 µm/px; `tissue` and `tumor` are (left, top, right, bottom). Returns pixels and nucleus centers."""
    rng = np.random.default_rng(seed)
    left, top, right, bottom = tissue or (0, 0, width, height)
    rgb = np.full((height, width, 3), GLASS, np.uint8)
    rgb[top:bottom, left:right] = STROMA
    if tumor:
        rgb[tumor[1] : tumor[3], tumor[0] : tumor[2]] = TUMOR
    grid = np.stack(np.meshgrid(np.arange(left + 16, right - 16, 31), np.arange(top + 16, bottom - 16, 31)), -1)
    centers = grid.reshape(-1, 2) + rng.integers(-7, 8, (grid.size // 2, 2))
    for x, y in centers.tolist():
        cv2.circle(rgb, (x, y), 5, NUCLEUS, -1)
    grain = rng.integers(0, 12, (height // 2 + 1, width // 2 + 1, 1), np.uint8).repeat(2, 0).repeat(2, 1)
    rgb[top:bottom, left:right] += grain[top:bottom, left:right]
    return rgb, centers


class DarkSpots:
    margin_px = 16

    def __init__(self):
        self.pixels_seen = 0

    def detect(self, images):
        self.pixels_seen += images[..., 0].size
        _, _, stats, centers = cv2.connectedComponentsWithStats((images[0, :, :, 0] < 110).astype(np.uint8))
        xy = centers[1:][stats[1:, cv2.CC_STAT_AREA] > 20].astype(np.float32)
        return [Cells(xy, np.zeros(len(xy), np.uint8), np.full(len(xy), 20, np.float32))]


class PurpleIsTumor:
    mpp, margin_px = 1.0, 16

    def probability(self, images):
        return (cv2.medianBlur(np.ascontiguousarray(images[0, :, :, 0]), 11)[None, 2::4, 2::4] < 200).astype(np.float32)


class MeanColor:
    input_px, dimension = 32, 3

    def embed(self, patches):
        return patches.mean(axis=(1, 2), dtype=np.float32)


def rule_networks(*, cells=True, tumor=True, encoder=True):
    return Networks(
        DarkSpots() if cells else None, PurpleIsTumor() if tumor else None, MeanColor() if encoder else None
    )
