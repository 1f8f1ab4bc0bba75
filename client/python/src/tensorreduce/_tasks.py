"""Reduce, BatchReduce and Merge calls."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from . import _contract as pb
from ._dtypes import DType
from ._errors import Error, error_from_status
from ._inputs import Input, attach
from ._layout import Buffer
from ._reduction import Placement, Reduction, State, weight_number
from ._stream import Reply
from ._transport import Attachment, Call, Transport

# An array, a NumPy scalar if it has no dims, or a pair of arrays.
Result: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Task:
    """One reduction of one input."""

    input: Input
    reduction: Reduction
    _: KW_ONLY
    # An earlier result or state, which enters the result exactly once.
    prior: Input | State | None = None
    # Counts each element this many times.
    weight: float | None = None
    placement: Placement | None = None
    return_result: bool = True
    return_state: bool = False

    def to_wire(self) -> pb.ReduceRequest:
        """With neither input nor prior."""
        return pb.ReduceRequest(
            reduction=self.reduction.to_wire(),
            return_state=self.return_state,
            omit_output=not self.return_result,
            weight=weight_number(self.weight),
            placement=self.placement.to_wire() if self.placement else None,
        )


@dataclass(frozen=True)
class Execution:
    """How the server ran a task. For people: the texts may change."""

    backend: str
    plan: str
    queue_seconds: float
    transfer_seconds: float
    compute_seconds: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a `Task` asked for. The rest is None."""

    result: Result
    state: State | None
    execution: Execution


def run(transport: Transport, task: Task, cast: DType | None = None) -> Outcome:
    request = pb.ReduceRequest()
    attachments = _describe(task, request, transport)
    attachments += attach(task.input, request.input, transport, cast)
    reply = transport.call(
        Call(request, attachments, reply_bytes=_reply_bytes(task)), pb.ReduceResponse
    )
    return _outcome(reply, reply.message, 0)


def run_all(transport: Transport, tasks: Sequence[Task]) -> list[Outcome | Error]:
    if not tasks:
        return []
    request = pb.BatchReduceRequest()
    priors: list[Attachment] = []
    inputs: list[Attachment] = []
    positions: dict[int, int] = {}
    checked: set[object] = set()
    for task in tasks:
        if id(task.input) not in positions:
            positions[id(task.input)] = len(positions)
            inputs += attach(task.input, request.inputs.add(), transport, checked=checked)
        entry = request.tasks.add(input=positions[id(task.input)])
        priors += _describe(task, entry.request, transport)
    call = Call(request, priors + inputs, reply_bytes=sum(map(_reply_bytes, tasks)))
    reply = transport.call(call, pb.BatchReduceResponse)
    return [
        error_from_status(result.error)
        if result.HasField("error")
        else _outcome(reply, result.response, index)
        for index, result in enumerate(reply.message.results)
    ]


def merge(
    transport: Transport, states: Iterable[State], request: pb.MergeRequest
) -> Reply[pb.MergeResponse]:
    attachments = [_attach_state(state, request.states.add()) for state in states]
    return transport.call(Call(request, attachments), pb.MergeResponse)


def _reply_bytes(task: Task) -> int:
    """Roughly. A list has no shape, and is too small to matter."""
    shape: Sequence[int] = getattr(task.input, "shape", ())
    if task.reduction.axis is None or not shape:
        return 0
    reduced = {axis % len(shape) for axis in task.reduction.dims}
    outputs = math.prod(size for axis, size in enumerate(shape) if axis not in reduced)
    return 8 * outputs * (task.reduction.width or 1)


def _attach_state(state: State, holder: pb.State) -> Attachment:
    return holder, Buffer.of_bytes(state.data)


def _describe(task: Task, request: pb.ReduceRequest, transport: Transport) -> list[Attachment]:
    """Fills in all but the input, and returns the prior's buffer."""
    request.MergeFrom(task.to_wire())
    if task.prior is None:
        return []
    if isinstance(task.prior, State):
        return [_attach_state(task.prior, request.state)]
    return attach(task.prior, request.accumulator, transport)


def _outcome(reply: Reply[Any], response: pb.ReduceResponse, index: int) -> Outcome:
    ran = response.execution
    return Outcome(
        reply.result(response, index) if response.HasField("output") else None,
        reply.state(response.state, index) if response.HasField("state") else None,
        Execution(
            ran.backend, ran.plan, ran.queue_seconds, ran.transfer_seconds, ran.compute_seconds
        ),
    )
