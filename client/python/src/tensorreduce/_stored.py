"""Tensors that a server keeps in its backend's memory, and files beside it."""

import copy
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

import numpy as np

from . import _contract as pb, _resources
from ._dtypes import Array, DType, DTypeLike, from_wire, is_torch_dtype, supported, to_wire
from ._errors import AlreadyExistsError, Error, error_from_status
from ._inputs import Input, attach
from ._layout import row_major_strides
from ._reduction import check_choice
from ._remote import FileRange, RemoteTensor, StoredBuffer
from ._transport import Call, Transport


@dataclass(frozen=True, eq=False, repr=False)
class StoredTensor(RemoteTensor):
    """A handle of a stored tensor. Leaving a `with` block on it deletes the tensor.

    The handle itself follows a replacement of the tensor, though its fields don't. A view of it
    is refused once the tensor has another dtype, shape or layout.
    """

    name: str
    size_bytes: int
    create_time: datetime
    expire_time: datetime | None

    def delete(self, *, missing_ok: bool = False) -> None:
        request = pb.DeleteStoredTensorRequest(name=_resource_name(self.name))
        _resources.delete(self._transport, request, missing_ok)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.delete(missing_ok=True)

    def read(self) -> Array:
        request = pb.GetStoredTensorRequest(name=_resource_name(self.name), return_data=True)
        reply = self._transport.call(Call(request, reply_bytes=self.size_bytes), pb.StoredTensor)
        now = _handle(self._transport, reply.message)
        buffer = reply.buffer(reply.message.tensor)
        if not now.size:
            return np.empty(now.shape, now.dtype)
        width = now.dtype.itemsize
        strides = [stride * width for stride in now._strides]
        array: Array = np.ndarray(
            now.shape, now.dtype, buffer.view("u1"), now._offset * width, strides
        )
        # Elements may share memory, as in NumPy's own broadcast views.
        array.flags.writeable = now.size == buffer.size
        return array

    def _to_wire(self) -> pb.Tensor:
        return pb.Tensor(stored_tensor=_resource_name(self.name))


class RemoteTensors(Mapping[str, RemoteTensor]):
    """The tensors of a .safetensors file or a checkpoint on the server, by name.

    Taking one that can't be read where it lies raises an error that says why.
    """

    def __init__(self, path: str, members: dict[str, RemoteTensor | Error]) -> None:
        self._path = path
        self._members = members

    def __getitem__(self, key: str) -> RemoteTensor:
        member = self._members[key]
        if isinstance(member, Error):
            raise copy.copy(member)
        return member

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return f"<RemoteTensors: {len(self)} of {self._path!r}>"


def put(
    transport: Transport, name: str, a: Input, ttl: _resources.Lifetime, replace: bool
) -> StoredTensor:
    request = pb.CreateStoredTensorRequest(stored_tensor_id=name, replace=replace)
    _resources.set_ttl(request.stored_tensor, ttl)
    call = Call(request, attach(a, request.stored_tensor.tensor, transport))
    try:
        return _handle(transport, transport.call(call, pb.StoredTensor).message)
    except AlreadyExistsError as error:
        if error.in_doubt:
            error.add_note("An earlier attempt of this call was lost, and may have stored it.")
        raise


def get(transport: Transport, name: str) -> StoredTensor:
    request = pb.GetStoredTensorRequest(name=_resource_name(name))
    return _handle(transport, transport.call(Call(request), pb.StoredTensor).message)


def list_all(transport: Transport) -> list[StoredTensor]:
    pages = transport.pages(pb.ListStoredTensorsRequest(), pb.ListStoredTensorsResponse)
    return [_handle(transport, stored) for page in pages for stored in page.stored_tensors]


def described_file(
    transport: Transport, path: str, dtype: DTypeLike | None
) -> RemoteTensor | RemoteTensors:
    untyped = None if dtype is None else to_wire(dtype)
    request = pb.GetFileInfoRequest(path=path, return_tensors=True, untyped_dtype=untyped)
    members: dict[str, RemoteTensor | Error] = {}
    for member in transport.call(Call(request), pb.FileInfo).message.tensors:
        if member.HasField("error"):
            members[member.key] = error_from_status(member.error)
            continue
        file = member.tensor.file
        part = FileRange(file.path, file.offset_bytes, file.size_bytes, file.version)
        members[member.key] = tensor = RemoteTensor(transport, part, *_layout(member.tensor))
        if dtype is not None and tensor.dtype != supported(dtype):
            raise TypeError(f"dtype is {supported(dtype)}, but the header says {tensor!r}")
    tensors = RemoteTensors(path, members)
    return tensors[""] if list(tensors) == [""] else tensors


def raw_file(
    transport: Transport,
    path: str,
    dtype: DTypeLike,
    shape: int | Sequence[int],
    offset: int,
    order: Literal["C", "F"],
) -> RemoteTensor:
    check_choice("order", order, ("C", "F"))
    sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if min(sizes, default=0) < 0:
        raise ValueError(f"shape is {sizes}; sizes must be 0 or more")
    element = supported(dtype)
    if not is_torch_dtype(dtype) and np.dtype(dtype) != element:
        raise TypeError(f"dtype is {dtype}, but the server reads only little-endian files")
    strides = row_major_strides(sizes) if order == "C" else row_major_strides(sizes[::-1])[::-1]
    part = FileRange(path, offset, math.prod(sizes) * element.itemsize)
    return RemoteTensor(transport, part, element, sizes, strides, 0)


def _resource_name(name: str) -> str:
    return f"storedTensors/{name}"


def _layout(view: pb.Tensor) -> tuple[DType, tuple[int, ...], tuple[int, ...], int]:
    strides = tuple(view.strides[: len(view.shape)]) or row_major_strides(view.shape)
    return from_wire(view.dtype), tuple(view.shape), strides, view.offset


def _handle(transport: Transport, stored: pb.StoredTensor) -> StoredTensor:
    return StoredTensor(
        transport,
        StoredBuffer.of(stored),
        *_layout(stored.tensor),
        _resources.short_name(stored),
        stored.size_bytes,
        *_resources.times(stored),
    )
