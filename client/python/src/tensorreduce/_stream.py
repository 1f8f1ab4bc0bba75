"""Requests with their buffers, both directions of a Stream call, and replies however they came."""

import contextlib
import io
import itertools
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from google.protobuf.message import Message

from . import _contract as pb
from ._dtypes import Array, from_wire, to_wire
from ._errors import Error
from ._framing import chunk_message, copy, parse_response
from ._layout import Buffer
from ._reduction import State

Response = TypeVar("Response", bound=Message)
# A buffer, and the part of the request that stands for it.
Attachment: TypeAlias = tuple[pb.Tensor | pb.State, Buffer]

# Each message wakes three threads in turn. The contract allows 4 MiB.
MESSAGE_BYTES = 2 << 20


@dataclass
class Call:
    """A request whose buffers are still to be put in it, or sent after it."""

    request: Message
    # In the order in which a stream carries them.
    attachments: Sequence[Attachment] = field(default_factory=list)
    # Skip the unary attempt.
    stream: bool = False
    # Retry for the transport's `patience`, not just `retries` times.
    patient: bool = False
    # Receives the one tensor of a streamed reply.
    out: Array | None = None
    # About how large the reply will be. A large one comes much faster in a stream.
    reply_bytes: int = 0
    # Calls in different lanes have connections of their own.
    lane: int = 0

    @property
    def size_bytes(self) -> int:
        return sum(buffer.size_bytes for _, buffer in self.attachments)


class Requests:
    """The serialized messages of one call. gRPC draws them on a thread of its own."""

    def __init__(self, header: pb.StreamHeader, buffers: Iterable[Buffer]) -> None:
        self._header = pb.StreamRequest(header=header).SerializeToString()
        self._buffers = buffers
        # What cut the stream short, for the caller's thread to raise. gRPC would only log it.
        self.failure: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        yield self._header
        held: list[memoryview] = []
        size = 0
        # gRPC still holds one message when it asks for the next.
        scratch = itertools.cycle([io.BytesIO(), io.BytesIO()])
        try:
            for piece in (piece for buffer in self._buffers for piece in buffer.pieces()):
                if size + len(piece) > MESSAGE_BYTES:
                    yield chunk_message(held, size, next(scratch))
                    held, size = [], 0
                held.append(piece)
                size += len(piece)
        except Exception as failure:
            self.failure = failure
        else:
            if size:
                yield chunk_message(held, size, next(scratch))


def read_ahead(
    messages: Iterator[bytes], cancel: Callable[[], object]
) -> Generator[bytes, None, None]:
    """gRPC receives a message only when it is asked for one, so a long reply gets a thread to ask.

    `cancel` must end `messages`.
    """
    yield from itertools.islice(messages, 2)
    if (third := next(messages, None)) is None:
        return
    ready: queue.Queue[bytes | Exception | None] = queue.Queue(4)

    def ask() -> None:
        try:
            for message in messages:
                ready.put(message)
            ready.put(None)
        except Exception as failure:
            ready.put(failure)

    asker = threading.Thread(target=ask, daemon=True)
    asker.start()
    item: bytes | Exception | None = third
    try:
        while isinstance(item, bytes):
            yield item
            item = ready.get()
    finally:
        # The thread may be waiting for gRPC, or for room in the queue.
        cancel()
        while asker.is_alive():
            with contextlib.suppress(queue.Empty):
                ready.get_nowait()
            asker.join(0.001)
    if item is not None:
        raise item


class Reply(Generic[Response]):
    """A response with its buffers. An `index` is a position in a batch or an accumulator."""

    def __init__(self, message: Response, out: Array | None = None) -> None:
        self.message = message
        self._out = None if out is None else np.asarray(out).reshape(-1).view(np.uint8)
        self._tensors: dict[int, Array] = {}
        self._received: defaultdict[int, int] = defaultdict(int)
        self._states: defaultdict[int, io.BytesIO] = defaultdict(io.BytesIO)
        self._seconds: defaultdict[int, bytearray] = defaultdict(bytearray)

    def receive(self, serialized: bytes) -> None:
        response, data = parse_response(serialized)
        if response.HasField("reply"):
            for _, part in response.reply.ListFields():
                self.message.MergeFrom(part)
            return
        chunk = response.chunk
        if chunk.state:
            self._states[chunk.index].write(data)
            return
        if chunk.second_output:
            self._seconds[chunk.index] += data
            return
        if chunk.index not in self._tensors:
            size = chunk.tensor.streamed_bytes
            self._tensors[chunk.index] = (
                np.empty(size, np.uint8) if self._out is None else self._out
            )
        copy(self._tensors[chunk.index].data, self._received[chunk.index], data)
        self._received[chunk.index] += len(data)

    def hold(self, tensor: pb.Tensor, array: Array) -> None:
        """Makes `array` the reply's one tensor, as if it had been received."""
        tensor.MergeFrom(
            pb.Tensor(dtype=to_wire(array.dtype), shape=array.shape, streamed_bytes=array.nbytes)
        )
        self._tensors[0], self._received[0] = array.reshape(-1).view(np.uint8), array.nbytes

    def buffer(self, tensor: pb.Tensor, index: int = 0) -> Array:
        """The elements under `tensor`, flat and writeable."""
        if tensor.streamed_bytes:
            _check_size(self._received[index], tensor.streamed_bytes)
            raw = self._tensors[index]
        else:
            raw = np.frombuffer(tensor.data, np.uint8).copy()
        return raw.view(from_wire(tensor.dtype))

    def array(self, tensor: pb.Tensor, index: int = 0) -> Array:
        return self.buffer(tensor, index).reshape(tuple(tensor.shape))

    def result(self, holder: Any, index: int = 0) -> Any:
        """The output of a response or a member: an array, a scalar, or a pair of arrays."""
        array = self.array(holder.output, index)
        if not holder.HasField("second_output"):
            return array if array.ndim else array[()]
        second = holder.second_output
        _check_size(len(self._seconds[index]), second.streamed_bytes)
        raw = np.frombuffer(self._seconds[index] or bytearray(second.data), from_wire(second.dtype))
        return array, raw.reshape(tuple(second.shape))

    def state(self, state: pb.State, index: int = 0) -> State:
        if not state.streamed_bytes:
            return State(state.data)
        _check_size(self._states[index].tell(), state.streamed_bytes)
        return State(self._states[index].getvalue())


def _check_size(received: int, announced: int) -> None:
    if received != announced:
        raise Error(f"the server sent {received} bytes of a buffer that has {announced}")
