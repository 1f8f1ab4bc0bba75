"""Makes calls: unary or streamed as their size demands, and again when they are lost."""

import contextlib
import functools
import logging
import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from google.protobuf.message import Message

from . import _contract as pb
from ._errors import BusyError, DeadlineExceededError, Error, UnavailableError
from ._layout import CHUNK_BYTES
from ._operands import ROLES
from ._spread import spread
from ._stream import Attachment as Attachment, Call as Call, Reply, Requests, Response, read_ahead

if TYPE_CHECKING:
    import grpc

    from ._connection import Connection, Turn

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
# Attempts that go at once to another replica, and are not counted. More would multiply an overload.
_MAX_MOVES = 3
# Threads share the turns within a name, so a move may come back to the one that refused, and
# grpcio doesn't say which one answered. Only a small input is sent this often.
_MAX_BLIND_MOVES = 16


def check_retries(timeout: float | None, retries: int, patience: float) -> None:
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"timeout is {timeout}; it must be finite and positive, or None")
    if not (retries >= 0 and patience >= 0):
        raise ValueError(f"retries is {retries} and patience {patience}; both must be 0 or more")


def pause(failures: int, asked: float = 0) -> None:
    """Waits what the server `asked`, and up to 50 ms more, which doubles five times."""
    time.sleep(asked + 0.05 * 2 ** min(failures - 1, 5) * _jitter.uniform(0.5, 1))


def _names_something(request: Message) -> bool:
    """Whether it involves a stored tensor, an accumulator or a server's file."""
    if isinstance(request, pb.Tensor):
        return request.WhichOneof("storage") in ("stored_tensor", "file")
    if isinstance(request, pb.ReduceRequest):
        operands = (getattr(request.operands, role) for role in ROLES)
        return any(map(_names_something, (request.input, request.accumulator, *operands)))
    if isinstance(request, pb.ScanRequest):
        return _names_something(request.input)
    if isinstance(request, pb.BatchReduceRequest):
        parts: list[Message] = [*request.inputs, *(task.request for task in request.tasks)]
        return any(map(_names_something, parts))
    return not isinstance(request, pb.MergeRequest | pb.GetServerInfoRequest)


def _needs_stream(error: Error) -> bool:
    """Whether a unary call was refused, with no effect, for its own size or its reply's."""
    return error.reason == "OVER_LIMIT" and error.metadata.get("limit") == "max-message-bytes"


@dataclass(frozen=True)
class Transport:
    connection: "Connection"
    timeout: float | None
    retries: int
    patience: float
    # The most that one call uses.
    connections: int
    # Takes a server that misses the `timeout` for an unavailable one.
    repeats_late_calls: bool = False

    def call(self, call: Call, response: type[Response]) -> Reply[Response]:
        """Raises an `Error` if the call fails."""
        # The parts of a call share one patience, which runs from the first failure.
        give_up_at = functools.cache(lambda: time.monotonic() + self.patience)
        send = functools.partial(self._repeat, give_up_at=give_up_at)
        joined = cast("Reply[Response] | None", spread(call, self.connections, send))
        return joined or send(call, response)

    def _repeat(
        self, call: Call, response: type[Response], give_up_at: Callable[[], float]
    ) -> Reply[Response]:
        turn = None if _names_something(call.request) else self.connection.take_turn()
        failures = moves = 0
        in_doubt = warned = False
        while True:
            try:
                return self._attempt(call, response, turn)
            except Error as error:
                error.in_doubt = in_doubt = in_doubt or error.in_doubt
                asked = error.retry_after if isinstance(error, BusyError) else 0
                late = self.repeats_late_calls and isinstance(error, DeadlineExceededError)
                if not (late or isinstance(error, UnavailableError)) or asked is None:
                    raise
                if turn is not None:
                    turn.rotate(-1)
                    if moves < self._most_moves(call, turn, error):
                        moves += 1
                        continue
                patient = call.patient or isinstance(error, BusyError)
                waiting = patient and give_up_at() > time.monotonic() + asked
                if failures >= self.retries and not waiting:
                    raise
                if failures >= self.retries and not warned:
                    _log.warning("Retrying for up to %g s: %s", self.patience, error)
                    warned = True
                failures += 1
            pause(failures, asked)

    def _most_moves(self, call: Call, turn: "Turn", error: Error) -> int:
        others = self.connection.count_replicas() - 1
        # A server that was lost instead may have been lost to this very call.
        refused = error.reason in ("BUSY", "STOPPING")
        if refused and others > 0 and len(turn) == 1:
            return _MAX_BLIND_MOVES if call.size_bytes <= CHUNK_BYTES else _MAX_MOVES
        return min(others, _MAX_MOVES)

    def pages(self, request: Any, response: type[Response]) -> Iterator[Response]:
        """The responses to a List request."""
        request.page_size = 1000
        while True:
            page: Any = self.call(Call(request), response).message
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _attempt(
        self, call: Call, response: type[Response], turn: "Turn | None"
    ) -> Reply[Response]:
        attempt = functools.partial(self.connection.attempt, turn, call.lane, self.timeout)
        if max(call.size_bytes, call.reply_bytes) <= CHUNK_BYTES and not call.stream:
            reply = Reply(response())
            try:
                attempt(functools.partial(_unary, call, reply))
                return reply
            except Error as error:
                if not _needs_stream(error) or call.request.DESCRIPTOR.name not in _STREAM_FIELDS:
                    raise
            call.stream = True
        reply = Reply(response(), call.out)
        attempt(functools.partial(_stream, call, reply))
        return reply


def _unary(call: Call, reply: Reply[Any], channel: "grpc.Channel", options: dict[str, Any]) -> None:
    for holder, buffer in call.attachments:
        holder.data = b"".join(buffer.pieces())
    method = channel.unary_unary(_path(_METHODS[call.request.DESCRIPTOR.name]))
    reply.message.ParseFromString(method(call.request.SerializeToString(), **options))


def _stream(
    call: Call, reply: Reply[Any], channel: "grpc.Channel", options: dict[str, Any]
) -> None:
    for holder, buffer in call.attachments:
        holder.data = b""
        if buffer.size_bytes:
            holder.streamed_bytes = buffer.size_bytes
    header = pb.StreamHeader(eager_output=True)
    member = getattr(header, _STREAM_FIELDS[call.request.DESCRIPTOR.name])
    member.SetInParent()
    member.CopyFrom(call.request)
    requests = Requests(header, [buffer for _, buffer in call.attachments])
    responses = channel.stream_stream(_path("Stream"))(iter(requests), **options)
    try:
        with contextlib.closing(read_ahead(responses, responses.cancel)) as messages:
            for message in messages:
                reply.receive(message)
    except Exception:
        if requests.failure:
            raise requests.failure from None
        raise
    finally:
        responses.cancel()


def _path(method: str) -> str:
    return f"/{_SERVICE.full_name}/{method}"
