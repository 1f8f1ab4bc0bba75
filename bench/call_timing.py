"""Times a call from Python."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

Call = Callable[[], Any]


def timed(call: Call, device: str) -> tuple[float, Any]:
    """The seconds of a call, as bench/timing.h takes them, and its result."""
    result = None

    def batch(calls: int) -> float:
        nonlocal result
        wait = torch.cuda.synchronize if device == "cuda" else lambda: None
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait()
        return (time.perf_counter() - start) / calls

    batch(1)
    seconds = batch(1)
    if seconds < 0.05:
        seconds = statistics.median(batch(math.ceil(0.008 / seconds)) for _ in range(3))
    return seconds, result
