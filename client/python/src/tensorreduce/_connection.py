"""Gives each attempt at a call a fitting channel, and its credentials."""

import itertools
import os
import secrets
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

import grpc

from ._address import Address, count_servers, look_up, parse_addresses
from ._channels import CONNECT_SECONDS, Channels, Target
from ._credentials import Credentials, Secrets
from ._diagnosis import translate
from ._errors import (
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    SilenceError,
    UnauthenticatedError,
    UnavailableError,
)

# Makes an RPC on a channel, with these keywords.
Send: TypeAlias = Callable[[grpc.Channel, dict[str, Any]], object]
# The names in the order in which one call tries them. An attempt leaves the one it used first.
Turn: TypeAlias = deque[Address]

_State = grpc.ChannelConnectivity
# How long a name in a list keeps its turn while it first connects, if the timeout allows.
_HEAD_START_SECONDS = 0.25


class Connection:
    """Thread-safe. It may be pickled or forked, and then keeps to the same home."""

    def __init__(
        self,
        address: str,
        credentials: Credentials,
        home: Address | None = None,
        several: bool = False,
    ) -> None:
        self._names = parse_addresses(address)
        self.address = ",".join(map(str, self._names))
        self._credentials = credentials
        self._channels = Channels(credentials.tls_server_name)
        self._secrets: Secrets | None = None
        self._reloaded_at = time.monotonic()
        # Clients that make one call each must not all start with the same name.
        self._turns = itertools.count(secrets.randbits(32))
        # The IP address that calls on named things go to.
        self._home = home
        self._home_lock = threading.Lock()
        # A name has stood for more than one server.
        self._several = several
        _connections.add(self)

    def __reduce__(self) -> tuple[type["Connection"], tuple[Any, ...]]:
        return Connection, (self.address, self._credentials, self._home, self._several)

    def secrets(self) -> Secrets:
        """Reads the files the first time."""
        self._secrets = self._secrets or Secrets(self._credentials)
        return self._secrets

    def close(self) -> None:
        """Closes each channel once no call is using it."""
        self._channels.close()

    def join(self, other: "Connection") -> bool:
        """Takes the home of one with the same address, and says if it could."""
        if other._home is None:
            return True
        self._several |= other._several
        # Two homes of a name that means one server are its old address and its new.
        return self._move_home(None, other._home) == other._home or not self._several

    def count_replicas(self) -> int:
        """How many names are listed, or how many servers the only one stands for now."""
        first, *others = self._names
        return len(self._names) if others else count_servers(self._look_up(first))

    def has_several_replicas(self) -> bool:
        """Whether the address has ever been seen to stand for more than one server."""
        return self.count_replicas() > 1 or self._several

    def take_turn(self) -> Turn:
        first = next(self._turns) % len(self._names)
        return deque(self._names[first:] + self._names[:first])

    def attempt(self, turn: Turn | None, lane: int, timeout: float | None, send: Send) -> None:
        """Raises an `Error` if it fails. A call on named things has no `turn`, and goes home."""
        secrets = self.secrets()
        if time.monotonic() - self._reloaded_at >= 1:
            self._reloaded_at = time.monotonic()
            secrets.reload()
        version = secrets.version
        try:
            return self._route(turn, lane, timeout, send)
        except UnauthenticatedError:
            if secrets.version == version:
                raise
        self._route(turn, lane, timeout, send)

    def _send(self, target: Target, send: Send, timeout: float | None, spent: float = 0) -> None:
        secrets = self.secrets()
        left = timeout and max(timeout - spent, 0)
        with self._channels.use(target, secrets.tls, revive=True) as link:
            try:
                send(link.channel, {"timeout": left, "metadata": secrets.metadata})
            except grpc.RpcError as failure:
                error = translate(failure, self.address, timeout, self._credentials)
                connected = link.state() is _State.READY
                # This channel would go on dialing an address that may be out of date, or giving
                # calls to a server that has frozen.
                late = isinstance(error, DeadlineExceededError) and error.reason != "TOO_FEW"
                if not connected or late or isinstance(error, SilenceError):
                    self._channels.retire(link, isinstance(error, SilenceError))
                if not connected or isinstance(error, UnauthenticatedError):
                    secrets.reload()
            else:
                if link.lenient:
                    self._channels.retire(link)
                return
        # Raised out here so as not to hold on to the gRPC call.
        raise error

    def _route(self, turn: Turn | None, lane: int, timeout: float | None, send: Send) -> None:
        if turn is None:
            return self._send(self._confirmed_home(timeout), send, timeout)
        began = time.monotonic()
        targets = [Target(name, name, lane) for name in turn]
        target = self._first_connected(targets, timeout) if len(targets) > 1 else targets[0]
        # Names that are passed over use up their turns, or the next one would get them all.
        while turn[0] != target.name:
            turn.rotate(-1)
            next(self._turns)
        self._send(target, send, timeout, time.monotonic() - began)

    def _first_connected(self, targets: list[Target], timeout: float | None) -> Target:
        """Or else the first, to fail on. gRPC balances within a name, but can't resolve a list."""
        began, limit = time.monotonic(), min(timeout or CONNECT_SECONDS, CONNECT_SECONDS)
        while True:
            now, failed = time.monotonic(), 0
            for target in targets:
                with self._channels.use(target, self.secrets().tls) as link:
                    state = link.state(connect=True)
                if state is _State.READY:
                    return target
                if state is _State.TRANSIENT_FAILURE:
                    failed += 1
                elif now < min(link.opened_at + _HEAD_START_SECONDS, began + limit / 4):
                    break
            if failed == len(targets) or now >= began + limit:
                return targets[0]
            time.sleep(0.002)

    def _confirmed_home(self, timeout: float | None) -> Target:
        """Pinned to an IP address, as gRPC's pick_first would move on when that replica is down."""
        if len(self._names) > 1:
            raise InvalidArgumentError(
                "stored tensors, accumulators and a server's files live on one replica, but the "
                f"address lists {len(self._names)}; give the address of that one"
            )
        [name], home = self._names, self._home
        if home and self._channels.is_connected(Target(name, home)):
            return Target(name, home)
        # An old address may have passed to another replica.
        found = self._look_up(name)
        if not found:
            raise UnavailableError(f"no server is answering at {name}; the name doesn't resolve")
        if home and home in found:
            return Target(name, home)
        if home and self._several:
            raise UnavailableError(
                f"the replica at {home} holds this client's stored tensors and accumulators, and "
                f"is no longer among those of {name}; for those, give the stable address of one "
                "replica"
            )
        chosen = self._first_to_accept(name, found, timeout) if len(found) > 1 else found[0]
        return Target(name, self._move_home(home, chosen))

    def _first_to_accept(
        self, name: Address, addresses: list[Address], timeout: float | None
    ) -> Address:
        """One at a time, so that clients choose alike whichever is quickest."""
        errors = []
        for address in addresses:
            try:
                self._send(Target(name, address), _check_health, timeout)
                return address
            except Error as error:
                error.in_doubt = False
                errors.append(error)
        raise errors[0]

    def _move_home(self, old: Address | None, new: Address) -> Address:
        """Returns the home, which another thread may have moved first."""
        with self._home_lock:
            if self._home is None or self._home == old:
                self._home = new
            return self._home

    def _look_up(self, name: Address) -> list[Address]:
        found = look_up(name)
        self._several |= count_servers(found) > 1
        return found


def _check_health(channel: grpc.Channel, options: dict[str, Any]) -> None:
    channel.unary_unary("/grpc.health.v1.Health/Check")(b"", **options)


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _renew_locks() -> None:
    """In a forked child, where the threads that may have held them are gone."""
    for connection in _connections:
        connection._home_lock = threading.Lock()
        if connection._secrets:
            connection._secrets.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
