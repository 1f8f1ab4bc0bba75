"""Random cases as a summary in Markdown, and as a chart of each case beside its best peer."""

import dataclasses
from pathlib import Path
from statistics import geometric_mean, median

from cases import SCANS, Row
from report_table import table
from results import Results

# Under this share of its best peer's rate, a case is behind.
LEVEL = 0.95


@dataclasses.dataclass(frozen=True)
class Point:
    """A case's rates, as shares of the roof or the copy rate."""

    case: Row
    ours: float
    peer: float | None

    def __str__(self) -> str:
        case = self.case
        view = "" if case["view"] == "-" else case["view"]
        return f"{case['op']} of {case['dtype']} ({case['base_shape']}){view} over {case['dims']}"


def _points(cases: list[Row], results: Results) -> dict[str, list[Point]]:
    kinds: dict[str, list[Point]] = {}
    for case in sorted(cases, key=lambda case: case["op"] in SCANS):
        if case["name"] not in results.ours:
            continue
        scan = case["op"] in SCANS
        roof = results.copy_rate if scan else results.read_roof
        peer = results.best_peer(case["name"])
        point = Point(case, results.ours[case["name"]] / roof, peer and peer / roof)
        kinds.setdefault("scans" if scan else "reductions", []).append(point)
    return kinds


def markdown(cases: list[Row], results: Results) -> str:
    rows, notes = [], []
    for kind, points in _points(cases, results).items():
        worst = min(points, key=lambda point: point.ours)
        # The cache, or an early answer, can take a case past the roof.
        mean = geometric_mean(min(point.ours, 1) for point in points)
        ratios = sorted((p.ours / p.peer, str(p)) for p in points if p.peer)
        behind = [
            f"- {ratio:.2f} times its peer: {case}" for ratio, case in ratios if ratio < LEVEL
        ]
        beside = ["-"] * 4
        if ratios:
            numbers = [ratio for ratio, _ in ratios]
            figures = (geometric_mean(numbers), median(numbers), numbers[0])
            beside = [*(f"{x:.2f}" for x in figures), f"{len(behind)} of {len(ratios)}"]
        rows.append([f"{len(points)} {kind}", f"{mean:.1%}", f"{worst.ours:.0%}", *beside])
        notes += [f"- The slowest of the {kind}: {worst}", *behind]
    notes += [f"- **Failed**: {c['name']}" for c in cases if c["name"] not in results.ours]
    header = ["", "of the roof", "worst", "x best peer", "median", "worst", f"under {LEVEL}"]
    roofs = f"roof {results.read_roof:,.1f} GB/s, copy rate {results.copy_rate:,.1f}"
    summary = table(header, ["---"] + ["--:"] * 6, rows)
    return "\n\n".join([f"{results.device}; {roofs}", summary, "\n".join(notes)])


def draw(cases: list[Row], results: Results, path: Path) -> None:
    # Only the chart needs matplotlib.
    from matplotlib.figure import Figure
    from report_chart import COLORS, OURS, save

    kinds = _points(cases, results)
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    widths = [len(points) ** 0.5 for points in kinds.values()]
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False, width_ratios=widths)[0]
    peers = " and ".join(label for label, rates in results.peers.items() if rates)
    for panel, (kind, points) in zip(panels, kinds.items(), strict=True):
        points.sort(key=lambda point: -point.ours)
        theirs = [min(point.peer or float("nan"), 1) * 100 for point in points]
        panel.plot(theirs, ".", ms=3, color=COLORS["PyTorch"], label=f"the best of {peers}")
        panel.plot([min(p.ours, 1) * 100 for p in points], color=COLORS[OURS], label=OURS)
        panel.set(xlabel=f"{len(points)} {kind}, our fastest first", xticks=[])
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="% of the roof, or of the copy rate", ylim=(0, 102))
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=2,
        frameon=False,
        title=results.device,
    )
    save(figure, path)
