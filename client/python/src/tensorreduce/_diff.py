"""The comparison of `reducectl diff`, for tensors in this process."""

import math
from collections.abc import Mapping
from typing import Any

from ._local import LOCAL, Held
from ._stats import NESTS, by_name

_NUMBERS = ("max_abs", "rel_l2", "cosine", "unequal")


def diff(a: Any, b: Any) -> dict[str, Any]:
    """How far `a` is from `b`: max_abs, rel_l2 (to the norm of `b`), cosine, unequal and mismatch.

    For two dicts or lists of tensors it gives those of each, by name, as `stats` does. `mismatch`
    is None, or says how the names, shapes or dtypes differ. Tensors of different dtypes are still
    compared.
    """
    first, second = (by_name(one) if isinstance(one, NESTS) else {} for one in (a, b))
    if not (first or second or isinstance(a, Mapping) or isinstance(b, Mapping)):
        return _compare(Held.of(a), Held.of(b))
    if not isinstance(a, NESTS) or not isinstance(b, NESTS):
        raise TypeError("pass two tensors, or two dicts or lists of them")
    table = {}
    for name in first | second:
        try:
            table[name] = _compare(
                *(Held.of(x[name]) if name in x else None for x in (first, second))
            )
        except TypeError as error:
            raise TypeError(f"{name!r}: {error}") from None
    return table


def _compare(a: Held | None, b: Held | None) -> dict[str, Any]:
    either = a or b
    assert either is not None
    row = {"dtype": either.dtype.name, "shape": either.shape, **dict.fromkeys(_NUMBERS)}
    if a is None or b is None:
        return row | {"mismatch": f"only in {'b' if a is None else 'a'}"}
    if a.shape != b.shape:
        return row | {"mismatch": f"shape {b.shape} in b"}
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
    of_a, of_b = (LOCAL.l2norm(one, skip_nan=True, out_dtype="float64").item() for one in (a, b))
    dot = LOCAL.sum(x, weights=y, skip_nan=True, out_dtype="float64").item()
    relative = math.nan if math.isinf(of_b) else distance / of_b if of_b else distance * math.inf
    cosine = dot / of_a / of_b if of_a and of_b and math.isfinite(most + dot) else math.nan
    return most, relative, cosine if math.isnan(cosine) else max(-1.0, min(cosine, 1.0)), unequal
