#!/usr/bin/env python3
"""Times robust aggregation beside NumPy, and the fetching of a mean beside that of a stored tensor.

python bench/federated.py --reduced bazel-bin/server/reduced
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorreduce as tr
from federated_tools import Models, PeakMemory
from tensorreduce import _serve

# NumPy is timed on this many parameters of each model.
SLICE = 2_000_000


def seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def robust(client: tr.Client, models: Models, reduction: tr.Reduction) -> None:
    stack = np.stack([models.flat(i)[:SLICE] for i in range(models.count)])
    scale = models.parameters / stack.shape[1]
    numpy = seconds(lambda: np.median(stack, axis=0), 3) * scale
    with (
        PeakMemory(own=False) as memory,
        client.create_accumulator("robust", reduction, like=models[0]) as accumulator,
    ):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda i: accumulator.add(models[i]), range(models.count)))
        ours = seconds(accumulator.result, 3)
        got = np.concatenate(list(accumulator.result().values()))[:SLICE]
    cut = int(models.count * reduction.fraction) if reduction.fraction else (models.count - 1) // 2
    wanted = np.sort(stack, axis=0)[cut : models.count - cut].mean(axis=0, dtype="f8")
    np.testing.assert_array_equal(got, wanted.astype("f4"))
    print(
        f"{reduction.op}: {ours:.2f} s with the fetch, np.median {numpy:.1f} s, "
        f"ratio {ours / numpy:.3f}; the server's heap peaks at {memory.bytes / 1e9:.2f} GB",
        flush=True,
    )


def fetch(client: tr.Client, models: Models) -> None:
    with (
        client.create_accumulator("mean", "mean", like=models[0]) as mean,
        client.put("stored", models.flat(0)) as stored,
    ):
        for i in range(4):
            mean.add(models[i], weight=100 + 37 * i)
        turns = [(seconds(mean.result, 1), seconds(stored.read, 1)) for _ in range(9)]
    ours, plain = map(statistics.median, zip(*turns, strict=True))
    print(f"fetch: {ours:.3f} s, a stored tensor {plain:.3f} s, ratio {ours / plain:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reduced", type=Path, default=_serve.PROGRAM)
    parser.add_argument("--parameters", type=int, default=100_000_000)
    parser.add_argument("--models", type=int, default=32)
    args = parser.parse_args()
    _serve.PROGRAM = args.reduced.resolve()
    models = Models(args.parameters, args.models)
    with tempfile.TemporaryDirectory() as state, tr.serve(backend="cpu", state_dir=state) as client:
        robust(client, models, tr.Reduction("median"))
        robust(client, models, tr.Reduction("trimmed_mean", fraction=0.2))
        fetch(client, models)


if __name__ == "__main__":
    main()
