"""Short hashes for cache keys."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from hpvscope import __version__

_LENGTH = 20


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Path):
        return value.as_posix()
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return value.tolist()
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    raise TypeError(f"{type(value).__name__} cannot be part of a cache key")


def digest(*parts: object, versioned: bool = True) -> str:
    """Of JSON values, settings and arrays; by default a new version of hpvscope changes it."""
    text = json.dumps([__version__ if versioned else None, parts], default=_plain, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
