"""The replies to one round of Flower's training: which of them count, and what they come to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord

from ._accumulator import Accumulator
from ._dtypes import Array
from ._errors import InvalidArgumentError
from ._flower_arrays import Arrays, records_of, saved, views


@dataclass
class _Kind:
    """The replies that have the same keys, shapes and dtypes, in an accumulator."""

    keys: list[str]
    accumulator: Accumulator
    replies: list[Message] = field(default_factory=list)


class Round:
    """Sites may send back other arrays than they got, so only the end tells which kind counts.

    No site decides that by coming first.
    """

    def __init__(
        self, sent: Arrays, weight_key: str, create: Callable[[Arrays, bool], Accumulator]
    ) -> None:
        """`create` takes an accumulator's `like` and `allow_non_finite`."""
        self._sent = sent
        self._weight_key = weight_key
        self._create = create
        # Such as an attention mask. The server can't tell those from a fault.
        self._has_non_finite = not all(np.isfinite(array).all() for array in sent.values())
        self._kinds: dict[str, _Kind] = {}
        # Each node that is left out, and why.
        self.failures: list[tuple[int, str]] = []

    def take(self, reply: Message) -> None:
        """Raises only for what is no fault of the site, such as a full disk."""
        node = reply.metadata.src_node_id
        if reply.has_error():
            self.failures.append((node, reply.error.reason))
            return
        try:
            arrays, weight = self._unpack(reply.content)
        # NumPy's reader of headers raises all sorts.
        except Exception as error:
            self.failures.append((node, str(error)))
            return
        name = _signature(arrays)
        try:
            if name not in self._kinds:
                self._kinds[name] = _Kind(list(arrays), self._create(arrays, self._has_non_finite))
            self._kinds[name].accumulator.add(arrays, weight=weight)
        except InvalidArgumentError as error:
            self.failures.append((node, str(error)))
        else:
            self._kinds[name].replies.append(reply)

    def close(self) -> tuple[ArrayRecord | None, list[Message]]:
        """The result, and its replies in order of node.

        They are a kind that most of the replies have, or else that of the model which was sent.
        """
        count = len(self.failures) + sum(len(kind.replies) for kind in self._kinds.values())
        usual = (kind for kind in self._kinds.values() if 2 * len(kind.replies) > count)
        best = next(usual, self._kinds.get(_signature(self._sent)))
        for kind in self._kinds.values():
            if kind is not best:
                cause = "its keys or dtypes are neither the model's nor those of most replies"
                self.failures += [(reply.metadata.src_node_id, cause) for reply in kind.replies]
        if best is None or not best.replies:
            return None, []
        result = best.accumulator.result()
        keys = self._sent if self._sent.keys() == result.keys() else best.keys
        # Each array is freed once Flower has its copy.
        record = ArrayRecord({key: saved(result.pop(key)) for key in keys})
        return record, sorted(best.replies, key=lambda reply: reply.metadata.src_node_id)

    def _unpack(self, content: Any) -> tuple[Arrays, float]:
        records = [records_of(content, kind).values() for kind in (ArrayRecord, MetricRecord)]
        if list(map(len, records)) != [1, 1]:
            raise ValueError("it must have one ArrayRecord and one MetricRecord")
        [record], [metrics] = records
        weight = metrics.get(self._weight_key)
        if not (isinstance(weight, int | float) and 0 < weight < math.inf):
            raise ValueError(f"its metric {self._weight_key!r} is {weight}, not a positive number")
        if not record or "" in record:
            raise ValueError("its ArrayRecord is empty, or has an empty key")
        return {key: self._fitted(key, x) for key, x in views(record).items()}, float(weight)

    def _fitted(self, key: str, array: Array) -> Array:
        sent = self._sent.get(key)
        if sent is not None and array.shape != sent.shape:
            raise ValueError(f"{key} has the shape {array.shape}, and the model's {sent.shape}")
        if sent is not None and sent.dtype.kind == "f":
            with np.errstate(over="ignore"):
                array = array.astype(sent.dtype, copy=False)
        if not (self._has_non_finite and (odd := ~np.isfinite(array)).any()):
            return array
        if sent is None or not np.array_equal(array[odd], sent[odd], equal_nan=True):
            raise ValueError(f"{key} holds a NaN or an infinity where the model has none")
        return array


def _signature(arrays: Arrays) -> str:
    return repr(sorted((key, array.shape, array.dtype.name) for key, array in arrays.items()))
