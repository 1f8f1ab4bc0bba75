#!/usr/bin/env python3
"""Compares the means that `accumulate` saved with NumPy's, worked out in float64."""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# As in accumulate_models.h.
SHIFT = 100_003
SLAB = 1 << 16


def sequence(size: int) -> NDArray[np.float32]:
    bits = np.arange(size, dtype=np.uint32) * np.uint32(2654435761)
    bits = (bits ^ (bits >> 15)) * np.uint32(2246822519)
    values: NDArray[np.float32] = (bits >> 8).astype(np.float32) * np.float32(2**-23) - 1
    return values


def weighted_mean(parameters: int, count: int) -> NDArray[np.float64]:
    values = sequence(parameters + count * SHIFT)
    models = [values[i * SHIFT : i * SHIFT + parameters] for i in range(count)]
    weights = 100 * np.sqrt(np.arange(count) + 2)
    mean = np.empty(parameters)
    for start in range(0, parameters, SLAB):
        slab = np.array([model[start : start + SLAB] for model in models], dtype=np.float64)
        mean[start : start + SLAB] = weights @ slab / weights.sum()
    return mean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("means", type=Path, nargs="+", help=".npy files of one size")
    parser.add_argument("--contributions", type=int, default=32)
    args = parser.parse_args()
    want = weighted_mean(np.load(args.means[0], mmap_mode="r").size, args.contributions)
    # One rounding to float32, and float64's own error on a mean of elements below 1.
    bound = np.abs(want) * 2.0**-24 + args.contributions * 2.0**-52
    wrong = 0
    for path in args.means:
        got = np.load(path)
        beyond = np.count_nonzero(~(np.abs(got - want) <= bound))
        other = np.count_nonzero(got != want.astype(np.float32))
        print(f"{path}: of {got.size}, {beyond} are wrong and {other} round the other way")
        wrong += int(beyond)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
