"""Spreads a large reduction over several connections, as one is slower than a server.

The input is cut along its outermost dim in memory. If that dim is kept, the parts' results are
concatenated. If it is reduced, their states are merged. The parts depend only on the request.
"""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from . import _contract as pb
from ._errors import BusyError, DeadlineExceededError, Error, UnavailableError
from ._layout import Buffer, row_major_strides
from ._ops import OPS
from ._reduction import Reduction
from ._stream import Call, Reply

Send: TypeAlias = Callable[[Call, type[Any]], Reply[Any]]

MIN_PART_BYTES = 16 << 20
_MAX_STATE_BYTES_PER_OUTPUT = 40


@dataclass(frozen=True)
class _Part(Buffer):
    abandoned: threading.Event

    def pieces(self) -> Iterator[memoryview]:
        for piece in super().pieces():
            if self.abandoned.is_set():
                raise Error("the call was abandoned")
            yield piece


def spread(call: Call, connections: int, send: Send) -> Reply[pb.ReduceResponse] | None:
    """None if the call must go whole: it can't be cut, or an error would describe a part."""
    request = call.request
    if not isinstance(request, pb.ReduceRequest) or len(call.attachments) != 1:
        return None
    [(_, buffer)] = call.attachments
    count = min(connections, buffer.size_bytes // MIN_PART_BYTES)
    if count < 2 or not _is_plain(request):
        return None
    shape = request.input.shape
    strides = request.input.strides or row_major_strides(shape)
    dim = max(range(len(shape)), key=lambda d: strides[d] if shape[d] > 1 else 0)
    # The slices of a view that overlaps itself don't lie apart.
    if min(strides) < 0 or shape[dim] * strides[dim] != buffer.source.size:
        return None
    count = min(count, shape[dim])
    reduction = request.reduction
    reduced = {d % len(shape) for d in reduction.dims}
    kept = [d for d in range(len(shape)) if d not in reduced and (reduced or reduction.elementwise)]
    # States cross the wire twice, and the server holds them all.
    state_bytes = math.prod(shape[d] for d in kept) * _MAX_STATE_BYTES_PER_OUTPUT
    if dim not in kept and state_bytes > min(buffer.size_bytes // count // 16, 16 << 20):
        return None

    abandoned = threading.Event()
    parts = list(_cut(request, buffer, dim, count, dim not in kept, abandoned))
    try:
        replies = _send_all(parts, send, abandoned)
        if dim in kept:
            outputs = [reply.array(reply.message.output) for reply in replies]
            output = np.concatenate(outputs, dim if reduction.keepdim else kept.index(dim))
        else:
            merge = pb.MergeRequest()
            states = [Buffer.of_bytes(reply.state(reply.message.state).data) for reply in replies]
            attachments = [(merge.states.add(), state) for state in states]
            merged = send(Call(merge, attachments), pb.MergeResponse)
            output = merged.array(merged.message.output)
    except (UnavailableError, DeadlineExceededError):
        raise
    except Error:
        return None
    joined = Reply(pb.ReduceResponse(execution=_longest([r.message.execution for r in replies])))
    joined.hold(joined.message.output, output)
    return joined


def _is_plain(request: pb.ReduceRequest) -> bool:
    """Whether it takes and gives nothing that would have to be cut or joined too."""
    others = request.WhichOneof("prior") or request.HasField("placement")
    others = others or request.HasField("operands")
    orders = OPS[Reduction.from_wire(request.reduction).op].orders
    return not (others or orders or request.return_state or request.omit_output)


def _cut(
    request: pb.ReduceRequest,
    buffer: Buffer,
    dim: int,
    count: int,
    for_states: bool,
    abandoned: threading.Event,
) -> Iterator[Call]:
    shape, source = request.input.shape, buffer.source.squeeze()
    # The source has that dim first, or is flat.
    step = len(source) // shape[dim]
    bounds = [shape[dim] * index // count for index in range(count + 1)]
    for lane, (start, end) in enumerate(itertools.pairwise(bounds)):
        part = pb.ReduceRequest()
        part.CopyFrom(request)
        part.input.shape[dim] = end - start
        part.return_state = part.omit_output = for_states
        if for_states and OPS[Reduction.from_wire(request.reduction).op].gives_index:
            origin = [start if d == dim else 0 for d in range(len(shape))]
            part.placement.CopyFrom(pb.Placement(origin=origin, full_shape=shape))
        share = _Part(source[start * step : end * step], buffer.dtype, abandoned)
        yield Call(part, [(part.input, share)], stream=True, lane=lane)


def _send_all(parts: list[Call], send: Send, abandoned: threading.Event) -> list[Reply[Any]]:
    """A failure stops the other uploads, unless the server was only busy. So does Ctrl-C."""
    replies: dict[int, Reply[Any]] = {}
    failures: list[Exception] = []
    busy: list[Exception] = []

    def run(part: Call) -> None:
        try:
            replies[part.lane] = send(part, pb.ReduceResponse)
        except Exception as failure:
            if isinstance(failure, BusyError) and failure.retry_after is not None:
                busy.append(failure)
            else:
                failures.append(failure)
                abandoned.set()

    # Not an executor, which takes no work once the main thread has ended.
    threads = [threading.Thread(target=run, args=(part,), daemon=True) for part in parts]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        # Parts that were served may have kept the others out. Going whole would change the bits.
        if replies and not failures:
            return [replies.get(part.lane) or send(part, pb.ReduceResponse) for part in parts]
    finally:
        abandoned.set()
    failures += busy
    if isinstance(failures[0], Error):
        failures[0].in_doubt = any(getattr(each, "in_doubt", False) for each in failures)
    raise failures[0]


def _longest(parts: list[pb.Execution]) -> pb.Execution:
    return pb.Execution(
        backend=parts[0].backend,
        plan=f"{parts[0].plan} (the first of {len(parts)} parts)",
        queue_seconds=max(part.queue_seconds for part in parts),
        transfer_seconds=max(part.transfer_seconds for part in parts),
        compute_seconds=max(part.compute_seconds for part in parts),
    )
