"""Puts what callers pass as a tensor into a request."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy.typing as npt

from . import _contract as pb, _operands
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
    if cast is not None and cast != value.dtype:
        raise TypeError(
            f"the elements of {value!r} can't be converted to {cast.name} before they are reduced; "
            "out_dtype converts the result"
        )
    value.describe(tensor, transport, checked)
    return []


def attach_operands(
    operands: Mapping[str, Any],
    dtype: DType,
    holder: Any,
    transport: Transport,
    cast: DType | None = None,
) -> list[Attachment]:
    """Describes those of an input of `dtype` in the `operands` of a request or a part.

    `minus` is converted to `cast`, as the input is.
    """
    made = _operands.taken(operands, dtype, as_input)
    # The server counts the groups of labels that lie there.
    if made.get("groups") is not None or not isinstance(made.get("by"), RemoteTensor):
        made = _operands.counted(made, lambda labels: labels.max())
    if made:
        holder.operands.groups = made.get("groups", 0)
        holder.operands.same_is_zero = bool(made.get("same_is_zero"))
    return [
        attachment
        for role in _operands.ROLES
        if role in made
        for attachment in attach(
            made[role], getattr(holder.operands, role), transport, cast if role == "minus" else None
        )
    ]
