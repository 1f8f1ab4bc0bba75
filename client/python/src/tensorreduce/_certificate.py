"""Finds out whether a server's key is why a handshake failed, which gRPC doesn't say."""

import socket
import ssl

from ._replicas import Replica

_SECONDS = 2

# Object identifiers in DER. The BoringSSL in pip's grpcio offers to verify only RSA, P-256 and
# P-384 keys, and a server with another hangs up.
_USABLE = ("06092a864886f70d010101", "06082a8648ce3d030107", "06052b81040022")
# The Edwards curves come with the length of a key, as signatures have the same identifiers.
_UNUSABLE = {
    "P-521": "06052b81040023",
    "Ed25519": "06032b6570032100",
    "Ed448": "06032b6571033a00",
    "RSA-PSS": "06092a864886f70d01010a",
}


def unusable_key(replica: Replica, server_name: str | None) -> str | None:
    """The kind of its certificate's key, if pip's grpcio can't use that."""
    certificate = _fetch(replica, server_name)
    if any(bytes.fromhex(mark) in certificate for mark in _USABLE):
        return None
    kinds = (kind for kind, mark in _UNUSABLE.items() if bytes.fromhex(mark) in certificate)
    return next(kinds, None)


def _fetch(replica: Replica, server_name: str | None) -> bytes:
    """Empty if it can't be had. It goes unverified, as it only words an error: nothing is sent."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    try:
        with (
            socket.create_connection(replica.address, _SECONDS) as plain,
            context.wrap_socket(plain, server_hostname=server_name or replica.name.host) as tls,
        ):
            return tls.getpeercert(binary_form=True) or b""
    except (OSError, ValueError):
        return b""
