"""Runs the calls in this process, on the caller's own arrays."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack

import numpy as np

from . import _contract as pb, _operands
from ._calls import Calls
from ._dtypes import WIRE_NUMBERS, DType, is_known, supported
from ._extension import native
from ._inputs import Input
from ._layout import as_array
from ._libraries import BY_TYPE, NUMPY, Library, library_of
from ._named import Cast, Options
from ._named_scans import Dim
from ._ops import Op, ScanOp
from ._reduction import Axis, Reduction, ReductionOptions, State, check_keywords
from ._remote import RemoteTensor
from ._scan import Scan, ScanOptions, check_apart, plan_scan
from ._tasks import Execution, Outcome, Result, Task

if TYPE_CHECKING:
    from ._native import Borrowed, Request

_P = ParamSpec("_P")
_T = TypeVar("_T")

_EXECUTION = Execution("in-process", "", 0, 0, 0)
# Values that can't change while they are a cache's key.
_PLAIN = {bool, int, float, str, type(None)}
# The same for the fields of a Reduction.
_FIXED = (*_PLAIN, tuple, np.dtype)
_CACHED_OPTIONS = {*ReductionOptions.__optional_keys__, "reverse", "exclusive"}


@dataclass(frozen=True, eq=False)
class Held:
    """An array, with its library."""

    library: Library
    array: Any
    dtype: DType
    shape: tuple[int, ...]
    borrowed: "Borrowed"

    @classmethod
    def of(cls, value: Any) -> "Held":
        if isinstance(value, Held):
            return value
        if isinstance(value, RemoteTensor):
            raise TypeError(f"{value!r} lies on a server; pass it to its Client")
        library, array = library_of(value)
        borrowed = library.borrow(array)
        return cls(library, array, supported(array.dtype), tuple(array.shape), borrowed)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def cast(self, dtype: DType | None) -> "Held":
        if dtype is None or dtype == self.dtype:
            return self
        return Held.of(self.library.converted(self.array, dtype))

    def beside(self, operand: Any) -> "Borrowed":
        """An operand in the host's memory is copied to this array's GPU."""
        held = Held.of(operand)
        if held.borrowed.on_gpu or not self.borrowed.on_gpu:
            return held.borrowed
        return self.library.borrow(self.library.uploaded(as_array(held.array), self.array))

    def holding(self, reduction: Reduction, operands: Mapping[str, Any]) -> Reduction:
        """The reduction with a result that this array's library can hold."""
        usual = reduction.result_dtype(_operands.formed_dtype(self.dtype, operands))
        held = self.library.held(usual)
        return (
            reduction
            if held == usual or reduction.gives_pair
            else replace(reduction, out_dtype=held)
        )

    def outcome(self, result: Any, state: bytes | None) -> Outcome:
        return Outcome(
            None if result is None else _delivered(self.library, result, self.array),
            None if state is None else State(state),
            _EXECUTION,
        )


def _delivered(library: Library, result: Any, like: Any) -> Result:
    if not isinstance(result, tuple):
        return library.delivered(result, like)
    # Integers are narrowed if the library needs that and they fit. Floats stay whole, in NumPy.
    parts = []
    for part in result:
        dtype = supported(part.dtype)
        if (held := library.held(dtype)) == dtype:
            parts.append(library.delivered(part, like))
        elif dtype.kind == "f":
            parts.append(np.asarray(part))
        else:
            parts.append(library.delivered(LOCAL.max(part, (), out_dtype=held), like))
    return tuple(parts)


