"""Prints `N passed, N failed, N skipped` for the test cases of one run of CI."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome_of(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_report(path: str | Path) -> Counter[str]:
    return Counter(outcome_of(case) for case in ElementTree.parse(path).iter("testcase"))


def count_program(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            counts += count_report(unquote(urlparse(output["uri"]).path))
    # A program can crash after its last case.
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path, help="Bazel's --build_event_json_file")
    parser.add_argument("reports", type=Path, nargs="*", help="JUnit reports of other tests")
    parser.add_argument(
        "--failed", action="store_true", help="the run failed, so report at least one failure"
    )
    arguments = parser.parse_args()

    # The events name only this run's reports; bazel-testlogs also holds those of earlier runs.
    counts = sum(map(count_report, arguments.reports), Counter[str]())
    for line in arguments.events.read_text().splitlines():
        if result := json.loads(line).get("testResult"):
            counts += count_program(result)
    failed = max(counts["failed"], int(arguments.failed))
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
