"""Reductions on a server that many senders continue."""

import uuid
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from . import _contract as pb, _resources
from ._contribution import checked_parts
from ._errors import AlreadyExistsError, Error, OutcomeUnknownError
from ._inputs import Input, attach
from ._reduction import Placement, Reduction
from ._stream import Reply, Response
from ._tasks import Result
from ._transport import Attachment, Call, Transport

# Answers that repeating the call would not change.
_FINAL = {"INVALID_ARGUMENT", "ALREADY_EXISTS", "FAILED_PRECONDITION", "NOT_FOUND"}
# Generations that the server may have released though the caller never got them, by the next one.
_interrupted: dict[str, str] = {}


@dataclass(frozen=True)
class Receipt:
    """Says that a contribution is counted."""

    id: str
    generation: str
    # It was counted before, maybe by a lost attempt of the same call.
    duplicate: bool
    # The contributions to the generation, this one included.
    count: int


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One generation of an accumulator, at one moment."""

    name: str
    reduction: Reduction
    generation: str
    count: int
    # One, or a dict if the contributions were dicts. None unless asked for and `count` is over 0.
    result: Result = field(repr=False)
    state: Any = field(repr=False)
    size_bytes: int
    create_time: datetime
    expire_time: datetime | None
    # From `reset`: the generation that it started.
    next_generation: str | None = None
    allow_non_finite: bool = False


@dataclass(frozen=True)
class Accumulator:
    """A handle, which may be pickled. Leaving a `with` block on it deletes the accumulator."""

    _transport: Transport = field(repr=False)
    name: str

    @property
    def _resource_name(self) -> str:
        return f"accumulators/{self.name}"

    def add(
        self,
        contribution: Input | Mapping[str, Input],
        *,
        weight: float | None = None,
        id: str | None = None,
        generation: str | None = None,
        placement: Placement | Mapping[str, Placement] | None = None,
    ) -> Receipt:
        """Joins an array, or all of a dict of them, exactly once.

        `id` defaults to a random one, and `generation` to the current one. Both are kept across
        retries. If those run out, OutcomeUnknownError holds both, to repeat the call with.
        An `id` and contents that the previous generation counted need `generation`, to say which
        is meant.
        """
        parts = checked_parts(contribution, weight, id, generation)
        places = placement if isinstance(placement, Mapping) else dict.fromkeys(parts, placement)
        if strays := places.keys() - parts.keys():
            raise ValueError(f"placement has {sorted(strays)}, which the contribution lacks")
        request = pb.ContributeRequest(
            name=self._resource_name,
            contribution_id=uuid.uuid4().hex if id is None else id,
            weight=None if weight is None else float(weight),
        )
        attachments: list[Attachment] = []
        for key in sorted(parts):
            place = places.get(key)
            part = request.parts.add(key=key, placement=place.to_wire() if place else None)
            attachments += attach(parts[key], part.input, self._transport)
        request.generation = self.generation() if generation is None else generation
        if generation is None:
            request.replay = pb.ContributeRequest.REPLAY_REFUSE
        call = Call(request, attachments, patient=True)
        identity = {"generation": request.generation, "id": request.contribution_id}
        response = self._change(call, pb.ContributeResponse, "add", identity).message
        return Receipt(**identity, duplicate=response.duplicate, count=response.contribution_count)

    def generation(self) -> str:
        """The token of the generation that is open."""
        return self.read(result=False).generation

    def result(self) -> Result:
        """What the open generation has come to so far, or None before its first contribution."""
        return self.read().result

    def read(
        self, generation: str | None = None, *, result: bool = True, state: bool = False
    ) -> Snapshot:
        """The open generation, or the one before it."""
        reply = self._get(generation, result, state)
        return _snapshot(reply, reply.message, result, state)

    def reset(
        self, generation: str | None = None, *, result: bool = True, state: bool = False
    ) -> Snapshot:
        """Closes a generation and returns it. The next starts empty.

        The default is the open one, unless an earlier reset never delivered its result: then it
        is that generation again.
        """
        if generation is None:
            found = self._get().message
            lost = found.held_generation or _interrupted.pop(found.generation, "")
            generation = lost if lost and (result or state) else found.generation
        request = pb.ResetAccumulatorRequest(
            name=self._resource_name,
            generation=generation,
            return_output=result,
            return_state=state,
            hold=result or state,
        )
        call = Call(request, stream=result or state, patient=True)
        reply = self._change(call, pb.ResetAccumulatorResponse, "reset", {"generation": generation})
        closed = _snapshot(
            reply, reply.message.closed, result, state, reply.message.next_generation
        )
        if request.hold:
            self._release(closed)
        return closed

    def delete(self, *, missing_ok: bool = False) -> None:
        request = pb.DeleteAccumulatorRequest(name=self._resource_name)
        _resources.delete(self._transport, request, missing_ok)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.delete(missing_ok=True)

    def _get(
        self, generation: str | None = None, result: bool = False, state: bool = False
    ) -> Reply[pb.Accumulator]:
        request = pb.GetAccumulatorRequest(
            name=self._resource_name,
            generation=generation,
            return_output=result,
            return_state=state,
        )
        call = Call(request, stream=result or state, patient=True)
        return self._transport.call(call, pb.Accumulator)

    def _release(self, closed: Snapshot) -> None:
        """Tells the server that the result was delivered. Raising here would lose it."""
        try:
            self.reset(closed.generation, result=False)
        except KeyboardInterrupt:
            _interrupted[closed.next_generation or ""] = closed.generation
            raise
        except Error as error:
            if error.code not in _FINAL:
                advice = f"the next reset() of {self.name!r} may give this generation again"
                warnings.warn(f"{advice}: {error}", RuntimeWarning, stacklevel=3)

    def _change(
        self, call: Call, response: type[Response], method: str, identity: dict[str, str]
    ) -> Reply[Response]:
        keywords = ", ".join(f"{name}={value!r}" for name, value in identity.items())
        advice = f"{method}() may have taken effect on {self.name!r}; repeat it with {keywords}"
        try:
            return self._transport.call(call, response)
        except Error as error:
            forgotten = error.reason == "UNKNOWN_GENERATION"
            if error.in_doubt and (forgotten or error.code not in _FINAL):
                raise OutcomeUnknownError(f"{advice}. The cause: {error}", **identity) from error
            raise
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(advice)
            raise


def create(
    transport: Transport,
    name: str,
    reduction: Reduction,
    ttl: _resources.Lifetime,
    exist_ok: bool,
    allow_non_finite: bool,
) -> Accumulator:
    asked = pb.Accumulator(reduction=reduction.to_wire(), allow_non_finite=allow_non_finite)
    request = pb.CreateAccumulatorRequest(accumulator_id=name, accumulator=asked)
    _resources.set_ttl(request.accumulator, ttl)
    handle = Accumulator(transport, name)
    try:
        transport.call(Call(request), pb.Accumulator)
    except AlreadyExistsError as error:
        if not (exist_ok or error.in_doubt):
            raise
        found = handle.read(result=False)
        if (found.reduction, found.allow_non_finite) != (reduction, allow_non_finite):
            raise AlreadyExistsError(
                f"the accumulator {name!r} exists with {found.reduction} "
                f"and allow_non_finite={found.allow_non_finite}"
            ) from None
    return handle


def list_all(transport: Transport) -> list[Snapshot]:
    pages = transport.pages(pb.ListAccumulatorsRequest(), pb.ListAccumulatorsResponse)
    snapshots = []
    for page in pages:
        for each in page.accumulators:
            if each.HasField("error"):
                warnings.warn(each.error.message, RuntimeWarning, stacklevel=3)
            else:
                snapshots.append(_snapshot(Reply(page), each, False, False))
    return snapshots


def _snapshot(
    reply: Reply[Any],
    message: pb.Accumulator,
    result: bool,
    state: bool,
    next_generation: str | None = None,
) -> Snapshot:
    members = list(enumerate(message.tensors))
    results = {m.key: reply.result(m, index) for index, m in members if result}
    states = {m.key: reply.state(m.state, index) for index, m in members if state}
    return Snapshot(
        _resources.short_name(message),
        Reduction.from_wire(message.reduction),
        message.generation,
        message.contribution_count,
        _as_contributed(results),
        _as_contributed(states),
        message.size_bytes,
        *_resources.times(message),
        next_generation,
        message.allow_non_finite,
    )


def _as_contributed(values: dict[str, Any]) -> Any:
    return values[""] if values.keys() == {""} else values or None
