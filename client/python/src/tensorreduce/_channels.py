"""gRPC channels that are opened on demand, and never cross a fork."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import grpc

from ._credentials import TlsFiles
from ._replicas import Replica

# How long to wait for a server that neither accepts nor refuses.
CONNECT_SECONDS = 10
# A server that is silent for this long during a call is pinged, and has as long again to answer.
PING_SECONDS = 20
# A ping may also be late because it waits behind an upload, in the buffers of a slow tunnel. So
# the next channel to that server, if it connects at all, allows this many times as long.
_LENIENCY = 30

_OPTIONS = {
    "grpc.enable_http_proxy": 0,
    "grpc.max_receive_message_length": -1,
    # Despite its name, it is the time limit of one attempt to connect.
    "grpc.min_reconnect_backoff_ms": CONNECT_SECONDS * 1000,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1_000,
    # Otherwise a new channel would inherit the back-off of one that failed.
    "grpc.use_local_subchannel_pool": 1,
    # Otherwise pings stop after the second, in a long call that sends nothing.
    "grpc.http2.max_pings_without_data": 0,
}


@dataclass(eq=False)
class Link:
    replica: Replica
    channel: grpc.Channel
    tls: TlsFiles | None
    # It waits longer for the answer to a ping.
    lenient: bool
    calls: int = 0

    def is_connected(self) -> bool:
        """grpcio's public way to ask starts a thread. False, too, if this private one goes."""
        try:
            state = self.channel._channel.check_connectivity_state(False)
        except (AttributeError, ValueError):
            return False
        return bool(state == grpc.ChannelConnectivity.READY.value[0])


class Channels:
    """One for each replica in use, and another for named things. Thread-safe."""

    # Since the last fork at which all were idle.
    any_opened = False

    def __init__(self, server_name: str | None) -> None:
        self._server_name = server_name
        self._start_afresh()
        _pools.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._current: dict[tuple[Replica, bool], Link] = {}
        # Also those that were dropped, until their calls end.
        self._open: set[Link] = set()
        # Those whose last channel ended for want of an answer to a ping.
        self._silent: set[Replica] = set()

    @contextlib.contextmanager
    def use(self, replica: Replica, named: bool, tls: TlsFiles | None) -> Iterator[Link]:
        """Opens a channel if there is none, or if the certificates have changed since."""
        # Stateless calls may dial an address that is out of date, unless it is the caller's own.
        key = replica, named and replica.address != replica.name
        with self._lock:
            link = self._current.get(key)
            if link is None or link.tls is not tls:
                lenient = replica in self._silent
                channel = self._dial(replica, tls, lenient)
                link = self._current[key] = Link(replica, channel, tls, lenient)
                self._open.add(link)
                Channels.any_opened = True
            link.calls += 1
        try:
            yield link
        finally:
            with self._lock:
                link.calls -= 1
                self._close_unused()

    def drop(self, unwanted: Callable[[Link], bool]) -> bool:
        """Closes these once no call is using them, and says whether all channels are closed."""
        with self._lock:
            self._current = {key: link for key, link in self._current.items() if not unwanted(link)}
            self._close_unused()
            return not self._open

    def retire(self, link: Link, silent: bool = False) -> None:
        """Drops it. If its server was `silent`, the one that takes its place is lenient."""
        with self._lock:
            if silent:
                self._silent.add(link.replica)
            elif link.lenient:
                self._silent.discard(link.replica)
        self.drop(lambda other: other is link)

    def disown(self) -> None:
        """In a forked child: lets go of the channels, as closing them would cut the parent off."""
        _inherited.append(self._open)
        self._start_afresh()

    def _close_unused(self) -> None:
        for link in self._open.difference(self._current.values()):
            if not link.calls:
                link.channel.close()
                self._open.remove(link)

    def _dial(self, replica: Replica, tls: TlsFiles | None, lenient: bool) -> grpc.Channel:
        # With the scheme spelled out, gRPC can't take a host's name for one.
        target = f"dns:///{replica.address}"
        # The authority is also the name that TLS asks for, and checks.
        authority = self._server_name or str(replica.name)
        answer_ms = PING_SECONDS * 1000 * (_LENIENCY if lenient else 1)
        options = [
            *_OPTIONS.items(),
            ("grpc.default_authority", authority),
            ("grpc.keepalive_time_ms", PING_SECONDS * 1000),
            # Older releases of gRPC heed the first, and newer ones the second.
            ("grpc.keepalive_timeout_ms", answer_ms),
            ("grpc.http2.ping_timeout_ms", answer_ms),
        ]
        if tls is None:
            return grpc.insecure_channel(target, options)
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(*tls), options)


_pools: weakref.WeakSet[Channels] = weakref.WeakSet()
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
    idle = [pool.drop(lambda link: True) for pool in list(_pools)]
    if Channels.any_opened and all(idle):
        Channels.any_opened = False
        deadline = time.monotonic() + 2
        # A listing can miss threads while others are ending, so one is not enough.
        quiet = 0
        while quiet < 3 and time.monotonic() < deadline:
            time.sleep(0.002)
            quiet = 0 if _grpc_has_threads() else quiet + 1


def _in_child() -> None:
    for pool in _pools:
        pool.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
