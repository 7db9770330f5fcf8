"""Training an encoder and its linear head end to end: class-weighted cross-entropy, SGD with momentum."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hpvscope.errors import NotEstimable
from hpvscope.hpv.settings import FinetuneSettings
from hpvscope.nets.encoder_network import EncoderNetwork, load_encoder_network

_MOMENTUM = 0.9
_MAX_GRADIENT = 1.0
_COLOR_JITTER = 0.05
_PATCHES_A_PASS = 8  # gradients are summed over a batch, so that memory does not grow with its size


def load_encoder(name_or_folder: str | Path, weights: Mapping[str, np.ndarray] | None = None) -> EncoderNetwork:
    network = load_encoder_network(name_or_folder)
    if weights:
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


def finetune(
    network: EncoderNetwork,
    head: tuple[np.ndarray, float],
    images: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    settings: FinetuneSettings,
    device: str,
    seed: int,
    after_step: Callable[[float], None],
) -> tuple[np.ndarray, float]:
    """Changes `network` and returns the new head. Patches of weight zero are never read.

    Normalization layers keep their statistics, so that training starts exactly from the frozen model.
    """
    linear = nn.Linear(len(head[0]), 1)
    linear.load_state_dict({"weight": torch.tensor(head[0])[None], "bias": torch.tensor([head[1]])})
    parameters = [*network.eval().to(device).parameters(), *linear.to(device).parameters()]
    rng, rows = np.random.default_rng(seed), np.flatnonzero(weights)
    batches = -(-len(rows) // settings.batch_size)
    optimizer = torch.optim.SGD(parameters, settings.learning_rate, _MOMENTUM)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs * batches)
    for epoch in range(settings.epochs):
        for step, batch in enumerate(np.array_split(rng.permutation(rows), batches), start=1):
            optimizer.zero_grad()
            for part in np.array_split(batch, -(-len(batch) // _PATCHES_A_PASS)):
                logits = linear(network(_augmented(images[part], rng).to(device))[0])[:, 0]
                target, weight = (torch.tensor(a, device=device).float() for a in (positive[part], weights[part]))
                loss = nn.functional.binary_cross_entropy_with_logits(logits, target, weight * batches, reduction="sum")
                loss.backward()
            if not nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT).isfinite():
                raise NotEstimable("Fine-tuning diverged. Lower `learning_rate` under [models.hpv.finetune].")
            optimizer.step()
            schedule.step()
            after_step((epoch + step / batches) / settings.epochs)
    return linear.weight.detach().cpu().numpy()[0], linear.bias.item()


def _augmented(images: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Tissue has no up or left, and stains vary."""
    turned = np.array(
        [np.rot90(image[:, :: rng.choice((1, -1))], int(rng.integers(4))) for image in images], np.float32
    )
    density = rng.uniform(1 - _COLOR_JITTER, 1 + _COLOR_JITTER, (len(images), 1, 1, 3)).astype(np.float32)
    return torch.from_numpy(255 * (turned / 255) ** density).permute(0, 3, 1, 2)


def encoder_weights(network: EncoderNetwork) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in network.state_dict().items()}
