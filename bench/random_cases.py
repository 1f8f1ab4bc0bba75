#!/usr/bin/env python3
"""Prints a case file of random ops, dtypes, shapes and views, which no kernel was tuned on."""

import argparse
import math
import random

from cases import COLUMNS, SCANS

# Each dtype's size in bytes, and how often it is drawn.
DTYPES = {
    "f32": (4, 5),
    "bf16": (2, 4),
    "f64": (8, 3),
    "f16": (2, 2),
    "e4m3": (1, 1),
    "i64": (8, 1),
    "i32": (4, 2),
    "i16": (2, 1),
    "i8": (1, 1),
    "u8": (1, 2),
    "bool": (1, 1),
}
BOOL_OPS = ["sum", "any", "count_nonzero"]
INTEGER_OPS = [
    *BOOL_OPS,
    *["sum", "mean", "mean", "var", "std", "l2norm"],
    *["min", "max", "absmax", "argmin", "argmax", "cumsum", "cummax"],
]
FLOAT_OPS = [*INTEGER_OPS, "logsumexp", "prod"]
ORDER_OPS = ["median", "quantile", "trimmed_mean", "topk", "histogram", "approx_quantile"]
# Of channels, heads and hidden layers.
COMMON_SIZES = [2, 3, 8, 32, 64, 128, 768, 1024, 4096]


def draw_shape(rng: random.Random, elements: int) -> list[int]:
    """One dim takes up what the others leave."""
    sizes: list[int] = []
    for _ in range(rng.choices([1, 2, 3], [3, 2, 1])[0]):
        size = rng.choice(COMMON_SIZES) if rng.random() < 0.5 else round(2 ** rng.uniform(1, 13))
        sizes.append(max(2, min(size, elements // math.prod(sizes) // 2)))
    sizes.append(max(2, elements // math.prod(sizes)))
    rng.shuffle(sizes)
    return sizes


def draw_view(rng: random.Random, shape: list[int]) -> str:
    """Most are the whole tensor. A slice leaves out little of it."""
    views = {"-": 7, ".T": 1, "[1:]": shape[0] >= 4, "[...,1:]": shape[-1] >= 64}
    return rng.choices(list(views), list(views.values()))[0]


def draw_case(rng: random.Random, label: str, size_bytes: int, order: bool) -> list[str]:
    dtype = rng.choices(list(DTYPES), [weight for _, weight in DTYPES.values()])[0]
    ops = BOOL_OPS if dtype == "bool" else INTEGER_OPS if dtype[0] in "iu" else FLOAT_OPS
    op = rng.choice(ORDER_OPS if order else ops)
    shape = draw_shape(rng, size_bytes // DTYPES[dtype][0])
    # PyTorch takes only one dim for these.
    single = op in [*SCANS, "argmin", "argmax", "prod", "topk"]
    dims = sorted(rng.sample(range(len(shape)), 1 if single else rng.randrange(1, len(shape))))
    sizes, listed = (",".join(map(str, numbers)) for numbers in (shape, dims))
    return [f"{op}_{dtype}_{label}", op, dtype, sizes, draw_view(rng, shape), listed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", required=True)
    parser.add_argument("--count", type=int, default=160, help="cases for each seed")
    parser.add_argument("--mib", type=int, default=512, help="the size of each input")
    parser.add_argument("--order", action="store_true", help="order statistics, for order.py")
    args = parser.parse_args()
    if args.count < 1 or args.mib < 1:
        parser.error("--count and --mib must be at least 1")

    print(*COLUMNS, sep="\t")
    for seed in dict.fromkeys(args.seed):
        rng = random.Random(seed)
        for number in range(args.count):
            print(*draw_case(rng, f"{seed}_{number}", args.mib << 20, args.order), sep="\t")


if __name__ == "__main__":
    main()
