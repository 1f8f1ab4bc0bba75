"""How the kernels reach the arrays of NumPy, PyTorch, CuPy and JAX, and make results of their kind.

None of those is imported here before the caller has passed one of its arrays.
"""

import contextlib
import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _torch
from ._dtypes import WIRE_NUMBERS, Array, DType, from_wire, supported
from ._extension import native
from ._layout import as_array

if TYPE_CHECKING:
    from ._native import Borrowed, Lender


class Library(ABC):
    # The kernels borrow an array through DLPack's C exchange API if there is one, or else through
    # `export`, which gives a DLPack capsule and the stream to work on, or else as a buffer.
    exchange_api: object = None
    export: Callable[[Any], tuple[object, int]] | None = None
    # The library doesn't order its work after ours, so a call ends only when the GPU has.
    waits = False

    @functools.cached_property
    def lender(self) -> "Lender":
        lender: Lender = native().Lender(self.exchange_api, self.export, self.empty, self.waits)
        return lender

    def readable(self, array: Any) -> Any:
        """`array`, or a copy if no kernel could read it in place. May raise TypeError."""
        return array

    def borrow(self, array: Any) -> "Borrowed":
        return self.lender.lend(self.readable(array), WIRE_NUMBERS[supported(array.dtype)])

    @abstractmethod
    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        """A new row-major array beside `like`. `dtype` is numbered as on the wire."""

    def converted(self, array: Any, dtype: DType) -> Any:
        return array.astype(dtype)

    def uploaded(self, array: Array, like: Any) -> Any:
        """A copy of NumPy's `array` on the GPU that holds `like`."""
        raise NotImplementedError

    def held(self, dtype: DType) -> DType:
        """The dtype that the library's arrays have in place of `dtype`."""
        return dtype

    def delivered(self, result: Any, like: Any) -> Any:
        """What the caller gets, for an array that `empty` made."""
        return result


class NumPy(Library):
    def readable(self, array: Any) -> Any:
        return np.require(array, supported(array.dtype), "A")

    def borrow(self, array: Any) -> "Borrowed":
        number = WIRE_NUMBERS.get(array.dtype)
        if number is None or not array.flags.aligned:
            return super().borrow(array)
        return self.lender.lend(array, number)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        return np.empty(shape, from_wire(dtype))

    def delivered(self, result: Any, like: Any) -> Any:
        return result if result.ndim else result[()]


class PyTorch(Library):
    def __init__(self) -> None:
        torch = self._torch = sys.modules["torch"]
        # Older releases lack some of the dtypes, and the exchange API.
        named = {number: getattr(torch, d.name, None) for d, number in WIRE_NUMBERS.items()}
        self._dtypes: dict[int, Any] = named
        self._numbers = {dtype: number for number, dtype in named.items()}
        self.exchange_api = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        self.export = self._export

    def _export(self, array: Any) -> tuple[object, int]:
        stream = self._torch.cuda.current_stream(array.device).cuda_stream if array.is_cuda else 0
        return self._torch.to_dlpack(_torch.as_integers(array)), stream

    def readable(self, array: Any) -> Any:
        _torch.check_dense(array)
        _torch.check_not_traced()
        if not (array.is_cuda or array.is_cpu):
            raise TypeError(f"the tensor is on {array.device}; move it to the CPU or to CUDA")
        return array.resolve_neg() if array.is_neg() else array

    def borrow(self, array: Any) -> "Borrowed":
        number = self._numbers.get(array.dtype) or WIRE_NUMBERS[supported(array.dtype)]
        try:
            return self.lender.lend(self.readable(array), number)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"PyTorch won't lend the tensor's memory: {error}") from None

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        return like.new_empty(shape, dtype=self._dtypes[dtype])

    def converted(self, array: Any, dtype: DType) -> Any:
        return array.detach().to(self._dtypes[WIRE_NUMBERS[dtype]])

    def uploaded(self, array: Array, like: Any) -> Any:
        return _torch.to_torch(array.copy()).to(like.device)


class CuPy(Library):
    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]
        self.export = self._export

    def _export(self, array: Any) -> tuple[object, int]:
        stream = self._cupy.cuda.get_current_stream(array.device.id).ptr
        # -1 asks for no synchronization.
        return array.view(self._known(array.dtype)).__dlpack__(stream=-1), stream

    @staticmethod
    def _known(dtype: DType) -> DType:
        """CuPy can view its memory as any dtype of ml_dtypes, but not allocate or export each."""
        return dtype if dtype.type.__module__ == "numpy" else np.dtype(f"u{dtype.itemsize}")

    def readable(self, array: Any) -> Any:
        if any(stride % array.itemsize for stride in array.strides):
            raise TypeError("the array's strides are not whole elements")
        return array

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        wanted = from_wire(dtype)
        with like.device:
            return self._cupy.empty(shape, self._known(wanted)).view(wanted)

    def uploaded(self, array: Array, like: Any) -> Any:
        with like.device:
            return self._cupy.asarray(array.view(self._known(array.dtype))).view(array.dtype)


class Jax(Library):
    """On the CPU the kernels work on NumPy's view of an array."""

    waits = True

    def __init__(self) -> None:
        self._jax = sys.modules["jax"]
        self.export = lambda array: (array.block_until_ready().__dlpack__(), 0)

    def borrow(self, array: Any) -> "Borrowed":
        if isinstance(array, self._jax.core.Tracer):
            raise TypeError("the array is being traced; reduce it outside jit, grad and vmap")
        if len(array.devices()) > 1:
            raise TypeError("the array is sharded over several devices; reduce each shard")
        if array.device.platform == "cpu":
            return NUMPY.borrow(np.asarray(array))
        if array.device.platform != "gpu":
            raise TypeError(f"the array is on {array.device}; move it to the CPU or to CUDA")
        return super().borrow(array)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: int) -> Any:
        wanted = from_wire(dtype)
        with self._jax.enable_x64() if self.held(wanted) != wanted else contextlib.nullcontext():
            return self._jax.numpy.zeros(shape, wanted, device=like.device)

    def uploaded(self, array: Array, like: Any) -> Any:
        with self._jax.enable_x64():
            return self._jax.device_put(array, like.device)

    def held(self, dtype: DType) -> DType:
        return supported(self._jax.dtypes.canonicalize_dtype(dtype))

    def delivered(self, result: Any, like: Any) -> Any:
        return self._jax.device_put(result, like.device)


NUMPY = NumPy()
# The types met so far whose results need no other dtype than the usual, which leaves JAX out.
BY_TYPE: dict[type, Library] = {np.ndarray: NUMPY}
_OTHERS: list[tuple[str, str, Callable[[], Library]]] = [
    ("torch", "Tensor", functools.cache(PyTorch)),
    ("cupy", "ndarray", functools.cache(CuPy)),
    ("jax", "Array", functools.cache(Jax)),
]


def library_of(value: Any) -> tuple[Library, Any]:
    """With `value` as one of its arrays. What is of no other library is taken as NumPy takes it."""
    if library := BY_TYPE.get(type(value)):
        return library, value
    for module, name, make in _OTHERS:
        if module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ())):
            if module == "torch":
                _torch.check_has_memory(value)
            if module != "jax":
                BY_TYPE[type(value)] = make()
            return make(), value
    return NUMPY, as_array(value)
