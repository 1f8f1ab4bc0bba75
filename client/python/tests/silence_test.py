"""A server that freezes is noticed, and one that is only slow is not given up."""

import os
import signal
import socket
import threading
import time

import numpy as np
import pytest
import tensorreduce as tr
from tensorreduce import _channels


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(_channels, "PING_SECONDS", 1)
    monkeypatch.setattr(_channels, "ANSWER_SECONDS", 1)


def test_a_stopped_server_fails_a_call_within_a_minute(start_server):
    """With the default settings, both while a call waits and while one uploads."""
    server = start_server()
    calls = [(tr.Client(server.address), np.ones(size)) for size in (1, 1 << 24)]
    assert [client.sum([1]) for client, _ in calls] == [1, 1]
    errors = []

    def call(client, a):
        try:
            client.sum(a)
        except tr.UnavailableError as error:
            errors.append(error)

    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    threads = [threading.Thread(target=call, args=each, daemon=True) for each in calls]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + 60
    for thread in threads:
        thread.join(deadline - time.monotonic())
    assert [error.in_doubt for error in errors] == [True, True]


def test_pings_go_on_through_a_call_that_sends_nothing(hasty):
    """To a server that takes the call, answers four pings and then falls silent."""
    settings, ping, ack = 4, 6, 1
    pings = []

    def serve(listener):
        with listener.accept()[0] as peer, peer.makefile("rb") as frames:
            frames.read(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
            peer.sendall(bytes([0, 0, 0, settings, 0, 0, 0, 0, 0]))
            while header := frames.read(9):
                body, kind = frames.read(int.from_bytes(header[:3])), header[3]
                if kind == settings and header[4] != ack:
                    peer.sendall(bytes([0, 0, 0, settings, ack, 0, 0, 0, 0]))
                elif kind == ping:
                    pings.append(body)
                    if len(pings) <= 4:
                        peer.sendall(bytes([0, 0, 8, ping, ack, 0, 0, 0, 0]) + body)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        client = tr.Client(f"127.0.0.1:{listener.getsockname()[1]}", retries=0, timeout=45)
        with pytest.raises(tr.UnavailableError, match="has stopped answering"):
            client.sum([1])
    assert len(pings) == 5


def test_an_upload_that_holds_up_its_pings_gets_through(relay, hasty):
    """The relay buffers megabytes, as tunnels do, and stalls once on each connection."""
    stalled = set()

    def stall(data):
        if len(data) > 10_000 and threading.current_thread() not in stalled:
            stalled.add(threading.current_thread())
            time.sleep(4)

    relay.on_send = stall
    client = tr.Client(relay.address)
    assert client.sum(np.ones(1 << 18)) == 1 << 18
    assert relay.connections == 2
    relay.on_send = lambda data: False
    assert client.sum([1]) == 1
    assert relay.connections == 3, "the next call is on a connection with the usual pings"
