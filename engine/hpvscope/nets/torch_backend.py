"""Running a network with torch, as GPUs do: in batches, in mixed precision, from pinned memory."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from hpvscope.errors import HpvscopeError
from hpvscope.nets.peaks import PEAK_WINDOW, gather_peaks

_BATCH_PIXELS = 1 << 25

# Takes a batch's outputs and the number of its first image; returns what is worth copying off the device.
Finish = Callable[[Sequence[Tensor], int], Sequence[Tensor]]


class TorchNetwork:
    def __init__(self, network: nn.Module, device: str, finish: Finish = lambda outputs, first: outputs) -> None:
        self._device = torch.device(device)
        self._network = network.eval().to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._finish = finish
        self._batch_pixels = _BATCH_PIXELS

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        pixels = images.shape[1] * images.shape[2]
        outputs, done = [], 0
        while done < len(images):
            batch = images[done : done + max(1, self._batch_pixels // pixels)]
            try:
                outputs.append(self._run(batch, done))
                done += len(batch)
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise HpvscopeError(
                        f"{self._device} has too little free memory for one tile. Free it, or use --device cpu."
                    ) from error
                self._batch_pixels = len(batch) // 2 * pixels
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    @torch.inference_mode()
    def _run(self, images: np.ndarray, first: int) -> list[np.ndarray]:
        on_gpu = self._device.type == "cuda"
        staged = torch.empty(images.shape, dtype=torch.uint8, pin_memory=on_gpu)
        staged.numpy()[:] = images
        batch = staged.to(self._device, non_blocking=True).permute(0, 3, 1, 2).float()
        with torch.autocast(self._device.type, torch.float16, enabled=on_gpu):
            outputs = self._network(batch)
        if on_gpu and not all(output.isfinite().all() for output in outputs):  # some encoders overflow half precision
            outputs = self._network(batch)
        return [kept.cpu().numpy() for kept in self._finish([output.float() for output in outputs], first)]


def peaks_on_device(min_logit: float) -> Finish:
    """Reduces the cell network's maps to the fields of `Peaks`, a hundredth of their size."""

    def finish(outputs: Sequence[Tensor], first: int) -> Sequence[Tensor]:
        centers, traits = outputs
        is_peak = (centers >= max_pool2d(centers, PEAK_WINDOW, 1, PEAK_WINDOW // 2)) & (centers > min_logit)
        image, row, column = is_peak[:, 0].nonzero().unbind(1)
        heights, found = gather_peaks(centers, traits, image, row, column)
        return torch.stack([image + first, row, column], 1), torch.stack(heights, 1), found

    return finish
