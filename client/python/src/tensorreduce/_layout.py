"""Chooses the bytes that stand for a local array, and yields them a piece at a time."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import _contract as pb, _torch
from ._dtypes import Array, DType, supported, to_wire
from ._operands import is_masked

CHUNK_BYTES = 1 << 20


def as_array(value: Any) -> Array:
    """`value` as an array of a dtype that the server knows, with no copy if it has a buffer."""
    if _torch.is_tensor(value):
        return _torch.from_torch(value)
    if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
        value = value.get(order="A")
    if is_masked(value):
        raise TypeError("a mask would be ignored here; pass array.filled(...) with a value for it")
    if isinstance(value, Mapping):
        raise TypeError("the input is a dict; pass one of its arrays, or give run_all a Task each")
    array = np.asarray(value)
    supported(array.dtype)
    return array


def unbroadcast(array: Array) -> Array:
    """A view with a size of 1 in each dim that only repeats."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Buffer:
    """The elements of `source` in row-major order, as `dtype`."""

    source: Array
    dtype: DType

    @classmethod
    def of_bytes(cls, data: bytes) -> "Buffer":
        return cls(np.frombuffer(data, np.uint8), np.dtype(np.uint8))

    @property
    def size_bytes(self) -> int:
        return self.source.size * self.dtype.itemsize

    def pieces(self) -> Iterator[memoryview]:
        """At most CHUNK_BYTES each. One is a copy only if it must be gathered or converted."""
        for block in _blocks(self.source, CHUNK_BYTES // self.dtype.itemsize):
            yield np.ascontiguousarray(block, self.dtype).reshape(-1).view(np.uint8).data


def _blocks(array: Array, limit: int) -> Iterator[Array]:
    if array.size <= limit:
        yield array
    elif rows := limit // (array.size // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for row in array:
            yield from _blocks(row, limit)


def lay_out(array: Array, dtype: DType, tensor: pb.Tensor, *, in_order: bool = False) -> Buffer:
    """Describes `array` in `tensor`, over the smallest buffer that holds it.

    With `in_order`, a row-major buffer is preferred to another of its size: a scan of that can run
    as it arrives.
    """
    tensor.MergeFrom(pb.Tensor(dtype=to_wire(dtype), shape=array.shape))
    if array.flags.c_contiguous:
        return Buffer(array, dtype)

    # Broadcast dims travel once.
    core = unbroadcast(array)
    axes = [axis for axis, size in enumerate(core.shape) if size > 1]
    steps = {axis: core.strides[axis] // core.itemsize for axis in axes}
    span = 1 + sum((core.shape[axis] - 1) * abs(steps[axis]) for axis in axes)
    whole_steps = all(core.strides[axis] % core.itemsize == 0 for axis in axes)
    if whole_steps and span < core.size:
        tensor.offset = sum((core.shape[axis] - 1) * max(-steps[axis], 0) for axis in axes)
        source = _memory_under(core, span)
    else:
        # Packed in the order of memory, a transposed array needs no gathering.
        if not in_order:
            axes.sort(key=lambda axis: -abs(core.strides[axis]))
        source = core.transpose(*axes, *(axis for axis in range(core.ndim) if axis not in axes))
        steps = dict(zip(axes, row_major_strides(source.shape), strict=False))
    tensor.strides.extend(steps.get(axis, 0) for axis in range(array.ndim))
    return Buffer(source, dtype)


def _memory_under(array: Array, span: int) -> Array:
    """The `span` elements from the lowest address of `array` on."""
    rising = array[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in array.strides)]
    # as_strided can't describe every dtype of ml_dtypes.
    bits = as_strided(rising.view(f"u{array.itemsize}"), (span,), (array.itemsize,))
    return bits.view(array.dtype)
