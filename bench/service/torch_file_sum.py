"""Prints the median seconds that PyTorch takes to map a file of ones, move it and sum it."""

import math
import statistics
import sys
import time
from pathlib import Path

import torch


def timed_sum(path: Path, device: str) -> float:
    count = path.stat().st_size // 4
    start = time.perf_counter()
    mapped = torch.from_file(str(path), size=count, dtype=torch.float32)
    total = mapped.to(device).sum().item()
    seconds = time.perf_counter() - start
    if not math.isclose(total, count, rel_tol=1e-3):
        sys.exit(f"PyTorch's sum is {total}, not {count}")
    return seconds


if __name__ == "__main__":
    _, *times = (timed_sum(Path(sys.argv[1]), sys.argv[2]) for _ in range(4))
    print(statistics.median(times))
