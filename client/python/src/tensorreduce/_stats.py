"""The statistics of `reducectl stats`, for tensors in this process."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ._dtypes import is_float, is_torch_dtype
from ._local import LOCAL, Held
from ._ops import Op
from ._reduction import Reduction

NESTS = (Mapping, list, tuple)


def stats(tensors: Any, *, skip_nan: bool = False, ddof: float = 0) -> dict[str, Any]:
    """The dtype, shape, min, max, mean, std, absmax, norm, zeros, nans and infs of a tensor.

    For a dict or a list of tensors it gives those of each, by name. These may nest, and their
    names are joined with dots. Whatever else they hold, such as an epoch's number, is left out.
    """
    named = by_name(tensors, is_tensor) if isinstance(tensors, NESTS) else {}
    if not named and not isinstance(tensors, Mapping):
        return _measure(Held.of(tensors), skip_nan, ddof)
    table = {}
    for name, tensor in named.items():
        try:
            table[name] = _measure(Held.of(tensor), skip_nan, ddof)
        except TypeError as error:
            raise TypeError(f"{name!r}: {error}") from None
    return table


def by_name(nest: Any, wanted: Callable[[Any], bool]) -> dict[str, Any]:
    named = {}
    for name, tensor in _named_tensors(nest, "", wanted):
        if name in named:
            raise ValueError(f"two tensors would have the name {name!r}")
        named[name] = tensor
    return named


def _named_tensors(
    nest: Any, prefix: str, wanted: Callable[[Any], bool]
) -> Iterator[tuple[str, Any]]:
    for key, value in nest.items() if isinstance(nest, Mapping) else enumerate(nest):
        if wanted(value):
            yield f"{prefix}{key}", value
        elif isinstance(value, NESTS):
            yield from _named_tensors(value, f"{prefix}{key}.", wanted)


def is_tensor(value: Any) -> bool:
    """Not a dtype, nor an array of text, objects, times or JAX's random keys."""
    if not isinstance(getattr(value, "shape", None), tuple) or not hasattr(value, "dtype"):
        return False
    if isinstance(value.dtype, np.dtype):
        return value.dtype.kind not in "SUTOMm"
    return is_torch_dtype(value.dtype)


def _measure(a: Held, skip_nan: bool, ddof: float) -> dict[str, Any]:
    def real(op: Op, ddof: float = 0) -> Reduction:
        return Reduction(op, skip_nan=skip_nan, ddof=ddof, out_dtype="float64")

    wanted = {
        "min": Reduction("min", skip_nan=skip_nan),
        "max": Reduction("max", skip_nan=skip_nan),
        "mean": real("mean"),
        "std": real("std", ddof),
        "norm": real("l2norm"),
        "nonzero": Reduction("count_nonzero"),
    }
    if is_float(a.dtype):
        wanted |= {"nans": Reduction("count_nan"), "infs": Reduction("count_inf")}
    given: Any = a
    results = LOCAL.reduce_many(given, wanted) if a.size else {}
    found = {name: result.item() for name, result in results.items()}
    least, greatest = found.get("min"), found.get("max")
    if least is not None and greatest is not None:
        found["absmax"] = math.nan if math.isnan(least) else max(abs(least), abs(greatest))
    return {
        "dtype": a.dtype.name,
        "shape": a.shape,
        **{name: found.get(name) for name in ("min", "max", "mean", "std", "absmax", "norm")},
        "zeros": a.size - found.get("nonzero", 0),
        "nans": found.get("nans", 0),
        "infs": found.get("infs", 0),
    }
