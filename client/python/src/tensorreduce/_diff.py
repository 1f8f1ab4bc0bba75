"""The comparison of `reducectl diff`, for tensors in this process."""

import math
from collections.abc import Mapping
from typing import Any

from ._contribution import stacked_shape
from ._labelled import differing_labels, is_data_array
from ._layout import as_array
from ._local import LOCAL, Held
from ._stats import NESTS, by_name, is_tensor

_NUMBERS = ("max_abs", "rel_l2", "cosine", "unequal")
# A sum of products that is about this large, or its inverse, is near the end of float64's range.
_VAST = 1e280


def diff(a: Any, b: Any) -> dict[str, Any]:
    """How far `a` is from `b`: max_abs, rel_l2 (to the norm of `b`), cosine, unequal and mismatch.

    For two dicts or lists of tensors it gives those of each, by name, as `stats` does. Python's
    numbers, and lists of them, count as tensors. `mismatch` is None, or says how the names, shapes,
    dtypes or xarray's labels differ. Tensors of different dtypes are still compared.
    """
    if not (_is_nest(a) or _is_nest(b) or a is None or b is None):
        return _compare(a, b)
    if not isinstance(a, NESTS) or not isinstance(b, NESTS):
        raise TypeError("pass two tensors, or two dicts or lists of them")
    first, second = (by_name(one, _is_compared) for one in (a, b))
    table = {}
    for name in first | second:
        try:
            table[name] = _compare(first.get(name), second.get(name))
        except TypeError as error:
            raise TypeError(f"{name!r}: {error}") from None
    return table


def _is_nest(value: Any) -> bool:
    listed = isinstance(value, NESTS) and not _is_compared(value)
    return isinstance(value, Mapping) or (listed and bool(by_name(value, _is_compared)))


def _is_compared(value: Any) -> bool:
    return is_tensor(value) or (_are_numbers(value) and stacked_shape(value) is not None)


def _are_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_are_numbers, value))
    return isinstance(value, int | float)


def _compare(first: Any, second: Any) -> dict[str, Any]:
    labelled = is_data_array(first) and is_data_array(second)
    if labelled and set(first.dims) == set(second.dims):
        second = second.transpose(*first.dims)
    a, b = (None if one is None else Held.of(one) for one in (first, second))
    either = a or b
    assert either is not None
    row = {"dtype": either.dtype.name, "shape": either.shape, **dict.fromkeys(_NUMBERS)}
    if a is None or b is None:
        return row | {"mismatch": f"only in {'b' if a is None else 'a'}"}
    if labelled and first.dims != second.dims:
        return row | {"mismatch": f"dims {second.dims} in b"}
    if a.shape != b.shape:
        return row | {"mismatch": f"shape {b.shape} in b"}
    if labelled and (key := differing_labels(first.coords, second)) is not None:
        return row | {"mismatch": f"other labels of {key!r} in b"}
    row |= zip(_NUMBERS, _measure(a, b), strict=True)
    return row | {"mismatch": None if a.dtype == b.dtype else f"dtype {b.dtype.name} in b"}


def _measure(a: Any, b: Any) -> tuple[float, float, float, int]:
    # Operands follow the input to its GPU, but not back.
    x, y = (b, a) if b.borrowed.on_gpu and not a.borrowed.on_gpu else (a, b)
    apart: Any = {"minus": y, "same_is_zero": True}
    unequal = LOCAL.count_nonzero(x, **apart).item()
    if unequal == 0:
        return 0.0, 0.0, 1.0, 0
    most = LOCAL.absmax(x, out_dtype="float64", **apart).item()
    distance = LOCAL.sum(x, pre="square", post="sqrt", out_dtype="float64", **apart).item()
    if not 1 / _VAST < distance * distance < _VAST:
        distance = LOCAL.l2norm(x, out_dtype="float64", **apart).item()
    # The norms and the dot product leave out shared NaNs and infinities.
    kept: Any = {"skip_nan": True, "out_dtype": "float64"}
    of_a, of_b = (LOCAL.l2norm(one, **kept).item() for one in (a, b))
    if math.isinf(of_a) and math.isinf(of_b):
        finite = LOCAL.count_inf(x, (), out_dtype="uint8") == 0
        kept["where"] = as_array(finite | LOCAL.any(x, (), **apart))
        of_a, of_b = (LOCAL.l2norm(one, **kept).item() for one in (a, b))
    relative = math.nan if math.isinf(of_b) else distance / of_b if of_b else distance * math.inf
    if not (of_a and of_b and all(map(math.isfinite, (most, of_a, of_b)))):
        return most, relative, math.nan, unequal
    if 1 / _VAST < of_a * of_b < _VAST:
        cosine = LOCAL.sum(x, weights=y, **kept).item() / of_a / of_b
    elif 1e-10 < of_a / of_b < 1e10:
        # The law of cosines, of which rounding leaves nothing if one side is far longer.
        cosine = (of_a / of_b + of_b / of_a - distance / of_a * relative) / 2
    else:
        return most, relative, math.nan, unequal
    return most, relative, max(-1.0, min(cosine, 1.0)), unequal
