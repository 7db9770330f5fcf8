"""A timm or Hugging Face image model with its own normalization in front, as one torch module."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from hpvscope.errors import InputError
from hpvscope.nets.hub import encoder_folder, is_timm


class EncoderNetwork(nn.Module):
    """From (N, 3, input_px, input_px) RGB in 0-255 to a 1-tuple of (N, dimension)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, backbone: nn.Module, input_px: int, mean: Sequence[float], spread: Sequence[float]) -> None:
        super().__init__()
        self.backbone, self.input_px = backbone, input_px
        self.register_buffer("mean", torch.tensor(mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(spread).view(1, -1, 1, 1), persistent=False)
        with torch.no_grad():
            self.dimension: int = self.eval()(torch.zeros(1, 3, input_px, input_px))[0].shape[1]

    def normalize(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.spread

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.backbone(self.normalize(images)),)


class _Pooled(nn.Module):
    """One vector from a transformers model: its pooled output, or else its class token."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images)
        pooled = output.get("pooler_output")
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)


def load_encoder_network(name_or_folder: str | Path) -> EncoderNetwork:
    folder = encoder_folder(name_or_folder)
    try:
        return _from_timm(folder) if is_timm(folder) else _from_transformers(folder)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"The encoder {name_or_folder} could not be built from its files ({str(error)[:300]}). Name an image model "
            "that timm or transformers can build without code of its own."
        ) from error


def _from_timm(folder: Path) -> EncoderNetwork:
    import timm

    # Naming the weights keeps timm from choosing a pickle that lies beside them.
    model = timm.create_model(f"local-dir:{folder}", checkpoint_path=folder / "model.safetensors")
    model.reset_classifier(0)  # type: ignore[operator]
    config = timm.data.resolve_model_data_config(model)
    mean, spread = ([255.0 * value for value in config[key]] for key in ("mean", "std"))
    return EncoderNetwork(model, config["input_size"][-1], mean, spread)


def _from_transformers(folder: Path) -> EncoderNetwork:
    try:
        from transformers import AutoImageProcessor, AutoModel
    except ImportError as error:
        raise InputError(f"The encoder in {folder} needs the transformers package: pip install transformers") from error

    local: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    processor = AutoImageProcessor.from_pretrained(folder, **local)
    model, loading = AutoModel.from_pretrained(
        folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **local
    )
    missing = loading["missing_keys"]
    if any(not key.startswith("pooler.") for key in missing):
        raise ValueError(f"the weights lack {min(missing)}")
    if missing:  # a pooler without weights would give other, random vectors at each load
        model.pooler = None
    size = processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size
    scale = 1 / processor.rescale_factor if processor.do_rescale else 1.0
    mean, spread = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])
    return EncoderNetwork(
        _Pooled(getattr(model, "vision_model", model)),
        size.get("height") or size["shortest_edge"],
        [scale * value for value in mean],
        [scale * value for value in spread],
    )
