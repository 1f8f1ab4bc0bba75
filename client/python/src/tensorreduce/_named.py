"""A method for each op, under NumPy's name where it has one."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeAlias, TypeVar, Unpack

from ._dtypes import DTypeLike
from ._inputs import Input
from ._operands import OperandOptions
from ._ops import Op
from ._reduction import Axis, DimOption, Placement, ReductionOptions, State

A = TypeVar("A")
R = TypeVar("R")
Cast: TypeAlias = DTypeLike | None


class StateOptions(ReductionOptions, DimOption, OperandOptions, total=False):
    """With the fields of a `Task`."""

    prior: Input | State | None
    weight: float | None
    placement: Placement | None


class Options(StateOptions, total=False):
    # As in NumPy: a prior of one value.
    initial: Any


def split_options(options: StateOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that a `Reduction` takes, and the rest."""
    beyond = Options.__optional_keys__ - ReductionOptions.__optional_keys__
    return (
        {name: value for name, value in options.items() if name not in beyond},
        {name: value for name, value in options.items() if name in beyond and value is not None},
    )


def _skipping_nan(options: Options) -> Options:
    return {**options, "skip_nan": True}


class NamedReductions(ABC, Generic[A, R]):
    """Reductions from an `A` to an `R`. docs/semantics.md says what each result is."""

    @abstractmethod
    def reduce(
        self, a: A, op: Op, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]
    ) -> R:
        """Runs the op with this name."""

    @abstractmethod
    def _checked_indices(self, indices: R) -> R:
        """`indices`, after `require_index`."""

    def sum(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "sum", axis, dtype, **options)

    def prod(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "prod", axis, dtype, **options)

    def mean(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "mean", axis, dtype, **options)

    def var(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "var", axis, dtype, **options)

    def std(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "std", axis, dtype, **options)

    def min(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "min", axis, **options)

    def max(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "max", axis, **options)

    def argmin(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "argmin", axis, **options)

    def argmax(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "argmax", axis, **options)

    def any(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "any", axis, **options)

    def all(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "all", axis, **options)

    def count_nonzero(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "count_nonzero", axis, **options)

    def nansum(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "sum", axis, dtype, **_skipping_nan(options))

    def nanprod(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "prod", axis, dtype, **_skipping_nan(options))

    def nanmean(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "mean", axis, dtype, **_skipping_nan(options))

    def nanvar(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "var", axis, dtype, **_skipping_nan(options))

    def nanstd(self, a: A, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "std", axis, dtype, **_skipping_nan(options))

    def nanmin(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "min", axis, **_skipping_nan(options))

    def nanmax(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "max", axis, **_skipping_nan(options))

    def nanargmin(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        """Raises ValueError for a slice of only NaNs, where `skip_nan` gives -1."""
        return self._checked_indices(self.reduce(a, "argmin", axis, **_skipping_nan(options)))

    def nanargmax(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        """Raises ValueError for a slice of only NaNs, where `skip_nan` gives -1."""
        return self._checked_indices(self.reduce(a, "argmax", axis, **_skipping_nan(options)))

    def abssum(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        """The sum of magnitudes."""
        return self.reduce(a, "abssum", axis, **options)

    def absmax(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        """The greatest magnitude."""
        return self.reduce(a, "absmax", axis, **options)

    def l2norm(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        """The root of the sum of squares."""
        return self.reduce(a, "l2norm", axis, **options)

    def logsumexp(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "logsumexp", axis, **options)

    def bitand(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "bitand", axis, **options)

    def bitor(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "bitor", axis, **options)

    def bitxor(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "bitxor", axis, **options)

    def count(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        """How many elements take part, which with `skip_nan` leaves out NaNs."""
        return self.reduce(a, "count", axis, **options)

    def count_nan(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "count_nan", axis, **options)

    def count_inf(self, a: A, axis: Axis = None, **options: Unpack[Options]) -> R:
        return self.reduce(a, "count_inf", axis, **options)


def require_index(indices: Any) -> Any:
    if (indices < 0).any():
        raise ValueError(
            "a slice holds only NaNs, or no element that takes part, so it has no index"
        )
    return indices
