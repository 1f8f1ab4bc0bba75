"""What to compute, apart from the data."""

import contextlib
import operator
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, SupportsIndex, TypeAlias, TypedDict, get_args

import numpy as np

from . import _contract as pb, _order
from ._dtypes import DType, DTypeLike, from_wire, is_float, supported, to_wire
from ._operands import OperandOptions
from ._ops import OPS, Op
from ._order import Method, Numbers, OrderKeywords

Function: TypeAlias = Literal[
    "abs", "square", "sqrt", "rsqrt", "exp", "log", "reciprocal", "sigmoid"
]
Axis: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None

# What PyTorch, xarray and the array API call our arguments.
_OUR_NAMES = {
    "dim": "axis",
    "dims": "axis",
    "axes": "axis",
    "keepdim": "keepdims",
    "correction": "ddof",
    "skipna": "skip_nan",
}


@dataclass(frozen=True)
class State:
    """An unfinished reduction. `data` may be stored: any server and any later release reads it."""

    data: bytes

    def __repr__(self) -> str:
        return f"<State of {len(self.data)} bytes>"

    def __sizeof__(self) -> int:
        # Dask schedules and spills by this.
        return super().__sizeof__() + len(self.data)


@dataclass(frozen=True)
class Placement:
    """Where an input lies in a larger array, into which argmin, argmax and topk give indices."""

    origin: Sequence[int]
    full_shape: Sequence[int]

    def to_wire(self) -> pb.Placement:
        return pb.Placement(origin=self.origin, full_shape=self.full_shape)


class DimOption(TypedDict, total=False):
    # In place of `axis`, for an xarray DataArray: a name, several, or `...` for all.
    dim: Any


class CommonOptions(TypedDict, total=False):
    keepdims: bool
    ddof: float
    skip_nan: bool
    last_index: bool
    pre: Function | None
    post: Function | None
    out_dtype: DTypeLike | None
    wrap: bool


class ReductionOptions(CommonOptions, OrderKeywords, total=False):
    """The fields of a `Reduction`, as keywords."""


class ManyOptions(ReductionOptions, DimOption, OperandOptions, total=False):
    """Those of `reduce_many`."""


@dataclass(frozen=True)
class Reduction:
    """An op with its options. `axis`, `keepdims` and `ddof` mean what they do in NumPy."""

    op: Op
    axis: Axis = None
    _: KW_ONLY
    keepdims: bool = False
    ddof: float = 0
    # Leave NaNs out.
    skip_nan: bool = False
    # Break the ties of argmin and argmax towards the last index.
    last_index: bool = False
    # Applied to each element, and to each result.
    pre: Function | None = None
    post: Function | None = None
    # Converts the finished result.
    out_dtype: DTypeLike | None = None
    # An integer sum, abssum or prod that doesn't fit keeps its low bits, and is no error.
    wrap: bool = False
    # Those of the order statistics' own methods.
    q: Numbers = None
    method: Method = "linear"
    fraction: float | None = None
    k: int | None = None
    largest: bool = True
    bins: Numbers = None
    range: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_choice("op", self.op, get_args(Op))
        for name, function in ("pre", self.pre), ("post", self.post):
            if function is not None:
                check_choice(name, function, get_args(Function))
        # One spelling, so that equal reductions compare equal.
        if self.axis is not None:
            several = isinstance(self.axis, Sequence) and not isinstance(self.axis, str | bytes)
            axes: Any = self.axis if several else [self.axis]
            object.__setattr__(self, "axis", tuple(map(axis_number, axes)))
        if self.out_dtype is not None:
            object.__setattr__(self, "out_dtype", supported(self.out_dtype))
        for name, value in _order.normalized(self.op, vars(self)).items():
            object.__setattr__(self, name, value)

    @property
    def gives_pair(self) -> bool:
        """Whether a result is a tuple of two arrays."""
        return self.op in ("topk", "histogram")

    @property
    def width(self) -> int | None:
        """The size of the axis that holds each output's several results, if there is one."""
        if isinstance(self.bins, tuple):
            return len(self.bins) - 1
        return len(self.q) if isinstance(self.q, tuple) else self.k or self.bins

    @property
    def dims(self) -> tuple[int, ...]:
        """The axes given, if any."""
        return tuple(map(int, self.axis)) if isinstance(self.axis, tuple) else ()

    def reduced_axes(self, ndim: int) -> tuple[int, ...]:
        """In order and from 0. Raises what NumPy does for one that is repeated or out of range."""
        if self.axis is None:
            return tuple(range(ndim))
        axes = sorted(axis_index(axis, ndim) for axis in self.dims)
        if len(set(axes)) < len(axes):
            raise ValueError(f"axis is {self.axis}, which repeats an axis")
        return tuple(axes)

    def result_dim(self, ndim: int, grouped: bool = False) -> slice:
        """Where the axis of each output's several results goes, among the result's others."""
        reduced = self.reduced_axes(ndim)
        if self.op == "topk" and reduced:
            return slice(reduced[0] + grouped, reduced[0] + grouped + self.keepdims)
        return slice(ndim + 1, ndim + 1) if self.gives_pair else slice(0, 0)

    def result_dtype(self, dtype: DTypeLike, weighted: bool = False) -> DType:
        """The dtype of the result, for an input of `dtype`."""
        if self.out_dtype is not None:
            return supported(self.out_dtype)
        if weighted and self.op == "histogram":
            return supported("f8")
        element = supported(dtype)
        real = np.dtype("f4" if is_float(element) and element.itemsize <= 4 else "f8")
        if self.pre:
            element = real
        total = real if is_float(element) else "u8" if element.kind == "u" else "i8"
        magnitude = f"u{element.itemsize}" if element.kind == "i" else element
        results = {"total": total, "magnitude": magnitude, "real": real, "bool": "?", "int64": "i8"}
        picks = self.method in ("lower", "higher", "nearest")
        result = element if picks else results.get(OPS[self.op].result, element)
        return supported("f8" if self.post and not is_float(supported(result)) else result)

    def to_wire(self) -> pb.Reduction:
        return pb.Reduction(
            op=f"OP_{self.op.upper()}",
            dims=self.dims,
            elementwise=self.axis == (),
            keepdim=bool(self.keepdims),
            correction=self.ddof,
            skip_nan=bool(self.skip_nan),
            last_index=bool(self.last_index),
            pre=self.pre and f"FUNCTION_{self.pre.upper()}",
            post=self.post and f"FUNCTION_{self.post.upper()}",
            out_dtype=None if self.out_dtype is None else to_wire(self.out_dtype),
            wrap=bool(self.wrap),
            **_order.to_wire(vars(self)),
        )

    @classmethod
    def from_wire(cls, message: pb.Reduction) -> "Reduction":
        ops = {pb.Op.Value(f"OP_{op.upper()}"): op for op in get_args(Op)}
        functions = {pb.Function.Value(f"FUNCTION_{f.upper()}"): f for f in get_args(Function)}
        return cls(
            ops[message.op],
            tuple(message.dims) if message.dims or message.elementwise else None,
            keepdims=message.keepdim,
            ddof=message.correction,
            skip_nan=message.skip_nan,
            last_index=message.last_index,
            pre=functions.get(message.pre),
            post=functions.get(message.post),
            out_dtype=from_wire(message.out_dtype) if message.out_dtype else None,
            wrap=message.wrap,
            **_order.from_wire(ops[message.op], message),
        )


