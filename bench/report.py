#!/usr/bin/env python3
"""Joins our results with the peers': a Markdown table on standard output, or a chart."""

import argparse
from pathlib import Path

import report_random
import report_table
from cases import COLUMNS, read_rows
from results import read_results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--ours", type=Path, required=True, help="the output of //bench:kernels")
    parser.add_argument(
        "--peers", type=Path, nargs="*", default=[], help="outputs of peers.py and //bench:cub"
    )
    parser.add_argument("--small", type=Path, help="our output for small_cases.tsv")
    parser.add_argument("--chart", type=Path, help="draw to this .svg or .png instead")
    parser.add_argument("--random", action="store_true", help="the cases are random ones")
    args = parser.parse_args()
    cases = read_rows(args.cases, COLUMNS)
    if not cases:
        parser.error("--cases holds no case")
    results = read_results(args.ours, args.peers)
    if args.random and args.chart:
        report_random.draw(cases, results, args.chart)
    elif args.random:
        print(report_random.markdown(cases, results))
    elif args.chart:
        import report_chart  # Only the chart needs matplotlib.

        report_chart.draw(cases, results, args.chart)
    else:
        print(report_table.markdown(cases, results, args.small and read_results(args.small, [])))


if __name__ == "__main__":
    main()
