"""What a reduction reads beside its input: `where`, `weights`, `minus` and `by`."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

import numpy as np

from ._dtypes import DType, is_float, supported

# In the order in which they travel.
ROLES = ("where", "weights", "minus", "by")


class OperandOptions(TypedDict, total=False):
    # Only the elements under a true take part.
    where: Any
    weights: Any
    # Subtracted before `pre`. With `same_is_zero`, equal infinities and two NaNs differ by 0.
    minus: Any
    same_is_zero: bool
    # A result for each label from 0 to `groups` - 1, in a new first axis.
    by: Any
    groups: int | None


NAMES = OperandOptions.__optional_keys__


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The operands that are given, and the other options."""
    return (
        {name: value for name, value in options.items() if name in NAMES and value is not None},
        {name: value for name, value in options.items() if name not in NAMES},
    )


def is_masked(value: object) -> bool:
    return type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray)


def unmasked(a: Any, operands: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """With the mask of a masked array, or of one that it has subtracted, as part of `where`."""
    arrays = {"a": a, **operands}
    for name in "a", "minus":
        if not is_masked(array := arrays.get(name)):
            continue
        arrays[name], mask = np.asarray(array), np.ma.getmask(array)
        if mask is np.ma.nomask:
            continue
        where = np.asarray(arrays.get("where", True))
        if where.dtype != bool:
            raise TypeError(f"where is of {where.dtype.name}, but a mask must be of bool")
        try:
            arrays["where"] = where > mask
        except ValueError:
            raise ValueError(
                f"where has shape {where.shape}, which doesn't broadcast to {mask.shape}"
            ) from None
    return arrays.pop("a"), arrays


def taken(operands: Mapping[str, Any], dtype: DType, take: Callable[[Any], Any]) -> dict[str, Any]:
    """Each as `take` makes it. As in NumPy, one of Python's numbers doesn't widen a float32."""
    made = dict(operands)
    for role in ROLES:
        if (value := made.get(role)) is None:
            continue
        if role in ("weights", "minus") and type(value) in (int, float) and _is_narrow_float(dtype):
            value = np.float32(value)
        try:
            made[role] = take(value)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{role}: {error}") from None
    return made


def counted(operands: Mapping[str, Any], greatest: Callable[[Any], Any]) -> dict[str, Any]:
    """With `groups`, if there are labels. The arrays have a `size` and a `dtype`."""
    labels, groups = operands.get("by"), operands.get("groups")
    if groups is not None:
        if isinstance(groups, bool) or not hasattr(groups, "__index__"):
            raise TypeError(f"groups is {groups!r}; it must be an integer")
        if not 1 <= operator.index(groups) < 2**31:
            raise ValueError(f"groups is {groups}; it must be from 1 to {2**31 - 1}")
        return {**operands, "groups": operator.index(groups)}
    if labels is None:
        return dict(operands)
    # Labels that are no integers are refused later, with the rest.
    last = int(greatest(labels)) if labels.size and labels.dtype.kind in "iu" else 0
    if last >= 2**31 - 1:
        raise ValueError(f"by holds the label {last}, too many groups; number them from 0")
    return {**operands, "groups": max(last + 1, 1)}


def formed_dtype(dtype: DType, operands: Mapping[str, Any]) -> DType:
    """That of the elements which the op sees. docs/operands.md gives the rule."""
    for role in "minus", "weights":
        if (operand := operands.get(role)) is None:
            continue
        both = dtype, supported(operand.dtype)
        kinds = {one.kind for one in both}
        if any(map(is_float, both)):
            narrow = all(one.itemsize <= (4 if is_float(one) else 2) for one in both)
            dtype = np.dtype("f4" if narrow else "f8")
        else:
            dtype = np.dtype("u8" if role == "weights" and kinds - {"b"} == {"u"} else "i8")
    return dtype


def _is_narrow_float(dtype: DType) -> bool:
    return is_float(dtype) and dtype.itemsize <= 4
