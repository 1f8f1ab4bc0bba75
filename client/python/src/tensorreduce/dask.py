"""Reduces Dask arrays on a list of servers or, with none, inside the workers.

>>> servers = tensorreduce.dask.Client(["gpu1:50051", "gpu2:50051"])
>>> servers.mean(x, axis=0).compute()

Each block becomes a state, and states merge in a tree. No server keeps anything between calls, so
a task that loses its server moves to the next.
"""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any, TypeAlias, Unpack

import numpy as np

try:
    import dask.array as da
except ImportError as error:
    error.add_note("tensorreduce.dask needs Dask: install the extra, tensorreduce[dask].")
    raise

from . import _client, _dask_operands, _labelled, _operands
from ._address import parse_addresses
from ._calls import Calls
from ._conversion import plan_conversion
from ._credentials import Credentials, Security
from ._dask_layer import Layer
from ._dask_order import chunked_for, split_pair
from ._dtypes import Array, supported
from ._local import LOCAL
from ._named import Cast, Options, require_index, split_options
from ._named_order import NamedOrderStatistics
from ._ops import OPS, Op
from ._reduction import (
    Axis,
    ManyOptions,
    Ops,
    Placement,
    Reduction,
    State,
    check_keywords,
    named_reductions,
    weight_number,
)
from ._tasks import Result, Task
from ._transport import check_retries

__all__ = ["Client"]

_Index: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class _Servers:
    """What a worker makes its client from. The files of `credentials` are the workers' to read."""

    address: str
    timeout: float | None
    retries: int
    credentials: Credentials


@cache
def _connect(servers: _Servers | None) -> Calls[Any]:
    """One for the process, however many tasks it is sent."""
    if servers is None:
        return LOCAL
    security = asdict(servers.credentials)
    client = _client.Client(
        servers.address, timeout=servers.timeout, retries=servers.retries, **security
    )
    client._transport = replace(client._transport, repeats_late_calls=True)
    return client


class Client(NamedOrderStatistics[da.Array, da.Array]):
    """The reductions of `tensorreduce.Client`, from a Dask array to a lazy one.

    Args:
        servers: HOST:PORT of each, as the workers reach it; a name may stand for several
            replicas. This process makes no call. With None, each worker reduces its own blocks.
        timeout: The seconds after which a call moves to the next server. None means no limit.
        retries: How often a call is repeated when no server answers.
        split_every: The most states that one task merges.
        security: As for `tensorreduce.Client`. Each worker reads the files at those paths.
    """

    def __init__(
        self,
        servers: str | Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        retries: int = 5,
        split_every: int = 16,
        **security: Unpack[Security],
    ) -> None:
        if split_every < 2:
            raise ValueError(f"split_every is {split_every}; it must be 2 or more")
        self._split_every = split_every
        self._servers: _Servers | None = None
        if servers is None:
            if security or timeout is not None:
                raise TypeError(f"{next(iter(security), 'timeout')} is for servers; none is given")
            return
        listed = servers if isinstance(servers, str) else ",".join(servers)
        if not listed:
            raise ValueError("servers is empty; give at least one HOST:PORT")
        check_retries(timeout, retries, 0)
        credentials = Credentials.of(security, parse_addresses(listed))
        self._servers = _Servers(listed, timeout, retries, credentials)

    def reduce(
        self, a: da.Array, op: Op, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]
    ) -> da.Array:
        """Runs the op with this name."""
        check_keywords(op, options, Options)
        if "dim" in options:
            return _labelled.reduce(self.reduce, a, op, axis, dtype, options)
        operands, rest = _operands.split(options)
        fields, keywords = split_options(rest)
        weight = weight_number(keywords.pop("weight", None))
        if keywords:
            raise TypeError(f"a reduction of a Dask array takes no {' or '.join(keywords)}")
        a, operands = da.asanyarray(a), _labelled.plain_operands(a, operands)
        reduction = Reduction(op, axis, **fields)
        seen = a.dtype if dtype is None else supported(dtype)
        operands = _dask_operands.prepared(a, operands, [reduction], seen)
        plan = plan_conversion(reduction, _operands.formed_dtype(a.dtype, operands), dtype)
        if plan.before is not None:
            a = a.astype(plan.before)
            if "minus" in operands:
                operands["minus"] = _dask_operands.chunked(operands["minus"], a).astype(a.dtype)
        [result] = self._in_cohorts(a, [plan.reduction], weight, operands)
        return result if plan.after is None else result.astype(plan.after)

    def reduce_many(
        self, a: da.Array, ops: Ops, axis: Axis = None, **options: Unpack[ManyOptions]
    ) -> dict[str, da.Array]:
        """As `tensorreduce.Client.reduce_many`. Computed together, they send each block once."""
        if "dim" in options:
            return _labelled.reduce_many(self.reduce_many, a, ops, axis, options)
        operands, rest = _operands.split(options)
        reductions = named_reductions(ops, axis, rest)
        a, operands = da.asanyarray(a), _labelled.plain_operands(a, operands)
        listed = list(reductions.values())
        operands = _dask_operands.prepared(a, operands, listed, a.dtype)
        results = self._in_cohorts(a, listed, None, operands)
        return dict(zip(reductions, results, strict=True))

    def _checked_indices(self, indices: da.Array) -> da.Array:
        if _labelled.is_data_array(indices):
            return indices.copy(data=self._checked_indices(indices.data))
        return indices.map_blocks(require_index, meta=indices._meta)

    def _in_cohorts(
        self, a: da.Array, reductions: list[Reduction], weight: float | None, operands: Any
    ) -> list[Any]:
        if operands:
            _dask_operands.rehearse(a, operands, reductions)
        # Indices are the whole's, and some ops have another first axis.
        simple = all(not OPS[each.op].gives_index and each.width is None for each in reductions)
        alike = simple and len({each.axis for each in reductions}) == 1
        cohorts = list(_dask_operands.cohorts(a, operands, reductions[0])) if alike else []
        if not cohorts:
            return self._build(a, reductions, weight, operands)
        parts = [self._build(some, reductions, weight, own) for _, some, own in cohorts]
        order = np.argsort([label for labels, _, _ in cohorts for label in labels])
        return [da.concatenate(each)[order] for each in zip(*parts, strict=True)]

    def _build(
        self, a: da.Array, reductions: list[Reduction], weight: float | None, operands: Any
    ) -> list[Any]:
        a = chunked_for(a, reductions)
        placed = any(OPS[reduction.op].gives_index for reduction in reductions)
        if placed and any(map(math.isnan, a.shape)):
            raise ValueError("indices need the sizes of the chunks; call compute_chunk_sizes()")
        # An output with one block behind it needs no state.
        questions = [
            (reduction, all(a.numblocks[axis] == 1 for axis in reduction.reduced_axes(a.ndim)))
            for reduction in reductions
        ]
        # Each block of this array is a list, with an answer to each question.
        answers = Layer(
            "tensorreduce",
            repr((questions, weight, self._servers)),
            partial(_block_tasks, self._servers, questions, weight, placed, a.chunks),
            a.chunks,
            np.empty((0,) * a.ndim, _operands.formed_dtype(a.dtype, operands)),
        ).over(_dask_operands.zipped(a, operands) if operands else a)
        return [
            self._tree(answers, position, reduction, operands)
            for position, reduction in enumerate(reductions)
        ]

    def _tree(self, answers: da.Array, position: int, reduction: Reduction, operands: Any) -> Any:
        """Merges the answer at `position` of each block."""
        reduced = reduction.reduced_axes(answers.ndim)
        kept = [axis for axis in range(answers.ndim) if reduction.keepdims or axis not in reduced]
        # For each axis of the result, that of the blocks or else its own size.
        axes: list[int | tuple[int]] = [(1,) if axis in reduced else axis for axis in kept]
        if "by" in operands:
            axes.insert(0, (operands["groups"],))
        if reduction.width is not None:
            axes[reduction.result_dim(answers.ndim, "by" in operands)] = [(reduction.width,)]
        groups: defaultdict[_Index, list[_Index]] = defaultdict(list)
        for index in np.ndindex(answers.numblocks):
            groups[tuple(index[axis] if isinstance(axis, int) else 0 for axis in axes)].append(
                index
            )
        result = Layer(
            reduction.op,
            repr((position, self._split_every)),
            partial(_merge_tasks, self._servers, self._split_every, position, groups),
            tuple(answers.chunks[axis] if isinstance(axis, int) else axis for axis in axes),
            np.empty(
                (0,) * len(axes), reduction.result_dtype(answers.dtype, "weights" in operands)
            ),
        ).over(answers)
        return split_pair(result, reduction) if reduction.gives_pair else result


