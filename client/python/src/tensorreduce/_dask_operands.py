"""Gives each block of a Dask array its share of the operands."""

import contextlib
import math
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from . import _operands
from ._dtypes import Array, DType, supported
from ._layout import as_array, unbroadcast
from ._local import LOCAL
from ._reduction import Reduction


class _Lent:
    """A NumPy array that Dask can slice, but neither copies nor hashes as it would the array."""

    def __init__(self, array: Array) -> None:
        self._array, self._token = array, uuid.uuid4().hex
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getitem__(self, key: Any) -> Any:
        return self._array[key]

    def __dask_tokenize__(self) -> str:
        return self._token


def prepared(
    a: da.Array, operands: Mapping[str, Any], reductions: Sequence[Reduction], dtype: DType
) -> Any:
    """With `groups`, and each array of the input's rank."""

    def take(value: Any) -> Any:
        if not (isinstance(value, da.Array) or _operands.is_masked(value)):
            return as_array(value)
        supported(value.dtype)
        return value

    made = _operands.taken(operands, dtype, take)
    reduced = {reduction.reduced_axes(a.ndim) for reduction in reductions}
    for role in _operands.ROLES:
        if role not in made:
            continue
        given, after = made[role].shape, 0
        if role in ("weights", "by") and len(given) == 1 < a.ndim and 1 in map(len, reduced):
            if len(reduced) > 1:
                raise ValueError(f"{role} has one axis, but the ops differ in theirs; reshape it")
            [[axis]] = reduced
            after = a.ndim - 1 - axis
        before = a.ndim - len(given) - after
        shape = (1,) * before + given + (1,) * after
        if any(map(math.isnan, given)) or (math.prod(given) != 1 and math.isnan(a.size)):
            raise ValueError(f"{role} needs the sizes of the chunks; call compute_chunk_sizes()")
        if len(shape) > a.ndim or any(n not in (1, m) for n, m in zip(shape, a.shape, strict=True)):
            raise ValueError(f"{role} has shape {given}, which doesn't broadcast to {a.shape}")
        made[role] = made[role][(None,) * before + (...,) + (None,) * after]
        if type(made[role]) is np.ndarray and a.ndim:
            made[role] = unbroadcast(made[role])
    return _operands.counted(made, lambda labels: da.compute(labels.max())[0])


def rehearse(a: da.Array, operands: Mapping[str, Any], reductions: Sequence[Reduction]) -> None:
    """Runs each reduction on one element, so that operands that it refuses are refused now."""

    def sample(array: Any, value: bool) -> Any:
        one = np.full((1,) * a.ndim, value, array.dtype)
        return np.ma.array(one) if _operands.is_masked(getattr(array, "_meta", array)) else one

    samples = {**operands, "groups": 1 if "groups" in operands else None}
    samples |= {r: sample(operands[r], r != "by") for r in _operands.ROLES if r in operands}
    # Without what could fail for the sample's size or value.
    tried = {str(i): replace(r, k=r.k and 1, out_dtype=None) for i, r in enumerate(reductions)}
    # A package that is only for calling servers has no kernels.
    with contextlib.suppress(ImportError):
        LOCAL.reduce_many(sample(a, True), tried, **samples)


def chunked(operand: Any, a: da.Array) -> Any:
    """In the input's chunks, but for the axes along which it broadcasts."""
    chunks = tuple(c if n != 1 else (1,) for c, n in zip(a.chunks, operand.shape, strict=True))
    if isinstance(operand, da.Array):
        return operand.rechunk(chunks)
    meta = np.empty_like(operand, shape=(0,) * a.ndim)
    return da.from_array(_Lent(operand), chunks, asarray=False, meta=meta)


def zipped(a: da.Array, operands: Mapping[str, Any]) -> da.Array:
    """Each block is a pair: the input's block, and a dict of its operands."""
    roles = [role for role in _operands.ROLES if role in operands]
    arrays = [chunked(operands[role], a) for role in roles]
    rest = {name: value for name, value in operands.items() if name not in roles}
    meta = np.empty((0,) * a.ndim, a.dtype)
    pairs: da.Array = da.map_blocks(partial(_zip, roles, rest), a, *arrays, meta=meta)
    return pairs


def _zip(roles: list[str], rest: dict[str, Any], block: Any, *arrays: Any) -> Any:
    return block, dict(zip(roles, arrays, strict=True)) | rest


def cohorts(
    a: da.Array, operands: Mapping[str, Any], reduction: Reduction
) -> Iterator[tuple[list[int], da.Array, dict[str, Any]]]:
    """Parts of the problem, each with some groups and only the blocks that hold those.

    A block's state has a cell for every group, so a month of days would otherwise make twelve times
    what it fills. There are no parts unless the labels are at hand, and that would save much.
    """
    labels, groups = operands.get("by"), operands.get("groups", 0)
    if type(labels) is not np.ndarray or labels.dtype.kind not in "iu" or labels.size < 2:
        return
    # An array of Dask's query planner has no `blocks`.
    if not hasattr(a, "blocks"):
        return
    axis = labels.shape.index(max(labels.shape))
    along = labels.size == labels.shape[axis] and axis in reduction.reduced_axes(a.ndim)
    if not along or labels.max() >= groups or groups > labels.size:
        return
    flat = labels.reshape(-1)
    ends = np.cumsum([0, *a.chunks[axis]])
    holders: list[list[int]] = [[] for _ in range(groups)]
    for block in range(len(ends) - 1):
        for label in np.unique(flat[ends[block] : ends[block + 1]]):
            if label >= 0:
                holders[label].append(block)
    parts = defaultdict(list)
    for label, blocks in enumerate(holders):
        parts[tuple(blocks or [0])].append(label)
    cells = sum(len(blocks) * len(some) for blocks, some in parts.items())
    if 2 * cells > (len(ends) - 1) * groups or sum(map(len, parts)) > 4 * len(ends):
        return
    lazy = {role: chunked(operands[role], a) for role in _operands.ROLES if role in operands}
    for some_blocks, some in parts.items():
        index = (slice(None),) * axis + (list(some_blocks),)
        own = {role: x.blocks[index] if x.shape[axis] > 1 else x for role, x in lazy.items()}
        own["by"] = own["by"].map_blocks(partial(_renumbered, some, groups), dtype=int)
        yield some, a.blocks[index], {**operands, **own, "groups": len(some)}


def _renumbered(some: list[int], groups: int, labels: Array) -> Any:
    """Each label's position in `some`, or -1."""
    positions = np.full(groups + 1, -1)
    positions[some] = range(len(some))
    return positions[np.maximum(labels.astype(int), -1)]
