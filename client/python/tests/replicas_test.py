"""Calls to a list of replicas, some of which fail."""

import collections
import contextlib
import os
import queue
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
from tensorreduce import _connection, _contract as pb, _spread, _transport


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


def test_a_silent_replica_does_not_use_up_the_timeout(server, monkeypatch):
    monkeypatch.setattr(_connection, "_HEAD_START_SECONDS", 1000)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]},{server.address}"
        with tr.Client(address, timeout=2, retries=0) as client:
            assert [client.sum([n]) for n in range(2)] == [0, 1]


def test_the_wait_for_a_connection_counts_towards_the_timeout():
    given = []
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        with tr.Client(",".join(f"127.0.0.1:{one.getsockname()[1]}" for one in (a, b))) as client:
            connection = client._transport.connection
            connection.attempt(
                connection.take_turn(), 0, 0.1, lambda _, options: given.append(options["timeout"])
            )
        with pytest.raises(tr.DeadlineExceededError, match=r"in 0\.1 s"):
            tr.Client(connection.address, timeout=0.1).sum([1])
    assert given == [0]


def test_the_living_share_the_turns_of_a_dead_replica(server, start_server, refusing_address):
    other = start_server("--max-calls", 101)
    with tr.Client(f"{refusing_address},{server.address},{other.address}") as client:

        def shares(calls):
            return collections.Counter(client.info().limits["max-calls"] for _ in range(calls))

        eventually(lambda: len(shares(3)) == 2)
        assert list(shares(30).values()) == [15, 15]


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

    def start(pushback, listen="127.0.0.1:0"):
        def refuse(request, context):
            arrivals.append(time.monotonic())
            context.set_trailing_metadata([("grpc-retry-pushback-ms", pushback)])
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")

        arrivals = []
        methods = dict.fromkeys(
            ["Reduce", "BatchReduce", "Merge"], grpc.unary_unary_rpc_method_handler(refuse)
        )
        methods["Stream"] = grpc.stream_stream_rpc_method_handler(refuse)
        handler = grpc.method_handlers_generic_handler("tensorreduce.v1.ReduceService", methods)
        servers.append(grpc.server(ThreadPoolExecutor(1), [handler]))
        port = servers[-1].add_insecure_port(listen)
        servers[-1].start()
        return f"{listen.partition(':')[0]}:{port}", arrivals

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


def _succeeds(client):
    with contextlib.suppress(tr.UnavailableError):
        return client.sum([1]) == 1


def test_a_call_moves_at_once_from_a_busy_replica(
    busy_server, server, start_server, refusing_address
):
    address, arrivals = busy_server("100")
    # The dead ones before it must not lead a move back to it.
    dead = [start_server(listen=f"{own_host()}:0") for _ in range(2)]
    for one in dead:
        one.kill()
    names = ",".join([refusing_address, *(one.address for one in dead), address, server.address])
    with tr.Client(names, retries=0, patience=0) as client:
        # On a slow machine the other may not be connected at first, and so is nowhere to move to.
        eventually(lambda: _succeeds(client) and arrivals)
        arrivals.clear()
        assert [client.sum([n]) for n in range(10)] == list(range(10))
        assert arrivals


@pytest.fixture
def drain(start_server):
    """Starts a server and stops it, with an upload that keeps it draining."""
    messages = queue.Queue()
    tensor = pb.Tensor(dtype="DATA_TYPE_INT8", shape=[1], streamed_bytes=1)
    header = pb.StreamHeader(reduce={"input": tensor, "reduction": tr.Reduction("sum").to_wire()})
    messages.put(pb.StreamRequest(header=header).SerializeToString())

    def start(listen):
        server = start_server("--drain-timeout", 240, listen=listen)
        channel = stack.enter_context(grpc.insecure_channel(server.address))
        upload = channel.stream_stream(_transport._path("Stream"))(iter(messages.get, None))
        stack.callback(upload.cancel)
        with tr.Client(server.address) as client:
            # An info call counts itself, and for a moment the one before it.
            eventually(lambda: all(client.info().usage["max-calls"] >= 2 for _ in range(10)))
        server.process.terminate()

    with contextlib.ExitStack() as stack:
        stack.callback(messages.put, None)
        yield start


