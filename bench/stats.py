"""Times `reducectl stats` beside the same table from safetensors and NumPy, and compares them.

    python bench/stats.py bazel-bin/client/reducectl model.safetensors

Needs numpy and safetensors, and ml_dtypes for bfloat16. reducectl is timed as a whole process; the
script is not charged for starting Python or for its imports. Fails if the two disagree.
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from safetensors import safe_open

with contextlib.suppress(ImportError):
    import ml_dtypes  # noqa: F401  # Teaches NumPy the name bfloat16.

Table = dict[str, dict[str, Any]]

EXACT = ("min", "max", "absmax", "zeros", "nans", "infs")


def with_numpy(path: str) -> Table:
    """As one would write it with care for speed: one float64 copy, and no needless pass."""
    table: Table = {}
    with safe_open(path, framework="numpy") as file, np.errstate(all="ignore"):
        for name in file.keys():  # noqa: SIM118
            x = file.get_tensor(name).ravel()
            if x.size == 0:
                continue
            wide = x.astype(np.float64)
            least, greatest = float(x.min()), float(x.max())
            table[name] = {
                "min": least,
                "max": greatest,
                "mean": wide.mean(),
                "std": wide.std(),
                "absmax": max(abs(least), abs(greatest)),
                "norm": np.linalg.norm(wide),
                "zeros": np.count_nonzero(x == 0),
                "nans": np.count_nonzero(np.isnan(x)),
                "infs": np.count_nonzero(np.isinf(x)),
            }
    return table


def with_reducectl(command: list[str]) -> Table:
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {row["name"]: row for row in rows if 0 not in row["shape"]}


def bound(column: str, expected: dict[str, Any], count: int) -> float:
    """The error that docs/semantics.md allows for float32."""
    if column in EXACT:
        return 0
    if column == "mean":
        # The bound is on the mean magnitude, which the root mean square is no less than.
        return 2**-19 * expected["norm"] / math.sqrt(count)
    return expected[column] * (1e-5 if column == "std" else 2**-19)


def disagreements(ours: Table, theirs: Table) -> list[str]:
    if ours.keys() != theirs.keys():
        return [f"only one side has {sorted(ours.keys() ^ theirs.keys())}"]
    found = []
    for name, expected in theirs.items():
        for column, wanted in expected.items():
            got = float(ours[name][column])
            if math.isfinite(wanted):
                allowed = bound(column, expected, math.prod(ours[name]["shape"]))
                agrees = got == wanted or abs(got - wanted) <= allowed
            else:
                agrees = got == wanted or (math.isnan(got) and math.isnan(wanted))
            if not agrees:
                found.append(f"{name!r} {column}: {got!r}, but NumPy gives {wanted!r}")
    return found


def seconds_of(run: Callable[[], Table]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("reducectl")
    parser.add_argument("checkpoint", help="a .safetensors file")
    parser.add_argument("--backend", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    path = arguments.checkpoint
    command = [arguments.reducectl, "stats", path, "--json", "--backend", arguments.backend]

    # This also brings the file into the page cache.
    theirs = with_numpy(path)
    if found := disagreements(with_reducectl(command), theirs):
        print("\n".join(found), file=sys.stderr)
        return 1
    print(f"{len(theirs)} tensors agree with float64 NumPy {np.__version__}")

    # In turns, so that both meet the same load.
    pairs = [
        (seconds_of(lambda: with_reducectl(command)), seconds_of(lambda: with_numpy(path)))
        for _ in range(arguments.repeats)
    ]
    our_time, their_time = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"reducectl {our_time:.3f} s, NumPy {their_time:.3f} s, medians of {len(pairs)}")
    print(f"ratio {their_time / our_time:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
