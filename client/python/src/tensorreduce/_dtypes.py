"""Between NumPy's dtypes and the contract's."""

import contextlib
import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from . import _contract as pb

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]
# A torch.dtype does too.
DTypeLike: TypeAlias = npt.DTypeLike | Any

# NumPy and ml_dtypes use the contract's names, in lower case.
_NAMES = {
    number: name.removeprefix("DATA_TYPE_").lower()
    for name, number in pb.DataType.items()
    if name != "DATA_TYPE_UNSPECIFIED"
}
_DTYPES: dict[str, DType] = {
    name: np.dtype(getattr(ml_dtypes, name, name)) for name in _NAMES.values()
}
_ENUMS = {_DTYPES[name]: f"DATA_TYPE_{name.upper()}" for name in _NAMES.values()}

WIRE_NUMBERS: dict[DType, int] = {_DTYPES[name]: number for number, name in _NAMES.items()}


def is_torch_dtype(like: DTypeLike) -> bool:
    return type(like).__module__ == "torch"


def supported(like: DTypeLike) -> DType:
    """The dtype that travels for `like`, or a TypeError if there is none."""
    if is_torch_dtype(like):
        name = str(like).removeprefix("torch.")
    elif (dtype := np.dtype(like)) in _ENUMS:
        return dtype
    else:
        name = dtype.name
    if name not in _DTYPES:
        raise TypeError(f"can't reduce {name}; the dtypes are {', '.join(_DTYPES)}")
    return _DTYPES[name]


@functools.cache
def is_known(like: DTypeLike) -> bool:
    with contextlib.suppress(TypeError):
        return supported(like) in _ENUMS
    return False


def to_wire(like: DTypeLike) -> str:
    return _ENUMS[supported(like)]


def from_wire(number: int) -> DType:
    return _DTYPES[_NAMES[number]]


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "biu"
