"""Gives each attempt at a call a channel to a fitting replica, and its credentials."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import grpc

from ._address import parse_addresses
from ._channels import CONNECT_SECONDS, Channels, Link
from ._credentials import Credentials, Secrets
from ._diagnosis import connection_error, translate
from ._errors import (
    BusyError,
    DeadlineExceededError,
    SilenceError,
    UnauthenticatedError,
    UnavailableError,
)
from ._replicas import Replica, Replicas

# Makes an RPC on a channel, with these keywords.
Send: TypeAlias = Callable[[grpc.Channel, dict[str, Any]], None]

# How long a replica has to answer before the next is tried, as in RFC 8305.
_HEAD_START_SECONDS = 0.25
_SHORTEST_SHUN_SECONDS = 0.1


class Connection:
    """Thread-safe. It may be pickled or forked, and then keeps to the same home."""

    def __init__(
        self,
        address: str,
        credentials: Credentials,
        home: Replica | None = None,
        several: bool = False,
    ) -> None:
        self.address = address
        self._credentials = credentials
        self._channels = Channels(credentials.tls_server_name)
        self._secrets: Secrets | None = None
        self._replicas = Replicas(parse_addresses(address), home, several)
        self._tidied_at = time.monotonic()
        _connections.add(self)

    def __reduce__(self) -> tuple[type["Connection"], tuple[Any, ...]]:
        replicas = self._replicas
        return Connection, (self.address, self._credentials, replicas.home, replicas.several)

    def secrets(self) -> Secrets:
        """Reads the files the first time."""
        self._secrets = self._secrets or Secrets(self._credentials)
        return self._secrets

    def close(self) -> None:
        """Closes each channel once no call is using it."""
        self._channels.drop(lambda link: True)

    def join(self, other: "Connection") -> bool:
        """Takes the home of one with the same address, and says if it could."""
        ours, theirs = self._replicas, other._replicas
        if theirs.home is None:
            return True
        ours.several |= theirs.several
        # Two homes of a name that means one server are its old address and its new.
        return ours.settle(theirs.home) or not ours.several

    def attempt(self, send: Send, named: bool, timeout: float | None) -> None:
        """Raises an `Error` if it fails. A call that is `named` goes to the home."""
        secrets = self.secrets()
        version = secrets.version
        try:
            return self._send(self._choose(named, timeout), named, send, timeout)
        except UnauthenticatedError:
            secrets.reload()
            if secrets.version == version:
                raise
        self._send(self._choose(named, timeout), named, send, timeout)

    def has_several_replicas(self) -> bool:
        """Whether a name has stood for more than one server."""
        self._replicas.all(CONNECT_SECONDS)
        return self._replicas.several

    def has_willing_replica(self) -> bool:
        """Whether there are several, and one that is not shunned is connected or can be at once."""
        replicas = self._replicas.all(_HEAD_START_SECONDS)
        willing, _ = self._replicas.in_turn(replicas)
        return len(replicas) > 1 and any(
            self._probe(replica, False, 4 * _HEAD_START_SECONDS) is None for replica in willing
        )

    def _choose(self, named: bool, timeout: float | None) -> Replica:
        patience = min(timeout or CONNECT_SECONDS, CONNECT_SECONDS)
        replicas = self._replicas.all(patience)
        self._tidy(replicas)
        return self._home(replicas, patience) if named else self._any(replicas, patience)

    def _tidy(self, replicas: list[Replica]) -> None:
        """Takes up new credentials, and closes the channels of replicas that have left."""
        if time.monotonic() - self._tidied_at >= 1:
            self._tidied_at = time.monotonic()
            self.secrets().reload()
            self._channels.drop(lambda link: link.replica not in {*replicas, self._replicas.home})

    def _send(self, replica: Replica, named: bool, send: Send, timeout: float | None) -> None:
        secrets = self.secrets()
        with self._channels.use(replica, named, secrets.tls) as link:
            try:
                send(link.channel, {"timeout": timeout, "metadata": secrets.metadata})
            except grpc.RpcError as failure:
                error = translate(failure, self.address, replica, timeout, self._credentials)
                if isinstance(error, BusyError):
                    self._replicas.shun(
                        replica, max(error.retry_after or 0, _SHORTEST_SHUN_SECONDS)
                    )
                elif isinstance(error, DeadlineExceededError) and link.is_connected():
                    self._replicas.shun(replica)
                elif isinstance(
                    error, UnavailableError | UnauthenticatedError | DeadlineExceededError
                ):
                    self._give_up_on(link, isinstance(error, SilenceError))
            else:
                if link.lenient:
                    self._channels.retire(link)
                return self._replicas.forgive(replica)
        # Raised out here so as not to hold on to the gRPC call.
        raise error

    def _give_up_on(self, failed: Link, silent: bool = False) -> None:
        # A new channel connects at once, where this one would back off.
        self._channels.retire(failed, silent)
        self._replicas.shun(failed.replica)
        self._replicas.doubt()
        self.secrets().reload()

    def _probe(self, replica: Replica, named: bool, timeout: float) -> str | None:
        """Why it can't be reached, which is empty if it may yet answer. None if it can be."""
        with self._channels.use(replica, named, self.secrets().tls) as link:
            if link.is_connected():
                return None
            try:
                link.channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=timeout)
            except grpc.RpcError as failure:
                if failure.code().name == "DEADLINE_EXCEEDED":
                    self._replicas.shun(replica)
                    return ""
                if failure.code().name == "UNAVAILABLE":
                    self._give_up_on(link)
                    return failure.details() or "no cause was given"
            return None

    def _race(
        self, replicas: list[Replica], named: bool, patience: float, causes: dict[Replica, str]
    ) -> Replica | None:
        """The first to answer. If that is none, `causes` has grown."""
        deadline = time.monotonic() + patience
        pending, wait = list(replicas), _HEAD_START_SECONDS
        while pending and time.monotonic() < deadline:
            for replica in list(pending):
                cause = self._probe(replica, named, min(wait, patience))
                if cause is None:
                    return replica
                if cause:
                    causes[replica] = cause
                    pending.remove(replica)
            wait = min(2 * wait, deadline - time.monotonic())
        causes |= dict.fromkeys(pending, f"no answer in {patience:g} s")
        return None

    def _any(self, replicas: list[Replica], patience: float) -> Replica:
        if len(replicas) == 1:
            return replicas[0]
        willing, shunned = self._replicas.in_turn(replicas)
        causes: dict[Replica, str] = {}
        if replica := self._race(willing + shunned, False, patience, causes):
            return replica
        raise connection_error(self.address, causes, self._credentials)

    def _home(self, replicas: list[Replica], patience: float) -> Replica:
        home = self._replicas.home
        # A name that means one server may since have said that it is elsewhere.
        if home and (self._replicas.several or home in replicas):
            with self._channels.use(home, True, self.secrets().tls) as link:
                if link.is_connected():
                    return home
        choices = self._replicas.for_named_things(patience)
        causes: dict[Replica, str] = {}
        # One at a time, so that clients choose alike whichever is quickest.
        for replica in choices:
            if len(choices) == 1 or self._race([replica], True, patience, causes):
                return replica if self._replicas.settle(replica) else self._home(replicas, patience)
        # One that is still trying might connect when its address is no longer confirmed.
        self._channels.drop(lambda link: not link.is_connected())
        raise connection_error(self.address, causes, self._credentials)

    def _renew_locks(self) -> None:
        """In a forked child, where the threads that may have held them are gone."""
        old = self._replicas
        self._replicas = Replicas(parse_addresses(self.address), old.home, old.several)
        if self._secrets:
            self._secrets.lock = threading.Lock()


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _before_fork() -> None:
    """A lookup may hold a lock of the C library, which the child would never see released."""
    for connection in list(_connections):
        for resolver in connection._replicas.resolvers:
            resolver.wait(1)


def _in_child() -> None:
    for connection in _connections:
        connection._renew_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
