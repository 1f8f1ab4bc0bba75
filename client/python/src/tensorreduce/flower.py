"""Flower's strategies, with their replies aggregated by tensorreduce.

    from tensorreduce.flower import FedAvg  # in place of flwr.serverapp.strategy's

Each reply is handed on as it arrives, so memory doesn't grow with the number of sites. Results are
exact, whatever the order of the replies, and keep the model's dtypes. A reply with NaNs or wrong
shapes is that site's failure, and the round goes on.
"""

import contextlib
import functools
import math
import uuid
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from logging import INFO, WARNING
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.common import log
from flwr.serverapp import Grid, strategy
from flwr.serverapp.strategy.strategy_utils import aggregate_metricrecords

from ._accumulator import Accumulator
from ._client import Client
from ._flower_arrays import Arrays, views
from ._flower_grid import Replies, StreamingGrid, drop_arrays
from ._flower_round import Round
from ._reduction import Reduction
from ._serve import serve

__all__ = ["FedAvg", "FedMedian", "FedTrimmedAvg"]

# For the accumulators of a ServerApp that is killed.
_TTL = timedelta(days=7)
# Deleting gigabytes takes a while, which the next round need not wait for.
_cleaner = ThreadPoolExecutor(1)


@dataclass
class _Own:
    """What a strategy has beyond Flower's, under one name that no subclass will take."""

    client: Client | None
    clip_norm: float | None
    keep_contributions: bool
    accept_failures: bool
    # The model of the last configure_train, for a wrapper that has a `start` of its own.
    sent: Arrays


class _Aggregating(strategy.FedAvg):
    """Takes the arguments of Flower's strategy, and these.

    Args:
        client: The server that aggregates. By default each round has a private one.
        clip_norm: Scales each reply's arrays down to this L2 norm.
        keep_contributions: Keeps the replies on disk, as a median must, in place of a running mean
            in memory. A private server uses the temporary folder.
        accept_failures: If false, a round in which a reply is left out leaves the model as it is.
    """

    def __init__(
        self,
        *args: Any,
        client: Client | None = None,
        clip_norm: float | None = None,
        keep_contributions: bool = False,
        accept_failures: bool = True,
        **more: Any,
    ) -> None:
        super().__init__(*args, **more)
        if clip_norm is not None and not 0 < clip_norm < math.inf:
            raise ValueError(f"clip_norm is {clip_norm}; it must be finite and positive")
        self.__own = _Own(client, clip_norm, keep_contributions, accept_failures, {})

    def _reduction(self) -> Reduction:
        raise NotImplementedError

    def start(self, grid: Grid, *args: Any, **more: Any) -> strategy.Result:
        try:
            return super().start(StreamingGrid(grid), *args, **more)
        finally:
            _cleaner.submit(int).result()

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self.__own.sent = views(arrays)
        messages: Iterable[Message] = super().configure_train(server_round, arrays, config, grid)
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        sent = self.__own.sent
        if isinstance(replies, Replies):
            if replies.aggregated:
                raise RuntimeError("these replies have been aggregated, and their arrays are gone")
            sent, replies.aggregated = replies.sent, True
        with contextlib.ExitStack() as stack:
            client = self.__own.client or stack.enter_context(self.__serve())
            create = functools.partial(self.__create, client, stack)
            round_ = Round(sent, self.weighted_by_key, create)
            for reply in replies:
                round_.take(reply)
                # A caller's own list stays as it is.
                if isinstance(replies, Replies) and reply.has_content():
                    drop_arrays(reply)
            arrays, accepted = round_.close()
            _cleaner.submit(stack.pop_all().close)
        failures = round_.failures
        log(
            INFO,
            "aggregate_train: Received %s results and %s failures",
            len(accepted),
            len(failures),
        )
        for node, cause in failures:
            log(WARNING, "\t> The reply of node %d was left out: %r", node, cause)
        if not accepted or (failures and not self.__own.accept_failures):
            return None, None
        return arrays, self.__metrics(accepted)

    def __serve(self) -> contextlib.AbstractContextManager[Client]:
        if self.__own.keep_contributions or self._reduction().op != "mean":
            return serve(backend="cpu")
        # As in Flower, only the machine's memory limits the model.
        return serve(backend="cpu", state_dir="none", max_accumulator_bytes=1 << 60)

    def __create(
        self, client: Client, stack: contextlib.ExitStack, like: Arrays, allow_non_finite: bool
    ) -> Accumulator:
        accumulator = client.create_accumulator(
            f"flower-{uuid.uuid4().hex}",
            self._reduction(),
            like=like,
            clip_norm=self.__own.clip_norm,
            keep_contributions=self.__own.keep_contributions,
            allow_non_finite=allow_non_finite,
            ttl=_TTL,
        )
        return stack.enter_context(accumulator)

    def __metrics(self, replies: list[Message]) -> MetricRecord:
        """Of the most replies whose metrics go together. Flower's function needs equal lengths."""
        sized = self.train_metrics_aggr_fn is aggregate_metricrecords
        groups = defaultdict(list)
        for reply in replies:
            [metrics] = reply.content.metric_records.values()
            names = frozenset((name, sized and np.shape(value)) for name, value in metrics.items())
            groups[names].append(reply.content)
        if len(groups) > 1:
            log(
                WARNING, "\t> The replies' metrics differ, so only the commonest kind is aggregated"
            )
        return self.train_metrics_aggr_fn(max(groups.values(), key=len), self.weighted_by_key)


class FedAvg(_Aggregating):
    """The weighted mean of the replies."""

    def _reduction(self) -> Reduction:
        return Reduction("mean")


class FedMedian(_Aggregating, strategy.FedMedian):
    """The median of each parameter."""

    def _reduction(self) -> Reduction:
        return Reduction("median")


class FedTrimmedAvg(_Aggregating, strategy.FedTrimmedAvg):
    """The mean of each parameter, without the share `beta` of the replies at either end."""

    def _reduction(self) -> Reduction:
        return Reduction("trimmed_mean", fraction=self.beta)
