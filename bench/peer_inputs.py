"""The random data that the peers are timed on."""

import math
from typing import Any

import torch
from cases import Case


class Inputs:
    """One random buffer for each dtype, which every peer reads in place."""

    def __init__(self, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise SystemExit("PyTorch finds no GPU; try --device cpu")
        self._device = device
        self._buffers: dict[tuple[str, bool], Any] = {}

    def base(self, case: Case) -> Any:
        key = (case.dtype, case.pre in ("sqrt", "rsqrt", "log", "reciprocal"))
        if key not in self._buffers or len(self._buffers[key]) < case.base_size:
            self._buffers.pop(key, None)
            self._buffers[key] = self._random(case.base_size, *key)
        # Detached, so that the compiler sees a plain tensor, as its workers did.
        return self._buffers[key][: case.base_size].view(case.base_shape).detach()

    def release_scratch(self) -> None:
        """Gives the next peer the GPU memory that PyTorch has cached."""
        torch.cuda.empty_cache()

    def _random(self, size: int, dtype_name: str, positive: bool) -> Any:
        # Nothing checks the peers' results, so a long block may repeat.
        block_size = min(size, 2**22 + 1)
        dtype = getattr(torch, dtype_name)
        if dtype.is_floating_point:
            normal = torch.randn(block_size)
            block = ((normal / 2).exp() if positive else normal + 0.5).to(dtype).view(torch.uint8)
        else:
            top = 2 if dtype == torch.bool else 128 if positive else 256
            block = torch.randint(top, (block_size * dtype.itemsize,), dtype=torch.uint8)
        buffer = block.to(self._device).repeat(math.ceil(size / block_size)).view(dtype)
        if buffer.is_cuda:
            torch.cuda.synchronize()
        return buffer
