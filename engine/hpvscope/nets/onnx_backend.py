"""Running a network on the CPU with ONNX Runtime. Only the first use, which exports the graph, imports torch."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from hpvscope.files import atomic_path

if TYPE_CHECKING:
    from torch import nn

GRAPH_VERSION = 1  # raise it when the same weights export to another graph


def cached_graph(key: str, build: Callable[[], "nn.Module"], fixed_size: Callable[[], int] | None = None) -> Path:
    """The exported graph of the network that `key` names, in this user's cache."""
    cache = Path(os.environ.get("HPVSCOPE_CACHE") or user_cache_path("hpvscope"))
    graph = cache / "graphs" / f"{key}-v{GRAPH_VERSION}.onnx"
    if not graph.exists():
        graph.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(graph.with_suffix(".lock")):  # workers that start together export once
            if not graph.exists():
                _export(build(), graph, fixed_size() if fixed_size else None)
    return graph


def _export(network: "nn.Module", graph: Path, size_px: int | None) -> None:
    import torch

    example = torch.zeros(1, 3, size_px or 64, size_px or 64)
    axes = None if size_px else {"images": {2: "height", 3: "width"}}
    with atomic_path(graph) as partial, warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter takes a second where the default one takes many, and needs no further package.
        torch.onnx.export(network, (example,), str(partial), input_names=["images"], dynamic_axes=axes, dynamo=False)


class OnnxNetwork:
    def __init__(self, graph: Path, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its native uploader starts at import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Spinning threads would take the cores that decode the next tiles.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self.input_shape = self._session.get_inputs()[0].shape
        self.output_shape = self._session.get_outputs()[0].shape

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        """One image at a time: on a CPU a batch is no faster, and takes more memory."""
        planes = (image.transpose(2, 0, 1)[None].astype(np.float32, order="C") for image in images)
        outputs = [self._session.run(None, {"images": each}) for each in planes]
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]
