"""Reductions on a server that many senders continue."""

import functools
import math
import operator
import time
import uuid
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, Unpack

from . import _contract as pb, _labelled, _operands, _resources
from ._contribution import Contribution, check_identity, flatten, noting, operands_by_key
from ._dtypes import to_wire
from ._errors import (
    AlreadyExistsError,
    BusyError,
    DeadlineExceededError,
    Error,
    OutcomeUnknownError,
)
from ._inputs import attach, attach_operands
from ._operands import OperandOptions
from ._ops import Op
from ._reduction import (
    Axis,
    Ops,
    Placement,
    Reduction,
    ReductionOptions,
    check_keywords,
    named_reductions,
)
from ._snapshot import Snapshot, reductions_of, snapshot
from ._stream import Reply, Response
from ._tasks import Result
from ._transport import Attachment, Call, Transport

# A long wait is several calls, so that a restart of the server never makes it much longer.
_WAIT_SECONDS = 10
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
        contribution: Contribution,
        *,
        weight: float | None = None,
        id: str | None = None,
        generation: str | None = None,
        placement: Placement | Mapping[str, Placement] | None = None,
        **operands: Unpack[OperandOptions],
    ) -> Receipt:
        """Joins an array, or all of a dict or a list of them, exactly once.

        `id` defaults to a random one, and `generation` to the current one. Both are kept across
        retries. If those run out, OutcomeUnknownError holds both, to repeat the call with.
        An `id` and contents that the previous generation counted need `generation`, to say which
        is meant.

        An operand, such as `where`, serves every array, or is a dict with one or None for each key.
        """
        check_keywords("add", operands, OperandOptions)
        check_identity(weight, id, generation)
        found = functools.cache(lambda: self._get().message)
        parts, form = flatten(contribution, lambda key: _splits(found(), key))
        places = placement if isinstance(placement, Mapping) else dict.fromkeys(parts, placement)
        if strays := places.keys() - parts.keys():
            raise ValueError(f"placement has {sorted(strays)}, which the contribution lacks")
        request = pb.ContributeRequest(
            name=self._resource_name,
            contribution_id=uuid.uuid4().hex if id is None else id,
            weight=None if weight is None else float(weight),
            form=form,
        )
        by_key = operands_by_key(_operands.split(operands)[0], parts)
        attachments: list[Attachment] = []
        for key in sorted(parts):
            place = places.get(key)
            part = request.parts.add(key=key, placement=place.to_wire() if place else None)
            with noting(key):
                own = _labelled.plain_operands(parts[key], by_key[key])
                a, own = _operands.unmasked(parts[key], own)
                attachments += attach_operands(own, a.dtype, part, self._transport)
                attachments += attach(a, part.input, self._transport)
        request.generation = found().generation if generation is None else generation
        if generation is None:
            request.replay = pb.ContributeRequest.REPLAY_REFUSE
        call = Call(request, attachments, patient=True)
        identity = {"generation": request.generation, "id": request.contribution_id}
        response = self._change(call, pb.ContributeResponse, "add", identity).message
        return Receipt(**identity, duplicate=response.duplicate, count=response.contribution_count)

    def generation(self) -> str:
        """The token of the generation that is open."""
        return self._get().message.generation

    def result(self) -> Result:
        """What the open generation has come to so far, or None before its first contribution."""
        return self.read().result

    def read(
        self,
        generation: str | None = None,
        *,
        result: bool = True,
        state: bool = False,
        wait_for: int | None = None,
        timeout: float | None = None,
    ) -> Snapshot:
        """The open generation, or the one before it. It waits as `reset` does."""
        if wait_for is not None and generation is None:
            generation = self.generation()
        self._wait(generation, wait_for, timeout)
        reply = self._get(generation, result, state, return_ids=True)
        return snapshot(reply, reply.message, result, state)

    def reset(
        self,
        generation: str | None = None,
        *,
        result: bool = True,
        state: bool = False,
        wait_for: int | None = None,
        timeout: float | None = None,
    ) -> Snapshot:
        """Closes a generation and returns it. The next starts empty.

        The default is the open one, unless an earlier reset never delivered its result: then it
        is that generation again.

        Args:
            wait_for: First wait until it has this many contributions.
            timeout: After waiting this many seconds, leave it open and raise
                DeadlineExceededError, which says how many came.
        """
        if generation is None:
            found = self._get().message
            lost = found.held_generation or _interrupted.pop(found.generation, "")
            generation = lost if lost and (result or state) else found.generation
        self._wait(generation, wait_for, timeout)
        request = pb.ResetAccumulatorRequest(
            name=self._resource_name,
            generation=generation,
            return_output=result,
            return_state=state,
            return_ids=True,
            hold=result or state,
        )
        call = Call(request, stream=result or state, patient=True)
        reply = self._change(call, pb.ResetAccumulatorResponse, "reset", {"generation": generation})
        closed = snapshot(reply, reply.message.closed, result, state, reply.message.next_generation)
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
        self, generation: str | None = None, result: bool = False, state: bool = False, **more: Any
    ) -> Reply[pb.Accumulator]:
        request = pb.GetAccumulatorRequest(
            name=self._resource_name,
            generation=generation,
            return_output=result,
            return_state=state,
            **more,
        )
        call = Call(request, stream=result or state, patient=True)
        return self._transport.call(call, pb.Accumulator)

    def _wait(self, generation: str | None, count: int | None, timeout: float | None) -> None:
        if count is None:
            if timeout is not None:
                raise TypeError("timeout is how long to wait for `wait_for`, which is not given")
            return
        if operator.index(count) < 0 or not (timeout is None or timeout >= 0):
            raise ValueError(f"wait_for is {count} and timeout {timeout}; both must be 0 or more")
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        longest = min(_WAIT_SECONDS, (self._transport.timeout or math.inf) / 2)
        while True:
            left = max(deadline - time.monotonic(), 0)
            seconds, nanos = divmod(int(min(left, longest) * 1e9), 10**9)
            wait = {"seconds": seconds, "nanos": nanos}
            try:
                self._get(generation, wait_for=operator.index(count), wait_timeout=wait)
                return
            except BusyError:
                if time.monotonic() >= deadline:
                    raise
            except DeadlineExceededError as error:
                if error.reason != "TOO_FEW" or left <= longest:
                    raise

    def _release(self, closed: Snapshot) -> None:
        """Tells the server that the result was delivered. Raising here would lose it."""
        identity = {"generation": closed.generation}
        request = pb.ResetAccumulatorRequest(name=self._resource_name, generation=closed.generation)
        try:
            self._change(
                Call(request, patient=True), pb.ResetAccumulatorResponse, "reset", identity
            )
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


