"""The figures of the shipped model cards that `hpvscope train` does not print.

python -m tests.engine.nets.measures IMAGING_FOLDER TRAINING_FOLDERS validation|test
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from hpvscope.nets.cells import CellDetector
from hpvscope.nets.training.artifacts import draw_blood, draw_glass, draw_ink
from hpvscope.nets.training.augment import recompress, restain
from hpvscope.nets.training.evaluation import by_source, tumor_mask
from hpvscope.nets.training.folder import list_entries, read_samples
from hpvscope.nets.training.scores import cell_scores, count_matches, tumor_scores
from hpvscope.nets.tumor import TumorSegmenter
from hpvscope.slides.reader import open_slide
from hpvscope.slides.stain import macenko


def _tone(rgb, gamma, gains=(1, 1, 1)):
    return np.clip(255 * (rgb / 255) ** gamma * gains, 0, 255).astype(np.uint8)


CHANGES = {
    "hematoxylin -25%": lambda rgb: restain(rgb, np.array([0.75, 1, 1])),
    "hematoxylin +25%": lambda rgb: restain(rgb, np.array([1.25, 1, 1])),
    "eosin -30%": lambda rgb: restain(rgb, np.array([1, 0.7, 1])),
    "eosin +40%": lambda rgb: restain(rgb, np.array([1, 1.4, 1])),
    "faded, gamma 0.7": lambda rgb: _tone(rgb, 0.7),
    "dark, gamma 1.3": lambda rgb: _tone(rgb, 1.3),
    "warm lamp": lambda rgb: _tone(rgb, 1, (1.04, 0.98, 0.9)),
    "JPEG quality 70": lambda rgb: recompress(rgb, 70),
    "blur, 0.4 µm": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 0.8),
}


def drawn(draw, count):
    """Fields of 128 µm, from other seeds than training draws."""
    return np.stack([draw(0.5, np.random.default_rng(seed)) for seed in range(100, 100 + count)])


def lymphocytes(detector, images):
    return np.array([(detector.detect(rgb[None])[0].label == 0).sum() for rgb in images])


def at_both_scales(paths, scratch):
    """Each 0.25 µm/px image as the reader gives it, and as a scanner would have stored it at 0.5."""
    for path in paths:
        with Image.open(path) as image:
            image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS).save(scratch, quality=85)
        with open_slide(path) as fine, open_slide(scratch) as coarse:
            yield (
                fine.read(0, 0, fine.width_px, fine.height_px, 2),
                coarse.read(0, 0, coarse.width_px, coarse.height_px),
            )


def seam_mismatches(detector, rgb, tile_px):
    """Nuclei lost or gained by tiling, and the number in the whole image."""
    whole = detector.detect(rgb[None])[0].xy
    margin, pieces = detector.margin_px, []
    for top in range(0, rgb.shape[0], tile_px):
        for left in range(0, rgb.shape[1], tile_px):
            x, y = max(left - margin, 0), max(top - margin, 0)
            xy = detector.detect(rgb[None, y : top + tile_px + margin, x : left + tile_px + margin])[0].xy + np.array(
                [x, y]
            )
            pieces.append(xy[((xy + 0.5) // tile_px * tile_px == [left, top]).all(axis=1)])
    tiled = np.concatenate(pieces)
    return len(whole) + len(tiled) - 2 * count_matches(whole, tiled, 3), len(whole)


def lymphoid_called_tumor(segmenter, samples):
    """Of the lymphocytes with 12 more and no tumor nucleus within 25 µm: those in the mask, and all."""
    called = total = 0
    for sample in samples:
        own, tumor = (sample.nuclei[sample.nuclei[:, 2] == label, :2] for label in (0, 1))
        near_own, near_tumor = (
            KDTree(xy).query_ball_point(own, 25 / segmenter.mpp, return_length=True) for xy in (own, tumor)
        )
        x, y = np.floor(own[(near_own > 12) & (near_tumor == 0)] + 0.5).astype(int).T
        if len(x):
            called += tumor_mask(segmenter, sample.rgb)[y, x].sum()
            total += len(x)
    return int(called), total


def oral_carcinoma_dice(segmenter, imaging):
    """Pooled over the five OCDC tiles, taken to be at 0.5 µm/px."""
    both = either = 0
    for path in sorted((imaging / "ocdc-sample" / "images").iterdir()):
        truth = np.asarray(Image.open(imaging / "ocdc-sample" / "masks" / f"{path.stem}.png").convert("L")) > 127
        with open_slide(path) as tile:
            called = tumor_mask(segmenter, tile.read(0, 0, tile.width_px, tile.height_px, 2)).repeat(2, 0).repeat(2, 1)
        both += (called & truth).sum()
        either += called.sum() + truth.sum()
    return 2 * both / either


def _rounded(scores):
    return {name: value and round(value, 3) for name, value in scores.items()}


def report_cells(detector, folder, samples):
    images = [sample.rgb for sample in samples]
    before = lymphocytes(detector, images)
    changed = {name: (before, lymphocytes(detector, map(change, images))) for name, change in CHANGES.items()}
    pairs = at_both_scales([folder / s.name for s in samples if s.source == "CoNSeP"], folder.parent / "coarse.jpg")
    changed["0.25 against 0.5 µm/px"] = tuple(lymphocytes(detector, each) for each in zip(*pairs, strict=True))
    for name, (old, new) in changed.items():
        each = np.abs(new[old >= 20] / old[old >= 20] - 1)
        print(f"{name}: lymphocytes {new.sum() / old.sum() - 1:+.1%}; median image (20 or more) {np.median(each):.1%}")
    labeled = {source: sum((s.nuclei[:, 2] == 0).sum() for s in group) for source, group in by_source(samples).items()}
    for source, count in labeled.items():
        print(source, "lymphocytes found, labeled:", before[[s.source == source for s in samples]].sum(), count)
    for draw in (draw_glass, draw_ink, draw_blood):
        counts = [len(cells) for cells in detector.detect(drawn(draw, 24))]
        print(f"{draw.__name__}: {sum(counts)} nuclei, in {np.count_nonzero(counts)} of 24 fields")
    print("lost or gained at seams, of:", np.sum([seam_mismatches(detector, rgb, 256) for rgb in images], axis=0))
    for source, group in by_source(samples).items():
        for name, prepare in (("as scanned", np.asarray), ("Macenko", lambda rgb: macenko(rgb)[0])):
            found = [detector.detect(prepare(sample.rgb)[None])[0] for sample in group]
            print(source, name, _rounded(cell_scores(found, group, detector.mpp)))


def report_tumor(segmenter, samples):
    print("crowded lymphocytes called tumor, of:", lymphoid_called_tumor(segmenter, samples))
    if normal := [tumor_mask(segmenter, s.rgb).mean() for s in samples if s.name.startswith("normal")]:
        print(f"normal colon called tumor: {np.mean(normal):.1%} of {len(normal)} images")
    for source, group in by_source(samples).items():
        for name, prepare in (("as scanned", np.asarray), ("Macenko", lambda rgb: macenko(rgb)[0])):
            print(source, name, _rounded(tumor_scores([tumor_mask(segmenter, prepare(s.rgb)) for s in group], group)))


def main(imaging, folders, split):
    def samples(kind):
        return read_samples([entry for entry in list_entries(folders / kind, kind)[0] if entry.split == split], kind)

    report_cells(CellDetector.load(), folders / "cells", samples("cells"))
    report_tumor(TumorSegmenter.load(), samples("tumor"))
    if split == "test":
        print(f"OCDC Dice: {oral_carcinoma_dice(TumorSegmenter.load(), imaging):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
