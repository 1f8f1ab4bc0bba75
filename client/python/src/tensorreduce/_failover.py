"""Runs a stateless call on whichever of several servers answers."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ._client import Client
from ._errors import DeadlineExceededError, UnavailableError
from ._transport import pause

T = TypeVar("T")

# For this long after it fails, a server is tried last.
_AVOID_SECONDS = 30
_avoid_until: dict[str, float] = {}


@functools.cache
def _client(address: str, timeout: float | None) -> Client:
    """One for the process, however many tasks it is sent."""
    return Client(address, timeout=timeout, retries=0)


@dataclass(frozen=True)
class Servers:
    addresses: tuple[str, ...]
    timeout: float | None
    # How often the whole list is tried again.
    retries: int

    def __post_init__(self) -> None:
        if not self.addresses:
            raise ValueError("servers is empty; give at least one HOST:PORT")
        for address in self.addresses:
            Client(address, timeout=self.timeout, retries=self.retries)

    def call(self, turn: int, function: Callable[[Client], T]) -> T:
        """Consecutive turns prefer consecutive servers. Only a server's absence moves on."""
        failures: dict[str, str] = {}
        for attempt in range(self.retries + 1):
            if attempt:
                pause(attempt)
            for address in self._in_order(turn):
                try:
                    return function(_client(address, self.timeout))
                except (UnavailableError, DeadlineExceededError) as error:
                    _avoid_until[address] = time.monotonic() + _AVOID_SECONDS
                    failures[address] = str(error)
        raise UnavailableError("every server failed:\n" + "\n".join(failures.values()))

    def _in_order(self, turn: int) -> list[str]:
        now = time.monotonic()
        well = [address for address in self.addresses if _avoid_until.get(address, now) <= now]
        avoided = [address for address in self.addresses if address not in well]
        first = turn % max(len(well), 1)
        return well[first:] + well[:first] + avoided
