"""The calls that a Client and this process both answer: their arguments, checks and defaults."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar, Unpack

import numpy as np

from . import _contract as pb, _labelled, _operands
from ._conversion import Conversion, plan_conversion
from ._dtypes import Array, DType, supported
from ._inputs import Described, Input
from ._named import Cast, Options, StateOptions, require_index, split_options
from ._named_order import NamedOrderStatistics
from ._named_scans import Dim, NamedScans
from ._ops import Op, ScanOp
from ._reduction import (
    Axis,
    ManyOptions,
    Ops,
    Reduction,
    State,
    check_keywords,
    named_reductions,
)
from ._scan import Scan, ScanOptions, plan_scan
from ._tasks import Outcome, Result, Task

Taken = TypeVar("Taken", bound=Described)


class Calls(NamedOrderStatistics[Input, Result], NamedScans, Generic[Taken]):
    @abstractmethod
    def _take(self, a: Input) -> Taken:
        """`a` in the form that the methods below work on. It may be in that form already."""

    @abstractmethod
    def _run(self, task: Task, cast: DType | None = None) -> Outcome:
        """Converts the input and `minus` to `cast` first."""

    @abstractmethod
    def _run_all(self, tasks: list[Task]) -> list[Outcome]: ...

    @abstractmethod
    def _scan(self, a: Taken, scan: Scan) -> Result:
        """All but the conversion of the result."""

    @abstractmethod
    def _merge(self, states: list[State], request: pb.MergeRequest) -> Result | State: ...

    @abstractmethod
    def _converted(self, result: Result, dtype: DType) -> Result: ...

    def reduce(
        self, a: Input, op: Op, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]
    ) -> Result:
        """Runs the op with this name."""
        check_keywords(op, options, Options)
        if "dim" in options:
            return _labelled.reduce(self.reduce, a, op, axis, dtype, options)
        given, operands, rest = self._take_all(a, options, dtype)
        fields, keywords = split_options(rest)
        formed = _operands.formed_dtype(given.dtype, operands)
        plan = plan_conversion(Reduction(op, axis, **fields), formed, dtype)
        plan.reduction.reduced_axes(given.ndim)
        if "initial" in keywords:
            if "prior" in keywords:
                raise TypeError("pass initial or prior, not both")
            keywords["prior"] = _prior_of(keywords.pop("initial"), given, operands, plan)
        result = self._run(Task(given, plan.reduction, **keywords, **operands), plan.before).result
        return result if plan.after is None else self._converted(result, plan.after)

    def _take_all(
        self, a: Input, options: Mapping[str, Any], dtype: Cast = None
    ) -> tuple[Any, dict[str, Any], Any]:
        """The input and its operands, as `_take` makes them, and the other options."""
        operands, rest = _operands.split(options)
        a, operands = _operands.unmasked(a, _labelled.plain_operands(a, operands))
        given = self._take(a)
        if operands:
            seen = given.dtype if dtype is None else supported(dtype)
            operands = _operands.taken(operands, seen, self._take)
            operands = _operands.counted(operands, self._greatest)
        return given, operands, rest

    def _greatest(self, labels: Any) -> Any:
        return labels.max() if isinstance(labels, np.ndarray) else self.max(labels)

    def _checked_indices(self, indices: Result) -> Result:
        return require_index(indices)

    def reduce_many(
        self, a: Input, ops: Ops, axis: Axis = None, **options: Unpack[ManyOptions]
    ) -> dict[str, Result]:
        """Several reductions of one input, which a Client sends once.

        `ops` is a list of ops, or a dict from names to ops or `Reduction`s. An op takes `axis` and
        the options, and a `Reduction` has its own.
        """
        if "dim" in options:
            return _labelled.reduce_many(self.reduce_many, a, ops, axis, options)
        given, operands, rest = self._take_all(a, options)
        reductions = named_reductions(ops, axis, rest)
        for reduction in reductions.values():
            reduction.reduced_axes(given.ndim)
        outcomes = self._run_all([Task(given, each, **operands) for each in reductions.values()])
        return {name: outcome.result for name, outcome in zip(reductions, outcomes, strict=True)}

    def scan(
        self,
        a: Input,
        op: ScanOp,
        axis: Dim = None,
        dtype: Cast = None,
        **options: Unpack[ScanOptions],
    ) -> Result:
        """The running reduction along `axis`, or of the flattened array."""
        check_keywords("a scan", options, ScanOptions)
        if "dim" in options:
            return _labelled.scan(self.scan, a, op, axis, dtype, options)
        given = self._take(a)
        plain: Any = options
        scan = plan_scan(given, op, axis, dtype, **plain)
        result, after = self._scan(given, scan), scan.conversion.after
        if scan.out is not None:
            return scan.out
        return result if after is None else self._converted(result, after)

    def state(self, a: Input, op: Op, axis: Axis = None, **options: Unpack[StateOptions]) -> State:
        """The reduction left unfinished, to be merged or passed as a `prior`."""
        check_keywords("state", options, StateOptions)
        _labelled.check_groups_are_numbered(options)
        if "dim" in options:
            return _labelled.state(self.state, a, op, axis, options)
        given, operands, rest = self._take_all(a, options)
        fields, keywords = split_options(rest)
        reduction = Reduction(op, axis, **fields)
        task = Task(
            given, reduction, return_result=False, return_state=True, **keywords, **operands
        )
        state = self._run(task).state
        assert state is not None
        return state

    def merge(self, states: Iterable[State], reduction: Reduction | None = None) -> Result:
        """Joins states in order, and finishes them as `reduction` or else the first one says."""
        request = pb.MergeRequest(reduction=reduction.to_wire() if reduction else None)
        return self._merge(_checked(states), request)

    def merge_states(self, states: Iterable[State]) -> State:
        """Joins states in order, and leaves them unfinished."""
        request = pb.MergeRequest(return_state=True, omit_output=True)
        state: State = self._merge(_checked(states), request)
        return state


def _checked(states: Iterable[State]) -> list[State]:
    listed = list(states)
    for state in listed:
        if not isinstance(state, State):
            raise TypeError(f"a state is a tensorreduce.State, not {type(state).__name__}")
    return listed


def _prior_of(initial: Any, a: Described, operands: Mapping[str, Any], plan: Conversion) -> Array:
    reduced = plan.reduction.reduced_axes(a.ndim)
    kept = [size for axis, size in enumerate(a.shape) if axis not in reduced]
    if "by" in operands:
        kept.insert(0, operands["groups"])
    formed = _operands.formed_dtype(a.dtype, operands)
    # NumPy checks the range of Python's numbers, and wraps its own.
    values = initial.tolist() if isinstance(initial, np.generic | np.ndarray) else initial
    return np.broadcast_to(np.asarray(values, plan.reduced_dtype(formed)), kept)
