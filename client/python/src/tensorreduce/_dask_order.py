"""What the order statistics ask of a Dask array, and the shapes of their results."""

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ._dask_layer import Layer
from ._ops import OPS
from ._reduction import Reduction

# Of one output's elements, which a rechunk puts in one block.
_MOST_REJOINED_BYTES = 2 << 30


def chunked_for(a: da.Array, reductions: Sequence[Reduction]) -> da.Array:
    """With the axes of the ops that have no state in one block. Refuses what could only fail."""
    whole: set[int] = set()
    for reduction in reductions:
        axes = reduction.reduced_axes(a.ndim)
        count = math.prod(a.shape[axis] for axis in axes)
        if isinstance(reduction.bins, int) and reduction.range is None:
            raise ValueError("the blocks of a Dask array must agree on their bins; give a range")
        if reduction.k is not None and reduction.k > count:
            raise ValueError(f"k is {reduction.k}, but each output has only {count} elements")
        if OPS[reduction.op].stateless:
            whole.update(axes)
    if all(a.numblocks[axis] == 1 for axis in whole):
        return a
    why = "an exact order statistic needs all of an output's elements in one block"
    if any(map(math.isnan, a.shape)):
        raise ValueError(f"{why}, and rechunking needs their sizes; call compute_chunk_sizes()")
    size = math.prod(a.shape[axis] for axis in whole) * a.dtype.itemsize
    if size > _MOST_REJOINED_BYTES:
        raise ValueError(
            f"{why}, which would have {size / 2**30:.1f} GiB; rechunk it so yourself, or take "
            "approx_quantile or histogram, which merge block by block"
        )
    return a.rechunk({axis: -1 if axis in whole else "auto" for axis in range(a.ndim)})


def split_pair(pairs: da.Array, reduction: Reduction) -> tuple[da.Array, da.Array]:
    """Each block of `pairs` is a tuple. A histogram's all have the same edges."""
    blocks = {index: index for index in np.ndindex(pairs.numblocks)}

    def part(which: int, sources: dict[Any, Any], chunks: Any, dtype: Any) -> da.Array:
        meta = np.empty((0,) * len(chunks), dtype)
        return Layer("part", repr(which), partial(_part_tasks, which, sources), chunks, meta).over(
            pairs
        )

    first = part(0, blocks, pairs.chunks, pairs.dtype)
    if reduction.op == "topk":
        return first, part(1, blocks, pairs.chunks, np.int64)
    return first, part(1, {(0,): (0,) * pairs.ndim}, ((pairs.shape[-1] + 1,),), np.float64)


def _part_tasks(which: int, sources: dict[Any, Any], source: str, name: str) -> dict[Any, Any]:
    return {
        (name, *index): (operator.getitem, (source, *origin), which)
        for index, origin in sources.items()
    }
