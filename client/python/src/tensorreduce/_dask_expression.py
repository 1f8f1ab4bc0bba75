"""A `Layer` as Dask's query planner takes it. Dask has no public way to add tasks to its plans."""

from typing import Any

from dask.array._array_expr._expr import ArrayExpr


class LayerExpression(ArrayExpr):  # type: ignore[misc]
    _parameters = ["source", "layer"]  # noqa: RUF012

    @property
    def _name(self) -> Any:
        return self.layer.name_over(self.source.name)

    @property
    def _meta(self) -> Any:
        return self.layer.meta

    @property
    def chunks(self) -> Any:
        return self.layer.chunks

    def _layer(self) -> Any:
        return self.layer.tasks(self.source.name, self._name)
