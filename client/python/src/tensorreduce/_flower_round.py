"""The replies to one round of Flower's training, in accumulators."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from flwr.app import Array, ArrayRecord, Message, MetricRecord

from . import _dtypes
from ._accumulator import Accumulator
from ._contribution import Contribution
from ._errors import InvalidArgumentError
from ._flower_grid import records_of

# The shape and the dtype under each key.
Shapes: TypeAlias = dict[str, tuple[tuple[int, ...], str]]

# Flower's name for an array in the .npy format.
_NPY = "numpy.ndarray"


def shapes_of(record: Any) -> Shapes:
    return {key: (tuple(array.shape), str(array.dtype)) for key, array in record.items()}


@dataclass
class _Kind:
    """The replies that have the same arrays and metrics, and so can be aggregated together."""

    shapes: Shapes
    accumulator: Accumulator
    replies: list[Message] = field(default_factory=list)


class Round:
    """Sites may send back other arrays than they got, so which kind counts is known only at the end.

    No site decides that by coming first.
    """

    def __init__(self, create: Callable[[Contribution], Accumulator], weight_key: str) -> None:
        """`create` makes an accumulator for contributions like the one that it is given."""
        self._create = create
        self._weight_key = weight_key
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
            arrays, metrics, weight = self._unpack(reply.content)
        except (TypeError, ValueError) as error:
            self.failures.append((node, str(error)))
            return
        try:
            kind = self._kind_of(arrays, metrics)
            kind.accumulator.add(arrays, weight=weight)
        except InvalidArgumentError as error:
            self.failures.append((node, str(error)))
        else:
            kind.replies.append(reply)

    def close(self, sent: Shapes) -> tuple[ArrayRecord | None, list[Message]]:
        """The result, and its replies in order of node.

        They are the commonest kind among those shaped as the model that was `sent`, or else of all.
        """

        def sizes(shapes: Shapes) -> dict[str, tuple[int, ...]]:
            return {key: shape for key, (shape, _) in shapes.items()}

        kinds = [kind for _, kind in sorted(self._kinds.items()) if kind.replies]
        if not kinds:
            return None, []
        best = max(
            kinds, key=lambda k: (sizes(k.shapes) == sizes(sent), len(k.replies), k.shapes == sent)
        )
        for kind in kinds:
            if kind is not best:
                cause = _difference(kind.shapes, best.shapes)
                self.failures += [(reply.metadata.src_node_id, cause) for reply in kind.replies]
        replies = sorted(best.replies, key=lambda reply: reply.metadata.src_node_id)
        result = best.accumulator.result()
        keys = sent if sent.keys() == result.keys() else best.shapes
        # Each array is freed once Flower has its copy.
        return ArrayRecord({key: _saved(result.pop(key)) for key in keys}), replies

    def _unpack(self, content: Any) -> tuple[dict[str, _dtypes.Array], Any, float]:
        records = [records_of(content, kind).values() for kind in (ArrayRecord, MetricRecord)]
        if list(map(len, records)) != [1, 1]:
            raise ValueError("it must have one ArrayRecord and one MetricRecord")
        [record], [metrics] = records
        weight = metrics.get(self._weight_key)
        if not (isinstance(weight, int | float) and 0 < weight < math.inf):
            raise ValueError(f"its metric {self._weight_key!r} is {weight}, not a positive number")
        if not record or "" in record:
            raise ValueError("its ArrayRecord is empty, or has an empty key")
        return {key: _view(array) for key, array in record.items()}, metrics, weight

    def _kind_of(self, arrays: dict[str, _dtypes.Array], metrics: Any) -> _Kind:
        shapes = shapes_of(arrays)
        columns = sorted((name, np.shape(value)) for name, value in metrics.items())
        name = repr((sorted(shapes.items()), columns))
        if name not in self._kinds:
            self._kinds[name] = _Kind(shapes, self._create(arrays))
        return self._kinds[name]


def _view(array: Array) -> _dtypes.Array:
    """As array.numpy(), but with no copy."""
    file = io.BytesIO(array.data)
    if array.stype != _NPY or np.lib.format.read_magic(file) != (1, 0):
        raise ValueError(
            f"an array is serialized as {array.stype!r}, or not as NumPy saves numbers"
        )
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
    _dtypes.supported(dtype)
    flat = np.frombuffer(array.data, dtype, math.prod(shape), file.tell())
    return flat.reshape(shape, order="F" if fortran else "C")


def _saved(result: _dtypes.Array | np.generic) -> Array:
    """As Array(result), but with one copy."""
    array, header = np.asarray(result), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    data = b"".join([header.getvalue(), array.reshape(-1).view(np.uint8).data])
    return Array(str(array.dtype), array.shape, _NPY, data)


def _difference(own: Shapes, others: Shapes) -> str:
    for key in sorted(own.keys() | others.keys()):
        if own.get(key) != others.get(key):
            return f"under {key} it has {own.get(key)}, where the others have {others.get(key)}"
    return "its metrics are not those of the others"