def _cached(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Its arguments must not change while they are its key."""
    cached: Any = functools.lru_cache(maxsize=256, typed=True)(function)
    return cached  # type: ignore[no-any-return]


@_cached
def _plain_request(op: Op, axis: Axis, ndim: int, **options: Any) -> "Request":
    check_keywords(op, options, Options)
    reduction = Reduction(op, axis, **options)
    reduction.reduced_axes(ndim)
    return _request(reduction)


def _request(reduction: Reduction) -> "Request":
    request: Request = native().request(pb.ReduceRequest(reduction=reduction.to_wire()))
    return request


_cached_request = _cached(_request)


@_cached
def _plain_scan(op: ScanOp, axis: Dim, ndim: int, **options: Any) -> pb.ScanRequest:
    check_keywords("a scan", options, ScanOptions)
    return plan_scan(np.empty((0,) * ndim), op, axis, None, **options).request


def _are_plain(op: object, axis: object, options: Mapping[str, object]) -> bool:
    if type(axis) is tuple and all(type(one) is int for one in axis):
        axis = None
    if type(op) is not str or type(axis) not in _PLAIN:
        return False
    return not options or all(
        name in _CACHED_OPTIONS and (type(value) in _PLAIN or _are_numbers(value))
        for name, value in options.items()
    )


def _plain_operands(
    a: Any, op: object, axis: object, options: Mapping[str, Any]
) -> tuple[list[Any], int, dict[str, Any]] | None:
    """The operands, `groups` and the other options, if they need no checks or conversions here."""
    rest = dict(options)
    arrays = [rest.pop(role, None) for role in _operands.ROLES]
    groups = rest.pop("groups", None) if arrays[-1] is not None else 0
    # A dtype that an array lacks is reported with the operand's name.
    alike = all(one is None or (type(one) is type(a) and is_known(one.dtype)) for one in arrays)
    counted = type(groups) is int and (arrays[-1] is None or 0 < groups < 2**31)
    return (arrays, groups, rest) if alike and counted and _are_plain(op, axis, rest) else None


def _are_numbers(value: object) -> bool:
    return type(value) is tuple and all(type(one) in (int, float) for one in value)


class Local(Calls[Held]):
    def __repr__(self) -> str:
        return "tensorreduce"

    def reduce(
        self, a: Input, op: Op, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]
    ) -> Result:
        """Runs the op with this name."""
        # Checking options takes longer than a small reduction, so the usual ones are checked once.
        array: Any = a
        library = BY_TYPE.get(type(array))
        if library and dtype is None and _are_plain(op, axis, options):
            borrowed = library.borrow(array)
            result, _ = native().run(
                _plain_request(op, axis, array.ndim, **options), borrowed, None
            )
            # A pair has no scalars, which are all that these libraries convert.
            return result if type(result) is tuple else library.delivered(result, array)
        if library and dtype is None and (found := _plain_operands(array, op, axis, options)):
            arrays, groups, rest = found
            borrowed = library.borrow(array)
            lent = [None if one is None else library.borrow(one) for one in arrays]
            if all(one is None or one.on_gpu == borrowed.on_gpu for one in lent):
                request = _plain_request(op, axis, array.ndim, **rest)
                result, _ = native().run_with(request, borrowed, None, lent, groups, False)
                return result if type(result) is tuple else library.delivered(result, array)
        return super().reduce(a, op, axis, dtype, **options)

    def scan(
        self,
        a: Input,
        op: ScanOp,
        axis: Dim = None,
        dtype: Cast = None,
        **options: Unpack[ScanOptions],
    ) -> Result:
        """The running reduction along `axis`, or of the flattened array."""
        array: Any = a
        library = BY_TYPE.get(type(array))
        if library and dtype is None and _are_plain(op, axis, options):
            borrowed = library.borrow(array)
            if array.ndim == 1 or (array.ndim > 1 and axis is not None):
                return native().scan(_plain_scan(op, axis, array.ndim, **options), borrowed, None)
        return super().scan(a, op, axis, dtype, **options)

    def _take(self, a: Input) -> Held:
        return Held.of(a)

    def _run(self, task: Task, cast: DType | None = None) -> Outcome:
        a = Held.of(task.input).cast(cast)
        operands = task.operands
        if operands:
            operands = _operands.taken(operands, a.dtype, Held.of)
            if "minus" in operands:
                operands["minus"] = operands["minus"].cast(cast)
        prior: Borrowed | bytes | None = None
        if isinstance(task.prior, State):
            prior = bytes(task.prior.data)
        elif task.prior is not None:
            earlier = Held.of(task.prior)
            if (held := a.library.held(earlier.dtype)) != earlier.dtype:
                # Unlike a cast, this refuses an integer that doesn't fit.
                earlier = Held.of(self.max(earlier.array, (), out_dtype=held))
            prior = earlier.borrowed
        # An earlier result sets the dtype, unless one is asked for.
        settled = task.reduction.out_dtype is None and not isinstance(prior, bytes | None)
        if task.return_result and not settled:
            task = replace(task, reduction=a.holding(task.reduction, operands))
        request = native().request(task.to_wire())
        if not operands:
            return a.outcome(*native().run(request, a.borrowed, prior))
        arrays = [
            a.beside(operands[role]) if role in operands else None for role in _operands.ROLES
        ]
        groups, same = task.groups or 0, bool(task.same_is_zero)
        return a.outcome(*native().run_with(request, a.borrowed, prior, arrays, groups, same))

    def _run_all(self, tasks: list[Task]) -> list[Outcome]:
        """The tasks have one input, the same operands, and no priors."""
        if not tasks or tasks[0].operands:
            return list(map(self._run, tasks))
        a = Held.of(tasks[0].input)
        requests = []
        for task in tasks:
            reduction = a.holding(task.reduction, {}) if task.return_result else task.reduction
            plain = task.weight is None and task.placement is None and not task.return_state
            if plain and all(isinstance(value, _FIXED) for value in vars(reduction).values()):
                requests.append(_cached_request(reduction))
            else:
                requests.append(native().request(replace(task, reduction=reduction).to_wire()))
        return [a.outcome(*answer) for answer in native().run_all(requests, a.borrowed)]

    def _scan(self, a: Held, scan: Scan) -> Result:
        if scan.out is not None:
            if a.library is not NUMPY:
                raise TypeError("out is for a NumPy input; others get a new array of their kind")
            check_apart(scan.out, a.array)
        scan.request.out_dtype = WIRE_NUMBERS[  # type: ignore[assignment]
            a.library.held(scan.conversion.reduced_dtype(a.dtype))
        ]
        a = a.cast(scan.conversion.before)
        if scan.flat and a.ndim != 1:
            a = Held.of(a.array.reshape(-1))
        out = None if scan.out is None else NUMPY.borrow(scan.out)
        return a.library.delivered(native().scan(scan.request, a.borrowed, out), a.array)

    def _merge(self, states: list[State], request: pb.MergeRequest) -> Result | State:
        data = [bytes(state.data) for state in states]
        if request.omit_output:
            return State(native().merge(data, None, None))
        reduction = request.reduction if request.HasField("reduction") else None
        return _delivered(NUMPY, native().merge(data, reduction, NUMPY.borrow(np.empty(0))), None)

    def _converted(self, result: Result, dtype: DType) -> Result:
        library, array = library_of(result)
        return library.delivered(library.converted(array, library.held(dtype)), array)


LOCAL = Local()
