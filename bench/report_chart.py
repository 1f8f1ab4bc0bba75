"""The sweep as a chart: a panel for each axis and dtype, with a line for each library."""

import math
from pathlib import Path

import matplotlib
from cases import Row
from matplotlib.figure import Figure
from results import Results

OURS = "tensorreduce"
COLORS = {
    OURS: "#0b5cad",
    "PyTorch": "#e07b00",
    "torch.compile": "#b5488f",
    "JAX": "#1a9e77",
    "NumPy": "#1a9e77",
    "CUB": "#777777",
}


def _position(inner: int) -> float:
    """log2, but with a power of two's odd neighbours a visible step to each side of it."""
    bits = max(round(math.log2(inner)), 1)
    return bits + (inner - 2**bits) * 0.3 if abs(inner - 2**bits) <= 1 else math.log2(inner)


def draw(cases: list[Row], results: Results, path: Path) -> None:
    """Writes the format that the suffix of `path` names."""
    dtypes = list(dict.fromkeys(case["dtype"] for case in cases))
    axes = list(dict.fromkeys(case["dims"] for case in cases))
    figure = Figure(
        figsize=(3.4 * max(len(dtypes), 2), 2.3 * len(axes) + 0.9), layout="constrained"
    )
    panels = figure.subplots(len(axes), len(dtypes), sharex=True, sharey=True, squeeze=False)
    legend = {}
    for axis, row in zip(axes, panels, strict=True):
        for dtype, panel in zip(dtypes, row, strict=True):
            points = sorted(
                (_position(int(case["base_shape"].split(",")[-1])), case["name"])
                for case in cases
                if (case["dims"], case["dtype"]) == (axis, dtype)
            )
            for label, rates in {OURS: results.ours, **results.peers}.items():
                drawn = [(x, rates[name]) for x, name in points if name in rates]
                if drawn:
                    (legend[label],) = panel.plot(
                        *zip(*drawn, strict=True),
                        color=COLORS[label],
                        linewidth=1.6 if label == OURS else 0.9,
                        zorder=3 if label == OURS else 2,
                    )
            legend["read roof"] = panel.axhline(results.read_roof, color="black", ls=":", lw=0.9)
            panel.set_title(f"{cases[0]['op']} of {dtype} along dim {axis}", fontsize=10)
            panel.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel("GB/s")
    panels[0][0].set_ylim(bottom=0)
    figure.supxlabel(f"log2 of the inner size ({results.device})", fontsize=10)
    figure.legend(
        legend.values(), legend, loc="outside upper center", ncols=len(legend), frameon=False
    )
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata={"Date": None})
