"""Turns gRPC's account of a failure into an exception that names the cause."""

import contextlib
import re

import grpc
from google.protobuf.message import DecodeError

from . import _contract as pb
from ._credentials import Credentials
from ._errors import (
    BusyError,
    DeadlineExceededError,
    Error,
    SilenceError,
    UnauthenticatedError,
    UnavailableError,
    error_from_status,
)

# A server that asks for a longer wait gets none: the caller had better hear of it.
_MAX_PUSHBACK_MS = 60_000

# gRPC tells these apart only in words, which are its own, OpenSSL's, BoringSSL's or the system's.
_NEVER_CONNECTED = (
    "^(failed to connect to all addresses|connections to all backends failing|errors resolving"
    "|DNS resolution failed|empty address list)"
)
_SILENT = "ping timeout|keepalive (watchdog )?timeout|connection timed out"
_USABLE_KEYS = "an RSA, P-256 or P-384 key"
_TLS_FAILURES = {
    "wrong.version.number|packet.length.too.long": (
        "the server doesn't speak TLS; leave out the tls keywords, or check the port"
    ),
    "has expired|not yet valid": (
        "the server's certificate has expired or is not yet valid; renew it, or check the clock"
    ),
    "certificate.verify.failed": (
        "the server's certificate is not signed by a CA that this client trusts; pass its CA as "
        "tls_ca"
    ),
    "hostname verification|not in peer certificate": (
        "the server's certificate is for another name; give one that it has in the address or as "
        "tls_server_name"
    ),
    "no.common.signature.algorithms": (
        "pip's grpcio can't sign with tls_key, as with any Ed25519 or P-521 key; give the client "
        f"a certificate with {_USABLE_KEYS}"
    ),
}
_CLOSED = (
    "socket closed|connection reset|broken pipe|end of tcp stream|failed parsing http/2"
    "|[ _]alert[ _]|unwrap failed"
)


def _guess(cause: str, credentials: Credentials) -> str | None:
    """For a server that only closes the connection, as one that is stopping might too."""
    if credentials.tls_cert and "create security handshaker" in cause:
        return f"grpcio can't load tls_key; give the client a certificate with {_USABLE_KEYS}"
    if "handshake read failed" in cause.lower():
        return (
            "it closed the connection during the handshake, as a server without TLS does, or one "
            f"whose key pip's grpcio can't use; give it a certificate with {_USABLE_KEYS}"
        )
    if not re.search(_CLOSED, cause, re.IGNORECASE):
        return None
    if not credentials.tls:
        return (
            "it closed the connection at once, as a server that requires TLS does; if it does, "
            "pass tls=True or tls_ca"
        )
    if not credentials.tls_cert:
        return (
            "it closed the connection, as a server that requires a client certificate does; if it "
            "does, pass tls_cert and tls_key"
        )
    return (
        "it closed the connection, as a server that doesn't trust the client's certificate does; "
        "check that tls_cert is in date, and signed by the server's --tls-client-ca"
    )


def _unavailable(address: str, cause: str, why: str | None = None) -> Error:
    why = why or "check that `reduced --listen` serves that address"
    return UnavailableError(f"no server is answering at {address}; {why} ({cause})")


def _connection_error(address: str, cause: str, credentials: Credentials) -> Error:
    for pattern, why in _TLS_FAILURES.items():
        if re.search(pattern, cause, re.IGNORECASE):
            return UnauthenticatedError(f"TLS with {address} failed: {why} ({cause})")
    return _unavailable(address, cause, _guess(cause, credentials))


def translate(
    failure: grpc.RpcError, address: str, timeout: float | None, credentials: Credentials
) -> Error:
    """The exception for one failed attempt at a call."""
    code, details = failure.code(), failure.details() or ""
    trailers = dict(failure.trailing_metadata() or ())
    pushback = trailers.get("grpc-retry-pushback-ms")
    if code.name == "UNAVAILABLE" and pushback is not None:
        busy = BusyError(f"{address}: {details}")
        if re.fullmatch("[0-9]{1,9}", pushback) and int(pushback) <= _MAX_PUSHBACK_MS:
            busy.retry_after = int(pushback) / 1000
        return busy
    if code.name == "UNAVAILABLE" and re.match(_NEVER_CONNECTED, details):
        return _connection_error(address, details, credentials)
    if code.name == "UNAUTHENTICATED" and not (credentials.token or credentials.token_file):
        return UnauthenticatedError(f"{details}; pass token or token_file")
    # A server that dies or stops during a call shows in several ways.
    broken = code.name in ("UNKNOWN", "INTERNAL")
    cut = broken and ("Stream removed" in details or "RST_STREAM" in details)
    status = pb.Status()
    # A proxy may put anything there.
    with contextlib.suppress(DecodeError):
        status.ParseFromString(trailers.get("grpc-status-details-bin", b""))
    status.code, status.message = code.value[0], details
    answered = error_from_status(status)
    error: Error
    if cut or code.name in ("UNAVAILABLE", "CANCELLED"):
        error = _unavailable(address, details)
        if re.search(_SILENT, details, re.IGNORECASE):
            error = SilenceError(f"the server at {address} has stopped answering ({details})")
        error.in_doubt = True
    elif code.name == "DEADLINE_EXCEEDED" and timeout is not None and answered.reason != "TOO_FEW":
        error = DeadlineExceededError(f"no reply from {address} in {timeout:g} s ({details})")
        error.in_doubt = True
    else:
        error = answered
        error.in_doubt = broken
    error.reason, error.metadata = answered.reason, answered.metadata
    return error
