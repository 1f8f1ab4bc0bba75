"""Scan calls."""

from typing import Literal, SupportsIndex, TypeAlias, TypedDict, get_args

import numpy as np

from . import _contract as pb
from ._conversion import plan_conversion
from ._dtypes import Array, DType, DTypeLike, supported, to_wire
from ._inputs import Input, as_input, attach
from ._layout import Buffer
from ._reduction import Reduction, axis_index, check_choice
from ._remote import RemoteTensor
from ._transport import Attachment, Call, Transport

ScanOp: TypeAlias = Literal["sum", "prod", "min", "max", "logsumexp"]


class ScanOptions(TypedDict, total=False):
    # Run from the last element to the first.
    reverse: bool
    # Leave each element out of its own result.
    exclusive: bool
    skip_nan: bool
    out_dtype: DTypeLike | None
    # A row-major array to receive the result as it arrives, such as a memory-mapped file.
    out: Array | None


def scan(
    transport: Transport,
    a: Input,
    op: ScanOp,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    skip_nan: bool = False,
    out_dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    check_choice("op", op, get_args(ScanOp))
    a = as_input(a)
    flat = axis is None or a.ndim == 0
    shape = (a.size,) if flat else a.shape
    if out is not None and dtype is None and out_dtype is None:
        out_dtype = out.dtype
    plan = plan_conversion(Reduction(op, skip_nan=skip_nan, out_dtype=out_dtype), a.dtype, dtype)
    if out is not None:
        sent = plan.reduction.result_dtype(a.dtype if plan.before is None else plan.before)
        _check_out(out, a, shape, sent)
    wire = plan.reduction.to_wire()
    request = pb.ScanRequest(
        op=wire.op,
        dim=0 if axis is None else axis_index(axis, len(shape)),
        reverse=bool(reverse),
        exclusive=bool(exclusive),
        out_dtype=wire.out_dtype,
        skip_nan=wire.skip_nan,
    )
    attachments: list[Attachment]
    if flat and not isinstance(a, RemoteTensor):
        # Flattened as it is sent, where reshape() might copy it whole.
        element = supported(a.dtype) if plan.before is None else plan.before
        request.input.MergeFrom(pb.Tensor(dtype=to_wire(element), shape=shape))
        attachments = [(request.input, Buffer(a, element))]
    else:
        view = a.reshape(shape) if flat else a
        attachments = attach(view, request.input, transport, plan.before, in_order=True)
    call = Call(request, attachments, stream=out is not None, out=out, reply_bytes=8 * a.size)
    reply = transport.call(call, pb.ScanResponse)
    result = reply.array(reply.message.output)
    if out is not None:
        return out
    return result if plan.after is None else result.astype(plan.after, copy=False)


def _check_out(out: Array, a: Array | RemoteTensor, shape: tuple[int, ...], dtype: DType) -> None:
    if (out.shape, out.dtype) != (shape, dtype):
        raise ValueError(
            f"out is {out.dtype}{list(out.shape)}, but the server sends {dtype}{list(shape)}"
        )
    if not (out.flags.c_contiguous and out.flags.writeable):
        raise ValueError("out must be row-major and writeable")
    if not isinstance(a, RemoteTensor) and np.may_share_memory(out, a):
        raise ValueError("out overlaps the input, which a retry must be able to send again")
