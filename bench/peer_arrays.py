"""NumPy and JAX as peers, each op in its most direct form and with its default result type."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import ml_dtypes
import numpy as np
import torch
from cases import Case
from peer import Peer, reusing_output

# Each takes the input and the dims, and for NumPy the keyword `out`.
Ops = dict[str, Callable[..., Any]]


def _common_ops(xp: Any) -> Ops:
    def index(find: Callable[..., Any], x: Any, dims: tuple[int, ...], **out: Any) -> Any:
        if len(dims) == x.ndim:
            return find(x)
        if len(dims) == 1:
            return find(x, axis=dims[0], **out)
        x = xp.moveaxis(x, dims, tuple(range(-len(dims), 0)))
        return find(x.reshape(*x.shape[: -len(dims)], -1), axis=-1, **out)

    plain = ("sum", "prod", "min", "max", "any", "all", "mean", "var", "std")
    return {name: getattr(xp, name) for name in plain} | {
        "abssum": lambda x, d, **out: xp.sum(xp.abs(x), d, **out),
        "absmax": lambda x, d, **out: xp.max(xp.abs(x), d, **out),
        "l2norm": lambda x, d, **out: xp.sqrt(xp.sum(x * x, d), **out),
        "argmin": functools.partial(index, xp.argmin),
        "argmax": functools.partial(index, xp.argmax),
        "count_nonzero": lambda x, d, **_: xp.count_nonzero(x, d),
        "count_nan": lambda x, d, **out: xp.sum(xp.isnan(x), d, **out),
        "count_inf": lambda x, d, **out: xp.sum(xp.isinf(x), d, **out),
        "cumsum": lambda x, d, **out: xp.cumsum(x, *d, **out),
        "cumprod": lambda x, d, **out: xp.cumprod(x, *d, **out),
    }


def _function(case: Case, xp: Any, ops: Ops) -> Callable[..., Any]:
    if case.op not in ops:
        raise NotImplementedError(f"no {case.op!r}")
    composed: dict[str | None, Callable[[Any], Any]] = {
        None: lambda x: x,
        "rsqrt": lambda x: 1 / xp.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + xp.exp(-x)),
    }
    pre = composed.get(case.pre) or getattr(xp, str(case.pre))

    def function(base: Any, **out: Any) -> Any:
        x = case.view(base)
        return ops[case.op](pre(x), case.dims(x.ndim), **out)

    return function


def _numpy_dtype(name: str) -> Any:
    return np.dtype(getattr(ml_dtypes, name, name))


def _numpy_logsumexp(x: Any, dims: tuple[int, ...], out: Any) -> Any:
    top = np.max(x, dims, keepdims=True)
    return np.add(np.log(np.sum(np.exp(x - top), dims)), np.squeeze(top, dims), out=out)


class NumPy(Peer):
    def __init__(self) -> None:
        # Half-precision sums overflow; only their time matters here.
        np.seterr(all="ignore")
        self._ops = _common_ops(np) | {
            "bitand": np.bitwise_and.reduce,
            "bitor": np.bitwise_or.reduce,
            "bitxor": np.bitwise_xor.reduce,
            "logsumexp": _numpy_logsumexp,
            "cummin": lambda x, d, out: np.minimum.accumulate(x, *d, out=out),
            "cummax": lambda x, d, out: np.maximum.accumulate(x, *d, out=out),
            "logcumsumexp": lambda x, d, out: np.logaddexp.accumulate(x, *d, out=out),
        }

    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        array = base.view(torch.uint8).numpy().view(_numpy_dtype(case.dtype))
        return reusing_output(_function(case, np, self._ops), array)

    def wait(self, output: Any) -> None:
        del output  # NumPy's calls are synchronous.


class Jax(Peer):
    hopeless_seconds = None

    def __init__(self, device: str) -> None:
        # Read when JAX is imported. It shares the GPU with PyTorch, which owns the inputs.
        os.environ["JAX_PLATFORMS"] = "cuda,cpu" if device == "cuda" else "cpu"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        self._jax = jax
        self._compiled: dict[str, Future[Any]] = {}
        self._ops = _common_ops(jax.numpy) | {
            "bitand": jax.lax.reduce_and,
            "bitor": jax.lax.reduce_or,
            "bitxor": jax.lax.reduce_xor,
            "logsumexp": jax.nn.logsumexp,
            "cummin": lambda x, d: jax.lax.cummin(x, *d),
            "cummax": lambda x, d: jax.lax.cummax(x, *d),
            "logcumsumexp": lambda x, d: jax.lax.cumlogsumexp(x, *d),
        }

    def batch_size(self, cases: int) -> int:
        # So that a long sweep that is cut short still leaves results.
        return 48

    def compile_ahead(self, cases: Sequence[Case]) -> None:
        # XLA's autotuner may hold a copy of the input in each thread.
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 16)) as pool:
            self._compiled = {repr(case): pool.submit(self._compile, case) for case in cases}

    def _compile(self, case: Case) -> Any:
        dtype = _numpy_dtype(case.dtype)
        function = self._jax.jit(_function(case, self._jax.numpy, self._ops))
        with self._jax.enable_x64(dtype.itemsize == 8):
            return function.lower(self._jax.ShapeDtypeStruct(case.base_shape, dtype)).compile()

    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        ahead = self._compiled[repr(case)]
        # One that ran out of memory beside the others may compile alone.
        compiled = self._compile(case) if ahead.exception() else ahead.result()
        # Without it JAX narrows 64-bit inputs; with it, its default result types change.
        self._jax.config.update("jax_enable_x64", base.element_size() == 8)
        return functools.partial(compiled, self._jax.dlpack.from_dlpack(base))

    def wait(self, output: Any) -> None:
        output.block_until_ready()
