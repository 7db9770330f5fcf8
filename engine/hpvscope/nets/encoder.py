"""Turning tumor patches into vectors with a pretrained image model."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpvscope.nets.hub import encoder_folder
from hpvscope.nets.identity import DEFAULT_ENCODER, folder_digest
from hpvscope.nets.onnx_backend import OnnxNetwork, cached_graph
from hpvscope.nets.weights import Network

if TYPE_CHECKING:
    from hpvscope.nets.encoder_network import EncoderNetwork

_MAX_GRAPH_BYTES = 1 << 30  # an ONNX file holds 2 GB, and half-precision weights double in it


class PatchEncoder:
    def __init__(self, network: Network, input_px: int, dimension: int) -> None:
        self._network = network
        self.input_px, self.dimension = input_px, dimension

    @classmethod
    def load(
        cls, name_or_folder: str | Path = DEFAULT_ENCODER, device: str = "cpu", threads: int = 1
    ) -> "PatchEncoder":
        folder = encoder_folder(name_or_folder)

        @cache
        def build() -> "EncoderNetwork":
            from hpvscope.nets.encoder_network import load_encoder_network

            return load_encoder_network(name_or_folder)

        if device != "cpu" or sum(path.stat().st_size for path in folder.glob("model*.safetensors")) > _MAX_GRAPH_BYTES:
            return cls.with_torch(build(), device)
        graph = cached_graph(f"encoder-{folder_digest(folder)}", build, lambda: build().input_px)
        network = OnnxNetwork(graph, threads)
        input_px = network.input_shape[-1]
        dimension = network.output_shape[-1]
        if not isinstance(dimension, int):
            dimension = network(np.zeros((1, input_px, input_px, 3), np.uint8))[0].shape[1]
        return cls(network, input_px, dimension)

    @classmethod
    def with_torch(cls, network: "EncoderNetwork", device: str) -> "PatchEncoder":
        from hpvscope.nets.torch_backend import TorchNetwork

        return cls(TorchNetwork(network, device), network.input_px, network.dimension)

    def embed(self, patches: np.ndarray) -> np.ndarray:
        """From (N, input_px, input_px, 3) uint8 RGB to (N, dimension) float32."""
        if not len(patches):
            return np.empty((0, self.dimension), np.float32)
        return self._network(patches)[0]
