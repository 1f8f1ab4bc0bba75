"""What a scan is asked to do, and the Scan call."""

from dataclasses import dataclass
from typing import SupportsIndex, get_args

import numpy as np

from . import _contract as pb
from ._conversion import Conversion, plan_conversion
from ._dtypes import Array, DType, DTypeLike, supported, to_wire
from ._inputs import Described, attach
from ._layout import Buffer
from ._ops import ScanOp
from ._reduction import DimOption, Reduction, axis_index, check_choice
from ._remote import RemoteTensor
from ._transport import Attachment, Call, Transport


class ScanOptions(DimOption, total=False):
    # Run from the last element to the first.
    reverse: bool
    # Leave each element out of its own result.
    exclusive: bool
    skip_nan: bool
    out_dtype: DTypeLike | None
    wrap: bool
    # A row-major NumPy array to receive the result as it arrives, such as a memory-mapped file.
    out: Array | None


@dataclass(frozen=True)
class Scan:
    # With no input.
    request: pb.ScanRequest
    conversion: Conversion
    # The input is to be flattened first.
    flat: bool
    out: Array | None


def plan_scan(
    a: Described,
    op: ScanOp,
    axis: SupportsIndex | None,
    dtype: DTypeLike | None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    skip_nan: bool = False,
    out_dtype: DTypeLike | None = None,
    wrap: bool = False,
    out: Array | None = None,
) -> Scan:
    check_choice("op", op, get_args(ScanOp))
    flat = axis is None or a.ndim == 0
    shape = (a.size,) if flat else a.shape
    if out is not None and not isinstance(out, np.ndarray):
        raise TypeError(f"out is a {type(out).__name__}; it must be a NumPy array")
    if out is not None and dtype is None and out_dtype is None:
        out_dtype = out.dtype
    reduction = Reduction(op, skip_nan=skip_nan, out_dtype=out_dtype, wrap=wrap)
    plan = plan_conversion(reduction, a.dtype, dtype)
    if out is not None:
        if plan.after not in (None, plan.reduced_dtype(a.dtype)):
            raise TypeError(
                f"dtype {plan.after} converts the results, which can't be done in out; pass out "
                "alone, to have a result that doesn't fit it refused"
            )
        _check_out(out, shape, plan.reduced_dtype(a.dtype))
    wire = plan.reduction.to_wire()
    request = pb.ScanRequest(
        op=wire.op,
        dim=0 if axis is None else axis_index(axis, len(shape)),
        reverse=bool(reverse),
        exclusive=bool(exclusive),
        out_dtype=wire.out_dtype,
        skip_nan=wire.skip_nan,
        wrap=wire.wrap,
    )
    return Scan(request, plan, flat, out)


def _check_out(out: Array, shape: tuple[int, ...], dtype: DType) -> None:
    if (out.shape, out.dtype) != (shape, dtype):
        raise ValueError(
            f"out is {out.dtype}{list(out.shape)}, but the result is {dtype}{list(shape)}"
        )
    if not (out.flags.c_contiguous and out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be row-major, aligned and writeable")


def check_apart(out: Array | None, a: Array) -> None:
    if out is not None and np.may_share_memory(out, a):
        raise ValueError("out overlaps the input, which may be read more than once")


def call(transport: Transport, a: Array | RemoteTensor, scan: Scan) -> Array:
    request, cast = scan.request, scan.conversion.before
    if not isinstance(a, RemoteTensor):
        check_apart(scan.out, a)
    attachments: list[Attachment]
    if scan.flat and not isinstance(a, RemoteTensor):
        # Flattened as it is sent, where reshape() might copy it whole.
        element = supported(a.dtype) if cast is None else cast
        request.input.MergeFrom(pb.Tensor(dtype=to_wire(element), shape=[a.size]))
        attachments = [(request.input, Buffer(a, element))]
    else:
        view = a.reshape((a.size,)) if scan.flat else a
        attachments = attach(view, request.input, transport, cast, in_order=True)
    streamed = scan.out is not None
    sent = Call(request, attachments, stream=streamed, out=scan.out, reply_bytes=8 * a.size)
    reply = transport.call(sent, pb.ScanResponse)
    return reply.array(reply.message.output)
