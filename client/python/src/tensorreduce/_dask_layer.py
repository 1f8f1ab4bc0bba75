"""Adds tasks to a Dask array, whether or not Dask's `array.query-planning` is on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ._dtypes import Array


@dataclass(frozen=True)
class Layer:
    """The tasks that make one array from another."""

    prefix: str
    # Differs between layers whose tasks differ.
    token: str
    # From the names of the source and the result, as a query planner may change both.
    tasks: Callable[[str, str], dict[Any, Any]]
    chunks: tuple[tuple[int, ...], ...]
    meta: Array

    def __dask_tokenize__(self) -> str:
        return self.token

    def name_over(self, source: str) -> str:
        return f"{self.prefix}-{tokenize(source, self.token)}"

    def over(self, source: da.Array) -> da.Array:
        if hasattr(source, "expr"):
            # Only the releases of Dask that plan queries can import it.
            from ._dask_expression import LayerExpression

            return da.Array(LayerExpression(source.expr, self))
        name = self.name_over(source.name)
        graph = HighLevelGraph.from_collections(name, self.tasks(source.name, name), [source])
        return da.Array(graph, name, self.chunks, meta=self.meta)
