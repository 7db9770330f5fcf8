"""What is known of a slide file without decoding it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hpvscope.errors import InputError

SLIDE_SUFFIXES = (".svs", ".tif", ".tiff", ".btf", ".ndpi", ".scn", ".bif", ".mrxs", ".dcm", ".vms", ".svslide")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml")
SIMULATED_MARK = "hpvscope simulated"

_HASH_WHOLE_BYTES = 4 << 20
_END_BYTES = 256 << 10
_SAMPLES, _SAMPLE_BYTES = 64, 4096


def one_file_per_slide(paths: Iterable[Path]) -> list[Path]:
    """A DICOM slide is a file for each level and photograph, and any of them opens all. Keep the largest of each."""
    slides: dict[object, list[Path]] = defaultdict(list)
    for path in paths:
        series = _dicom_series(path) if path.suffix.lower() == ".dcm" else None
        slides[(path.parent, series) if series else path].append(path)
    return [max(files, key=lambda file: file.stat().st_size) if files[1:] else files[0] for files in slides.values()]


def _dicom_series(path: Path) -> str | None:
    import pydicom

    try:
        return str(
            pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["SeriesInstanceUID"]).SeriesInstanceUID
        )
    except Exception:  # the file stays in the list, and opening it says what is wrong
        return None


def fingerprint(path: Path) -> str:
    """A digest of the slide's content, the same after a move or a rename.

    A large file is sampled: its size, both ends (where TIFF keeps its tile tables) and 64 places between.
    """
    # A MIRAX file is only a preview; the scan lies in the folder of the same name.
    parts = sorted(path.with_suffix("").glob("*.dat")) if path.suffix.lower() == ".mrxs" else []
    digest = hashlib.sha256()
    try:
        for part in (path, *parts):
            digest.update(_sample(part))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path and its permissions.") from error
    return digest.hexdigest()[:32]


def _sample(path: Path) -> bytes:
    size = path.stat().st_size
    with path.open("rb", buffering=0) as file:
        if size <= _HASH_WHOLE_BYTES:
            return file.readall()
        spans = [(0, _END_BYTES), (size - _END_BYTES, _END_BYTES)]
        spans += [(size * index // _SAMPLES, _SAMPLE_BYTES) for index in range(1, _SAMPLES)]
        pieces = [str(size).encode()]
        for start, length in spans:
            file.seek(start)
            pieces.append(file.read(length))
    return b"".join(pieces)
