"""Between Flower's records and NumPy's arrays, with as few copies as can be."""

import io
import math
from typing import Any, TypeAlias

import numpy as np
from flwr.app import Array, RecordDict

from . import _dtypes

Arrays: TypeAlias = dict[str, _dtypes.Array]

# Flower's name for an array in the .npy format.
_NPY = "numpy.ndarray"


def records_of(content: RecordDict, kind: type) -> dict[str, Any]:
    """Flower's own `array_records` and `metric_records` keep the content until a collection."""
    return {name: record for name, record in content.items() if isinstance(record, kind)}


def views(record: Any) -> Arrays:
    """Raises for an array that can't be aggregated."""
    return {key: _view(array) for key, array in record.items()}


def saved(result: _dtypes.Array | np.generic) -> Array:
    array, header = np.asarray(result), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    data = b"".join([header.getvalue(), array.reshape(-1).view(np.uint8).data])
    return Array(str(array.dtype), array.shape, _NPY, data)


def _view(array: Array) -> _dtypes.Array:
    file = io.BytesIO(array.data)
    if array.stype != _NPY or np.lib.format.read_magic(file) != (1, 0):
        raise ValueError(
            f"an array is serialized as {array.stype!r}, or not as NumPy saves numbers"
        )
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    _dtypes.supported(dtype)
    flat = np.frombuffer(array.data, dtype, math.prod(shape), file.tell())
    return flat.reshape(shape, order="F" if fortran else "C")
