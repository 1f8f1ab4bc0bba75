#!/usr/bin/env python3
"""Prints the sweep's cases: (2^k, 2^(28-k)) and its odd neighbours, along both axes."""

import argparse
import itertools

from cases import COLUMNS, DTYPES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", default="sum")
    parser.add_argument("--dtypes", default="u8,f16,f32")
    parser.add_argument("--step", type=int, default=1, help="take every step-th power of two")
    parser.add_argument("--bits", type=int, default=28, help="a case has about 2^bits elements")
    args = parser.parse_args()
    dtypes = args.dtypes.split(",")
    if not set(dtypes) <= set(DTYPES):
        parser.error(f"--dtypes takes some of {','.join(DTYPES)}")
    if args.step < 1 or args.bits < 2:
        parser.error("--step must be at least 1, and --bits at least 2")

    print(*COLUMNS, sep="\t")
    for dtype, axis in itertools.product(dtypes, (1, 0)):
        for inner_bits, nudge in itertools.product(range(1, args.bits, args.step), (-1, 0, 1)):
            outer, inner = 2 ** (args.bits - inner_bits), 2**inner_bits + nudge
            name = f"{'rows' if axis else 'cols'}_{dtype}_{outer}x{inner}"
            print(name, args.op, dtype, f"{outer},{inner}", "-", axis, sep="\t")


if __name__ == "__main__":
    main()
