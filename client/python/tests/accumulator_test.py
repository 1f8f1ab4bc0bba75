import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorreduce as tr
from harness import Relay, assert_same, numbers


@pytest.mark.parametrize("size", [3, 400_000])
def test_a_dict_is_one_contribution(client, name, size):
    models = [
        {"w": numbers((size, 2), seed=i).T, "step": i, "none": np.zeros(0), "b": numbers(2, seed=i)}
        for i in range(2)
    ]
    with client.create_accumulator(name, "mean", axis=()) as mean:
        assert mean.result() is None
        assert mean.add(models[0], weight=3).count == 1
        with pytest.raises(tr.InvalidArgumentError):
            mean.add({**models[1], "w": np.ones(1, "f4")})
        assert mean.add(models[1]).count == 2
        snapshot = mean.read(state=True)
    assert list(snapshot.result) == sorted(models[0])
    for key, result in snapshot.result.items():
        assert_same(result, np.add(3 * models[0][key], models[1][key]) / 4)
        assert_same(client.merge([snapshot.state[key]]), result)


def test_an_id_counts_once(client, name):
    with client.create_accumulator(name, "sum", axis=()) as total:
        first = total.add({"a": 1, "b": 2}, id="x")
        again = total.add({"b": 2, "a": 1}, id="x")
        assert (first.duplicate, again.duplicate, again.count) == (False, True, 1)
        with pytest.raises(tr.AlreadyExistsError):
            total.add({"a": 1, "b": 3}, id="x")
        assert total.result() == {"a": 1, "b": 2}


def test_rounds(client, name):
    with client.create_accumulator(name, "sum") as total:
        receipt = total.add([1, 2])
        closed = total.reset()
        assert (closed.result, closed.count, closed.generation) == (3, 1, receipt.generation)
        assert total.add([1, 2], id=receipt.id, generation=receipt.generation).duplicate
        with pytest.raises(tr.FailedPreconditionError):
            total.add([5], generation=receipt.generation)
        assert total.add([5]).generation == closed.next_generation
        assert total.reset(closed.generation).result == total.read(closed.generation).result == 3
        assert total.result() == 5


