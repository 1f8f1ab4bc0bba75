"""What a reply says of an accumulator."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from . import _contract as pb, _resources
from ._contribution import nest
from ._reduction import Reduction
from ._stream import Reply
from ._tasks import Result


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One generation of an accumulator, at one moment."""

    name: str
    # A dict, if it has several.
    reduction: Reduction | dict[str, Reduction]
    generation: str
    count: int
    # In the form of a contribution, or a dict of such by reduction. None unless asked for and
    # `count` is over 0.
    result: Result = field(repr=False)
    state: Any = field(repr=False)
    size_bytes: int
    create_time: datetime
    expire_time: datetime | None
    # From `reset`: the generation that it started.
    next_generation: str | None = None
    allow_non_finite: bool = False
    # Of the contributions, sorted. A list of accumulators leaves them out.
    ids: list[str] = field(default_factory=list, repr=False)
    # The sum of their weights. None if a server of schema 1 counted any.
    weight: float | None = None
    clip_norm: float | None = None


def reductions_of(message: pb.Accumulator) -> Reduction | dict[str, Reduction]:
    named = {each.name: Reduction.from_wire(each.reduction) for each in message.reductions}
    return named or Reduction.from_wire(message.reduction)


def snapshot(
    reply: Reply[Any],
    message: pb.Accumulator,
    result: bool,
    state: bool,
    next_generation: str | None = None,
) -> Snapshot:
    members = list(enumerate(message.tensors))
    return Snapshot(
        _resources.short_name(message),
        reductions_of(message),
        message.generation,
        message.contribution_count,
        _as_contributed(message, [reply.result(m, index) for index, m in members if result]),
        _as_contributed(message, [reply.state(m.state, index) for index, m in members if state]),
        message.size_bytes,
        *_resources.times(message),
        next_generation,
        message.allow_non_finite,
        list(message.contribution_ids),
        message.total_weight if message.HasField("total_weight") else None,
        message.clip_norm if message.HasField("clip_norm") else None,
    )


def _as_contributed(message: pb.Accumulator, values: list[Any]) -> Any:
    """`values` has one for each of the message's tensors, or none."""
    if not values:
        return None
    by_name: dict[str, dict[str, Any]] = {}
    for member, value in zip(message.tensors, values, strict=True):
        keys = (each.key for each in message.like)
        if member.reduction_name not in by_name:
            by_name[member.reduction_name] = dict.fromkeys(keys)
        by_name[member.reduction_name][member.key] = value
    nested = {name: nest(flat, message.form) for name, flat in by_name.items()}
    return nested if message.reductions else nested[""]
