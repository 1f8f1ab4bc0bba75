"""A method for each scan, under NumPy's or PyTorch's name."""

from abc import ABC, abstractmethod
from typing import SupportsIndex, TypeAlias, Unpack

from ._inputs import Input
from ._named import Cast
from ._ops import ScanOp
from ._scan import ScanOptions
from ._tasks import Result

Dim: TypeAlias = SupportsIndex | None


def _skipping_nan(options: ScanOptions) -> ScanOptions:
    return {**options, "skip_nan": True}


class NamedScans(ABC):
    @abstractmethod
    def scan(
        self,
        a: Input,
        op: ScanOp,
        axis: Dim = None,
        dtype: Cast = None,
        **options: Unpack[ScanOptions],
    ) -> Result:
        """The running reduction along `axis`, or of the flattened array."""

    def cumsum(
        self, a: Input, axis: Dim = None, dtype: Cast = None, **options: Unpack[ScanOptions]
    ) -> Result:
        return self.scan(a, "sum", axis, dtype, **options)

    def cumprod(
        self, a: Input, axis: Dim = None, dtype: Cast = None, **options: Unpack[ScanOptions]
    ) -> Result:
        return self.scan(a, "prod", axis, dtype, **options)

    def nancumsum(
        self, a: Input, axis: Dim = None, dtype: Cast = None, **options: Unpack[ScanOptions]
    ) -> Result:
        return self.scan(a, "sum", axis, dtype, **_skipping_nan(options))

    def nancumprod(
        self, a: Input, axis: Dim = None, dtype: Cast = None, **options: Unpack[ScanOptions]
    ) -> Result:
        return self.scan(a, "prod", axis, dtype, **_skipping_nan(options))

    def cummin(self, a: Input, axis: Dim = None, **options: Unpack[ScanOptions]) -> Result:
        return self.scan(a, "min", axis, **options)

    def cummax(self, a: Input, axis: Dim = None, **options: Unpack[ScanOptions]) -> Result:
        return self.scan(a, "max", axis, **options)

    def logcumsumexp(self, a: Input, axis: Dim = None, **options: Unpack[ScanOptions]) -> Result:
        return self.scan(a, "logsumexp", axis, **options)
