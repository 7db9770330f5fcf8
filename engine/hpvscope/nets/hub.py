"""Finding an encoder's files. Only configuration and safetensors are fetched, so no downloaded code ever runs."""

import json
import os
from pathlib import Path

from hpvscope.errors import InputError
from hpvscope.nets.identity import ENCODER_FILES, hub_name


def encoder_folder(name_or_folder: str | Path) -> Path:
    """The folder itself, or the named model in the Hugging Face cache. The hub is asked only if the cache lacks it."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    folder = Path(name_or_folder)
    if not folder.is_dir():
        folder = _fetch(hub_name(str(name_or_folder)))
    if not _is_complete(folder):
        raise InputError(
            f"The encoder {name_or_folder} lacks config.json or model.safetensors, or, for transformers, "
            "preprocessor_config.json. Weights in other formats can run code when opened, and are not read. "
            "Save the model with safetensors into a folder, and name that folder."
        )
    return folder


def _is_complete(folder: Path) -> bool:
    """A stopped download leaves some files and not others."""
    index = folder / "model.safetensors.index.json"
    try:
        weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
        needed = [*weights] if is_timm(folder) else [*weights, "preprocessor_config.json"]
        return all((folder / name).is_file() for name in needed)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def is_timm(folder: Path) -> bool:
    return "architecture" in json.loads((folder / "config.json").read_bytes())


def _fetch(name: str) -> Path:
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the variable is read at import, which may have come first
    repository, _, revision = name.partition("@")
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision or None)
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
        return Path(snapshot_download(repository, revision=revision or None, allow_patterns=list(ENCODER_FILES)))
    except Exception as error:  # the hub's client and its HTTP library share no base class
        raise InputError(
            f"The encoder {name} is not a folder and could not be downloaded ({type(error).__name__}). Check the name "
            "and the connection; a gated model needs `hf auth login`. Without internet, copy the model's config.json "
            "and model.safetensors into a folder, and give that folder as `encoder` under [slides]."
        ) from error
