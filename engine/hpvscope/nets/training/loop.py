"""The optimization loop. A step depends only on the seed and its number, so resuming changes nothing."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hpvscope.errors import InputError
from hpvscope.model_files import load_model, save_model
from hpvscope.progress import Progress

CHECKPOINT_EVERY_S = 30.0
_CHECKPOINT = "training checkpoint"

# Draws a batch with the generator, and returns the network's loss on it.
BatchLoss = Callable[[Callable[[np.ndarray], list[Tensor]], np.random.Generator], Tensor]


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    seed: int

    def rate(self, step: int) -> float:
        warmup = min(100, self.steps // 10 + 1)
        return self.learning_rate * min((step + 1) / warmup, 1, 0.02 + (1 - step / self.steps) / 0.7)


class Trainer:
    """Muon for the inner convolutions, AdamW for the rest, and a moving average of the weights as the result."""

    def __init__(self, network: nn.Module, device: str, *, fine_tuning: bool) -> None:
        self.device = torch.device(device)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Fine-tuning keeps the batch statistics: those of a few images would undo much of what was learned.
        self.network.train(not fine_tuning)
        self.average = copy.deepcopy(self.network).eval()
        self.step = 0
        parameters = list(self.network.parameters())
        self._kernels = [p for p in parameters if p.ndim == 4 and min(p.shape[:2]) >= 16]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        others = [p for p in parameters if not any(p is kernel for kernel in self._kernels)]
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Muon(self._matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0.0, fused=True),
        ]
        self._pairs = list(zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True))

    def run(self, batch_loss: BatchLoss, schedule: Schedule, checkpoint: Path, job: str, progress: Progress) -> None:
        """Train to the last step, from the checkpoint if there is one. `job` names the data and the options."""
        if checkpoint.exists():
            self._restore(checkpoint, job)
        saved_at = time.monotonic()
        while self.step < schedule.steps:
            self._take_step(batch_loss, schedule)
            if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S or self.step == schedule.steps:
                self._save(checkpoint, job)
                saved_at = time.monotonic()
            progress("Training", self.step, schedule.steps)

    def _forward(self, images: np.ndarray) -> list[Tensor]:
        batch = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2).float()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=_has_bfloat16(self.device)):
            return [output.float() for output in self.network(batch)]

    def _take_step(self, batch_loss: BatchLoss, schedule: Schedule) -> None:
        self.network.zero_grad()
        batch_loss(self._forward, np.random.default_rng([schedule.seed, self.step])).backward()
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            matrix.grad = _as_matrix(kernel.grad)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = schedule.rate(self.step)
            optimizer.step()
        self.step += 1
        share = min(1.0, 20 / self.step)  # averages about the last twentieth of the run
        for averaged, current in self._pairs:
            if averaged.is_floating_point():
                averaged.lerp_(current, share)

    def _save(self, checkpoint: Path, job: str) -> None:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for number, optimizer in enumerate(self._optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}/{index}/{name}": value for name, value in state.items()}
        arrays = {name: value.cpu().numpy() for name, value in tensors.items()}
        save_model(checkpoint, _CHECKPOINT, {"job": job, "step": self.step}, arrays)

    def _restore(self, checkpoint: Path, job: str) -> None:
        description, arrays = load_model(checkpoint, _CHECKPOINT)
        if description["job"] != job:
            raise InputError(
                f"{checkpoint} belongs to a training with other images, labels or options. "
                "Repeat that command to resume it, or choose another --out."
            )
        self.step = description["step"]

        def part(prefix: str) -> dict[str, Tensor]:
            return {n.removeprefix(prefix): torch.tensor(a) for n, a in arrays.items() if n.startswith(prefix)}

        self.network.load_state_dict(part("network/"))
        self.average.load_state_dict(part("average/"))
        for number, optimizer in enumerate(self._optimizers):
            parameters = optimizer.param_groups[0]["params"]
            for index, parameter in enumerate(parameters):
                # Fused AdamW needs its moments laid out in memory as the parameter is.
                optimizer.state[parameter] = {
                    name: torch.empty_like(parameter).copy_(value) if value.ndim else value.to(self.device)
                    for name, value in part(f"optimizer{number}/{index}/").items()
                }


def _as_matrix(kernel: Tensor) -> Tensor:
    """Muon takes matrices. For a channels-last kernel this is a view, so its updates land in the kernel."""
    return kernel.permute(0, 2, 3, 1).reshape(len(kernel), -1)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
