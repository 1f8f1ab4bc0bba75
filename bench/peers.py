#!/usr/bin/env python3
"""Times PyTorch, torch.compile, JAX and NumPy on a case file, and prints TSV."""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cases import COLUMNS, Case, parse_case, read_rows
from peer import Peer
from peer_arrays import Jax, NumPy
from peer_inputs import Inputs
from peer_torch import Compiled, Eager

# This module must not import `torch` by name. Pickle would find torch's constants through it in
# the compile workers only, which changes their cache keys and so wastes all of their work.

PEERS: dict[str, Callable[[str], Peer]] = {
    "torch": lambda _: Eager(),
    "compiled": Compiled,
    "jax": Jax,
    "numpy": lambda _: NumPy(),
}
DEFAULT_PEERS = {"cuda": "torch,compiled,jax", "cpu": "numpy,torch"}

# As in bench/timing.h: a call this slow is timed once.
SLOW_CALL_SECONDS = 0.25


def measure(peer: Peer, case: Case, base: Any, batch_seconds: float) -> tuple[int, float]:
    """The bytes that a call moves and the seconds that it takes, by the rule of bench/timing.h."""
    call = peer.bind(case, base)
    output_bytes = 0

    def batch(calls: int) -> float:
        nonlocal output_bytes
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        output = call()
        peer.wait(output)
        elapsed = time.perf_counter() - start
        output_bytes = output.nbytes
        return elapsed / calls

    seconds = batch(1)
    if peer.hopeless_seconds is None or seconds < peer.hopeless_seconds:
        seconds = batch(1)
        if seconds <= SLOW_CALL_SECONDS:
            calls = max(1, round(batch_seconds / seconds))
            seconds = statistics.median([batch(calls) for _ in range(3)])
    view = case.view(np.broadcast_to(0, case.base_shape))
    return view.size * base.element_size() + output_bytes, seconds


def print_failure(name: str, peer_name: str, error: Exception) -> None:
    note = repr(" ".join(f"{type(error).__name__}: {error}".split())[:200])[1:-1]
    print(name, peer_name, "-", "-", note, sep="\t", flush=True)


def run_peer(name: str, cases: list[Case], inputs: Inputs, args: argparse.Namespace) -> None:
    peer = PEERS[name](args.device)
    size = peer.batch_size(len(cases))
    for first in range(0, len(cases), size):
        peer.compile_ahead(cases[first : first + size])
        for case in cases[first : first + size]:
            try:
                moved, seconds = measure(peer, case, inputs.base(case), args.batch_ms / 1e3)
            except Exception as error:  # Each library raises its own for what it can't do.
                print_failure(case.name, name, error)
                continue
            gbs = f"{moved / seconds / 1e9:.5g}"
            print(case.name, name, gbs, f"{seconds * 1e6:.2f}", "-", sep="\t", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--device", choices=DEFAULT_PEERS, default="cuda")
    parser.add_argument("--peers", help=f"some of {','.join(PEERS)}; default: {DEFAULT_PEERS}")
    parser.add_argument("--filter", default="", help="run the cases whose name this regex is in")
    parser.add_argument("--shrink", type=int, default=1, help="divide each largest dim by this")
    parser.add_argument("--batch-ms", type=float, default=10, help="the length of a timed batch")
    args = parser.parse_args()
    args.peers = (args.peers or DEFAULT_PEERS[args.device]).split(",")
    if not set(args.peers) <= set(PEERS):
        parser.error(f"--peers takes some of {','.join(PEERS)}")
    if args.shrink < 1:
        parser.error("--shrink must be at least 1")
    if args.device == "cuda" and "numpy" in args.peers:
        parser.error("numpy needs --device cpu")
    try:
        args.filter = re.compile(args.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    return args


def main() -> int:
    """Exits with 1 if a row is wrong or a peer breaks, but not for a case that a peer lacks."""
    args = parse_arguments()
    rows = [row for row in read_rows(args.cases, COLUMNS) if args.filter.search(row["name"])]
    if not rows:
        raise SystemExit("no case matches --filter")
    inputs = Inputs(args.device)
    print("name", "peer", "gbs", "microseconds", "note", sep="\t", flush=True)
    cases = []
    for row in rows:
        try:
            cases.append(parse_case(row, args.shrink))
        except ValueError as error:
            print_failure(row["name"], "-", error)
    failed = len(cases) < len(rows)
    for name in args.peers:
        start = time.monotonic()
        try:
            run_peer(name, cases, inputs, args)
            inputs.release_scratch()
        except Exception as error:  # The other peers may still run.
            print_failure("# all", name, error)
            failed = True
        library = sys.modules.get("torch" if name == "compiled" else name)
        version = getattr(library, "__version__", "missing")
        print(f"# {name} {version}: {time.monotonic() - start:.0f} s", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
