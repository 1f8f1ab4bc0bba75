"""NumPy's `dtype` argument, which converts elements where the server converts only results."""

from dataclasses import dataclass, replace

import numpy as np

from ._dtypes import DType, DTypeLike, is_float, supported
from ._ops import OPS
from ._reduction import Reduction


@dataclass(frozen=True)
class Conversion:
    """Convert the elements to `before`, run `reduction`, and convert its result to `after`."""

    reduction: Reduction
    before: DType | None = None
    after: DType | None = None

    def reduced_dtype(self, given: DType) -> DType:
        """The dtype of the reduction's own result, for elements of the dtype `given`."""
        return self.reduction.result_dtype(given if self.before is None else self.before)


def plan_conversion(reduction: Reduction, given: DType, dtype: DTypeLike | None) -> Conversion:
    """How to reduce elements of the dtype `given` as NumPy does with `dtype`."""
    if dtype is None:
        return Conversion(reduction)
    if OPS[reduction.op].orders:
        raise TypeError(f"{reduction.op} takes no dtype")
    if reduction.out_dtype is not None:
        raise TypeError("pass dtype or out_dtype, not both")
    given, wanted = supported(given), supported(dtype)
    lossless = np.can_cast(given, wanted)
    if is_float(wanted):
        computes_in_it = lossless and reduction.result_dtype(given) == wanted
        before = None if computes_in_it or given == wanted else wanted
        return Conversion(replace(reduction, out_dtype=wanted), before)
    if is_float(reduction.result_dtype(wanted)) or (reduction.skip_nan and is_float(given)):
        raise TypeError(f"dtype is {wanted.name}, but this {reduction.op} needs a float type")
    if OPS[reduction.op].result == "total" and wanted.kind != "b":
        # Elements are not narrowed first, as that would wrap them.
        whole = wanted if wanted.itemsize == 8 else np.dtype("i8")
        return Conversion(replace(reduction, out_dtype=wanted), whole if is_float(given) else None)
    return Conversion(reduction, None if lossless else wanted, wanted)
