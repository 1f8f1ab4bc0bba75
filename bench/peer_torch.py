"""PyTorch as a peer, eager and compiled, each op in its most direct form and default type."""

import contextlib
import functools
import math
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from cases import Case
from peer import Peer, reusing_output, values_of

Dims = tuple[int, ...]


def _along_one_dim(reduce: Callable[..., Any], x: Any, dims: Dims, **out: Any) -> Any:
    if len(dims) == x.ndim:
        return reduce(x)
    if len(dims) == 1:
        return reduce(x, dims[0], **out)
    return reduce(x.movedim(dims, tuple(range(-len(dims), 0))).flatten(-len(dims)), -1, **out)


def _real(x: Any) -> Any:
    return x if x.is_floating_point() else x.float()


def _abssum(x: Any, dims: Dims, **out: Any) -> Any:
    if x.is_floating_point():
        return torch.linalg.vector_norm(x, 1, dims, **out)
    return torch.sum(x.abs(), dims, **out)


def _absmax(x: Any, dims: Dims, **out: Any) -> Any:
    if x.is_floating_point():
        return torch.linalg.vector_norm(x, math.inf, dims, **out)
    return torch.amax(x.abs(), dims, **out)


def _mean(x: Any, dims: Dims, **out: Any) -> Any:
    return torch.mean(x, dims, dtype=None if x.is_floating_point() else torch.float32, **out)


# Each takes the input and the dims, and may be given the keyword `out`.
_OPS: dict[str, Callable[..., Any]] = {
    "sum": torch.sum,
    "abssum": _abssum,
    "prod": functools.partial(_along_one_dim, torch.prod),
    "min": torch.amin,
    "max": torch.amax,
    "absmax": _absmax,
    "any": torch.any,
    "all": torch.all,
    "mean": _mean,
    "var": lambda x, d, **out: torch.var(_real(x), d, correction=0, **out),
    "std": lambda x, d, **out: torch.std(_real(x), d, correction=0, **out),
    "l2norm": lambda x, d, **out: torch.linalg.vector_norm(_real(x), 2, d, **out),
    "logsumexp": torch.logsumexp,
    "argmin": functools.partial(_along_one_dim, torch.argmin),
    "argmax": functools.partial(_along_one_dim, torch.argmax),
    "count_nonzero": lambda x, d, **_: torch.count_nonzero(x, d),
    "count_nan": lambda x, d, **out: torch.sum(x.isnan(), d, **out),
    "count_inf": lambda x, d, **out: torch.sum(x.isinf(), d, **out),
    "cumsum": lambda x, d, **out: torch.cumsum(x, *d, **out),
    "cumprod": lambda x, d, **out: torch.cumprod(x, *d, **out),
    "cummin": lambda x, d, **out: torch.cummin(x, *d, **out),
    "cummax": lambda x, d, **out: torch.cummax(x, *d, **out),
    "logcumsumexp": lambda x, d, **out: torch.logcumsumexp(_real(x), *d, **out),
}


def _function(case: Case, base: Any) -> Callable[..., Any]:
    if case.op not in _OPS:
        raise NotImplementedError(f"no {case.op!r}")
    op = _OPS[case.op]
    pre = getattr(torch, case.pre) if case.pre else None
    dims = case.dims(case.view(base).ndim)

    def function(base: Any, **out: Any) -> Any:
        x = case.view(base)
        return op(x if pre is None else pre(x), dims, **out)

    return function


class Eager(Peer):
    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        return reusing_output(_function(case, base), base)

    def wait(self, output: Any) -> None:
        if output.is_cuda:
            torch.cuda.synchronize()


class Compiled(Eager):
    hopeless_seconds = None

    def __init__(self, device: str) -> None:
        self._device = device
        # Read when Inductor is imported. Else every worker starts a pool of compilers of its own.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    def compile_ahead(self, cases: Sequence[Case]) -> None:
        """Fills Inductor's cache on disk from worker processes."""
        workers = min(len(cases), len(os.sched_getaffinity(0)) - 1)
        if self._device == "cuda" and cases:
            largest = max(case.base_size * getattr(torch, case.dtype).itemsize for case in cases)
            # Input, output and a context for each.
            workers = min(workers, torch.cuda.mem_get_info()[0] // (2 * largest + 2**30))
        if workers < 1:
            return
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            for case in cases:
                pool.submit(_compile_once, case, self._device)
            # Meanwhile, pay this process's own seconds of start-up in the compiler.
            _compile_once(Case("tiny", "sum", "float32", (64,), (), None, None), self._device)

    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        torch.compiler.reset()
        # The workers share the GPU, so the launch shapes that they tuned must not be reused.
        options: dict[str, Any] = {"autotune_local_cache": False}
        function = _function(case, base)
        compiled = torch.compile(
            lambda base: values_of(function(base)), dynamic=False, fullgraph=True, options=options
        )
        return functools.partial(compiled, base)


def _compile_once(case: Case, device: str) -> None:
    # The timed run meets the same error again, and reports it.
    with contextlib.suppress(Exception):
        base = torch.empty(case.base_shape, dtype=getattr(torch, case.dtype), device=device)
        peer = Compiled(device)
        peer.wait(peer.bind(case, base)())
        del base
        torch.cuda.empty_cache()
