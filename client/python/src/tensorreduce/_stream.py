"""Both directions of a Stream call, and replies however they came."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np
from google.protobuf.message import Message

from . import _contract as pb
from ._dtypes import Array, from_wire
from ._errors import Error
from ._layout import CHUNK_BYTES, Buffer
from ._reduction import State

Response = TypeVar("Response", bound=Message)

_CHUNK_TAG = pb.StreamRequest(chunk=b"").SerializeToString()[:-1]


def _chunk_message(pieces: list[memoryview], size: int) -> bytes:
    """A serialized StreamRequest. This copies the bytes once, and protobuf would thrice."""
    prefix = bytearray(_CHUNK_TAG)
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    prefix.append(size)
    return b"".join([prefix, *pieces])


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
        try:
            for piece in (piece for buffer in self._buffers for piece in buffer.pieces()):
                if size + len(piece) > CHUNK_BYTES:
                    yield _chunk_message(held, size)
                    held, size = [], 0
                held.append(piece)
                size += len(piece)
        except Exception as failure:
            self.failure = failure
        else:
            if size:
                yield _chunk_message(held, size)


class Reply(Generic[Response]):
    """A response with its buffers. An `index` is a position in a batch or an accumulator."""

    def __init__(self, message: Response, out: Array | None = None) -> None:
        self.message = message
        self._out = None if out is None else np.asarray(out).reshape(-1).view(np.uint8)
        self._tensors: dict[int, Array] = {}
        self._received: defaultdict[int, int] = defaultdict(int)
        self._states: defaultdict[int, io.BytesIO] = defaultdict(io.BytesIO)

    def receive(self, response: pb.StreamResponse) -> None:
        if response.HasField("reply"):
            for _, part in response.reply.ListFields():
                self.message.MergeFrom(part)
            return
        chunk = response.chunk
        if chunk.state:
            self._states[chunk.index].write(chunk.data)
            return
        if chunk.index not in self._tensors:
            size = chunk.tensor.streamed_bytes
            self._tensors[chunk.index] = (
                np.empty(size, np.uint8) if self._out is None else self._out
            )
        data, start = chunk.data, self._received[chunk.index]
        self._tensors[chunk.index].data[start : start + len(data)] = data
        self._received[chunk.index] += len(data)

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

    def state(self, state: pb.State, index: int = 0) -> State:
        if not state.streamed_bytes:
            return State(state.data)
        _check_size(self._states[index].tell(), state.streamed_bytes)
        return State(self._states[index].getvalue())


def _check_size(received: int, announced: int) -> None:
    if received != announced:
        raise Error(f"the server sent {received} bytes of a buffer that has {announced}")
