#!/usr/bin/env python3
"""Times large uploads and replies of the Python client, against a server that it starts.

python bench/python_wire.py --reduced bazel-bin/server/reduced --connections 1 4 --chunk-kib 1024
"""

import argparse
import contextlib
import functools
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

import numpy as np
import tensorreduce as tr
from tensorreduce import _stream

COLUMNS = 1 << 16


@contextlib.contextmanager
def server(program: str, backend: str) -> Iterator[str]:
    """Its address, on loopback."""
    command = [program, "--listen=127.0.0.1:0", "--state-dir=none", f"--backend={backend}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                print(line, end="")
                if found := re.search(r"listening on ([\d.]+:\d+)", line):
                    yield found[1]
                    return
            raise SystemExit("the server didn't start")
        finally:
            process.terminate()


def measure(
    label: str, call: Callable[[], object], expected: np.ndarray, size: int, seconds: float
) -> None:
    """Prints the median rate of three calls or more, after one whose result is checked."""
    if not np.array_equal(np.asarray(call()), expected):
        raise SystemExit(f"{label}: the result is wrong")
    times: list[float] = []
    cpu = time.process_time()
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    cpu = (time.process_time() - cpu) / len(times)
    median = statistics.median(times)
    print(
        f"{label:52} {median * 1e3:8.1f} ms {size / median / 1e9:6.2f} GB/s"
        f" {cpu / size * 1e9:6.2f} s of client CPU/GB",
        flush=True,
    )


def uploads(address: str, x: np.ndarray, options: argparse.Namespace) -> None:
    sums = x.sum(axis=1)
    for kib in options.chunk_kib:
        _stream.MESSAGE_BYTES = kib << 10
        for connections in options.connections:
            with tr.Client(address, connections=connections) as client:
                label = f"upload {x.nbytes >> 20} MiB, {connections} connections, {kib} KiB chunks"
                measure(
                    label, functools.partial(client.sum, x, axis=1), sums, x.nbytes, options.seconds
                )


def replies(client: tr.Client, x: np.ndarray, seconds: float) -> None:
    rows = x[:1024].reshape(-1, 1 << 23)
    with client.put("rows", rows) as stored:
        call = functools.partial(client.sum, stored, axis=0)
        measure(
            f"reply 32 MiB, the sum of {len(rows)} stored rows",
            call,
            rows.sum(axis=0),
            rows[0].nbytes,
            seconds,
        )
        size = stored.size_bytes
        measure(f"reply {size >> 20} MiB, a stored tensor", stored.read, rows, size, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reduced", required=True, help="the server's program")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--mib", type=int, default=1024, help="of each upload; a multiple of 32")
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 4, 8])
    parser.add_argument("--chunk-kib", type=int, nargs="+", default=[1024, 2048, 4096])
    parser.add_argument("--seconds", type=float, default=1, help="for each line")
    options = parser.parse_args()

    # Small whole numbers, whose sums are exact in any order.
    x = np.random.default_rng(0).integers(0, 9, (options.mib * 4, COLUMNS), "i1").astype("f4")
    with server(options.reduced, options.backend) as address:
        with tr.Client(address) as client:
            replies(client, x, options.seconds)
        uploads(address, x, options)


if __name__ == "__main__":
    main()
