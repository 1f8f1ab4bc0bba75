"""Times whole calls of the installed Python package on PyTorch's tensors, beside PyTorch.

python bench/in_process.py --device cuda --cases bench/kernel_cases.tsv --kernels kernels.tsv
"""

import argparse
import functools
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorreduce as tr
import torch
from cases import COLUMNS, SCANS, Case, parse_case, read_rows
from peer_inputs import Inputs
from peer_torch import Eager
from peers import measure
from results import read_results


class Ours(Eager):
    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        x = case.view(base)
        dims = case.dims(x.ndim)
        options = {"pre": case.pre} if case.pre else {}
        return functools.partial(
            getattr(tr, case.op), x, dims[0] if case.op in SCANS else dims, **options
        )


def seconds_per_call(call: Callable[[], Any], wait: Callable[[], Any], calls: int) -> float:
    def batch() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    return statistics.median(batch() for _ in range(9))


def compare_rows(device: str, shape: tuple[int, ...], calls: int) -> None:
    """Sums the last axis with each library."""
    x = torch.rand(shape, device=device)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    ways = {"ours": lambda: tr.sum(x, -1), "torch": lambda: torch.sum(x, -1)}
    if device == "cpu":
        a = x.numpy()
        ways |= {"ours on numpy": lambda: tr.sum(a, -1), "numpy": lambda: np.sum(a, -1)}
    for name, call in ways.items():
        print(f"# sum of {shape}, {name}: {seconds_per_call(call, wait, calls) * 1e6:.2f} us")


def compare_stats(device: str) -> None:
    """The eight statistics of 1 GiB beside its sum, in this process and stored on a server."""
    x = torch.randn(2**28, device=device)
    ops = ["min", "max", "mean", "std", "l2norm", "count_nonzero", "count_nan", "count_inf"]
    with tr.serve() as client, client.put("x", x) as stored:
        ways = {
            "sum": lambda: float(tr.sum(x)),
            "stats": lambda: tr.stats(x),
            "stored sum": lambda: client.sum(stored),
            "stored stats": lambda: client.reduce_many(stored, ops),
        }
        for name, call in ways.items():
            print(f"# {name} of 1 GiB: {seconds_per_call(call, lambda: None, 20) * 1e6:.0f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--kernels", type=Path, help="the output of //bench:kernels for the cases")
    args = parser.parse_args()

    compare_rows(args.device, (1024,), 2000)
    compare_rows(args.device, (65536, 4096), 5)
    compare_stats(args.device)
    if args.cases is None:
        return
    kernels = read_results(args.kernels, []).ours if args.kernels else {}
    inputs = Inputs(args.device)
    print("name", "gbs", "over_kernel", "over_torch", sep="\t")
    for case in map(parse_case, read_rows(args.cases, COLUMNS)):
        base = inputs.base(case)
        moved, seconds = measure(Ours(), case, base, 0.02)
        try:
            _, theirs = measure(Eager(), case, base, 0.02)
        except (NotImplementedError, RuntimeError):
            theirs = math.nan
        gbs = moved / seconds / 1e9
        ratios = gbs / kernels.get(case.name, math.nan), theirs / seconds
        print(case.name, f"{gbs:.0f}", *(f"{ratio:.3f}" for ratio in ratios), sep="\t", flush=True)


if __name__ == "__main__":
    main()
