"""Grad-CAM (Selvaraju et al., ICCV 2017) for a linear head on any encoder, with its sign kept."""

import math

import numpy as np
import torch
from torch import Tensor

from hpvscope.errors import NotEstimable
from hpvscope.nets.encoder_network import EncoderNetwork

_MAX_EXTRA_TOKENS = 16  # class and register tokens, which come before those of the image


def gradcam(network: EncoderNetwork, head: tuple[np.ndarray, float], image: np.ndarray) -> np.ndarray:
    """A coarse map of log-odds whose mean is the patch's logit.

    For a network that ends in average pooling, such as DenseNet, each value is exactly the logit of that place.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # for one patch, threads mostly wait for each other
    try:
        return _gradcam(network, head, image)
    finally:
        torch.set_num_threads(threads)


def _gradcam(network: EncoderNetwork, head: tuple[np.ndarray, float], image: np.ndarray) -> np.ndarray:
    outputs: list[Tensor] = []

    def keep(module: object, given: object, output: object) -> None:
        if isinstance(output, Tensor) and output.requires_grad and _as_grid(output, network.input_px) is not None:
            outputs.append(output)

    hooks = [layer.register_forward_hook(keep) for layer in network.modules() if not any(layer.children())]
    try:
        pixels = torch.tensor(image).permute(2, 0, 1)[None].float().requires_grad_()
        logit = network(pixels)[0][0] @ torch.tensor(head[0]) + head[1]
    finally:
        for hook in hooks:
            hook.remove()
    # The last layer whose places reach the logit. After a transformer's last attention, only its class token does.
    for output in reversed(outputs):
        (gradient,) = torch.autograd.grad(logit, output, retain_graph=True, materialize_grads=True)
        activations, slopes = _as_grid(output.detach(), network.input_px), _as_grid(gradient, network.input_px)
        if activations is not None and slopes is not None and slopes.any():
            heat = activations @ slopes.sum(dim=(0, 1))
            return (heat - heat.mean() + logit.detach()).numpy()
    raise NotEstimable("This encoder has no layer that keeps places apart, so it gives no Grad-CAM.")


def _as_grid(output: Tensor, input_px: int) -> Tensor | None:
    """Rows, columns and channels, from channels-first, channels-last or a sequence of tokens."""
    shape = output.shape[1:]
    if len(shape) == 3 and shape[1] == shape[2]:
        grid = output[0].permute(1, 2, 0)
    elif len(shape) == 3 and shape[0] == shape[1]:
        grid = output[0]
    elif len(shape) == 2 and shape[0] - (side := math.isqrt(shape[0])) ** 2 <= _MAX_EXTRA_TOKENS:
        grid = output[0, -side * side :].reshape(side, side, -1)
    else:
        return None
    return grid if 1 < len(grid) <= input_px // 4 else None
