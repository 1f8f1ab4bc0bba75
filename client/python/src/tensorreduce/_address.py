"""The addresses that a caller gives, and the IP addresses behind them."""

import ipaddress
import re
import socket
from typing import NamedTuple

_ADDRESS = re.compile(r"(?:([\w.-]+)|\[([\w:.%]+)\]):(\d{1,5})", re.ASCII)


class Address(NamedTuple):
    # A name or an IP address, without brackets.
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if self.is_ipv6 else f"{self.host}:{self.port}"

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.host

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host)
        except ValueError:
            return None

    @property
    def is_loopback(self) -> bool:
        """By its text alone: a name other than localhost could come to mean anything."""
        return self.ip.is_loopback if self.ip else self.host.lower() == "localhost"


def parse_addresses(text: str) -> list[Address]:
    """One HOST:PORT or more, with commas between. Repeats are dropped."""
    addresses = []
    for one in text.split(","):
        match = _ADDRESS.fullmatch(one.strip())
        if not match or not 0 < int(match[3]) < 65536:
            raise ValueError(
                f"the address is {text!r}; it must be HOST:PORT, such as 127.0.0.1:50051, "
                "or several with commas between"
            )
        addresses.append(Address(match[1] or match[2], int(match[3])))
    return list(dict.fromkeys(addresses))


def look_up(name: Address) -> list[Address]:
    """Its IP addresses, in an order that all clients agree on. Empty if the lookup fails."""
    if name.ip:
        return [name]
    try:
        entries = socket.getaddrinfo(name.host, None, type=socket.SOCK_STREAM)
        hosts = {socket.getnameinfo(entry[4][:4], socket.NI_NUMERICHOST)[0] for entry in entries}
    except (OSError, UnicodeError):
        return []
    return sorted((Address(host, name.port) for host in hosts), key=lambda a: (a.is_ipv6, a))


def count_servers(addresses: list[Address]) -> int:
    """How many a name's addresses stand for. One server may have one of each family."""
    ipv6 = sum(address.is_ipv6 for address in addresses)
    return max(ipv6, len(addresses) - ipv6)
