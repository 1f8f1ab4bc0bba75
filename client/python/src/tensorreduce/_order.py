"""The parameters of the order statistics: their one spelling, their checks and their wire form."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypedDict, get_args

import numpy as np

from . import _contract as pb

Method: TypeAlias = Literal["linear", "lower", "higher", "nearest", "midpoint"]
# One number, or a list, a tuple or an array of them.
Numbers: TypeAlias = Any

MAX_QUANTILES = 1024
MAX_K = MAX_BINS = 65_536


class OrderKeywords(TypedDict, total=False):
    q: Numbers
    method: Method
    fraction: float | None
    k: int | None
    largest: bool
    bins: Numbers
    range: Sequence[float] | None


DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(OrderKeywords.__optional_keys__),
    "method": "linear",
    "largest": True,
}
# What each op needs, and then what else it takes.
TAKEN = {
    "median": (None, "method"),
    "quantile": ("q", "method"),
    "approx_quantile": ("q",),
    "trimmed_mean": ("fraction",),
    "topk": ("k", "largest"),
    "histogram": ("bins", "range"),
}


def normalized(op: str, given: dict[str, Any]) -> dict[str, Any]:
    """As Python's own numbers and tuples. Raises for what no input could make right."""
    needed, *others = TAKEN.get(op, (None,))
    for name, default in DEFAULTS.items():
        unset = given[name] is None if default is None else given[name] == default
        if name == needed and unset:
            raise TypeError(f"{op} needs {name}")
        if name != needed and name not in others and not unset:
            raise TypeError(f"{op} takes no {name}")
    if given["method"] not in get_args(Method):
        choices = ", ".join(get_args(Method))
        raise ValueError(f"method is {given['method']!r}; it must be one of {choices}")
    if needed == "q":
        return {"q": _quantiles(given["q"])}
    if needed == "fraction":
        if not 0 <= (fraction := float(given["fraction"])) < 0.5:
            raise ValueError(f"fraction is {fraction}; it must be at least 0 and less than 0.5")
        return {"fraction": fraction}
    if needed == "k":
        return {"k": _count("k", given["k"], MAX_K), "largest": bool(given["largest"])}
    return _bins(given["bins"], given["range"]) if needed == "bins" else {}


def _floats(name: str, numbers: Numbers) -> float | tuple[float, ...]:
    # An array on a GPU has tolist too.
    array = np.asarray(numbers.tolist() if hasattr(numbers, "tolist") else numbers)
    if array.ndim > 1 or array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a number or a flat list of numbers")
    return tuple(array.astype(float).tolist()) if array.ndim else float(array)


def _count(name: str, number: Any, most: int) -> int:
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise TypeError(f"{name} is {number!r}; it must be an integer")
    if not 1 <= operator.index(number) <= most:
        raise ValueError(f"{name} is {number}; it must be from 1 to {most}")
    return operator.index(number)


def _quantiles(given: Numbers) -> float | tuple[float, ...]:
    q = _floats("q", given)
    listed = q if isinstance(q, tuple) else (q,)
    _count("the number of quantiles", len(listed), MAX_QUANTILES)
    for one in listed:
        if not 0 <= one <= 1:
            raise ValueError(f"q holds {one}; a quantile must be from 0 to 1")
    return q


def _bins(bins: Numbers, limits: Numbers) -> dict[str, Any]:
    edges = _floats("bins", bins)
    if isinstance(edges, tuple):
        if limits is not None:
            raise TypeError("bins is a list of edges, which leaves no use for range")
        _count("the number of bins", len(edges) - 1, MAX_BINS)
        if not all(a <= b for a, b in itertools.pairwise(edges)):
            raise ValueError("the edges in bins must be sorted, and none NaN")
        return {"bins": edges}
    ends: Any = None if limits is None else _floats("range", limits)
    if ends is not None and not (
        np.shape(ends) == (2,) and all(map(math.isfinite, ends)) and ends[0] <= ends[1]
    ):
        raise ValueError(f"range is {limits!r}; it must be two finite numbers, the lesser first")
    return {"bins": _count("bins", bins, MAX_BINS), "range": ends}


def to_wire(given: dict[str, Any]) -> dict[str, Any]:
    """The fields of the message."""
    q, bins = given["q"], given["bins"]
    return {
        "q": [q] if isinstance(q, float) else q,
        "keep_q_dim": isinstance(q, tuple),
        "method": get_args(Method).index(given["method"]),
        "fraction": given["fraction"],
        "k": given["k"],
        "smallest": not given["largest"],
        "edges" if isinstance(bins, tuple) else "bins": bins,
        "range": given["range"],
    }


def from_wire(op: str, message: pb.Reduction) -> OrderKeywords:
    one = len(message.q) == 1 and not message.keep_q_dim
    return {
        "q": message.q[0] if one else tuple(message.q) or None,
        "method": get_args(Method)[message.method],
        "fraction": message.fraction if op == "trimmed_mean" else None,
        "k": message.k or None,
        "largest": not message.smallest,
        "bins": tuple(message.edges) or message.bins or None,
        "range": tuple(message.range) or None,
    }
