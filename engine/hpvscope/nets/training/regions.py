"""Tumor regions derived from labeled nuclei, for images that have no outlines."""

import cv2
import numpy as np

from hpvscope.nets.peaks import LABELS
from hpvscope.nets.training.samples import NOT_TUMOR, TUMOR, UNLABELED

_CELL_RADIUS_UM = 7.0
_BRIDGE_UM = 16.0  # gaps up to twice this wide between tumor nuclei are cytoplasm
_FAR_UM = 20.0
_NEIGHBORHOOD_UM = 8.0


def regions_from_nuclei(nuclei: np.ndarray, shape: tuple[int, ...], mpp: float) -> np.ndarray:
    """Tumor where tumor nuclei lie close and outnumber the rest; not tumor far from them; unlabeled in between."""
    x, y = np.clip(np.round(nuclei[:, :2]), 0, [shape[1] - 1, shape[0] - 1]).astype(int).T
    dots = np.zeros((2, *shape[:2]), np.float32)
    dots[(nuclei[:, 2] == LABELS.index("tumor")).astype(int), y, x] = 1
    rest, tumor = (cv2.GaussianBlur(plane, (0, 0), _NEIGHBORHOOD_UM / mpp) for plane in dots)
    share = (tumor + 1e-9) / (tumor + rest + 2e-9)

    def distance_um(to: np.ndarray) -> np.ndarray:
        return mpp * cv2.distanceTransform((~to).astype(np.uint8), cv2.DIST_L2, 5)

    to_tumor = distance_um(dots[1] > 0)
    nests = distance_um(to_tumor > _BRIDGE_UM) > _BRIDGE_UM - _CELL_RADIUS_UM
    mask = np.full(shape[:2], UNLABELED, np.uint8)
    mask[(~nests & (to_tumor > _FAR_UM)) | ((share < 0.25) & (to_tumor > _CELL_RADIUS_UM))] = NOT_TUMOR
    # A lone tumor nucleus is no region, and is often a slip in the labels.
    company = cv2.GaussianBlur(dots[1], (0, 0), _FAR_UM / mpp) * 2 * np.pi * (_FAR_UM / mpp) ** 2
    mask[nests & (share > 0.6) & (company > 2)] = TUMOR
    return mask
