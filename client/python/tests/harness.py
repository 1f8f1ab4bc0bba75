"""A real server, and a relay that counts and breaks the connections to it."""

import contextlib
import os
import random
import re
import socket
import struct
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import numpy as np

ROOT = Path.cwd()
REDUCED = os.environ.get("REDUCED", ROOT / "server/reduced")
# Where the docs' examples look for their servers.
DOCUMENTED_ADDRESS = re.compile(r"(?:127\.0\.0\.1|localhost):(5005\d)")


class Server:
    def __init__(self, folder, *flags, listen="127.0.0.1:0"):
        own = folder / f"reduced-{uuid.uuid4().hex}"
        self._log = log = own.with_suffix(".log")
        # Accumulators go there unless the flags say otherwise, and never to the user's folder.
        environment = os.environ | {"XDG_STATE_HOME": str(own)}
        command = [REDUCED, "--listen", listen, "--threads", "2", *map(str, flags)]
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stderr=file, env=environment)
        self._holder = socket.socket()
        deadline = time.monotonic() + 120
        while not (found := re.search(r"listening on ([\d.]+):(\d+)\D", log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"the server didn't start:\n{log.read_text()}")
            time.sleep(0.01)
        self.host, self.port = found[1], int(found[2])
        self.address = f"{self.host}:{self.port}"

    def served(self, method):
        """With `--log-level debug`: whether such a call has succeeded."""
        return bool(re.search(rf"\b{method} from .* s: OK", self._log.read_text()))

    def kill(self):
        self.process.kill()
        self.process.wait()
        # So that retries reach no stranger.
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        with contextlib.suppress(OSError):
            self._holder.bind((self.host, self.port))

    def close(self):
        self.kill()
        self._holder.close()


class Relay:
    """Forwards to `server`. A hook sees each piece first, and returns True to cut the line."""

    def __init__(self, server):
        self.server = server
        self.sent = self.received = self.connections = 0
        self.on_send = self.on_receive = lambda data: False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        while True:
            try:
                near, _ = self._listener.accept()
            except OSError:
                return
            self.connections += 1
            threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near):
        target = ("127.0.0.1", self.server.port)
        with near, contextlib.suppress(OSError), socket.create_connection(target) as far:
            back = threading.Thread(target=self._pump, args=(far, near, False), daemon=True)
            back.start()
            self._pump(near, far, True)
            back.join()

    def _pump(self, source, sink, sending):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                if sending:
                    self.sent += len(data)
                else:
                    self.received += len(data)
                if (self.on_send if sending else self.on_receive)(data):
                    break
                sink.sendall(data)
        for end in source, sink:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class NameServer:
    """Answers DNS queries for any name with the IPv4 addresses in `hosts`."""

    def __init__(self):
        self.hosts = []
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._socket.sendto(b"", ("127.0.0.1", self.port))
        self._thread.join()
        self._socket.close()

    def getaddrinfo(self, host, port, **options):
        if not self.hosts:
            raise socket.gaierror(socket.EAI_NONAME, "no such name")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 0)) for host in self.hosts]

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            query, peer = received
            question = query[12 : query.index(0, 12) + 5]
            hosts = self.hosts if question[-4:-2] == b"\0\1" else []
            header = struct.pack("!2s5H", query, 0x8180, 1, len(hosts), 0, 0)
            records = [
                struct.pack("!3HIH4s", 0xC00C, 1, 1, 0, 4, socket.inet_aton(host)) for host in hosts
            ]
            self._socket.sendto(b"".join([header, question, *records]), peer)


def own_host():
    """A loopback address on which nothing takes a server's port while it is down."""
    return f"127.{random.randrange(1, 250)}.{random.randrange(250)}.1"


def tls_flags(folder, mutual=False):
    flags = ["--tls-cert", folder / "server.pem", "--tls-key", folder / "server.key"]
    return [*flags, "--tls-client-ca", folder / "ca.pem"] if mutual else flags


def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def numbers(shape, dtype="float32", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    low = -8 if np.dtype(dtype).kind not in "bu" else 0
    high = 2 if np.dtype(dtype).kind == "b" else 9
    return np.random.default_rng(seed).integers(low, high, shape, np.int8).astype(dtype)


def scrambled(rng, x):
    """The same elements, with their dims in any order and direction in memory."""
    order, flips = rng.permutation(x.ndim), np.flatnonzero(rng.random(x.ndim) < 0.3)
    stored = np.ascontiguousarray(np.flip(x, flips).transpose(order))
    return np.flip(stored.transpose(np.argsort(order)), flips)


def assert_same(actual, expected, rtol=0.0):
    """In type, dtype, shape and value."""
    assert type(actual) is type(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if rtol and actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol)
    elif actual.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_array_equal(actual.astype("f8"), expected.astype("f8"))


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)