def _block_tasks(
    servers: _Servers | None,
    questions: Sequence[tuple[Reduction, bool]],
    weight: float | None,
    placed: bool,
    chunks: Sequence[Sequence[int]],
    source: str,
    name: str,
) -> dict[Any, Any]:
    starts = [list(itertools.accumulate(sizes, initial=0)) for sizes in chunks]
    shape = [each[-1] for each in starts]
    tasks = {}
    for index in np.ndindex(*map(len, chunks)):
        origin = [starts[axis][block] for axis, block in enumerate(index)]
        placement = Placement(origin, shape) if placed else None
        work = partial(_reduce_block, servers, questions, weight, placement)
        tasks[name, *index] = (work, (source, *index))
    return tasks


def _merge_tasks(
    servers: _Servers | None,
    split_every: int,
    position: int,
    groups: Mapping[_Index, Sequence[_Index]],
    source: str,
    name: str,
) -> dict[Any, Any]:
    """`groups` has the blocks of `source` that lie behind each block of the result."""
    tasks: dict[Any, Any] = {}
    for output, blocks in groups.items():
        nodes: list[Any] = [(operator.getitem, (source, *index), position) for index in blocks]
        while len(nodes) > split_every:
            merged = []
            for start in range(0, len(nodes), split_every):
                merged.append((f"merge-{name}", len(tasks)))
                merge = partial(_merge, servers)
                tasks[merged[-1]] = (merge, nodes[start : start + split_every])
            nodes = merged
        finish = partial(_finish, servers)
        tasks[name, *output] = (finish, nodes) if len(nodes) > 1 else nodes[0]
    return tasks


def _reduce_block(
    servers: _Servers | None,
    questions: Sequence[tuple[Reduction, bool]],
    weight: float | None,
    placement: Placement | None,
    block: Array | tuple[Array, dict[str, Any]],
) -> list[State | Result]:
    a, operands = _operands.unmasked(*(block if isinstance(block, tuple) else (block, {})))
    tasks = [
        Task(
            a,
            reduction,
            weight=weight,
            placement=placement,
            return_result=final,
            return_state=not final,
            **operands,
        )
        for reduction, final in questions
    ]
    outcomes = _connect(servers)._run_all(tasks)
    return [outcome.state or outcome.result for outcome in outcomes]


def _merge(servers: _Servers | None, states: list[State]) -> State:
    return _connect(servers).merge_states(states)


def _finish(servers: _Servers | None, states: list[State]) -> Result:
    return _connect(servers).merge(states)
