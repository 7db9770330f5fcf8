"""A fitted model on disk: arrays and a JSON description in one safetensors file, so loading runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hpvscope.errors import InputError
from hpvscope.files import check_format, write_bytes

FORMAT_VERSION = 1

ModelParts = tuple[dict[str, Any], dict[str, np.ndarray]]


def save_model(path: Path, kind: str, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    # One metadata entry: safetensors orders several at random, and equal models should be equal files.
    header = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, "description": description}, sort_keys=True)
    write_bytes(path, save({name: np.array(a, order="C") for name, a in arrays.items()}, {"hpvscope": header}))


def load_model(path: Path, kind: str) -> ModelParts:
    try:
        with safe_open(path, framework="numpy") as stored:
            header = json.loads((stored.metadata() or {})["hpvscope"])
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not an hpvscope model ({error}). Name a file that hpvscope wrote.") from error
    check_format(path, header["format_version"], FORMAT_VERSION)
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']} model. Name a {kind} model here.")
    return header["description"], arrays
