"""Loading the networks once in each worker process."""

from functools import lru_cache
from pathlib import Path

from hpvscope.nets.cells import CellDetector
from hpvscope.nets.encoder import PatchEncoder
from hpvscope.nets.identity import encoder_identity, weights_digest
from hpvscope.nets.tumor import TumorSegmenter
from hpvscope.slides.networks import Networks
from hpvscope.slides.settings import SlideSettings


def load_networks(
    settings: SlideSettings, device: str, *, cells: bool = True, tumor: bool = True, encoder: bool = True
) -> Networks:
    """Each runs on one thread: blocks side by side use several cores better than one network does."""
    return Networks(
        _cells(settings.cell_model, weights_digest("cells", settings.cell_model), device) if cells else None,
        _tumor(settings.tumor_model, weights_digest("tumor", settings.tumor_model), device) if tumor else None,
        _encoder(settings.encoder, encoder_identity(settings.encoder), device) if encoder else None,
        on_gpu=device != "cpu",
    )


# `content` is in each cache's key because a cluster's worker outlives a run, and a model may be retrained in place.
@lru_cache(maxsize=1)
def _cells(path: Path | None, content: str, device: str) -> CellDetector:
    return CellDetector.load(path, device, 1)


@lru_cache(maxsize=1)
def _tumor(path: Path | None, content: str, device: str) -> TumorSegmenter:
    return TumorSegmenter.load(path, device, 1)


@lru_cache(maxsize=1)
def _encoder(name_or_folder: str, content: str, device: str) -> PatchEncoder:
    return PatchEncoder.load(name_or_folder, device, 1)
