"""Between a contribution as the caller nests it and the flat parts that travel."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._dtypes import Array
from ._inputs import Input, as_input
from ._labelled import is_data_array
from ._operands import is_masked
from ._reduction import weight_number
from ._remote import RemoteTensor

# An input, or dicts and lists of them to any depth.
Contribution: TypeAlias = Input | Mapping[str, Any] | Sequence[Any]
Parts: TypeAlias = dict[str, Array | RemoteTensor]


def check_identity(weight: object, id: object, generation: object) -> None:
    weight_number(weight)
    if not isinstance(id, str | None):
        raise TypeError(f"id must be a string, not {type(id).__name__}; pass id=str(id)")
    if not isinstance(generation, str | None):
        raise TypeError(
            f"generation must be a string, not {type(generation).__name__}; pass the token from "
            "generation(), or a reset's next_generation"
        )


def _part(value: Any) -> Any:
    """A mask or labels stay on it, as its operands need them."""
    return value if is_masked(value) or is_data_array(value) else as_input(value)


def flatten(
    contribution: Contribution, splits: Callable[[str], bool], take: Callable[[Any], Any] = _part
) -> tuple[Parts, str]:
    """The arrays by key, and the `form` of reduce.proto, which a flat dict doesn't need.

    A key is the path to its array, with dots between. `splits` says whether the list under a key
    is several arrays, and is asked only if they could also be stacked into one.
    """
    parts: Parts = {}
    form = _visit(contribution, (), splits, take, parts)
    flat = form == "" or (isinstance(form, dict) and all(k == v for k, v in form.items()))
    return parts, "" if flat else json.dumps(form, separators=(",", ":"))


def operands_by_key(operands: Mapping[str, Any], parts: Parts) -> dict[str, dict[str, Any]]:
    by_key: dict[str, dict[str, Any]] = {key: {} for key in parts}
    for name, given in operands.items():
        each = dict.fromkeys(parts, given)
        if isinstance(given, Mapping):
            each = flatten(given, lambda key: True, lambda operand: operand)[0]
        if differing := each.keys() ^ parts.keys():
            raise ValueError(f"{name} and the contribution differ in the keys {sorted(differing)}")
        for key, operand in each.items():
            if operand is not None:
                by_key[key][name] = operand
    for own in by_key.values():
        for role, option in ("by", "groups"), ("minus", "same_is_zero"):
            if role in operands and role not in own:
                own.pop(option, None)
        if "by" in own and "groups" not in own:
            raise TypeError("contributions must agree on their groups; pass groups with by")
    return by_key


@contextlib.contextmanager
def noting(key: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if key:
            error.add_note(f"Under the key {key!r} of the contribution.")
        raise


def nest(values: dict[str, Any], form: str) -> Any:
    """The inverse. A form comes from some sender, so one that doesn't match is passed over."""
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        if form and sorted(_leaves(tree := json.loads(form))) == sorted(values):
            return _filled(tree, values)
    return values[""] if values.keys() == {""} else values


# These are not closures, which would refer to themselves and so keep the arrays until a collection.
def _visit(
    value: Any,
    path: tuple[str, ...],
    splits: Callable[[str], bool],
    take: Callable[[Any], Any],
    parts: Parts,
) -> Any:
    key = ".".join(path)
    if isinstance(value, Mapping):
        for name in value:
            if not isinstance(name, str):
                raise TypeError(f"a contribution's keys are strings, not {name!r}")
        return {
            name: _visit(item, (*path, name), splits, take, parts) for name, item in value.items()
        }
    if _holds_arrays(value) and (stacked_shape(value) is None or splits(key)):
        return [_visit(item, (*path, str(i)), splits, take, parts) for i, item in enumerate(value)]
    if key in parts:
        raise ValueError(f"two arrays of the contribution would both have the key {key!r}")
    with noting(key):
        parts[key] = take(value)
    return key


def _leaves(node: Any) -> Iterator[Any]:
    if not isinstance(node, dict | list):
        yield node
        return
    for item in node.values() if isinstance(node, dict) else node:
        yield from _leaves(item)


def _filled(node: Any, values: dict[str, Any]) -> Any:
    if isinstance(node, dict):
        return {name: _filled(item, values) for name, item in node.items()}
    return [_filled(item, values) for item in node] if isinstance(node, list) else values[node]


def _is_an_array(value: object) -> bool:
    return hasattr(value, "shape") and not isinstance(value, np.generic)


def _holds_arrays(value: object) -> bool:
    return isinstance(value, list | tuple) and any(
        isinstance(item, Mapping) or _is_an_array(item) or _holds_arrays(item) for item in value
    )


def stacked_shape(value: Any) -> tuple[int, ...] | None:
    if isinstance(value, Mapping | RemoteTensor):
        return None
    if not isinstance(value, list | tuple):
        return tuple(getattr(value, "shape", ()))
    shapes = set(map(stacked_shape, value)) or {()}
    shape = shapes.pop()
    return None if shapes or shape is None else (len(value), *shape)
