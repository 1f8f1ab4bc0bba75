"""Between PyTorch's tensors and NumPy's arrays."""

import sys
from typing import Any

import numpy as np

from ._dtypes import Array, supported


def is_tensor(value: object) -> bool:
    # Whoever has a tensor has imported torch.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def check_has_memory(tensor: Any) -> None:
    """Refuses a subclass that only stands for data elsewhere, such as a DTensor."""
    kind = type(tensor)
    if kind.__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__:
        raise TypeError(f"a {kind.__name__} holds no elements itself; pass a plain tensor")


def check_dense(tensor: Any) -> None:
    if tensor.is_nested:
        raise TypeError("the tensor is nested; reduce each of tensor.unbind()")
    if tensor.layout is not sys.modules["torch"].strided:
        raise TypeError(f"the tensor's layout is {tensor.layout}; pass tensor.to_dense()")
    span = tensor.numel()
    if span and not tensor.is_contiguous():
        span = 1 + sum(
            (n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
    if (
        span
        and (tensor.storage_offset() + span) * tensor.itemsize > tensor.untyped_storage().nbytes()
    ):
        raise TypeError("the tensor's storage has been freed or shrunk")


def check_not_traced() -> None:
    """A tracer would record that a result is allocated, but not that it is computed."""
    torch = sys.modules["torch"]
    tracer = torch._C._len_torch_dispatch_stack() and torch._C._get_dispatch_mode(
        torch._C._TorchDispatchModeKey.PROXY
    )
    if tracer or torch._C._get_tracing_state():
        raise TypeError("PyTorch is tracing, and can't record this call; make it outside the trace")


def as_integers(tensor: Any) -> Any:
    """NumPy and older DLPack know neither bfloat16 nor float8, so all dtypes cross as integers."""
    return tensor.detach().view(getattr(sys.modules["torch"], f"int{8 * tensor.itemsize}"))


def from_torch(tensor: Any) -> Array:
    """A tensor on a GPU is copied."""
    check_has_memory(tensor)
    check_dense(tensor)
    dtype = supported(tensor.dtype)
    if tensor.is_meta:
        raise TypeError("the tensor is on meta, and so has no elements")
    return np.asarray(as_integers(tensor.detach().resolve_neg().cpu()).numpy()).view(dtype)


def to_torch(result: Any) -> Any:
    """A result as a torch.Tensor. Unlike torch.from_numpy it takes scalars, bfloat16 and float8.

    An accumulator's dict or list of results gives a dict or a list of tensors.
    """
    import torch

    if isinstance(result, dict):
        return {key: to_torch(value) for key, value in result.items()}
    if isinstance(result, list):
        return list(map(to_torch, result))
    array = np.asarray(result)
    dtype = supported(array.dtype)
    bits = torch.from_numpy(array.astype(dtype, copy=False).view(f"i{dtype.itemsize}"))
    return bits.view(getattr(torch, dtype.name))
