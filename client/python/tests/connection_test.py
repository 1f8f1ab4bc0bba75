"""Errors, retries, threads and processes."""

import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorreduce as tr
from harness import python
from tensorreduce import _layout, _transport


@pytest.mark.parametrize(
    "address", ["", "host", ":1", "host:0", "host:65536", "http://host:1", "a:1,", "a:1,b"]
)
def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(ValueError, match="HOST:PORT"):
        tr.Client(address)


@pytest.mark.parametrize("size", [1, 1 << 20])
def test_an_absent_server_is_named(refusing_address, size):
    with pytest.raises(ConnectionError, match=f"{refusing_address}.*reduced --listen") as caught:
        tr.Client(refusing_address, retries=0).sum(np.ones(size))
    assert isinstance(caught.value, tr.UnavailableError)


@pytest.mark.parametrize("size", [1, 1 << 20])
def test_a_refusal_keeps_its_code_and_is_not_retried(relay, relayed, size):
    with pytest.raises(tr.InvalidArgumentError, match="bitand") as caught:
        relayed.bitand(np.ones(size))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, str(error), error.in_doubt) == (
        "INVALID_ARGUMENT",
        str(caught.value),
        False,
    )


def test_a_limit_names_its_flag(client):
    limit = client.info().limits["max-elements"]
    with pytest.raises(tr.ResourceExhaustedError, match="--max-elements") as caught:
        client.sum(np.broadcast_to(1, limit + 1))
    task = tr.Task(np.broadcast_to(1, limit + 1), tr.Reduction("sum"))
    [in_a_batch] = client.run_all([task], return_errors=True)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)), in_a_batch:
        assert (error.reason, error.metadata) == ("OVER_LIMIT", {"limit": "max-elements"})


def test_the_refusal_of_a_large_message_keeps_its_ending(client, monkeypatch):
    """Released clients tell by it that they must send the call again as a stream."""
    monkeypatch.setattr(_transport, "_needs_stream", lambda error: False)
    for kind, x in ("request", np.ones(40_000)), ("reply", np.ones(40_000, "i1")):
        ending = rf"the {kind} .*\(--max-message-bytes\)\Z"
        with pytest.raises(tr.ResourceExhaustedError, match=ending):
            client.cumsum(x)


def test_grpc_is_loaded_only_for_a_client():
    script = "import sys, tensorreduce; print('grpc' in sys.modules)"
    assert python("-c", script) == "False\n"


@pytest.mark.parametrize("size", [1_000, 1 << 20])
def test_a_lost_call_is_repeated(relay, relayed, size):
    relay.on_send = lambda data: relay.connections < 3 and len(data) > 4_000
    assert relayed.cumsum(np.ones(size))[-1] == size
    assert relay.connections == 3


def test_retries_run_out(relay):
    relay.on_send = lambda data: b"ReduceService" in data
    with pytest.raises(tr.UnavailableError):
        tr.Client(relay.address, retries=2).sum([1])
    assert relay.connections == 3


def test_a_busy_server_is_waited_for(start_server, monkeypatch):
    address = start_server("--max-calls", 1).address
    admitted, released = threading.Event(), threading.Event()

    def slow_pieces(buffer):
        # More than the connection can hold, so the server must have taken the call.
        yield from [memoryview(bytes(1 << 20))] * 127
        admitted.set()
        released.wait(240)
        yield memoryview(bytes(1 << 20))

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(_layout.Buffer, "pieces", slow_pieces)
        hog = pool.submit(tr.Client(address, connections=1).any, np.zeros(128 << 20, bool))
        assert admitted.wait(240)
        patch.undo()
        try:
            with pytest.raises(tr.BusyError, match="--max-calls"):
                tr.Client(address, retries=0, patience=0).accumulator("a").add(1, generation="g")
            patch.setattr(_transport, "pause", lambda *_: (released.set(), hog.result()))
            assert tr.Client(address, retries=0).sum([1]) == 1
            assert released.is_set()
        finally:
            released.set()


def test_a_silent_server_times_out(relay):
    released = threading.Event()
    relay.on_receive = lambda data: released.wait(60)
    with pytest.raises(TimeoutError, match=r"in 0\.1 s"):
        tr.Client(relay.address, timeout=0.1).sum([1])
    released.set()


def test_threads_share_one_connection(relay, relayed):
    sizes = [1 << bits for bits in range(20)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(relayed.sum, map(np.ones, sizes))) == sizes
    assert relay.connections == 1


def test_a_closed_client_connects_again(relay, relayed):
    with relayed:
        assert relayed.sum([1]) == 1
    assert (relayed.sum([2]), relay.connections) == (2, 2)


def test_no_proxy_is_used(server, relay):
    proxies = dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], f"http://{relay.address}")
    script = f"import tensorreduce; print(tensorreduce.Client('{server.address}').sum([1, 2]))"
    assert python("-c", script, env={**os.environ, **proxies, "no_proxy": ""}) == "3\n"
    assert relay.connections == 0


FAMILY = """
import multiprocessing, sys
import numpy as np
import tensorreduce

client = tensorreduce.Client(sys.argv[1])

def work(size):
    return client.sum(np.ones(size))

if __name__ == "__main__":
    sizes = [1, 1 << 20]
    for close in False, True:
        assert list(map(work, sizes)) == sizes
        try:
            client.bitand(np.ones(1 << 20))
        except tensorreduce.Error as error:
            kept = error
        if close:
            client.close()
        with multiprocessing.get_context(sys.argv[2]).Pool(1) as pool:
            assert pool.map_async(work, sizes).get(60) == sizes
            assert pool.apply_async(client.max, [[1, 2]]).get(60) == 2
    print(work(5))
"""


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_used_client_serves_both_parent_and_child(server, tmp_path, method):
    (tmp_path / "family.py").write_text(FAMILY)
    assert python(tmp_path / "family.py", server.address, method) == "5.0\n"
