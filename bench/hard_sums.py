"""Times the installed Python package's sums on data that is hard to sum exactly.

python bench/hard_sums.py --device cuda --roof 3214
"""

import argparse
import functools
from collections.abc import Callable

import tensorreduce as tr
import torch
from in_process import seconds_per_call

SHAPES = {"flat": ((1, -1), 1), "rows": ((-1, 4096), 1), "columns": ((-1, 4096), 0)}
SHAPES |= {"rows of 8": ((-1, 8), 1), "columns of 8": ((8, -1), 0)}


def spread(like: torch.Tensor, binades: float) -> torch.Tensor:
    return torch.randn_like(like) * torch.exp2((torch.rand_like(like) - 0.5) * binades)


def worst(like: torch.Tensor, dim: int) -> torch.Tensor:
    """Values of every exponent cancel to zero, so nearly every output is recounted."""
    binades = 2000 if like.dtype == torch.float64 else 240
    half = spread(like.narrow(dim, 0, like.shape[dim] // 2), binades)
    x = torch.cat([half, -half.flip(dim)], dim)
    x.select(dim, 0).fill_(2.0 ** (binades // 2))
    x.select(dim, -1).fill_(-(2.0 ** (binades // 2)))
    return x


KINDS: dict[str, Callable[[torch.Tensor, int], torch.Tensor]] = {
    "normal": lambda like, dim: torch.randn_like(like),
    "spread over 2^40": lambda like, dim: spread(like, 40),
    "worst": worst,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    parser.add_argument("--roof", type=float, required=True, help="GB/s, from //bench:kernels")
    parser.add_argument("--mib", type=int, default=1024)
    args = parser.parse_args()

    wait = torch.cuda.synchronize if args.device == "cuda" else lambda: None
    print("dtype", "layout", "data", "gbs", "roof_percent", sep="\t")
    for dtype in torch.float32, torch.float64:
        like = torch.empty((args.mib << 20) // dtype.itemsize, dtype=dtype, device=args.device)
        for layout, (shape, dim) in SHAPES.items():
            for kind, make in KINDS.items():
                x = make(like.view(shape), dim)
                result = tr.sum(x, dim)
                if kind == "worst" and result.any():
                    raise SystemExit(f"the sum of {layout} of {dtype} is not zero")
                seconds = seconds_per_call(functools.partial(tr.sum, x, dim), wait, 5)
                gbs = (x.nbytes + result.nbytes) / seconds / 1e9
                print(dtype, layout, kind, f"{gbs:.0f}", f"{100 * gbs / args.roof:.1f}", sep="\t")


if __name__ == "__main__":
    main()
