"""Puts what callers pass as a tensor into a request."""

from typing import Protocol, TypeAlias

import numpy.typing as npt

from . import _contract as pb
from ._dtypes import Array, DType, supported
from ._layout import as_array, lay_out
from ._remote import RemoteTensor
from ._transport import Attachment, Transport

# A torch.Tensor is array-like.
Input: TypeAlias = npt.ArrayLike | RemoteTensor


class Described(Protocol):
    """What options are checked against: an input, wherever it lies."""

    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...


def as_input(value: Input) -> Array | RemoteTensor:
    return value if isinstance(value, RemoteTensor) else as_array(value)


def attach(
    value: Input,
    tensor: pb.Tensor,
    transport: Transport,
    cast: DType | None = None,
    *,
    in_order: bool = False,
    checked: set[object] | None = None,
) -> list[Attachment]:
    """Describes `value` in `tensor`, and returns its buffer if that must travel.

    The inputs of one call may share `checked`, so that views of one tensor are checked once.
    """
    value = as_input(value)
    if not isinstance(value, RemoteTensor):
        dtype = supported(value.dtype) if cast is None else cast
        return [(tensor, lay_out(value, dtype, tensor, in_order=in_order))]
    if cast is not None:
        raise TypeError(
            f"the elements of {value!r} can't be converted to {cast.name} before they are reduced; "
            "out_dtype converts the result"
        )
    value.describe(tensor, transport, checked)
    return []