@pytest.mark.parametrize("state", ["busy", "draining"])
def test_a_move_within_a_name_may_come_back_to_the_replica_that_refused(
    busy_server, drain, start_server, name_server, monkeypatch, state
):
    good = start_server(listen=f"{own_host()}:0")
    name_server.hosts = [good.host, good.host[:-1] + "2"]
    listen = f"{name_server.hosts[1]}:{good.port}"
    busy_server("100", listen) if state == "busy" else drain(listen)
    unary, refusals = _transport._unary, []

    def share_turns(call, reply, channel, options):
        try:
            unary(call, reply, channel, options)
        except grpc.RpcError:
            refusals.append(call)
            # As another thread would, this takes the good replica's turn.
            if len(refusals) < 10:
                unary(call, reply, channel, options)
            raise

    with tr.Client(f"reduced.test:{good.port}", retries=0, patience=0) as client:
        eventually(lambda: _succeeds(client))
        monkeypatch.setattr(_transport, "_unary", share_turns)
        eventually(lambda: client.sum([1]) == 1 and refusals)
    assert len(refusals) == 10


@pytest.mark.parametrize(("size", "attempts"), [(1, 17), (1 << 20, 4)])
def test_a_name_whose_replicas_are_all_busy_gets_a_large_input_less_often(
    busy_server, name_server, size, attempts
):
    host = own_host()
    name_server.hosts = [host, host[:-1] + "2"]
    address, first = busy_server("100", f"{host}:0")
    _, second = busy_server("100", address.replace(*name_server.hosts))
    client = tr.Client(address.replace(host, "reduced.test"), retries=0, patience=0)
    with pytest.raises(tr.BusyError), client:
        client.sum(np.ones(size))
    assert len(first + second) == attempts


@pytest.mark.parametrize("pushback", ["-1", "100"])
def test_a_spread_call_that_is_turned_away_does_not_start_again(busy_server, monkeypatch, pushback):
    monkeypatch.setattr(_spread, "MIN_PART_BYTES", 4096)
    address, arrivals = busy_server(pushback)
    with pytest.raises(tr.BusyError), tr.Client(address, retries=0, patience=0) as client:
        client.sum(np.ones(1 << 16))
    assert 1 <= len(arrivals) <= 4


def test_parts_that_were_kept_out_give_the_same_bits_and_share_one_patience(server, monkeypatch):
    monkeypatch.setattr(_spread, "MIN_PART_BYTES", 4096)
    x = np.random.default_rng(0).standard_normal(1 << 16)
    attempt, lanes, refusals = _transport.Transport._attempt, [], {}

    def admit(transport, call, *rest):
        lanes.append(call.lane)
        if refusals.get(call.lane):
            refusals[call.lane] -= 1
            busy = tr.BusyError("busy")
            busy.retry_after = 0
            raise busy
        return attempt(transport, call, *rest)

    with tr.Client(server.address, retries=0, patience=0) as client:
        expected = client.var(x)
        monkeypatch.setattr(_transport.Transport, "_attempt", admit)
        refusals.update({1: 1, 3: 1})
        assert_same(client.var(x), expected)
    # The two parts again, and the merge.
    assert lanes[4:] == [1, 3, 0]

    # One pause uses up the patience, so that the part's second round has a single attempt.
    monkeypatch.setattr(_transport, "pause", lambda *_: time.sleep(0.5))
    refusals[1] = 3
    with pytest.raises(tr.BusyError), tr.Client(server.address, retries=0, patience=0.5) as client:
        client.var(x)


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
