"""Reads the output of //bench:kernels, //bench:cub and bench/peers.py."""

import dataclasses
import sys
from pathlib import Path

from cases import Row, read_rows

LABELS = {
    "torch": "PyTorch",
    "compiled": "torch.compile",
    "jax": "JAX",
    "numpy": "NumPy",
    "cub": "CUB",
}

# GB/s by case name.
Rates = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Results:
    device: str  # Starts with the backend's name.
    read_roof: float
    copy_rate: float
    rows: dict[str, Row]
    ours: Rates  # Only the cases whose check passed.
    peers: dict[str, Rates]  # By label.

    def best_peer(self, name: str) -> float | None:
        return max((rates[name] for rates in self.peers.values() if name in rates), default=None)


def _rates(rows: list[Row]) -> Rates:
    return {
        row["name"]: float(row["gbs"])
        for row in rows
        if row["gbs"] not in ("", "-") and row.get("check", "ok") == "ok"
    }


def read_results(ours: Path, peer_files: list[Path]) -> Results:
    """A peer's file without a `peer` column is CUB's. A missing or empty one is left out."""
    rows = {row["name"]: row for row in read_rows(ours, ("name", "gbs", "plan"), comments=True)}
    if "# read_roof" not in rows or "# copy_rate" not in rows:
        raise SystemExit(f"{str(ours)!r} has no roof; it must be the output of //bench:kernels")
    peer_rows = []
    for path in peer_files:
        if path.exists() and path.stat().st_size > 0:
            peer_rows += read_rows(path, ("name", "gbs"))
        else:
            print(f"no results in {str(path)!r}", file=sys.stderr)
    peers = {
        label: _rates([row for row in peer_rows if row.get("peer", "cub") == peer])
        for peer, label in LABELS.items()
    }
    return Results(
        device=rows["# read_roof"]["plan"],
        read_roof=float(rows["# read_roof"]["gbs"]),
        copy_rate=float(rows["# copy_rate"]["gbs"]),
        rows=rows,
        ours=_rates(list(rows.values())),
        peers={label: rates for label, rates in peers.items() if rates},
    )