Ops: TypeAlias = Sequence[Op] | Mapping[str, Op | Reduction]


def named_reductions(ops: Ops, axis: Axis, options: ReductionOptions) -> dict[str, Reduction]:
    """The reductions of a `reduce_many`. An op's name takes those of the options that suit it."""
    if isinstance(ops, str):
        raise TypeError(f"ops is the string {ops!r}; pass a list of ops, or a dict")
    check_keywords("reduce_many", options, ManyOptions)

    def complete(op: Op | Reduction) -> Reduction:
        if isinstance(op, Reduction):
            return op
        check_choice("op", op, get_args(Op))
        others = _order.DEFAULTS.keys() - _order.TAKEN.get(op, ())
        suiting: Any = {name: value for name, value in options.items() if name not in others}
        given = Reduction(op, axis, **suiting)
        ddof = given.ddof if OPS[op].corrected else 0
        last_index = given.last_index and OPS[op].gives_index and not OPS[op].orders
        wrap = given.wrap and OPS[op].result == "total"
        return replace(given, ddof=ddof, last_index=last_index, wrap=wrap)

    if isinstance(ops, Mapping):
        return {name: complete(op) for name, op in ops.items()}
    reductions = list(map(complete, ops))
    named: dict[str, Reduction] = {reduction.op: reduction for reduction in reductions}
    if len(named) < len(reductions):
        raise ValueError("ops repeats an op; pass a dict, to give each result a name")
    return named


def check_keywords(method: str, given: Mapping[str, object], options: Any) -> None:
    """Refuses a keyword that is not in the TypedDict `options`."""
    known = sorted(options.__optional_keys__)
    for name in given:
        if name in known:
            continue
        ours = _OUR_NAMES.get(name)
        # Every method that skips NaNs has the argument `axis` too.
        if ours in known or (ours == "axis" and "skip_nan" in known):
            raise TypeError(f"{method} takes no keyword {name!r}; pass {ours} in its place")
        raise TypeError(f"{method} takes no keyword {name!r}; it has {', '.join(known)}")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(choices)}")


def weight_number(weight: Any) -> float | None:
    if weight is None:
        return None
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        return float(weight)
    shape = getattr(weight, "shape", None)
    given = f"an array of shape {tuple(shape)}" if shape else f"a {type(weight).__name__}"
    raise TypeError(
        f"weight is {given}, but it must be one number, which counts every element that many "
        "times; to weight elements differently, pass it as weights"
    )


def axis_number(axis: SupportsIndex) -> int:
    if isinstance(axis, str):
        raise TypeError(
            f"axis is {axis!r}, but axes have no names here; pass its number, or for an xarray "
            f"DataArray dim={axis!r}"
        )
    with contextlib.suppress(TypeError):
        if not isinstance(axis, bool):
            return operator.index(axis)
    raise TypeError(f"axis is {axis!r}; it must be an integer")


def axis_index(axis: SupportsIndex, ndim: int) -> int:
    """`axis` counted from 0."""
    number = axis_number(axis)
    if not -ndim <= number < ndim:
        raise np.exceptions.AxisError(number, ndim)
    return number % ndim
