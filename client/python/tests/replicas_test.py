"""Calls to a list of replicas, some of which fail."""

import contextlib
import os
import random
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import grpc
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
from harness import Relay, assert_same, eventually, numbers, own_host


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_restarting_each_replica_under_load_loses_no_call(start_server, stop):
    """TENSORREDUCE_RESTART_ROUNDS=N goes round them N times."""
    restarts = 3 * int(os.environ.get("TENSORREDUCE_RESTART_ROUNDS", "1"))
    listen = f"{own_host()}:0"
    replicas = [start_server("--log-level", "debug", listen=listen) for _ in range(3)]
    client = tr.Client(",".join(replica.address for replica in replicas))
    done, calls = threading.Event(), [0, 0, 0]

    def load(caller):
        small, large = numbers(1000, "int32", caller), numbers(1 << 20, "int32", caller)
        questions = [
            (lambda: client.sum(small), small.sum()),
            (lambda: client.sum(large), large.sum()),
            (lambda: client.cumsum(large), large.cumsum()),
        ]
        while not done.is_set():
            ask, answer = random.choice(questions)
            assert_same(ask(), answer)
            calls[caller] += 1

    def await_service(replica):
        """As a rollout does, and also so that no one call meets several restarts."""
        eventually(lambda: failed() or (replica.served("Reduce") and replica.served("Stream")))
        before = np.array(calls)
        eventually(lambda: failed() or all(calls > before))

    def failed():
        return any(caller.done() for caller in callers)

    with client, ThreadPoolExecutor(3) as pool, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        callers = [pool.submit(load, caller) for caller in range(3)]
        for replica in replicas:
            await_service(replica)
        for turn in range(restarts):
            old = replicas[turn % 3]
            old.process.send_signal(stop)
            assert old.process.wait(120) == (0 if stop == signal.SIGTERM else -stop)
            replicas[turn % 3] = start_server("--log-level", "debug", listen=old.address)
            await_service(replicas[turn % 3])
    for caller in callers:
        caller.result()
    print(f"{sum(calls)} calls over {restarts} restarts")


def test_a_stream_moves_on_after_part_of_its_output(server, relay):
    other = Relay(server)
    relay.on_receive = lambda data: relay.received > 2 << 20
    x = numbers(1 << 20, "int64")
    with contextlib.closing(other), tr.Client(f"{relay.address},{other.address}") as client:
        while relay.received <= 2 << 20:
            assert_same(client.cumsum(x, out=np.empty_like(x)), x.cumsum())


def test_a_silent_replica_is_passed_over(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]},{server.address}"
        with tr.Client(address, retries=0) as client:
            assert [client.sum([n]) for n in range(4)] == [0, 1, 2, 3]


def test_a_replica_that_has_gone_silent_is_passed_over(server, start_server):
    gone = start_server("--max-calls", 101, listen=f"{own_host()}:0")
    client = tr.Client(f"{gone.address},{server.address}", timeout=8)
    eventually(lambda: client.info().limits["max-calls"] == 101)
    channels = client._transport.connection._channels
    [target] = [target for target in channels._current if target.name.host == gone.host]
    gone.kill()
    eventually(lambda: not channels.is_connected(target))
    with socket.create_server((gone.host, gone.port)):
        assert [client.sum([n]) for n in range(4)] == [0, 1, 2, 3]


def test_a_list_refuses_named_things(server, relay):
    client = tr.Client(f"{server.address}, {relay.address}")
    file = client.file("x.bin", "u1", 4)
    for call in [
        lambda: client.put("x", [1]),
        client.stored_tensors,
        lambda: client.accumulator("a").add(1),
        lambda: client.cumsum(file),
        lambda: client.sum([1], prior=file[0]),
        lambda: client.reduce_many(file, ["min", "max"]),
    ]:
        with pytest.raises(tr.InvalidArgumentError, match="live on one replica"):
            call()


@pytest.fixture
def busy_server():
    """Starts a server that turns every call away with this hint."""
    servers = []

    def start(pushback):
        def refuse(request, context):
            arrivals.append(time.monotonic())
            context.set_trailing_metadata([("grpc-retry-pushback-ms", pushback)])
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")

        arrivals = []
        methods = dict.fromkeys(
            ["Reduce", "BatchReduce", "Merge"], grpc.unary_unary_rpc_method_handler(refuse)
        )
        handler = grpc.method_handlers_generic_handler("tensorreduce.v1.ReduceService", methods)
        servers.append(grpc.server(ThreadPoolExecutor(1), [handler]))
        port = servers[-1].add_insecure_port("127.0.0.1:0")
        servers[-1].start()
        return f"127.0.0.1:{port}", arrivals

    yield start
    for server in servers:
        server.stop(None).wait()


@pytest.mark.parametrize(("pushback", "attempts"), [("400", 2), ("-1", 1), ("3600000", 1)])
def test_a_retry_waits_as_long_as_the_server_asks(busy_server, pushback, attempts):
    address, arrivals = busy_server(pushback)
    with pytest.raises(tr.BusyError), tr.Client(address, retries=1, patience=0) as client:
        client.sum([1])
    assert len(arrivals) == attempts
    assert all(np.diff(arrivals) >= 0.4)


def test_a_call_moves_at_once_from_a_busy_replica(busy_server, server):
    address, arrivals = busy_server("100")

    def succeeds():
        with contextlib.suppress(tr.BusyError):
            return client.sum([1]) == 1

    with tr.Client(f"{address},{server.address}", retries=0, patience=0) as client:
        # On a slow machine the other may not be connected at first, and so is nowhere to move to.
        eventually(succeeds)
        arrivals.clear()
        eventually(lambda: client.sum([1]) == 1 and arrivals)


def test_a_dask_task_leaves_a_busy_server(busy_server, server):
    address, arrivals = busy_server("50000")
    total = tensorreduce.dask.Client([address, server.address]).sum(da.arange(100, chunks=10))
    assert total.compute(scheduler="synchronous") == 4950
    assert arrivals


def test_a_dask_task_leaves_a_server_that_misses_the_timeout(server, relay):
    held, released = threading.Event(), threading.Event()
    relay.on_send = lambda data: b"ReduceService" in data and (held.set() or released.wait(240))
    servers = tensorreduce.dask.Client([relay.address, server.address], timeout=2, retries=0)
    while not held.is_set():
        assert servers.sum(da.ones(2, chunks=1)).compute(scheduler="synchronous") == 2
    released.set()
