"""What a failed call raises."""

from collections.abc import Mapping
from types import MappingProxyType

from . import _contract as pb


class Error(Exception):
    """A call failed. `code` is the name of its gRPC status, such as "NOT_FOUND"."""

    code = "UNKNOWN"
    # An attempt at the call was lost, and may have had its effect.
    in_doubt = False
    # The server's cause, for programs, such as "OVER_LIMIT". None if no server gave one.
    reason: str | None = None
    # What goes with the reason, such as {"limit": "max-elements"}.
    metadata: Mapping[str, str] = MappingProxyType({})


class InvalidArgumentError(Error, ValueError):
    """The request is wrong. The message names the field, as reduce.proto calls it."""

    code = "INVALID_ARGUMENT"


class OutOfRangeError(Error, OverflowError):
    """An integer result doesn't fit its type."""

    code = "OUT_OF_RANGE"


class NotFoundError(Error, LookupError):
    """There is no such stored tensor, accumulator or file."""

    code = "NOT_FOUND"


class AlreadyExistsError(Error):
    """The name is taken, or the contribution's id was used with other contents."""

    code = "ALREADY_EXISTS"


class FailedPreconditionError(Error):
    """The server's state rules the call out, as when its generation has closed."""

    code = "FAILED_PRECONDITION"


class PermissionDeniedError(Error):
    """The server may not do that, as when a path leaves its data root."""

    code = "PERMISSION_DENIED"


class UnauthenticatedError(Error):
    """The server refused the token, or the client could not trust the server."""

    code = "UNAUTHENTICATED"


class ResourceExhaustedError(Error):
    """The call is over a limit or a quota. The message names the server's flag."""

    code = "RESOURCE_EXHAUSTED"


class UnimplementedError(Error):
    """The server is too old for the call."""

    code = "UNIMPLEMENTED"


class UnavailableError(Error, ConnectionError):
    """The server can't be reached, is stopping, or was lost during the call."""

    code = "UNAVAILABLE"


class BusyError(UnavailableError):
    """The server has too much in hand, and refused the call with no effect."""

    reason = "BUSY"
    # The seconds that it asked the client to wait. None if it asked not to be called again.
    retry_after: float | None = None


class SilenceError(UnavailableError):
    """The connection stayed open, but a ping got no answer."""


class DeadlineExceededError(Error, TimeoutError):
    """The client's `timeout` passed, or that of a wait for contributions."""

    code = "DEADLINE_EXCEEDED"


class OutcomeUnknownError(Error):
    """A contribution or a reset may or may not have happened.

    Repeating it with this `generation`, and a contribution with this `id` too, settles which.
    """

    def __init__(self, message: str, generation: str, id: str | None = None) -> None:
        super().__init__(message, generation, id)
        self.generation = generation
        self.id = id

    def __str__(self) -> str:
        return str(self.args[0])


_CLASSES = {kind.code: kind for kind in Error.__subclasses__() if kind is not OutcomeUnknownError}
_CODES = dict(enumerate([
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
    "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
    "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
]))  # fmt: skip


def error_for(number: int, message: str) -> Error:
    """The exception for a gRPC status."""
    code = _CODES.get(number, "UNKNOWN")
    if code in _CLASSES:
        return _CLASSES[code](message)
    error = Error(f"{code}: {message}")
    error.code = code
    return error


def error_from_status(status: pb.Status) -> Error:
    """The same, with the reason that its details give."""
    error = error_for(status.code, status.message)
    for detail in status.details:
        if detail.type_url == "type.googleapis.com/google.rpc.ErrorInfo":
            info = pb.ErrorInfo.FromString(detail.value)
            error.reason, error.metadata = info.reason, dict(info.metadata)
    return error
