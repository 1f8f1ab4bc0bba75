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
from peer import Peer

Dims = tuple[int, ...]


def _along_one_dim(reduce: Callable[..., Any], x: Any, dims: Dims) -> Any:
    if len(dims) == x.ndim:
        return reduce(x)
    if len(dims) == 1:
        return reduce(x, dims[0])
    return reduce(x.movedim(dims, tuple(range(-len(dims), 0))).flatten(-len(dims)), -1)


def _real(x: Any) -> Any:
    return x if x.is_floating_point() else x.float()


def _norm(x: Any, order: float, dims: Dims) -> Any:
    return torch.linalg.vector_norm(_real(x), order, dims)


_OPS: dict[str, Callable[[Any, Dims], Any]] = {
    "sum": lambda x, d: x.sum(d),
    "abssum": lambda x, d: _norm(x, 1, d) if x.is_floating_point() else x.abs().sum(d),
    "prod": lambda x, d: _along_one_dim(torch.prod, x, d),
    "min": lambda x, d: x.amin(d),
    "max": lambda x, d: x.amax(d),
    "absmax": lambda x, d: _norm(x, math.inf, d) if x.is_floating_point() else x.abs().amax(d),
    "any": lambda x, d: x.any(d),
    "all": lambda x, d: x.all(d),
    "mean": lambda x, d: x.mean(d, dtype=None if x.is_floating_point() else torch.float32),
    "var": lambda x, d: _real(x).var(d, correction=0),
    "std": lambda x, d: _real(x).std(d, correction=0),
    "l2norm": lambda x, d: _norm(x, 2, d),
    "logsumexp": lambda x, d: x.logsumexp(d),
    "argmin": lambda x, d: _along_one_dim(torch.argmin, x, d),
    "argmax": lambda x, d: _along_one_dim(torch.argmax, x, d),
    "count_nonzero": lambda x, d: x.count_nonzero(d),
    "count_nan": lambda x, d: x.isnan().sum(d),
    "count_inf": lambda x, d: x.isinf().sum(d),
    "cumsum": lambda x, d: x.cumsum(*d),
    "cumprod": lambda x, d: x.cumprod(*d),
    "cummin": lambda x, d: x.cummin(*d).values,
    "cummax": lambda x, d: x.cummax(*d).values,
    "logcumsumexp": lambda x, d: _real(x).logcumsumexp(*d),
}


def _function(case: Case, base: Any) -> Callable[[Any], Any]:
    if case.op not in _OPS:
        raise NotImplementedError(f"no {case.op!r}")
    op = _OPS[case.op]
    pre = getattr(torch, case.pre) if case.pre else None
    dims = case.dims(case.view(base).ndim)

    def function(base: Any) -> Any:
        x = case.view(base)
        return op(x if pre is None else pre(x), dims)

    return function


class Eager(Peer):
    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        return functools.partial(_function(case, base), base)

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
        compiled = torch.compile(function, dynamic=False, fullgraph=True, options=options)
        return functools.partial(compiled, base)


def _compile_once(case: Case, device: str) -> None:
    # The timed run meets the same error again, and reports it.
    with contextlib.suppress(Exception):
        base = torch.empty(case.base_shape, dtype=getattr(torch, case.dtype), device=device)
        peer = Compiled(device)
        peer.wait(peer.bind(case, base)())
        del base
        torch.cuda.empty_cache()
