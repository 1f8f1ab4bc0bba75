"""A method for each order statistic."""

from collections.abc import Sequence
from typing import Any, Unpack

from ._inputs import Input
from ._named import A, NamedReductions, R
from ._operands import OperandOptions
from ._order import Method, Numbers
from ._reduction import Axis, CommonOptions, DimOption, Placement, State


class OrderOptions(CommonOptions, DimOption, OperandOptions, total=False):
    prior: Input | State | None
    placement: Placement | None


class NamedOrderStatistics(NamedReductions[A, R]):
    """docs/order-statistics.md says what each result is."""

    def median(
        self, a: A, axis: Axis = None, *, method: Method = "linear", **options: Unpack[OrderOptions]
    ) -> R:
        return self.reduce(a, "median", axis, method=method, **options)

    def quantile(
        self,
        a: A,
        q: Numbers,
        axis: Axis = None,
        method: Method = "linear",
        **options: Unpack[OrderOptions],
    ) -> R:
        """A list `q` adds a first axis."""
        return self.reduce(a, "quantile", axis, q=q, method=method, **options)

    def nanmedian(
        self, a: A, axis: Axis = None, *, method: Method = "linear", **options: Unpack[OrderOptions]
    ) -> R:
        options["skip_nan"] = True
        return self.median(a, axis, method=method, **options)

    def nanquantile(
        self,
        a: A,
        q: Numbers,
        axis: Axis = None,
        method: Method = "linear",
        **options: Unpack[OrderOptions],
    ) -> R:
        options["skip_nan"] = True
        return self.quantile(a, q, axis, method, **options)

    def approx_quantile(
        self, a: A, q: Numbers, axis: Axis = None, **options: Unpack[OrderOptions]
    ) -> R:
        """Within 0.4% of the lower quantile. Unlike `quantile`, it has a state."""
        return self.reduce(a, "approx_quantile", axis, q=q, **options)

    def trimmed_mean(
        self, a: A, fraction: float, axis: Axis = None, **options: Unpack[OrderOptions]
    ) -> R:
        """The mean without that share of the elements at either end."""
        return self.reduce(a, "trimmed_mean", axis, fraction=fraction, **options)

    def topk(
        self, a: A, k: int, axis: Axis = -1, largest: bool = True, **options: Unpack[OrderOptions]
    ) -> tuple[R, R]:
        """The values and their indices, best first."""
        if "dim" in options and axis == -1:
            axis = None
        pair: Any = self.reduce(a, "topk", axis, k=k, largest=largest, **options)
        return pair[0], pair[1]

    def histogram(
        self,
        a: A,
        bins: Numbers = 10,
        range: Sequence[float] | None = None,
        axis: Axis = None,
        **options: Unpack[OrderOptions],
    ) -> tuple[R, R]:
        """The counts, in a last axis, and the edges. `bins` is their number, or the edges."""
        pair: Any = self.reduce(a, "histogram", axis, bins=bins, range=range, **options)
        return pair[0], pair[1]
