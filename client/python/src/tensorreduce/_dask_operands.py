"""Gives each block of a Dask array its share of the operands."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from . import _operands
from ._layout import as_array
from ._reduction import Reduction


def prepared(a: da.Array, operands: Mapping[str, Any], reductions: Sequence[Reduction]) -> Any:
    """With `groups`, and each array of the input's rank."""

    def take(value: Any) -> Any:
        lazy = isinstance(value, da.Array) or _operands.is_masked(value)
        return da.asanyarray(value) if lazy else as_array(value)

    made = _operands.taken(operands, a.dtype, take)
    reduced = {reduction.reduced_axes(a.ndim) for reduction in reductions}
    for role in _operands.ROLES:
        if role not in made:
            continue
        shape = given = made[role].shape
        if role in ("weights", "by") and len(given) == 1 < a.ndim and 1 in map(len, reduced):
            if len(reduced) > 1:
                raise ValueError(f"{role} has one axis, but the ops differ in theirs; reshape it")
            [[axis]] = reduced
            shape = given + (1,) * (a.ndim - 1 - axis)
        shape = (1,) * (a.ndim - len(shape)) + shape
        if any(map(math.isnan, given)) or (math.prod(given) != 1 and math.isnan(a.size)):
            raise ValueError(f"{role} needs the sizes of the chunks; call compute_chunk_sizes()")
        if len(shape) > a.ndim or any(n not in (1, m) for n, m in zip(shape, a.shape, strict=True)):
            raise ValueError(f"{role} has shape {given}, which doesn't broadcast to {a.shape}")
        made[role] = made[role].reshape(shape)
    return _operands.counted(made, lambda labels: np.asarray(labels.max()))


def zipped(a: da.Array, operands: Mapping[str, Any]) -> da.Array:
    """Each block is a pair: the input's block, and a dict of its operands."""
    roles = [role for role in _operands.ROLES if role in operands]
    arrays = [
        da.asanyarray(operands[role]).rechunk(
            tuple(
                c if n != 1 else (1,) for c, n in zip(a.chunks, operands[role].shape, strict=True)
            )
        )
        for role in roles
    ]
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
    if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "iu" or labels.size < 2:
        return
    axis = labels.shape.index(max(labels.shape))
    flat = labels.reshape(-1)
    along = labels.size == labels.shape[axis] and axis in reduction.reduced_axes(a.ndim)
    if not along or flat.max() >= groups or groups > labels.size:
        return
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
    for some_blocks, some in parts.items():
        renumbered = np.full(groups + 1, -1)
        renumbered[some] = range(len(some))
        own = {
            **operands,
            "by": renumbered[np.maximum(labels.astype(int), -1)],
            "groups": len(some),
        }
        spans = [(slice(None),) * axis + (slice(ends[i], ends[i + 1]),) for i in some_blocks]
        for role in _operands.ROLES:
            if role in own and own[role].shape[axis] > 1:
                own[role] = np.concatenate([own[role][span] for span in spans], axis)
        yield some, a.blocks[(slice(None),) * axis + (list(some_blocks),)], own
