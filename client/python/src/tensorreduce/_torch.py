"""Between PyTorch's tensors and NumPy's arrays, with no copy."""

import sys
from typing import Any

import numpy as np

from ._dtypes import Array, supported


def is_tensor(value: object) -> bool:
    # Whoever has a tensor has imported torch.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def from_torch(tensor: Any) -> Array:
    import torch

    if tensor.device.type != "cpu":
        raise TypeError(f"the tensor is on {tensor.device}; pass tensor.cpu()")
    if tensor.layout != torch.strided:
        raise TypeError(f"the tensor's layout is {tensor.layout}; pass tensor.to_dense()")
    dtype = supported(tensor.dtype)
    # Tensor.numpy() knows neither bfloat16 nor float8, so all dtypes cross as integers.
    bits = tensor.detach().resolve_neg().view(getattr(torch, f"int{8 * dtype.itemsize}"))
    return np.asarray(bits.numpy()).view(dtype)


def to_torch(result: Array | np.generic) -> Any:
    """A result as a torch.Tensor. Unlike torch.from_numpy it takes scalars, bfloat16 and float8."""
    import torch

    array = np.asarray(result)
    dtype = supported(array.dtype)
    bits = torch.from_numpy(array.astype(dtype, copy=False).view(f"i{dtype.itemsize}"))
    return bits.view(getattr(torch, dtype.name))