def _splits(accumulator: pb.Accumulator, key: str) -> bool:
    """Whether a list of equal arrays is a model's layers, and not the rows of a batch."""
    if accumulator.like:
        return all(each.key != key for each in accumulator.like)
    reductions = [each.reduction for each in accumulator.reductions] or [accumulator.reduction]
    return all(each.elementwise for each in reductions)


def describe(
    op: Op | Reduction | Ops, axis: Axis, like: Contribution | None, options: ReductionOptions
) -> pb.Accumulator:
    """The reductions and the `like` of a new accumulator."""
    asked = pb.Accumulator()
    if like is not None:
        axis = () if axis is None else axis
        parts, asked.form = flatten(like, lambda key: True)
        if not parts:
            raise ValueError("like holds no arrays")
        for key, part in parts.items():
            asked.like.add(key=key, dtype=to_wire(part.dtype), shape=part.shape)

    def to_message(reduction: Reduction) -> pb.Reduction:
        """A Reduction takes the axis and the options that it leaves unset and any op could have."""
        shared: dict[str, Any] = {"axis": axis, **options}
        names = ("axis", "keepdims", "skip_nan", "pre", "post", "out_dtype")
        unset = [n for n in names if any(getattr(reduction, n) is it for it in (None, False))]
        return replace(reduction, **{n: shared[n] for n in unset if n in shared}).to_wire()

    if isinstance(op, Reduction):
        asked.reduction.CopyFrom(to_message(replace(op, **options)))
    elif not isinstance(op, Mapping | list | tuple):
        lone: Any = op
        asked.reduction.CopyFrom(Reduction(lone, axis, **options).to_wire())
    elif not op:
        raise ValueError("op is empty; name at least one")
    else:
        for name, reduction in named_reductions(op, axis, options).items():
            asked.reductions.add(name=name, reduction=to_message(reduction))
    return asked


def _options(message: pb.Accumulator) -> dict[str, object]:
    return {
        "op": reductions_of(message),
        "allow_non_finite": message.allow_non_finite,
        "clip_norm": message.clip_norm or None,
        "keep_contributions": message.keep_contributions,
        "like": {each.key: (each.dtype, tuple(each.shape)) for each in message.like},
    }


def create(
    transport: Transport, name: str, asked: pb.Accumulator, ttl: _resources.Lifetime, exist_ok: bool
) -> Accumulator:
    request = pb.CreateAccumulatorRequest(accumulator_id=name, accumulator=asked)
    _resources.set_ttl(request.accumulator, ttl)
    handle = Accumulator(transport, name)
    try:
        transport.call(Call(request), pb.Accumulator)
    except AlreadyExistsError as error:
        if not (exist_ok or error.in_doubt):
            raise
        found, wanted = _options(handle._get().message), _options(asked)
        if differing := [option for option in found if found[option] != wanted[option]]:
            words = ("another like" if o == "like" else f"{o}={found[o]}" for o in differing)
            raise AlreadyExistsError(
                f"the accumulator {name!r} exists with {' and '.join(words)}"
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
                snapshots.append(snapshot(Reply(page), each, False, False))
    return snapshots
