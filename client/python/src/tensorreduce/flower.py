"""Flower's strategies, with their replies aggregated by tensorreduce.

    from tensorreduce.flower import FedAvg  # in place of flwr.serverapp.strategy's

Each reply is handed on as it arrives, so memory doesn't grow with the number of sites. Results are
exact, whatever the order of the replies, and keep the model's dtypes. A reply with NaNs or wrong
shapes is that site's failure, and the round goes on.
"""

import contextlib
import functools
import threading
import uuid
from collections.abc import Iterable
from datetime import timedelta
from logging import INFO, WARNING
from typing import Any

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.common import log
from flwr.serverapp import Grid, strategy

from ._accumulator import Accumulator
from ._client import Client
from ._contribution import Contribution
from ._flower_grid import Replies, StreamingGrid, drop_arrays
from ._flower_round import Round, Shapes, shapes_of
from ._reduction import Reduction
from ._serve import serve

__all__ = ["FedAvg", "FedMedian", "FedTrimmedAvg"]

# For the accumulators of a ServerApp that is killed.
_TTL = timedelta(days=7)


class _Aggregating(strategy.FedAvg):
    """Takes the arguments of Flower's strategy, and three more.

    Args:
        client: The server that aggregates. By default each round has a private one.
        clip_norm: Scales each reply's arrays down to this L2 norm.
        keep_contributions: Keeps the replies on disk, as a median must, in place of a running mean
            in memory. A private server uses the temporary folder.
    """

    def __init__(
        self,
        *args: Any,
        client: Client | None = None,
        clip_norm: float | None = None,
        keep_contributions: bool = False,
        **more: Any,
    ) -> None:
        super().__init__(*args, **more)
        if clip_norm is not None and not 0 < clip_norm < float("inf"):
            raise ValueError(f"clip_norm is {clip_norm}; it must be finite and positive")
        self.client = client
        self.clip_norm = clip_norm
        self.keep_contributions = keep_contributions
        self._sent: Shapes = {}
        self._cleaner: threading.Thread | None = None

    def _reduction(self) -> Reduction:
        raise NotImplementedError

    def _serve(self) -> contextlib.AbstractContextManager[Client]:
        if self.keep_contributions or self._reduction().op != "mean":
            return serve(backend="cpu")
        # As in Flower, only the machine's memory limits the model.
        return serve(backend="cpu", state_dir="none", max_accumulator_bytes=1 << 60)

    def _create(
        self, client: Client, stack: contextlib.ExitStack, like: Contribution
    ) -> Accumulator:
        accumulator = client.create_accumulator(
            f"flower-{uuid.uuid4().hex}",
            self._reduction(),
            like=like,
            clip_norm=self.clip_norm,
            keep_contributions=self.keep_contributions,
            ttl=_TTL,
        )
        return stack.enter_context(accumulator)

    def start(self, grid: Grid, *args: Any, **more: Any) -> strategy.Result:
        try:
            return super().start(StreamingGrid(grid), *args, **more)
        finally:
            self._await_cleaner()

    def _await_cleaner(self) -> None:
        if self._cleaner:
            self._cleaner.join()
        self._cleaner = None

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._sent = shapes_of(arrays)
        messages: Iterable[Message] = super().configure_train(server_round, arrays, config, grid)
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        self._await_cleaner()
        with contextlib.ExitStack() as stack:
            client = self.client or stack.enter_context(self._serve())
            round_ = Round(functools.partial(self._create, client, stack), self.weighted_by_key)
            for reply in replies:
                round_.take(reply)
                # A caller's own list stays as it is.
                if isinstance(replies, Replies) and reply.has_content():
                    drop_arrays(reply)
            arrays, accepted = round_.close(self._sent)
            # Deleting gigabytes takes a while, which the next round need not wait for.
            self._cleaner = threading.Thread(target=stack.pop_all().close)
            self._cleaner.start()
        failures = round_.failures
        log(
            INFO,
            "aggregate_train: Received %s results and %s failures",
            len(accepted),
            len(failures),
        )
        for node, cause in failures:
            log(WARNING, "\t> The reply of node %d was left out: %r", node, cause)
        if not accepted:
            return None, None
        contents = [reply.content for reply in accepted]
        return arrays, self.train_metrics_aggr_fn(contents, self.weighted_by_key)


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
