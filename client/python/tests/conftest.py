import contextlib
import os
import socket
import types
import uuid
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

import tensorreduce as tr  # noqa: E402
from harness import REDUCED, NameServer, Relay, Server  # noqa: E402
from tensorreduce import _address, _channels, _serve  # noqa: E402

_serve.PROGRAM = Path(REDUCED)


@pytest.fixture(scope="session")
def data_root(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def server(tmp_path_factory, data_root):
    """Its small limit on messages sends most large replies through the fallback to a stream."""
    flags = ["--data-root", data_root, "--max-message-bytes", "256KiB"]
    server = Server(tmp_path_factory.mktemp("log"), *flags)
    yield server
    server.close()


@pytest.fixture(scope="session")
def client(server):
    with tr.Client(server.address) as client:
        yield client


@pytest.fixture(scope="session")
def servers(tmp_path_factory, data_root):
    """The best backend's, and the CPU's."""
    with contextlib.ExitStack() as stack:
        clients = {}
        for backend in "auto", "cpu":
            flags = ["--backend", backend, "--data-root", data_root]
            server = Server(tmp_path_factory.mktemp("log"), *flags)
            stack.callback(server.close)
            client = stack.enter_context(tr.Client(server.address))
            clients[client.info().backend] = client
        yield clients


@pytest.fixture(params=["cpu", "cuda"])
def on(request, servers):
    if request.param not in servers and os.environ.get("TENSORREDUCE_REQUIRE_GPU") != "1":
        pytest.skip("there is no GPU")
    return servers[request.param]


@pytest.fixture
def start_server(tmp_path, request):
    def start(*flags, **options):
        server = Server(tmp_path, *flags, **options)
        request.addfinalizer(server.close)
        return server

    return start


@pytest.fixture
def relay(server):
    relay = Relay(server)
    yield relay
    relay.close()


@pytest.fixture
def relayed(relay):
    with tr.Client(relay.address) as client:
        yield client


@pytest.fixture
def refusing_address():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


@pytest.fixture
def name_server(monkeypatch):
    """Takes every lookup, both gRPC's and the client's own."""
    server = NameServer()
    monkeypatch.setattr(_channels, "RESOLVER", f"dns://127.0.0.1:{server.port}/")
    sockets = types.SimpleNamespace(**vars(socket) | {"getaddrinfo": server.getaddrinfo})
    monkeypatch.setattr(_address, "socket", sockets)
    yield server
    server.close()


@pytest.fixture
def name():
    return uuid.uuid4().hex
