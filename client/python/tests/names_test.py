"""Calls to a name whose addresses change."""

import pickle

import dask.array as da
import pytest
import tensorreduce as tr
import tensorreduce.dask
from harness import eventually, own_host
from tensorreduce import _channels


class Name:
    """Three servers on one port, and a name for some of them. `--max-calls` tells them apart."""

    def __init__(self, start_server, name_server):
        self._start_server, self._name_server = start_server, name_server
        self._prefix = own_host().removesuffix("1")
        self.servers, self.port = {}, 0
        for index in 1, 2, 3:
            self.start(index)
        self.address = f"reduced.test:{self.port}"

    def start(self, index):
        listen = f"{self._prefix}{index}:{self.port}"
        self.servers[index] = self._start_server("--max-calls", 100 + index, listen=listen)
        self.port = self.servers[index].port

    def publish(self, *indices):
        self._name_server.hosts = [f"{self._prefix}{index}" for index in indices]

    def holders(self):
        """Those that have a stored tensor."""
        alive = {i: one for i, one in self.servers.items() if one.process.poll() is None}
        return [i for i, server in alive.items() if tr.Client(server.address).stored_tensors()]


@pytest.fixture
def dns(start_server, name_server):
    return Name(start_server, name_server)


def who(client):
    return client.info().limits["max-calls"] - 100


def test_stateless_calls_follow_the_addresses_of_a_name(dns):
    dns.publish(1, 2)
    client = tr.Client(dns.address)
    eventually(lambda: {who(client), who(client)} == {1, 2})
    dns.publish(2, 3)
    dns.servers[1].kill()
    eventually(lambda: {who(client), who(client)} == {2, 3})
    dns.publish()
    assert {who(client) for _ in range(4)} == {2, 3}


def test_an_added_replica_is_found_and_a_failed_lookup_changes_nothing(dns, monkeypatch):
    dns.publish(1)
    client = tr.Client(dns.address, retries=0)
    assert who(client) == 1
    dns.publish()
    monkeypatch.setattr(_channels, "RENEWAL_SECONDS", 0)
    assert {who(client) for _ in range(200)} == {1}
    dns.publish(1, 2)
    monkeypatch.setattr(_channels, "RENEWAL_SECONDS", 0.2)
    eventually(lambda: who(client) == 2)


def test_a_name_whose_server_has_come_back_is_called_at_once(dns):
    dns.publish(1)
    client = tr.Client(dns.address, retries=0)
    assert who(client) == 1
    dns.servers[1].kill()
    dns.start(1)
    assert who(client) == 1


def test_a_name_that_does_not_resolve_leaves_no_doubt(dns):
    with pytest.raises(tr.UnavailableError, match="no server is answering") as caught:
        tr.Client(dns.address, retries=0).sum([1])
    assert not caught.value.in_doubt


def test_dask_tasks_pass_over_a_dead_address_of_a_name(dns):
    dns.publish(1, 2, 3)
    dns.servers[1].kill()
    total = tensorreduce.dask.Client(dns.address, retries=0).sum(da.arange(100, chunks=10))
    assert total.compute() == 4950


def test_named_things_keep_to_their_replica(dns):
    dns.publish(3, 2)
    client = tr.Client(dns.address, retries=1)
    stored = client.put("x", [1, 2])
    assert dns.holders() == [2]

    # A new client would now choose the first.
    dns.publish(1, 2, 3)
    copy, other = pickle.loads(pickle.dumps(stored)), tr.Client(dns.address)
    assert [client.sum(stored), copy.read().sum(), other.sum(stored)] == [3, 3, 3]
    stranger = tr.Client(dns.address)
    assert stranger.stored_tensors() == []
    with pytest.raises(ValueError, match="another replica"):
        stranger.sum(stored)

    dns.servers[2].kill()
    with pytest.raises(tr.UnavailableError, match="no server is answering"):
        client.put("y", [1])
    dns.publish(1, 3)
    with pytest.raises(tr.UnavailableError, match="stable address"):
        client.put("y", [1])
    assert dns.holders() == []


def test_callers_cannot_each_make_their_own_accumulator_on_another_replica(dns):
    dns.publish(1, 2)
    with pytest.raises(tr.InvalidArgumentError, match=r"several replicas.*address of one"):
        tr.Client(dns.address).create_accumulator("total", "sum", exist_ok=True)
    dns.publish(1)
    assert tr.Client(dns.address).create_accumulator("total", "sum", exist_ok=True).add(1).count


def test_named_things_follow_one_server_to_its_new_address(dns):
    dns.publish(1)
    client = tr.Client(dns.address)
    client.put("x", [1])
    dns.servers[1].kill()
    dns.publish(2)
    client.put("x", [1])
    assert dns.holders() == [2]


def test_named_things_go_to_the_lowest_address_that_accepts(dns):
    dns.publish(3, 2, 1)
    dns.servers[1].kill()
    tr.Client(dns.address, retries=0).put("x", [1])
    assert dns.holders() == [2]


def test_named_things_connect_only_to_what_the_name_confirms(dns):
    client = tr.Client(dns.address, retries=1)
    with pytest.raises(tr.UnavailableError, match="doesn't resolve"):
        client.put("x", [1])
    dns.publish(1)
    client.put("x", [1])
    dns.publish()
    assert len(client.stored_tensors()) == 1, "a connection that is open needs no name"

    # Another replica is given the address.
    dns.servers[1].kill()
    dns.start(1)
    with pytest.raises(tr.UnavailableError, match="doesn't resolve"):
        client.put("x", [1])
    dns.publish(2)
    client.put("x", [1])
    assert dns.holders() == [2]


def test_a_handle_made_before_replicas_were_added_keeps_its_own(dns):
    dns.publish(2)
    stored = tr.Client(dns.address).put("x", [1, 2])
    dns.publish(1, 2, 3)
    assert tr.Client(dns.address).sum(stored) == 3


def test_localhost_serves_every_kind_of_call(server, name):
    with tr.Client(f"localhost:{server.port}") as client, client.put(name, [1, 2]) as stored:
        assert [client.sum(stored), client.sum([3]), client.sum([3])] == [3, 3, 3]
