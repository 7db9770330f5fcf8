"""Reading embeddings that users bring: HDF5 as TRIDENT and STAMP write it, and NPZ keyed by patient."""

import hashlib
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpvscope.errors import InputError

SUFFIXES = (".h5", ".hdf5", ".npz")
MAX_VALUES = 1 << 29  # in one slide: 200,000 patches of 2,560 values
MAX_LENGTH = 1 << 16
_DATASETS = ("features", "feats")  # TRIDENT's name, and STAMP's
_HEAD_ROWS = 64


@dataclass(frozen=True)
class StoredEmbeddings:
    """The vectors of one slide (an HDF5 file) or of one patient (an entry of an NPZ file)."""

    path: Path
    key: str | None
    length: int | None  # of a patch's vector, where each stored row holds several
    open_archive: Callable[[Path], zipfile.ZipFile] = zipfile.ZipFile

    @property
    def name(self) -> str:
        return f"{self.path}" if self.key is None else f"{self.path}, entry {self.key!r},"

    def read(self, first: int | None = None) -> np.ndarray:
        """One float32 row for each patch."""
        with _readable(self.name):
            if self.key is None:
                with h5py.File(self.path) as file:
                    dataset = self._dataset(file)
                    self._check_size(dataset.size)
                    values = dataset[:first] if dataset.ndim == 2 else dataset[()]
            else:
                with self.open_archive(self.path).open(f"{self.key}.npy") as entry:
                    npy = np.lib.format
                    header = npy.read_array_header_1_0 if npy.read_magic(entry) == (1, 0) else npy.read_array_header_2_0
                    self._check_size(math.prod(header(entry)[0]))
                    entry.seek(0)
                    values = npy.read_array(entry, allow_pickle=False)
        return self._as_rows(np.asarray(values))[:first]

    def inspect(self) -> tuple[str | None, dict[str, Any]]:
        """A hash of the first vectors (None if none is usable), and what the file says about its encoder."""
        head = self.read(_HEAD_ROWS)
        stated: dict[str, Any] = {}
        if self.key is None:
            with _readable(self.name), h5py.File(self.path) as file:
                attributes = self._attributes(file)
            stated = {
                "encoder": attributes.get("encoder") or attributes.get("extractor"),
                "patch_um": attributes.get("tile_size_um"),
                "patch_px": attributes.get("patch_size"),
                "magnification": attributes.get("target_magnification"),
            }
        measurement = {name: value for name, value in stated.items() if value is not None}
        content = hashlib.sha256(head.tobytes()).hexdigest()[:20] if usable_rows(head).any() else None
        return content, {"source": "imported embeddings", "vector length": head.shape[1], **measurement}

    def places(self, count: int, mpp: float | None) -> np.ndarray | None:
        """Rows of x, y and size in level-0 pixels, where the file has them."""
        if self.key is not None:
            return None
        with _readable(self.name), h5py.File(self.path) as file:
            attributes, coords = self._attributes(file), file.get("coords")
            if getattr(coords, "shape", None) != (count, 2):
                return None
            if "patch_size_level0" in attributes:
                return np.column_stack([coords[()], np.full(count, attributes["patch_size_level0"])])
            if "tile_size_um" in attributes and mpp:
                return np.column_stack([coords[()], np.full(count, attributes["tile_size_um"])]) / mpp
        return None

    def _dataset(self, file: h5py.File) -> h5py.Dataset:
        found = next((file[name] for name in _DATASETS if isinstance(file.get(name), h5py.Dataset)), None)
        if found is None:
            raise InputError(
                f"{self.name} has no dataset `features` or `feats`, only: {', '.join(list(file)[:10])}. "
                "Name the folder of features, not that of patch coordinates."
            )
        return found

    def _attributes(self, file: h5py.File) -> dict[str, Any]:
        holders = [file, self._dataset(file), *([file["coords"]] if "coords" in file else [])]
        values = {name: np.asarray(value) for holder in holders for name, value in holder.attrs.items()}
        return {n: (v.astype(str) if v.dtype.kind == "S" else v).item() for n, v in values.items() if v.size == 1}

    def _check_size(self, values: int) -> None:
        if values > MAX_VALUES:
            raise InputError(f"{self.name} holds more than {MAX_VALUES:,} values. Extract fewer or larger patches.")

    def _as_rows(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind not in "fiu" or values.ndim == 0 or sum(side != 1 for side in values.shape[:-1]) > 1:
            raise InputError(
                f"{self.name} holds {values.dtype} of shape {values.shape}. Store numbers, one row for each patch."
            )
        stored = values.shape[-1]
        length = self.length or stored
        if stored == 0:
            return np.empty((0, length), np.float32)
        if stored % length or length > MAX_LENGTH:
            raise InputError(
                f"{self.name} has vectors of {stored:,} values. Set `embedding_size` under [models.hpv] to the length "
                f"of one patch's vector: a divisor of {stored:,}, and at most {MAX_LENGTH:,}."
            )
        return values.astype(np.float32, copy=False).reshape(-1, length)


def usable_rows(embeddings: np.ndarray) -> np.ndarray:
    """Rows of NaN or zeros stand for a missing patch or core."""
    return np.isfinite(embeddings).all(axis=1) & embeddings.any(axis=1)


def find_embeddings(root: Path, length: int | None) -> list[StoredEmbeddings]:
    below = [p for p in sorted(root.rglob("*")) if not any(part.startswith(".") for part in p.relative_to(root).parts)]
    paths = [path for path in (root, *below) if path.suffix.lower() in SUFFIXES and path.is_file()]
    if not paths:
        raise InputError(f"{root} holds no embeddings. Name a file ending in {', '.join(SUFFIXES)}, or their folder.")
    found = []
    open_archive = lru_cache(maxsize=1)(zipfile.ZipFile)  # opening one reads its whole index
    for path in paths:
        if path.suffix.lower() == ".npz":
            with _readable(str(path)):
                keys = sorted(name.removesuffix(".npy") for name in open_archive(path).namelist())
            if set(keys) & {*_DATASETS, "arr_0"}:
                raise InputError(f"{path} is not keyed by patient. Save one array for each patient, named by their id.")
            found += [StoredEmbeddings(path, key, length, open_archive) for key in keys]
        else:
            found.append(StoredEmbeddings(path, None, length))
    return found


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be read ({error}). Export it again as plain numbers, or remove it.") from error
