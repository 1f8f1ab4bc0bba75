"""Times the installed Python package's order statistics beside the peers, and checks them.

python bench/order.py --device cuda --roof 3214 table --cub bazel-bin/bench/libcub_order.so
python bench/order.py --device cuda --roof 3214 hard
python bench/order.py --device cuda --roof 3214 random --cases <(bench/random_cases.py --order ...)

Times are in reads: the time over that of reading the input once at the roof.
"""

import argparse
import importlib
import math
import statistics
from collections.abc import Iterator
from pathlib import Path

import torch
from call_timing import Call, timed
from cases import COLUMNS, parse_case, read_rows
from order_calls import Problem
from peer_inputs import Inputs

Problems = Iterator[tuple[str, Problem]]


def table(x: torch.Tensor) -> Problems:
    yield "median", Problem("median", x, (0,))
    yield "quantile 0.999", Problem("quantile", x, (0,), 0.999)
    yield "median of 32 rows over dim 0", Problem("median", x.view(32, -1), (0,))
    for dim in 1, 0:
        yield f"median of rows of 4096 over dim {dim}", Problem("median", x.view(-1, 4096), (dim,))
    logits = torch.randn(len(x) >> 16, 128256, dtype=torch.bfloat16, device=x.device)
    yield "top 50 of bfloat16 rows of 128256", Problem("topk", logits, (1,), 50)
    yield "top 1000", Problem("topk", x, (0,), 1000)
    yield "top 8 of rows of 256", Problem("topk", x.view(-1, 256), (1,), 8)
    yield "histogram of 2048 bins", Problem("histogram", x, (0,), 2048)
    yield "approx_quantile 0.999", Problem("approx_quantile", x, (0,), 0.999)


def against_the_sample(x: torch.Tensor) -> torch.Tensor:
    """Outliers at the places of each row that kernels/cuda/order/gather.cu samples."""
    count = x.shape[-1]
    size = min(1 << (count // 32).bit_length() - 1, 1 << 15)
    spacing, stretch = count // size, torch.arange(size, device=x.device)
    bits = (stretch + 1) * 0x9E3779B1 & 0xFFFFFFFF
    for shift, factor in (15, 0x85EBCA6B), (13, 0xC2B2AE35):
        bits = (bits ^ bits >> shift) * factor & 0xFFFFFFFF
    x = x.clone()
    x[..., stretch * spacing + (bits * spacing >> 32)] += 1000
    return x


def hard(x: torch.Tensor) -> Problems:
    kinds: dict[str, Call] = {
        "sorted": lambda: x.sort().values,
        "constant": lambda: torch.full_like(x, 0.25),
        "two-valued": lambda: x.sign(),
        "periodic": lambda: x[:4096].repeat(len(x) // 4096),
        "against the sample": lambda: against_the_sample(x),
    }
    for kind, make in kinds.items():
        for name, problem in table(make()):
            if problem.x.dtype == x.dtype:
                yield f"{name}, {kind}", problem


def random(cases: Path, device: str) -> Problems:
    inputs = Inputs(device)
    for case in map(parse_case, read_rows(cases, COLUMNS)):
        x = case.view(inputs.base(case))
        dims = case.dims(x.ndim)
        count = math.prod(x.shape[dim] for dim in dims)
        numbers = {"topk": min(count // 32 + 1, 50), "histogram": min(count // 32 + 1, 256)}
        number = None if case.op == "median" else numbers.get(case.op, 0.9)
        yield f"{case.name} {tuple(x.shape)} {dims}", Problem(case.op, x, dims, number)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["table", "hard", "random"])
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--roof", type=float, required=True, help="GB/s, from //bench:kernels")
    parser.add_argument("--mib", type=int, default=1024, help="for table and hard; a power of two")
    parser.add_argument("--cases", type=Path, help="for random")
    parser.add_argument("--cub", type=Path, help="for table: //bench:libcub_order.so")
    args = parser.parse_args()

    x = torch.randn(args.mib << 18, device=args.device)
    arrays = importlib.import_module("cupy" if args.device == "cuda" else "numpy")
    sets = {"table": table(x), "hard": hard(x), "random": random(args.cases, args.device)}
    print("name", "microseconds", "reads", "torch", arrays.__name__, "cub", "lead", sep="\t")
    leads = []
    for name, problem in sets[args.set]:
        seconds, ours = timed(problem.ours, args.device)
        by_torch, theirs = timed(problem.by_torch, args.device)
        problem.check(ours, theirs)
        del ours, theirs
        calls: list[Call | None] = [None, None]
        if args.set == "table":
            calls = [problem.array_call(arrays), args.cub and problem.cub_call(args.cub)]
        peers = [by_torch, *(timed(call, args.device)[0] if call else math.inf for call in calls)]
        read = problem.x.numel() * problem.x.element_size() / args.roof / 1e9
        reads = (f"{each / read:.2f}".replace("inf", "-") for each in (seconds, *peers))
        leads.append(min(peers) / seconds)
        print(name, f"{seconds * 1e6:.0f}", *reads, f"{leads[-1]:.2f}", sep="\t", flush=True)
    print(f"# lead: geometric mean {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}")


if __name__ == "__main__":
    main()
