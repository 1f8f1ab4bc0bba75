"""Views of buffers that the server already has."""

import math
import operator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, SupportsIndex, TypeAlias

from . import _contract as pb
from ._dtypes import Array, DType, to_wire
from ._errors import FailedPreconditionError
from ._layout import row_major_strides
from ._reduction import Reduction, axis_index
from ._transport import Call, Transport

Index: TypeAlias = SupportsIndex | slice | EllipsisType | None


@dataclass(frozen=True)
class FileRange:
    path: str
    offset_bytes: int
    size_bytes: int
    # Empty for whatever the file holds at the time of a call.
    version: str = ""


@dataclass(frozen=True)
class StoredBuffer:
    """A stored tensor, with the layout that its views were worked out from."""

    # Its resource name.
    name: str
    layout: tuple[object, ...]

    @staticmethod
    def of(stored: pb.StoredTensor) -> "StoredBuffer":
        view = stored.tensor
        strides = tuple(view.strides) or row_major_strides(view.shape)
        return StoredBuffer(stored.name, (view.dtype, tuple(view.shape), strides, view.offset))

    def check(self, transport: Transport) -> None:
        """A view names only the buffer, so it would misread a replacement of another layout."""
        request = pb.GetStoredTensorRequest(name=self.name)
        if StoredBuffer.of(transport.call(Call(request), pb.StoredTensor).message) != self:
            raise FailedPreconditionError(
                f"{self.name!r} has been replaced by a tensor of another dtype, shape or layout; "
                "take the view again from a new handle, which stored_tensor() gives"
            )


@dataclass(frozen=True, eq=False, repr=False)
class RemoteTensor:
    """A view of a stored tensor or of a file on the server, which any call takes as an input.

    Slicing and transposing follow NumPy, and make no call.
    """

    _transport: Transport
    _storage: StoredBuffer | FileRange
    dtype: DType
    shape: tuple[int, ...]
    # In elements.
    _strides: tuple[int, ...]
    _offset: int

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "RemoteTensor":
        return self.transpose()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        where = self._storage.path if isinstance(self._storage, FileRange) else self._storage.name
        return f"<{type(self).__name__} {self.dtype.name}{list(self.shape)} of {where!r}>"

    def __getitem__(self, key: Index | tuple[Index, ...]) -> "RemoteTensor":
        shape, strides, offset = [], [], self._offset
        dims = zip(self.shape, self._strides, strict=True)
        for index in _spell_out(key, self.ndim):
            if index is None:
                shape.append(1)
                strides.append(0)
                continue
            size, stride = next(dims)
            if isinstance(index, slice):
                chosen = range(size)[index]
                shape.append(len(chosen))
                strides.append(stride * chosen.step if len(chosen) > 1 else 0)
                offset += stride * chosen.start if chosen else 0
            elif -size <= index < size:
                offset += stride * (index % size)
            else:
                raise IndexError(f"index {index} is out of bounds for an axis of size {size}")
        return self._view(tuple(shape), tuple(strides), offset)

    def transpose(self, *axes: Any) -> "RemoteTensor":
        """With its axes in the order given, or reversed."""
        order = [axis_index(axis, self.ndim) for axis in _flatten(axes) or range(self.ndim)[::-1]]
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"the axes {order} are no permutation of {self.ndim}")
        shape = tuple(self.shape[axis] for axis in order)
        return self._view(shape, tuple(self._strides[axis] for axis in order), self._offset)

    def reshape(self, *shape: Any) -> "RemoteTensor":
        """With another shape, of which one size may be -1. Its elements must be evenly spaced."""
        sizes = _flatten(shape)
        if sizes.count(-1) == 1 and (rest := -math.prod(sizes)) > 0:
            sizes[sizes.index(-1)] = self.size // rest
        if math.prod(sizes) != self.size or min(sizes, default=0) < 0:
            raise ValueError(f"can't reshape {self!r} to {tuple(_flatten(shape))}")
        dims = zip(self.shape, self._strides, row_major_strides(self.shape), strict=True)
        moving = [(stride, dense) for size, stride, dense in dims if size > 1 and self.size]
        step = moving[-1][0] if moving else 1
        if any(stride != step * dense for stride, dense in moving):
            raise ValueError(f"can't reshape or flatten {self!r}: that would take a copy")
        strides = tuple(step * dense for dense in row_major_strides(sizes))
        return self._view(tuple(sizes), strides, self._offset)

    def read(self) -> Array:
        """Fetches the elements of the view."""
        request = pb.ReduceRequest(reduction=Reduction("max", axis=()).to_wire())
        self.describe(request.input, self._transport)
        call = Call(request, reply_bytes=self.size * self.dtype.itemsize)
        reply = self._transport.call(call, pb.ReduceResponse)
        return reply.array(reply.message.output)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        raise TypeError(f"{self!r} is on the server; read() fetches it")

    def describe(
        self, tensor: pb.Tensor, transport: Transport, checked: set[object] | None = None
    ) -> None:
        """Names this view in a request that `transport` will carry."""
        own, other = self._transport.connection, transport.connection
        if own.address != other.address:
            raise ValueError(f"{self!r} is on the server at {own.address}, not {other.address}")
        if own is not other and not other.join(own):
            raise ValueError(f"{self!r} is on another replica of {own.address} than this client's")
        tensor.MergeFrom(self._to_wire())
        checked = set() if checked is None else checked
        # Without a dtype, it stands for whatever is stored now.
        if (
            tensor.dtype
            and isinstance(self._storage, StoredBuffer)
            and self._storage not in checked
        ):
            self._storage.check(transport)
            checked.add(self._storage)

    def _to_wire(self) -> pb.Tensor:
        # A scalar says with one zero stride that its buffer may hold more.
        strides = self._strides or (0,)
        tensor = pb.Tensor(
            dtype=to_wire(self.dtype), shape=self.shape, strides=strides, offset=self._offset
        )
        if isinstance(self._storage, StoredBuffer):
            tensor.stored_tensor = self._storage.name
        else:
            tensor.file.CopyFrom(pb.FileRange(**vars(self._storage)))
        return tensor

    def _view(
        self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int
    ) -> "RemoteTensor":
        return RemoteTensor(self._transport, self._storage, self.dtype, shape, strides, offset)


def _flatten(arguments: tuple[Any, ...]) -> list[int]:
    """Integers that were passed one by one, or as one sequence."""
    if len(arguments) == 1 and isinstance(arguments[0], tuple | list):
        arguments = tuple(arguments[0])
    return list(map(operator.index, arguments))


def _spell_out(key: Index | tuple[Index, ...], ndim: int) -> list[int | slice | None]:
    """An index with an integer or a slice for each dim, and no ellipsis."""
    given = list(key) if isinstance(key, tuple) else [key]
    ellipses = sum(index is Ellipsis for index in given)
    missing = ndim - sum(index is not None for index in given) + ellipses
    if missing < 0 or ellipses > 1:
        raise IndexError(f"too many indices for {ndim} dimensions")
    indices: list[int | slice | None] = []
    for index in given if ellipses else [*given, ...]:
        if isinstance(index, EllipsisType):
            indices += [slice(None)] * missing
        elif index is None or isinstance(index, slice):
            indices.append(index)
        elif (
            isinstance(index, bool)
            or getattr(index, "shape", None)
            or not hasattr(index, "__index__")
        ):
            raise IndexError("a view on the server takes only integers, slices, ... and None")
        else:
            indices.append(operator.index(index))
    return indices
