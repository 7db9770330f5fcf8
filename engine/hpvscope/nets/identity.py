"""Where a network's weights are, and a short name for their content to key caches with. Imports no torch."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from hpvscope.errors import InputError

DEFAULT_ENCODER = "timm/densenet121.tv_in1k"
ENCODER_FILES = ("config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")

_HUB_NAME = re.compile(r"(?:hf[-_]hub:)?(\w[\w.-]*/)?(\w[\w.-]*(?:@[\w.-]+)?)")


def weights_path(kind: str, path: Path | None) -> Path:
    """The user's model if there is one, else the shipped one. `kind` is "cells" or "tumor"."""
    if path is None:
        return Path(str(files("hpvscope_data") / "weights" / f"{kind}.safetensors"))
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name the .safetensors file that `hpvscope train {kind}` wrote.")
    return path


def weights_digest(kind: str, path: Path | None) -> str:
    return _digest([weights_path(kind, path)])


def encoder_identity(name_or_folder: str | Path) -> str:
    """A folder is known by its content, and a hub model by its full name, which needs no download."""
    folder = Path(name_or_folder)
    return f"folder:{folder_digest(folder)}" if folder.is_dir() else hub_name(str(name_or_folder))


def folder_digest(folder: Path) -> str:
    return _digest(sorted({path for pattern in ENCODER_FILES for path in folder.glob(pattern)}))


def hub_name(name: str) -> str:
    """`owner/model`, with `@revision` if one was given. A name without an owner is timm's."""
    parts = _HUB_NAME.fullmatch(name)
    if parts is None:
        raise InputError(f"The encoder {name!r} is neither a folder nor a model name such as {DEFAULT_ENCODER}.")
    return (parts[1] or "timm/") + parts[2]


def _digest(paths: Iterable[Path]) -> str:
    digests = (_file_digest(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


@lru_cache(maxsize=64)
def _file_digest(path: Path, modified_ns: int, size: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
