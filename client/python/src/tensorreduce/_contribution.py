"""Checks the arguments of an accumulator's `add`, before any call."""

from collections.abc import Mapping

from ._inputs import Input, as_input
from ._reduction import weight_number

_TAKES = "add() takes an array or a flat dict of arrays"


def checked_parts(
    contribution: Input | Mapping[str, Input], weight: object, id: object, generation: object
) -> dict[str, Input]:
    """The contribution's arrays by key. A lone array has the empty key."""
    weight_number(weight)
    if not isinstance(id, str | None):
        raise TypeError(f"id must be a string, not {type(id).__name__}; pass id=str(id)")
    if not isinstance(generation, str | None):
        raise TypeError(
            f"generation must be a string, not {type(generation).__name__}; pass the token from "
            "generation(), or a reset's next_generation"
        )
    if isinstance(contribution, Mapping):
        return {key: _part(key, value) for key, value in contribution.items()}
    try:
        return {"": as_input(contribution)}
    except (TypeError, ValueError, RuntimeError) as error:
        if not (isinstance(contribution, list | tuple) and any(map(_is_a_part, contribution))):
            raise
        raise TypeError(
            f"{_TAKES}, and the items of this {type(contribution).__name__} don't make one array; "
            "name them, as in {str(i): a for i, a in enumerate(arrays)}, or add() each by itself"
        ) from error


def _is_a_part(item: object) -> bool:
    return isinstance(item, Mapping | list | tuple) or bool(getattr(item, "shape", None))


def _part(key: object, value: Input) -> Input:
    if not isinstance(key, str):
        raise TypeError(f"a contribution's keys are strings, not {key!r}")
    if isinstance(value, Mapping):
        inner = f"{key}.{next(iter(value), 'name')}"
        raise TypeError(
            f"{_TAKES}, but {key!r} holds another dict; pass that dict alone, or join the keys, "
            f"as in {inner!r}"
        )
    try:
        return as_input(value)
    except (TypeError, ValueError) as error:
        error.add_note(f"Under the key {key!r} of the contribution.")
        raise
