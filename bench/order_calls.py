"""One order statistic of a PyTorch tensor, as we and each peer compute it."""

import ctypes
import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorreduce as tr
import torch
from call_timing import Call

BOUND = 6
FRACTION = 0.1


@dataclasses.dataclass(frozen=True)
class Problem:
    op: str
    x: torch.Tensor
    dims: tuple[int, ...]
    # The quantile, k or the bins.
    number: Any = None

    @property
    def count(self) -> int:
        return math.prod(self.x.shape[dim] for dim in self.dims)

    @property
    def flat(self) -> bool:
        return self.count == self.x.numel()

    def ours(self) -> Any:
        options: dict[str, Any] = {
            "median": {"method": "lower" if self.number else "linear"},
            "quantile": {"q": self.number, "method": "lower"},
            "approx_quantile": {"q": self.number},
            "trimmed_mean": {"fraction": FRACTION},
            "topk": {"k": self.number},
            "histogram": {"bins": self.number, "range": (-BOUND, BOUND)},
        }
        op: Any = self.op
        result = tr.reduce(self.x, op, self.dims, **options[op])
        return result[0] if isinstance(result, tuple) else result

    def by_torch(self) -> torch.Tensor:
        """It takes one dim, no bool or float8, and histograms only of a whole tensor."""
        x, dim = self.x, self.dims[0]
        if len(self.dims) > 1:
            last = tuple(range(-len(self.dims), 0))
            x, dim = x.movedim(self.dims, last).flatten(last[0]), -1
        if x.dtype in (torch.bool, torch.float8_e4m3fn):
            x = x.half()
        if self.op == "median":
            return x.median() if self.flat else x.median(dim).values
        if self.op == "topk":
            return x.topk(self.number, dim).values.movedim(dim, self.dims[0])
        if self.op == "histogram":
            return self._torch_histogram(x.movedim(dim, -1).float())
        if self.op == "trimmed_mean":
            cut = int(self.count * FRACTION)
            return x.sort(dim).values.narrow(dim, cut, self.count - 2 * cut).float().mean(dim)
        rank = int(self.number * (self.count - 1))
        # kthvalue gives a row one block, so top-k is far quicker at the ends of a long one.
        if self.count > 1 << 16 and rank > 0.99 * self.count:
            return x.topk(self.count - rank, dim, sorted=False).values.amin(dim)
        return x.kthvalue(rank + 1, dim).values

    def _torch_histogram(self, x: Any) -> Any:
        bins = self.number
        if self.flat:
            return x.histc(bins, -BOUND, BOUND)
        places = ((x + BOUND) * (bins / 2 / BOUND)).long().clamp_(0, bins - 1)
        counts = x.new_zeros((*x.shape[:-1], bins), dtype=torch.int64)
        return counts.scatter_add_(-1, places, (x.abs() <= BOUND).long())

    def array_call(self, library: Any) -> Call | None:
        """NumPy's or CuPy's."""
        if self.x.dtype != torch.float32 or self.op == "trimmed_mean":
            return None
        x, n, dims = library.from_dlpack(self.x), self.number, self.dims
        calls = {
            "median": lambda: library.median(x, dims),
            "histogram": lambda: library.histogram(x, n, (-BOUND, BOUND)),
            "topk": lambda: library.argpartition(x, -n, dims[0]),
        }
        # CuPy partitions by sorting.
        if self.op == "topk" and library is not np:
            return None
        return calls.get(self.op, lambda: library.quantile(x, n, dims))

    def cub_call(self, library: Path) -> Call | None:
        if not self.flat or self.op not in ("topk", "histogram"):
            return None
        cub = ctypes.CDLL(str(library.resolve()))
        buffers = [self.x.new_empty(size) for size in (1 << 27, self.number, self.number)]
        scratch, x, first, second = (
            ctypes.c_void_p(each.data_ptr()) for each in (buffers[0], self.x, *buffers[1:])
        )
        common = scratch, ctypes.c_size_t(buffers[0].nbytes), x, self.count, first

        def call() -> Any:
            if self.op == "topk":
                error = cub.TopK(*common, second, self.number)
            else:
                error = cub.Histogram(*common, self.number, BOUND)
            if error:
                raise RuntimeError(f"CUB gave CUDA error {error}")
            return buffers

        return call

    def check(self, ours: torch.Tensor, theirs: torch.Tensor) -> None:
        """Against PyTorch, which rounds more and takes the lower of two middle elements."""
        if self.op == "median" and not self.number:
            ours = dataclasses.replace(self, number=True).ours()
        ours, theirs = ours.double().flatten(), theirs.double().flatten()
        scale = max(float(self.x[..., :64].double().abs().max()), 1)
        if self.op == "histogram":
            right = (ours - theirs).abs().sum() <= 1e-3 * self.x.numel()
        elif self.op == "trimmed_mean":
            right = (ours - theirs).abs().max() <= 1e-4 * scale
        else:
            slack = 0.004 * (self.op == "approx_quantile")
            right = ((ours - theirs).abs() <= slack * theirs.abs()).all()
        if not right:
            raise SystemExit(f"{self.op} of {tuple(self.x.shape)} differs from PyTorch's")
