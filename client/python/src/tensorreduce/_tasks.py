"""Reduce, BatchReduce and Merge calls."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from . import _contract as pb, _labelled, _operands
from ._dtypes import DType
from ._errors import Error, error_from_status
from ._inputs import Input, as_input, attach, attach_operands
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
    # The operands, as the reductions take them.
    where: Input | None = None
    weights: Input | None = None
    minus: Input | None = None
    same_is_zero: bool | None = None
    by: Input | None = None
    groups: int | None = None

    def __post_init__(self) -> None:
        masked = _operands.is_masked(self.input) or _operands.is_masked(self.minus)
        if masked or _labelled.is_data_array(self.input) or _labelled.is_data_array(self.by):
            operands = _labelled.plain_operands(self.input, self.operands)
            a, operands = _operands.unmasked(self.input, operands)
            for name, value in {"input": a, **operands}.items():
                object.__setattr__(self, name, value)

    @property
    def operands(self) -> dict[str, Any]:
        """Those that are given."""
        return _operands.split(vars(self))[0]

    def to_wire(self) -> pb.ReduceRequest:
        """With no input, prior or operand."""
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
    attachments = _describe(task, request, transport, cast)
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
        shape = ()
    reduced = {axis % len(shape) for axis in task.reduction.dims if shape}
    outputs = math.prod(size for axis, size in enumerate(shape) if axis not in reduced)
    return 8 * outputs * (task.reduction.width or 1) * (task.groups or 1)


def _attach_state(state: State, holder: pb.State) -> Attachment:
    return holder, Buffer.of_bytes(state.data)


def _describe(
    task: Task, request: pb.ReduceRequest, transport: Transport, cast: DType | None = None
) -> list[Attachment]:
    """Fills in all but the input, and returns the buffers of the prior and the operands."""
    request.MergeFrom(task.to_wire())
    attachments = []
    if isinstance(task.prior, State):
        attachments.append(_attach_state(task.prior, request.state))
    elif task.prior is not None:
        attachments += attach(task.prior, request.accumulator, transport)
    if operands := task.operands:
        dtype = as_input(task.input).dtype
        attachments += attach_operands(operands, dtype, request, transport, cast)
    return attachments


def _outcome(reply: Reply[Any], response: pb.ReduceResponse, index: int) -> Outcome:
    ran = response.execution
    return Outcome(
        reply.result(response, index) if response.HasField("output") else None,
        reply.state(response.state, index) if response.HasField("state") else None,
        Execution(
            ran.backend, ran.plan, ran.queue_seconds, ran.transfer_seconds, ran.compute_seconds
        ),
    )
