"""What a reduction reads beside its input: `where`, `weights`, `minus` and `by`."""

import math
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
        array: Any = arrays.get(name)
        if not is_masked(array):
            continue
        arrays[name], mask = np.asarray(array), np.ma.getmask(array)
        # A masked `where` is left for `taken` to refuse.
        if mask is np.ma.nomask or is_masked(arrays.get("where")):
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
    """Each as `take` makes it. `dtype` is the input's, or that to which it will be converted."""
    made = dict(operands)
    for role in ROLES:
        if (value := made.get(role)) is None:
            continue
        if role in ("weights", "minus") and type(value) in (int, float) and is_float(dtype):
            value = _number_beside(dtype, value)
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


def _number_beside(dtype: DType, number: float) -> Any:
    """As in NumPy, one of Python's numbers doesn't widen a float32, unless it is out of range."""
    limits, size = np.finfo("f4"), abs(number)
    beyond = 0 < size < float(limits.tiny) or float(limits.max) < size < math.inf
    if dtype.itemsize <= 4 and not beyond:
        return np.float32(number)
    return number if size < 2**63 else float(number)
