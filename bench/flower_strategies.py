#!/usr/bin/env python3
"""Times a round of our Flower strategies beside Flower's own, each in a process of its own.

python bench/flower_strategies.py --reduced bazel-bin/server/reduced

The grid makes each reply when it is pulled, and the time that takes is left out. `total` is all
other time in the round. `after` runs from the last reply to the new model, as sites wait for that.
"""

import argparse
import logging
import multiprocessing
import os
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from federated_tools import Models, PeakMemory


class Grid:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._sent: dict[str, Any] = {}
        self.own_seconds = 0.0
        self.last_reply_at = 0.0

    def get_node_ids(self) -> Iterable[int]:
        return range(self._models.count)

    def push_messages(self, messages: Iterable[Any]) -> list[str]:
        self._sent = {str(message.metadata.dst_node_id): message for message in messages}
        return list(self._sent)

    def pull_messages(self, ids: Iterable[str]) -> list[Any]:
        return list(map(self._reply, ids))

    def send_and_receive(self, messages: Iterable[Any], timeout: float) -> list[Any]:
        return self.pull_messages(self.push_messages(messages))

    def record(self, i: int) -> Any:
        from flwr.app import Array, ArrayRecord

        return ArrayRecord({key: Array(layer) for key, layer in self._models[i].items()})

    def _reply(self, id: str) -> Any:
        from flwr.app import Message, MetricRecord, RecordDict

        start = time.perf_counter()
        self._sent[id].metadata.__dict__["_message_id"] = id
        metrics = MetricRecord({"num-examples": 100 + 37 * int(id)})
        content = RecordDict({"arrays": self.record(int(id)), "metrics": metrics})
        self.last_reply_at = time.perf_counter()
        self.own_seconds += self.last_reply_at - start
        return Message(content, reply_to=self._sent[id])


def one_round(whose: str, name: str, args: argparse.Namespace) -> tuple[float, float, float]:
    """Its total seconds, those after the last reply, and its peak gigabytes with any server's."""
    from flwr.serverapp import strategy
    from flwr.supercore.task_identity import TaskIdentity
    from tensorreduce import _serve, flower

    _serve.PROGRAM = args.reduced.resolve() if args.reduced else _serve.PROGRAM
    logging.disable()
    TaskIdentity.task_id = TaskIdentity.run_id = TaskIdentity.node_id = 1
    models = Models(args.parameters, args.clients)
    grid = Grid(models)
    first = grid.record(0)
    model_at: list[float] = []
    with PeakMemory(own=True) as memory:
        start = time.perf_counter()
        options = {"keep_contributions": True} if whose == "ours, kept" else {}
        kind = getattr(strategy if whose == "Flower" else flower, name)
        chosen = kind(fraction_evaluate=0, **options)
        chosen.start(grid, first, 1, evaluate_fn=lambda *_: model_at.append(time.perf_counter()))
        end = time.perf_counter()
    peak = (memory.bytes - models.size_bytes) / 1e9
    return end - start - grid.own_seconds, model_at[-1] - grid.last_reply_at, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reduced", type=Path)
    parser.add_argument("--parameters", type=int, default=81_912_576, help="those of distilgpt2")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("strategies", nargs="*", default=["FedAvg", "FedMedian", "FedTrimmedAvg"])
    args = parser.parse_args()
    os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}
    print("strategy\twhose\ttotal_s\tafter_s\tpeak_gb")
    for name in args.strategies:
        for whose in ["Flower", "ours", "ours, kept"][: 3 if name == "FedAvg" else 2]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures = pool.submit(one_round, whose, name, args).result()
            cells = (f"{figure:.2f}" for figure in figures)
            print(name, whose, *cells, sep="\t", flush=True)


if __name__ == "__main__":
    main()
