"""The addresses that a caller gives, and the IP addresses behind them."""

import ipaddress
import os
import re
import socket
from typing import NamedTuple

_ADDRESS = re.compile(r"(?:([\w.-]+)|\[([\w:.%]+)\]):(\d{1,5})", re.ASCII)


class Address(NamedTuple):
    # A name or an IP address, without brackets. With port 0, the path of a Unix socket.
    host: str
    port: int

    def __str__(self) -> str:
        if self.is_unix:
            return f"unix:{self.host}"
        return f"[{self.host}]:{self.port}" if self.is_ipv6 else f"{self.host}:{self.port}"

    @property
    def is_unix(self) -> bool:
        return self.port == 0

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
        return self.ip.is_loopback if self.ip else self.is_unix or self.host.lower() == "localhost"


def parse_addresses(text: str) -> list[Address]:
    """One HOST:PORT or unix:PATH or more, with commas between. Repeats are dropped."""
    addresses = []
    for one in map(str.strip, text.split(",")):
        if one.startswith("unix:"):
            addresses.append(_unix_socket(one.removeprefix("unix:")))
        elif (match := _ADDRESS.fullmatch(one)) and 0 < int(match[3]) < 65536:
            addresses.append(Address(match[1] or match[2], int(match[3])))
        else:
            raise ValueError(
                f"the address is {text!r}; it must be HOST:PORT, such as 127.0.0.1:50051, "
                "or unix:PATH, or several with commas between"
            )
    return list(dict.fromkeys(addresses))


def _unix_socket(given: str) -> Address:
    # The program may change its directory before it connects. gRPC's spelling is unix:///PATH.
    path = "/" + (given if given.startswith("/") else os.path.join(os.getcwd(), given)).lstrip("/")
    if not given or "\0" in path or len(os.fsencode(path)) > 107:
        raise ValueError(f"the socket is {given!r}; its whole path must have 1 to 107 bytes")
    return Address(path, 0)


def look_up(name: Address) -> list[Address]:
    """Its IP addresses, in an order that all clients agree on. Empty if the lookup fails."""
    if name.ip or name.is_unix:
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
