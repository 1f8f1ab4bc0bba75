"""Makes calls: unary or streamed as their size demands, and again when they are lost."""

import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import grpc
from google.protobuf.message import Message

from . import _contract as pb
from ._connection import Connection
from ._dtypes import Array
from ._errors import BusyError, Error, UnavailableError, translate
from ._layout import CHUNK_BYTES, Buffer
from ._stream import Reply, Requests, Response

# A buffer, and the part of the request that stands for it.
Attachment: TypeAlias = tuple[pb.Tensor | pb.State, Buffer]

_SERVICE = pb.DESCRIPTOR.services_by_name["ReduceService"]
_METHODS = {method.input_type.name: method.name for method in _SERVICE.methods}
_STREAM_FIELDS = {
    member.message_type.name: member.name
    for member in pb.DESCRIPTOR.message_types_by_name["StreamHeader"].fields
    if member.message_type
}
# Not the module's generator, which callers seed alike in all their processes.
_jitter = random.SystemRandom()
_log = logging.getLogger("tensorreduce")


def pause(failures: int) -> None:
    """Waits before a retry: up to 0.1 s after one failure, doubling to 2 s."""
    time.sleep(min(0.05 * 2 ** min(failures, 6), 2) * _jitter.uniform(0.5, 1))


def _needs_stream(error: Error) -> bool:
    """Whether a unary call was refused, with no effect, for its own size or its reply's."""
    return error.code == "RESOURCE_EXHAUSTED" and str(error).endswith("(--max-message-bytes)")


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


@dataclass(frozen=True)
class Transport:
    connection: Connection
    timeout: float | None
    retries: int
    patience: float

    def call(self, call: Call, response: type[Response]) -> Reply[Response]:
        """Raises an `Error` if the call fails."""
        failures = 0
        give_up_at = None
        in_doubt = False
        while True:
            try:
                return self._attempt(call, response)
            except Error as error:
                error.in_doubt = in_doubt = in_doubt or error.in_doubt
                if not isinstance(error, UnavailableError):
                    raise
                busy = isinstance(error, BusyError)
                if not busy:
                    # A new channel connects at once, where this one would back off.
                    self.connection.close()
                give_up_at = give_up_at or time.monotonic() + self.patience
                waiting = (call.patient or busy) and time.monotonic() < give_up_at
                if failures >= self.retries and not waiting:
                    raise
                if failures == self.retries:
                    _log.warning("Retrying for up to %g s: %s", self.patience, error)
            failures += 1
            pause(failures)

    def pages(self, request: Any, response: type[Response]) -> Iterator[Response]:
        """The responses to a List request."""
        request.page_size = 1000
        while True:
            page: Any = self.call(Call(request), response).message
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _attempt(self, call: Call, response: type[Response]) -> Reply[Response]:
        size = sum(buffer.size_bytes for _, buffer in call.attachments)
        if size <= CHUNK_BYTES and not call.stream:
            try:
                return self._on_channel(self._unary, call, Reply(response()))
            except Error as error:
                if not _needs_stream(error) or call.request.DESCRIPTOR.name not in _STREAM_FIELDS:
                    raise
            call.stream = True
        return self._on_channel(self._stream, call, Reply(response(), call.out))

    def _on_channel(
        self,
        send: Callable[[grpc.Channel, Call, Reply[Any]], None],
        call: Call,
        reply: Reply[Response],
    ) -> Reply[Response]:
        with self.connection.channel() as channel:
            try:
                send(channel, call, reply)
                return reply
            except grpc.RpcError as failure:
                error = translate(failure, self.connection.address, self.timeout)
        # Raised out here so as not to hold on to the gRPC call.
        raise error

    def _unary(self, channel: grpc.Channel, call: Call, reply: Reply[Any]) -> None:
        for holder, buffer in call.attachments:
            holder.data = b"".join(buffer.pieces())
        method = channel.unary_unary(_path(_METHODS[call.request.DESCRIPTOR.name]))
        reply.message.ParseFromString(method(call.request.SerializeToString(), **self._options()))

    def _stream(self, channel: grpc.Channel, call: Call, reply: Reply[Any]) -> None:
        for holder, buffer in call.attachments:
            holder.data = b""
            if buffer.size_bytes:
                holder.streamed_bytes = buffer.size_bytes
        header = pb.StreamHeader(eager_output=True)
        member = getattr(header, _STREAM_FIELDS[call.request.DESCRIPTOR.name])
        member.SetInParent()
        member.CopyFrom(call.request)
        requests = Requests(header, [buffer for _, buffer in call.attachments])
        responses = channel.stream_stream(_path("Stream"))(iter(requests), **self._options())
        try:
            for response in responses:
                reply.receive(pb.StreamResponse.FromString(response))
        except grpc.RpcError:
            if requests.failure:
                raise requests.failure from None
            raise
        finally:
            responses.cancel()

    def _options(self) -> dict[str, Any]:
        return {"timeout": self.timeout, "metadata": self.connection.metadata()}


def _path(method: str) -> str:
    return f"/{_SERVICE.full_name}/{method}"
