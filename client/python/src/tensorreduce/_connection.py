"""A gRPC channel that is opened on demand, and never crosses a fork or a pickle."""

import contextlib
import os
import re
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

import grpc

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", re.ASCII)

_OPTIONS = {
    "grpc.enable_http_proxy": 0,
    "grpc.max_receive_message_length": -1,
    # Despite its name, how long to wait for a server that neither accepts nor refuses.
    "grpc.min_reconnect_backoff_ms": 10_000,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    # Otherwise a new channel would inherit the back-off of one that failed.
    "grpc.use_local_subchannel_pool": 1,
    # Ends a call to a host that vanished. Servers refuse pings more often than every five minutes.
    "grpc.keepalive_time_ms": 330_000,
}


class Connection:
    """Thread-safe. `open_channel` and `metadata` are all that decides how a call is secured."""

    # Since the last fork at which all were idle.
    any_opened = False

    def __init__(self, address: str) -> None:
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match[1]) < 65536:
            raise ValueError(
                f"the address is {address!r}; it must be HOST:PORT, such as 127.0.0.1:50051"
            )
        self.address = address
        self._start_afresh()
        _connections.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._calls = 0
        self._closing = False

    def __reduce__(self) -> tuple[type["Connection"], tuple[str]]:
        return Connection, (self.address,)

    def open_channel(self) -> grpc.Channel:
        # With the scheme spelled out, gRPC can't take a host's name for one.
        return grpc.insecure_channel(f"dns:///{self.address}", list(_OPTIONS.items()))

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """Sent with each call."""
        return ()

    @contextlib.contextmanager
    def channel(self) -> Iterator[grpc.Channel]:
        with self._lock:
            if self._channel is None:
                self._channel = self.open_channel()
                Connection.any_opened = True
            self._calls += 1
            channel = self._channel
        try:
            yield channel
        finally:
            with self._lock:
                self._calls -= 1
            if self._closing:
                self.close()

    def close(self) -> bool:
        """Closes the channel once no call is using it, and says whether none is."""
        with self._lock:
            self._closing = self._calls > 0
            if self._channel is not None and not self._closing:
                self._channel.close()
                self._channel = None
            return not self._closing

    def disown(self) -> None:
        """In a forked child: lets go of the channel, as closing it would cut the parent off."""
        _inherited.append(self._channel)
        self._start_afresh()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_inherited: list[object] = []


def _grpc_has_threads() -> bool:
    for name in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if name.read_bytes().startswith((b"event_engine", b"grpc_", b"lifeguard")):
                return True
    return False


def _before_fork() -> None:
    """Lets gRPC shut down, which it does with its last channel.

    Some builds of it, such as conda-forge's, hang in a child that was forked while it ran.
    """
    idle = [connection.close() for connection in list(_connections)]
    if Connection.any_opened and all(idle):
        Connection.any_opened = False
        deadline = time.monotonic() + 2
        # A listing can miss threads while others are ending, so one is not enough.
        quiet = 0
        while quiet < 3 and time.monotonic() < deadline:
            time.sleep(0.002)
            quiet = 0 if _grpc_has_threads() else quiet + 1


def _in_child() -> None:
    for connection in _connections:
        connection.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
