"""The suite's results as Markdown: every case beside its peers, then the targets."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from cases import SCANS, Row
from results import Results

# Within this of a peer is level with it.
LEVEL = 0.97

# What is asked, what was measured, and whether that meets it.
Target = tuple[str, str, bool]


def _rate(gbs: float | None) -> str:
    if gbs is None:
        return "-"
    return f"{gbs:,.0f}" if gbs >= 100 else f"{gbs:.3g}"


def table(header: Sequence[str], alignment: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, alignment, *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in line)} |" for line in lines)


def _mean(rates: Mapping[str, float | None], names: Sequence[str]) -> float | None:
    found = [rate for name in names if (rate := rates.get(name))]
    return geometric_mean(found) if found else None


def _ratios(results: Results, others: Mapping[str, float | None]) -> dict[str, float]:
    """Ours over `others`, where both exist."""
    ours = results.ours
    return {name: ours[name] / rate for name, rate in others.items() if rate and name in ours}


def _best(results: Results, names: Sequence[str]) -> dict[str, float | None]:
    return {name: results.best_peer(name) for name in names}


def _group(results: Results, names: Sequence[str], kind: str, roof: tuple[str, float]) -> str:
    to_best = _ratios(results, _best(results, names))
    peers = {label: rates for label, rates in results.peers.items() if _mean(rates, names)}

    def row(title: str, some: Sequence[str]) -> list[str]:
        ours, ratio = _mean(results.ours, some), _mean(to_best, some)
        cells = [title, _rate(ours) if ours else "failed" if title in results.rows else "-"]
        cells += [f"{ours / roof[1]:.0%}" if ours else "-", f"{ratio:.2f}" if ratio else "-"]
        for rates in peers.values():
            count = sum(name in rates for name in some)
            partial = f" ({count} of {len(some)})" if 0 < count < len(some) else ""
            cells.append(_rate(_mean(rates, some)) + partial)
        return cells

    header = [kind, "tensorreduce", f"of {roof[0]}", "x best peer", *peers]
    rows = [row(name, [name]) for name in names] + [row("**geometric mean**", names)]
    return table(header, ["---"] + ["--:"] * (len(header) - 1), rows)


def _each(target: str, ratios: Mapping[str, float], floor: float, form: str) -> list[Target]:
    if not ratios:
        return []
    order = sorted(ratios, key=ratios.__getitem__)
    short = [name for name in order if ratios[name] < floor]
    listed = ", ".join(f"{name} {ratios[name]:{form}}" for name in short or order[:1])
    return [(target, f"{'short' if short else 'lowest'}: {listed}", not short)]


def _overall(target: str, ratios: Mapping[str, float], floor: float, form: str) -> list[Target]:
    mean = _mean(ratios, list(ratios))
    return [(target, f"{mean:{form}}", mean >= floor)] if mean else []


def _gpu_targets(results: Results, reductions: list[str], scans: list[str]) -> list[Target]:
    to_roof = _ratios(results, dict.fromkeys(reductions, results.read_roof))
    to_best = _ratios(results, _best(results, reductions))
    to_copy = _ratios(results, dict.fromkeys(scans, results.copy_rate))
    scans_to_best = _ratios(results, _best(results, scans))
    split = {name: to_copy[name] for name in to_copy if _is_split(results.rows[name])}
    whole = {name: to_copy[name] for name in to_copy if name not in split}
    return [
        *_overall("reductions' mean: 92% of the read roof", to_roof, 0.92, ".1%"),
        *_overall("reductions' mean: above the best peers'", to_best, 1, ".3f"),
        *_each("every reduction: 75% of the read roof", to_roof, 0.75, ".1%"),
        *_each(f"every reduction: {LEVEL} x its best peer", to_best, LEVEL, ".3f"),
        *_each(f"every scan: {LEVEL} x its best peer", scans_to_best, LEVEL, ".3f"),
        *_each("every scan within blocks: 75% of the copy rate", whole, 0.75, ".1%"),
        *_each("every scan split across blocks: 60% of the copy rate", split, 0.60, ".1%"),
    ]


def _is_split(scan: Row) -> bool:
    return scan["plan"].endswith(("split", "chained"))


def _cpu_targets(results: Results, names: list[str]) -> list[Target]:
    def ratios(label: str) -> dict[str, float]:
        return _ratios(results, {name: results.peers.get(label, {}).get(name) for name in names})

    return [
        *_overall("mean: 3 x NumPy", ratios("NumPy"), 3, ".2f"),
        *_each("every case: no slower than NumPy", ratios("NumPy"), 1, ".2f"),
        *_overall("mean: at least PyTorch's", ratios("PyTorch"), 1, ".2f"),
    ]


def _small_call_targets(small: Results) -> list[Target]:
    rows = [row for name, row in small.rows.items() if not name.startswith("#")]
    measured = ", ".join(f"{r['name']} {r['launches']} ({r['microseconds']} us)" for r in rows)
    met = bool(rows) and all(row["launches"] == "1" and row["check"] == "ok" for row in rows)
    return [("a 4 KiB reduction: one launch", measured, met)]


def markdown(cases: list[Row], results: Results, small: Results | None) -> str:
    reductions = [case["name"] for case in cases if case["op"] not in SCANS]
    scans = [case["name"] for case in cases if case["op"] in SCANS]
    names = reductions + scans
    parts = [
        f"GB/s on {results.device}. The read roof is {_rate(results.read_roof)} "
        f"and the copy rate {_rate(results.copy_rate)}."
    ]
    if reductions:
        parts.append(_group(results, reductions, "reduction", ("roof", results.read_roof)))
    if scans:
        parts.append(_group(results, scans, "scan", ("copy", results.copy_rate)))

    absent = [name for name in names if name not in results.ours]
    measured = f"not: {', '.join(absent)}" if absent else f"all {len(names)}"
    targets = [("every case runs and is right", measured, not absent)]
    if results.device.startswith("cuda"):
        targets += _gpu_targets(results, reductions, scans)
    else:
        targets += _cpu_targets(results, names)
    if small:
        targets += _small_call_targets(small)
    rows = [(target, figure, "met" if met else "**missed**") for target, figure, met in targets]
    parts.append(table(["target", "measured", "result"], ["---"] * 3, rows))
    return "\n\n".join(parts)