def test_a_reset_whose_result_was_lost_gives_that_round_again(client, name, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    with client.create_accumulator(name, "sum") as total:
        total.add(1)
        with monkeypatch.context() as patch:
            patch.setattr("tensorreduce._stream.Reply.result", out_of_memory)
            with pytest.raises(MemoryError):
                total.reset()
        total.add(2)
        with pytest.raises(tr.FailedPreconditionError, match="never delivered"):
            total.reset(result=False)
        assert [total.reset().result for _ in range(3)] == [1, 2, None]


def test_a_reset_interrupted_at_its_very_end_gives_that_round_again(client, name, monkeypatch):
    change = tr.Accumulator._change

    def interrupted(self, call, *rest):
        reply = change(self, call, *rest)
        if not call.request.hold:
            raise KeyboardInterrupt
        return reply

    with client.create_accumulator(name, "sum") as total:
        total.add(1)
        with monkeypatch.context() as patch:
            patch.setattr(tr.Accumulator, "_change", interrupted)
            with pytest.raises(KeyboardInterrupt):
                total.reset()
        total.add(2)
        assert [total.reset().result for _ in range(2)] == [1, 2]


def test_an_id_of_the_last_round_needs_a_generation(client, name):
    with client.create_accumulator(name, "sum") as total:
        total.add(1, id="site")
        closed = total.reset()
        with pytest.raises(tr.FailedPreconditionError, match="`generation`"):
            total.add(1, id="site")
        assert not total.add(1, id="site", generation=closed.next_generation).duplicate


def test_nans_are_refused_unless_allowed(client, name):
    with client.create_accumulator(name, "sum") as total:
        with pytest.raises(tr.InvalidArgumentError, match='key "b"'):
            total.add({"a": 1.0, "b": np.nan})
        with pytest.raises(tr.AlreadyExistsError, match="allow_non_finite=False"):
            client.create_accumulator(name, "sum", exist_ok=True, allow_non_finite=True)
    with client.create_accumulator(name, "sum", allow_non_finite=True) as total:
        total.add(np.inf)
        assert total.result() == np.inf


def test_placed_indices_and_stored_inputs(client, name):
    with client.create_accumulator(name, "argmax") as best, client.put(name, [7, 0, 7]) as stored:
        best.add(stored[1:], placement=tr.Placement([1], [3]))
        best.add({"": stored[:1]}, placement={"": tr.Placement([0], [3])})
        assert best.result() == 0


def test_the_life_of_an_accumulator(client, name):
    options = {"axis": 0, "ddof": 1, "out_dtype": "f4", "pre": "abs"}
    spread = client.create_accumulator(name, "std", ttl=3600, **options)
    assert client.create_accumulator(name, "std", exist_ok=True, **options) == spread
    with pytest.raises(tr.AlreadyExistsError):
        client.create_accumulator(name, "std", **options)
    with pytest.raises(tr.AlreadyExistsError, match="ddof=1"):
        client.create_accumulator(name, "std", exist_ok=True)
    pickle.loads(pickle.dumps(spread)).add([1, -2, 3])
    [listed] = [each for each in client.accumulators() if each.name == name]
    assert (listed.count, listed.result) == (1, None)
    assert listed.reduction == tr.Reduction("std", **options)
    assert listed.expire_time > listed.create_time
    assert client.accumulator(name).result() == 1
    spread.delete()
    with pytest.raises(tr.NotFoundError):
        spread.add([1])


def test_threads_share_a_handle(client, name):
    with client.create_accumulator(name, "sum") as total, ThreadPoolExecutor(8) as pool:
        assert sorted(r.count for r in pool.map(total.add, range(40))) == list(range(1, 41))
        assert total.result() == sum(range(40))


def lose_reply(relay, happened, times=1):
    """Cuts the connection when the server next speaks after `happened()`."""

    def cut(data):
        nonlocal times
        if times and happened():
            times -= 1
            return True
        return False

    relay.on_receive = cut


@pytest.mark.parametrize("size", [3, 1 << 20])
def test_a_lost_reply_counts_once_though_the_round_has_closed(client, relay, relayed, name, size):
    with client.create_accumulator(name, "sum") as total:
        first = total.generation()
        lose_reply(relay, lambda: total.read().count and total.reset())
        receipt = relayed.accumulator(name).add(np.ones(size, "i4"))
        assert (receipt.duplicate, receipt.generation) == (True, first)
        assert (total.read(first).result, total.read().count) == (size, 0)


def test_a_half_sent_contribution_counts_once(client, relay, relayed, name):
    relay.on_send = lambda data: relay.connections == 1 and relay.sent > 2 << 20
    with client.create_accumulator(name, "sum") as total:
        assert not relayed.accumulator(name).add(np.ones(1 << 20, "i4")).duplicate
        assert (total.result(), relay.connections) == (1 << 20, 2)


def test_a_lost_reset_closes_one_round(client, relay, relayed, name):
    with client.create_accumulator(name, "sum") as total:
        first = total.add(4).generation
        lose_reply(relay, lambda: total.generation() != first)
        closed = relayed.accumulator(name).reset()
        assert (closed.result, closed.next_generation) == (4, total.generation())
        assert relay.connections == 2


def test_creating_and_deleting_survive_a_lost_reply(client, relay, relayed, name):
    def exists():
        return name in [each.name for each in client.accumulators()]

    lose_reply(relay, exists)
    total = relayed.create_accumulator(name, "sum")
    lose_reply(relay, lambda: not exists())
    total.delete()
    assert (exists(), relay.connections) == (False, 3)


def test_an_unknown_outcome_says_how_to_repeat_the_call(client, relay, name):
    impatient = tr.Client(relay.address, retries=1, patience=0)
    with client.create_accumulator(name, "sum") as total:
        lose_reply(relay, lambda: total.read().count, times=100)
        with pytest.raises(tr.OutcomeUnknownError) as caught:
            impatient.accumulator(name).add(7)
        error = pickle.loads(pickle.dumps(caught.value))
        assert f"id='{error.id}'" in str(error)
        assert total.add(7, id=error.id, generation=error.generation).duplicate


def test_a_forgotten_generation_leaves_a_lost_attempt_in_doubt(client, relay, relayed, name):
    with client.create_accumulator(name, "sum") as total:
        first = total.generation()

        def close_two_rounds():
            return total.read().count and total.reset() and total.add(1) and total.reset()

        lose_reply(relay, close_two_rounds)
        with pytest.raises(tr.OutcomeUnknownError):
            relayed.accumulator(name).add(7)
        # Released clients tell by this ending that a lost attempt may have counted.
        with pytest.raises(tr.FailedPreconditionError, match=r"\(unknown generation\)\Z"):
            total.add(7, generation=first)


def test_a_contribution_that_never_left_is_not_in_doubt(refusing_address):
    total = tr.Client(refusing_address, retries=1, patience=0).accumulator("total")
    with pytest.raises(tr.UnavailableError):
        total.add(7, generation="any")


def test_a_contribution_outlasts_a_restart(start_server, tmp_path, request):
    flags = ["--state-dir", tmp_path / "state"]
    relay = Relay(start_server(*flags))
    request.addfinalizer(relay.close)
    total = tr.Client(relay.address, retries=0).create_accumulator("total", "sum")
    total.add(1)
    id = uuid.uuid4().hex

    def restart_at_the_request(data):
        if id.encode() not in data:
            return False
        relay.on_send = lambda data: False
        relay.server.kill()
        relay.server = start_server(*flags)
        return True

    relay.on_send = restart_at_the_request
    first = relay.server
    assert total.add(2, id=id).count == 2
    assert (total.result(), first.process.returncode) == (3, -9)
