"""Times the installed Python package's masks, weights, differences and groups beside the peers.

python bench/operands.py --device cuda --roof 3214
python bench/operands.py --device cpu --roof 20 --mib 128

Times are in reads: the time over that of reading all operands and writing the result at the roof.
Each result is checked against PyTorch's in float64.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorreduce as tr
import torch
from call_timing import timed


class Problem(NamedTuple):
    name: str
    # Each of the calls takes these.
    operands: tuple[torch.Tensor, ...]
    ours: Callable[..., Any]
    by_torch: Callable[..., torch.Tensor]
    by_numpy: Callable[..., Any]


def grouped(name: str, x: torch.Tensor, labels: torch.Tensor, groups: int) -> Problem:
    def by_torch(x: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
        if x.ndim == 1:
            return torch.bincount(by, x, groups)
        return x.new_zeros(groups, x.shape[1]).index_add_(0, by, x)

    def by_numpy(x: Any, by: Any) -> Any:
        if x.ndim == 1:
            return np.bincount(by, x, groups)
        sums = np.zeros((groups, x.shape[1]), x.dtype)
        np.add.at(sums, by, x)
        return sums

    ours = partial(tr.sum, axis=0, groups=groups)
    return Problem(name, (x, labels), lambda x, by: ours(x, by=by), by_torch, by_numpy)


def segments(table: torch.Tensor) -> Problem:
    groups = len(table) // 42
    labels = torch.randint(groups, table.shape[:1]).sort().values
    lengths = torch.bincount(labels, minlength=groups)
    counts = lengths.numpy(force=True)
    return Problem(
        "sorted segments of about 42 rows",
        (table, labels),
        lambda x, by: tr.mean(x, 0, by=by, groups=groups),
        lambda x, _: torch.segment_reduce(x, "mean", lengths=lengths, unsafe=True),
        lambda x, _: np.add.reduceat(x, counts.cumsum() - counts) / counts[:, None],
    )


def problems(count: int) -> Iterator[Problem]:
    x, y = torch.randn(count), torch.randn(count)
    pool, table = x.view(-1, 512, 1024), x.view(-1, 128)
    yield Problem(
        "masked mean pooling",
        (pool, torch.rand(len(pool), 512, 1) > 0.3),
        lambda x, mask: tr.mean(x, 1, where=mask),
        lambda x, mask: (x * mask).sum(1) / mask.sum(1),
        lambda x, mask: x.mean(1, where=mask),
    )
    yield Problem(
        "sum under a mask of the input's shape",
        (x, y > 0),
        lambda x, mask: tr.sum(x, where=mask),
        lambda x, mask: torch.where(mask, x, 0).sum(),
        lambda x, mask: (x * mask).sum(),
    )
    yield Problem(
        "greatest absolute difference",
        (x, y),
        lambda x, y: tr.absmax(x, minus=y),
        lambda x, y: (x - y).abs().max(),
        lambda x, y: abs(x - y).max(),
    )
    yield Problem(
        "dot product of rows",
        (x.view(-1, 4096), y.view(-1, 4096)),
        lambda x, y: tr.sum(x, 1, weights=y),
        torch.linalg.vecdot,
        np.vecdot,
    )
    rows, flat = (len(table),), partial(torch.randint, size=x.shape, dtype=torch.int32)
    yield grouped("rows of 128 into 1,000 groups", table, torch.randint(1000, rows), 1000)
    yield grouped("elements into 12 groups", x, flat(12), 12)
    yield segments(table)
    for name, source, draw in (
        ("rows", table, partial(torch.randint, size=rows)),
        ("elements", x, flat),
    ):
        yield grouped(f"{name} into one group", source, draw(1), 1)
        yield grouped(f"{name} into a million groups", source, draw(10**6), 10**6)
        skewed = torch.where(draw(100) == 0, draw(1000), 7)
        yield grouped(f"{name} into 1,000 groups, 99% in one", source, skewed, 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--roof", type=float, required=True, help="GB/s, from //bench:kernels")
    parser.add_argument("--mib", type=int, default=1024, help="of the input; a power of two")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    args = parser.parse_args()

    torch.set_default_device(args.device)
    on_gpu = args.device == "cuda"
    print("name", "microseconds", "reads", "torch", "compiled" if on_gpu else "numpy", sep="\t")
    for number, problem in enumerate(problems(args.mib << 18)):
        operands = problem.operands
        seconds, ours = timed(partial(problem.ours, *operands), args.device)
        wide = problem.by_torch(*(x.double() if x.is_floating_point() else x for x in operands))
        torch.testing.assert_close(ours.double(), wide, rtol=1e-7, atol=1e-7, equal_nan=True)
        calls = [partial(problem.by_torch, *operands)]
        if not on_gpu:
            calls.append(partial(problem.by_numpy, *(x.numpy() for x in operands)))
        elif number < 4:
            calls.append(partial(torch.compile(problem.by_torch), *operands))
        peers = [] if args.alone else [timed(call, args.device)[0] for call in calls]
        read = sum(x.nbytes for x in (*operands, ours)) / args.roof / 1e9
        times = [seconds, *peers, math.inf, math.inf][:3]
        reads = (f"{each / read:.2f}".replace("inf", "-") for each in times)
        print(problem.name, f"{seconds * 1e6:.0f}", *reads, sep="\t", flush=True)


if __name__ == "__main__":
    main()
