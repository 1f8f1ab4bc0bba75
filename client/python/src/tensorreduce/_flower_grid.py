"""A Flower grid whose replies to training come as they arrive."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

from flwr.app import ArrayRecord, Message, MessageType, RecordDict

from ._flower_arrays import Arrays, records_of, views

# Replies are pulled in batches of about this size, which they hold together.
_BATCH_BYTES = 64 << 20
# Flower's own grid waits 3 seconds.
_LONGEST_PAUSE_SECONDS = 0.5


class Replies:
    """Pulls each reply when it is first asked for. It can be gone through again, as a list can."""

    def __init__(self, sent: Arrays, arriving: Iterator[Message]) -> None:
        self.sent = sent
        self.aggregated = False
        self._arriving = arriving
        self._arrived: list[Message] = []

    def __iter__(self) -> Iterator[Message]:
        for i in itertools.count():
            if i == len(self._arrived):
                if (reply := next(self._arriving, None)) is None:
                    return
                self._arrived.append(reply)
            yield self._arrived[i]

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def drop_arrays(reply: Message) -> None:
    """Its records may be shared with other messages, and so stay as they are."""
    emptied = {name: ArrayRecord() for name in records_of(reply.content, ArrayRecord)}
    reply.content = RecordDict({**reply.content, **emptied})


class StreamingGrid:
    def __init__(self, grid: Any) -> None:
        self._grid = grid

    def __getattr__(self, name: str) -> Any:
        return getattr(self._grid, name)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        messages = list(messages)
        if not messages or messages[0].metadata.message_type.split(".")[0] != MessageType.TRAIN:
            replies: Iterable[Message] = self._grid.send_and_receive(messages, timeout=timeout)
            return replies
        records = list(records_of(messages[0].content, ArrayRecord).values())
        sent = views(records[0]) if len(records) == 1 else {}
        batch = _BATCH_BYTES // (1 + sum(record.count_bytes() for record in records))
        awaited = [id for id in self._grid.push_messages(messages) if id]
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        return Replies(sent, self._pull(awaited, max(batch, 1), deadline))

    def _pull(self, awaited: list[str], batch: int, deadline: float) -> Iterator[Message]:
        pause = 0.01
        while awaited:
            # Aggregating takes time, which mustn't count against a reply that has come meanwhile.
            last = time.monotonic() >= deadline
            answered = set()
            for first in range(0, len(awaited), batch):
                for reply in self._grid.pull_messages(awaited[first : first + batch]):
                    answered.add(reply.metadata.reply_to_message_id)
                    yield reply
            if last:
                return
            awaited = [id for id in awaited if id not in answered]
            if not answered:
                time.sleep(max(min(pause, deadline - time.monotonic()), 0))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
