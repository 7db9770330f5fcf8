"""How much of a slide is tissue, tumor and artifact."""

from dataclasses import dataclass

import numpy as np

from hpvscope.slides.scan import SlideMasks
from hpvscope.slides.tissue import Artifact

_MIN_TISSUE_MM2 = 0.001  # less is debris


@dataclass(frozen=True)
class Quality:
    """The fields are those of SlideSummary. Ink often lies on glass, so its share is of section and ink together."""

    section_mm2: float
    tissue_mm2: float
    tumor_mm2: float
    focus_share: float | None
    ink_share: float | None
    blood_share: float | None

    def problem(self, min_focus: float) -> str | None:
        """Why the slide cannot be scored, if it cannot."""
        if self.focus_share is None or self.section_mm2 < _MIN_TISSUE_MM2:
            return "No tissue was found outside the ink." if self.ink_share else "No tissue was found."
        if self.focus_share < min_focus:
            return (
                f"Only {np.floor(self.focus_share * 100):.0f}% of the tissue is in focus, and {min_focus:.0%} is "
                "needed. Scan it again, or lower min_focus under [slides] to score the sharp part."
            )
        return "All of the tissue is blurred or is blood." if self.tissue_mm2 < _MIN_TISSUE_MM2 else None


def measure_quality(masks: SlideMasks, mpp: float) -> Quality:
    pixel_mm2 = (masks.tissue.downsample * mpp / 1000) ** 2
    tissue, tumor = (int(np.count_nonzero(mask.pixels)) for mask in (masks.tissue, masks.tumor))
    blur, ink, blood = (
        int(np.count_nonzero(masks.quality.pixels == kind.value))
        for kind in (Artifact.BLUR, Artifact.INK, Artifact.BLOOD)
    )
    section = tissue + blur + blood
    return Quality(
        section * pixel_mm2,
        tissue * pixel_mm2,
        tumor * pixel_mm2,
        focus_share=1 - blur / section if section else None,
        ink_share=ink / (section + ink) if section + ink else None,
        blood_share=blood / section if section else None,
    )
