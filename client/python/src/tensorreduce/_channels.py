"""gRPC channels that are opened on demand, and never cross a fork."""

import contextlib
import os
import threading
import time
import urllib.parse
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np

from ._address import Address
from ._credentials import TlsFiles

# How long to wait for a server that neither accepts nor refuses.
CONNECT_SECONDS = 5
# A server that is silent for this long during a call is pinged, and has this long to answer.
PING_SECONDS = 10
ANSWER_SECONDS = 25
# A ping may also be late because it waits behind an upload, in the buffers of a slow tunnel. So
# the next channel to that server, if it connects at all, allows this long.
_LENIENT_ANSWER_SECONDS = 600
# gRPC looks a name up again only when a connection ends, so it takes a new channel to find a
# replica that was added.
RENEWAL_SECONDS = 30
# With the scheme spelled out, gRPC can't take a host's name for one.
RESOLVER = "dns:///"

_OPTIONS = {
    "grpc.enable_http_proxy": 0,
    "grpc.max_receive_message_length": -1,
    # Despite its name, it is the time limit of one attempt to connect.
    "grpc.min_reconnect_backoff_ms": CONNECT_SECONDS * 1000,
    "grpc.initial_reconnect_backoff_ms": 250,
    "grpc.max_reconnect_backoff_ms": 5_000,
    "grpc.dns_min_time_between_resolutions_ms": 1_000,
    "grpc.dns_ares_query_timeout": CONNECT_SECONDS * 1000,
    # Otherwise a new channel would inherit the back-off of one that failed.
    "grpc.use_local_subchannel_pool": 1,
    # Otherwise pings stop after the second, in a long call that sends nothing.
    "grpc.http2.max_pings_without_data": 0,
}
_STATES = {state.value[0]: state for state in grpc.ChannelConnectivity}

# gRPC takes fresh buffers for every message, and glibc hands each back to the system, to be faulted
# in again. Once it has freed one large block, it keeps twice that much.
np.empty(16 << 20, np.uint8)


class Target(NamedTuple):
    # As the caller wrote it, and so as its certificate should name it.
    name: Address
    # One IP address of it, or the name again, for gRPC to resolve and balance over.
    dialed: Address
    # Each has its own connections.
    lane: int = 0

    @property
    def balances(self) -> bool:
        return not (self.dialed.ip or self.dialed.is_loopback)


@dataclass(eq=False)
class Link:
    target: Target
    channel: grpc.Channel
    tls: TlsFiles | None
    # It waits longer for the answer to a ping.
    lenient: bool
    calls: int = 0
    opened_at: float = field(default_factory=time.monotonic)
    # Takes over once it has connected.
    successor: "Link | None" = None

    def state(self, connect: bool = False) -> grpc.ChannelConnectivity:
        """grpcio's public way to ask starts a thread, which would outlive a fork."""
        return _STATES[self.channel._channel.check_connectivity_state(connect)]


class Channels:
    """One for each target in use. Thread-safe."""

    # Since the last fork at which all were idle.
    any_opened = False

    def __init__(self, server_name: str | None) -> None:
        self._server_name = server_name
        self._start_afresh()
        _pools.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._current: dict[Target, Link] = {}
        # Also those that were dropped, until their calls end.
        self._open: set[Link] = set()
        # Those whose last channel ended for want of an answer to a ping.
        self._silent: set[Target] = set()

    @contextlib.contextmanager
    def use(self, target: Target, tls: TlsFiles | None, revive: bool = False) -> Iterator[Link]:
        """Opens a channel if there is none, or if the certificates have changed since.

        `revive` also replaces one that is backing off, as a new one connects at once.
        """
        with self._lock:
            link = self._current.get(target)
            down = revive and link and link.state() is grpc.ChannelConnectivity.TRANSIENT_FAILURE
            if link is None or link.tls is not tls or down:
                link = self._dial(target, tls)
            elif target.balances and time.monotonic() > link.opened_at + RENEWAL_SECONDS:
                link = self._renew(link)
            self._current[target] = link
            link.calls += 1
        try:
            yield link
        finally:
            with self._lock:
                link.calls -= 1
                self._close_unused()

    def is_connected(self, target: Target) -> bool:
        with self._lock:
            link = self._current.get(target)
            return link is not None and link.state() is grpc.ChannelConnectivity.READY

    def close(self) -> bool:
        """Closes each once no call is using it, and says whether all are closed."""
        with self._lock:
            self._current.clear()
            self._close_unused()
            return not self._open

    def retire(self, link: Link, silent: bool = False) -> None:
        """Replaces one that is in use. If its server was `silent`, the next is lenient."""
        with self._lock:
            if silent:
                self._silent.add(link.target)
            elif link.lenient:
                self._silent.discard(link.target)
            if self._current.get(link.target) is link:
                del self._current[link.target]

    def disown(self) -> None:
        """In a forked child: lets go of the channels, as closing them would cut the parent off."""
        _inherited.append(self._open)
        self._start_afresh()

    def _renew(self, link: Link) -> Link:
        """The link to use. While its name doesn't resolve, that remains the old one."""
        link.successor = link.successor or self._dial(link.target, link.tls)
        state = link.successor.state(connect=True)
        if state is grpc.ChannelConnectivity.READY:
            return link.successor
        if state is grpc.ChannelConnectivity.TRANSIENT_FAILURE:
            link.successor, link.opened_at = None, time.monotonic()
        return link

    def _close_unused(self) -> None:
        current = self._current.values()
        for link in self._open.difference(current, [link.successor for link in current]):
            if not link.calls:
                link.channel.close()
                self._open.remove(link)

    def _dial(self, target: Target, tls: TlsFiles | None) -> Link:
        # The authority is also the name that TLS asks for, and checks.
        uri, authority = f"{RESOLVER}{target.dialed}", str(target.name)
        if target.name.is_unix:
            uri = f"unix:{urllib.parse.quote(os.fsencode(target.name.host))}"
            authority = "localhost"
        lenient = target in self._silent
        answer_ms = 1000 * (_LENIENT_ANSWER_SECONDS if lenient else ANSWER_SECONDS)
        options = [
            *_OPTIONS.items(),
            ("grpc.lb_policy_name", "round_robin" if target.balances else "pick_first"),
            ("grpc.default_authority", self._server_name or authority),
            ("grpc.keepalive_time_ms", PING_SECONDS * 1000),
            # Older releases of gRPC heed the first, and newer ones the second.
            ("grpc.keepalive_timeout_ms", answer_ms),
            ("grpc.http2.ping_timeout_ms", answer_ms),
        ]
        if tls is None:
            channel = grpc.insecure_channel(uri, options)
        else:
            channel = grpc.secure_channel(uri, grpc.ssl_channel_credentials(*tls), options)
        link = Link(target, channel, tls, lenient)
        self._open.add(link)
        Channels.any_opened = True
        return link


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
    idle = [pool.close() for pool in list(_pools)]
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
