"""Which devices run the networks."""

import ctypes
import sys

from hpvscope.errors import InputError


def resolve_devices(choice: str) -> list[str]:
    """`auto` is every GPU of this machine, or the CPU if it has none."""
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"There is no device {choice!r}. Use --device auto, cpu or cuda.")
    gpus = [] if choice == "cpu" else [f"cuda:{index}" for index in range(_count_gpus())]
    if choice == "cuda" and not gpus:
        raise InputError(
            "--device cuda needs an NVIDIA GPU and a CUDA build of PyTorch, and none was found. Use --device cpu."
        )
    return gpus or ["cpu"]


def _count_gpus() -> int:
    # Importing torch takes seconds, and without NVIDIA's driver its answer is known.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
