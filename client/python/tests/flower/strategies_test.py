"""Our strategies beside Flower's own, on a grid whose sites are functions."""

import logging
import weakref

import numpy as np
import pytest
from flwr.app import Array, ArrayRecord, Error, Message, MetricRecord, RecordDict
from flwr.serverapp import strategy
from flwr.supercore.task_identity import TaskIdentity
from tensorreduce import flower

STRATEGIES = [("FedAvg", {}), ("FedMedian", {}), ("FedTrimmedAvg", {"beta": 0.25})]
MODEL = {"w": np.zeros((3, 2), "f4"), "steps": np.array(375272)}


@pytest.fixture(autouse=True)
def identity():
    TaskIdentity.task_id = TaskIdentity.run_id = TaskIdentity.node_id = 1


def record(arrays):
    return ArrayRecord({key: Array(np.asarray(value)) for key, value in arrays.items()})


def content(arrays, weight=1, **metrics):
    numbers = MetricRecord({"num-examples": weight, "loss": 1.0, **metrics})
    return RecordDict({"arrays": record(arrays), "metrics": numbers})


def honest(seed):
    w = np.random.default_rng(seed).standard_normal((2, 3)).astype("f4").T
    return lambda: content({**MODEL, "w": w}, weight=seed + 1, loss=float(seed))


class Grid:
    """Each site gives its reply's content, or None for no reply."""

    def __init__(self, sites):
        self.sites, self.sent, self.most_held, self.replies = sites, {}, 0, []

    def get_node_ids(self):
        return range(2, 2 + len(self.sites))

    def push_messages(self, messages):
        self.sent = {str(m.metadata.dst_node_id): m for m in messages}
        return sorted(self.sent)

    def pull_messages(self, ids):
        self.most_held = max(self.most_held, sum(each() is not None for each in self.replies))
        for id in ids:
            self.sent[id].metadata.__dict__["_message_id"] = id
            if (said := self.sites[int(id) - 2]()) is not None:
                if not isinstance(said, Error) and said:
                    self.replies += map(weakref.ref, said["arrays"].values())
                yield Message(said, reply_to=self.sent[id])

    def send_and_receive(self, messages, timeout):
        return list(self.pull_messages(self.push_messages(messages)))


def run(kind, sites, model=MODEL, timeout=60, **options):
    grid = sites if isinstance(sites, Grid) else Grid(sites)
    chosen = kind(fraction_evaluate=0, **options)
    result = chosen.start(grid=grid, initial_arrays=record(model), num_rounds=2, timeout=timeout)
    arrays = {key: array.numpy() for key, array in result.arrays.items()}
    return arrays, dict(result.train_metrics_clientapp.get(2, {}))


@pytest.mark.parametrize(("name", "options"), STRATEGIES)
def test_results_are_flowers_in_the_models_dtypes_and_the_same_in_any_order(name, options):
    sites = list(map(honest, range(6)))
    ours, metrics = run(getattr(flower, name), sites, **options)
    theirs, their_metrics = run(getattr(strategy, name), sites, **options)
    assert issubclass(getattr(flower, name), getattr(strategy, name))
    assert [(k, x.dtype) for k, x in ours.items()] == [(k, x.dtype) for k, x in MODEL.items()]
    np.testing.assert_allclose(ours["w"], theirs["w"], atol=1e-6)
    assert (ours["steps"], metrics) == (375272, pytest.approx(their_metrics))
    assert (
        run(getattr(flower, name), sites[::-1], **options)[0]["w"].tobytes() == ours["w"].tobytes()
    )


def test_a_mean_of_kept_replies_is_the_same():
    sites = list(map(honest, range(3)))
    kept, running = (run(flower.FedAvg, sites, keep_contributions=on)[0] for on in (True, False))
    assert kept["w"].tobytes() == running["w"].tobytes()


def garbled():
    said = content(MODEL)
    said["arrays"]["w"] = Array("float32", (3, 2), "numpy.ndarray", b"\x93NUMPY\x01\x00\x03\x00{1,")
    return said


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (lambda: content({**MODEL, "w": np.full((3, 2), np.nan, "f4")}), "NaN"),
        (lambda: content({**MODEL, "w": np.zeros(6, "f4")}), "and the model's (3, 2)"),
        (lambda: content({**MODEL, "w": np.full((3, 2), 1e300)}), "infinity"),
        (lambda: content({**MODEL, "steps": 0.5}), "keys or dtypes"),
        (lambda: content({"w": MODEL["w"]}), "keys or dtypes"),
        (lambda: content({**MODEL, "w": np.array(["a"])}), "can't reduce"),
        (lambda: content(MODEL, weight=0), "not a positive number"),
        (lambda: content(MODEL, weight=10**400), "too large"),
        (lambda: RecordDict(), "one ArrayRecord"),
        (lambda: Error(1, "out of memory"), "out of memory"),
        (garbled, "node 2"),
    ],
)
def test_a_faulty_first_site_fails_alone(client, caplog, faulty, words):
    sites = list(map(honest, range(3)))
    clean = run(flower.FedAvg, sites, client=client)
    with caplog.at_level(logging.INFO, "flwr"):
        arrays, metrics = run(flower.FedAvg, [faulty, *sites], client=client)
    assert (arrays["w"].tobytes(), metrics) == (clean[0]["w"].tobytes(), clean[1])
    assert "3 results and 1 failures" in caplog.text and words in caplog.text
    assert not [each for each in client.accumulators() if each.name.startswith("flower")]


def test_wrong_shapes_never_become_the_model(client):
    wrong = [lambda: content({**MODEL, "w": np.zeros(6, "f4")})] * 2
    assert run(flower.FedAvg, [*wrong, honest(0)], client=client)[0]["w"].shape == (3, 2)
    assert run(flower.FedAvg, wrong, client=client) == ({}, {})


def test_other_arrays_than_were_sent_count_only_from_most_sites(client):
    sites = [lambda: content({"adapter": np.ones(2)}), lambda: content({"adapter": np.zeros(2)})]
    arrays, _ = run(flower.FedAvg, [honest(0), *sites], client=client)
    assert {key: x.tolist() for key, x in arrays.items()} == {"adapter": [0.5, 0.5]}
    assert run(flower.FedAvg, [sites[0], lambda: Error(1, "down")], client=client) == ({}, {})


def test_neither_metrics_nor_float_widths_decide_whose_model_counts(client):
    def site(value, dtype, losses):
        return lambda: content({"w": np.array([value], dtype)}, loss=losses)

    sites = [site(1e8, "f4", 9.0), site(1, "f2", [1.0]), site(2, "f8", [3.0])]
    arrays, metrics = run(flower.FedMedian, sites, {"w": np.zeros(1, "f4")}, client=client)
    assert (repr(arrays["w"]), metrics) == (repr(np.float32([2])), {"loss": [2.0]})


def test_the_models_own_infinities_are_no_fault(client):
    sites = [lambda x=x: content({"mask": np.array([-np.inf, x])}) for x in (1, 3, np.inf)]
    arrays, _ = run(flower.FedAvg, sites, {"mask": np.array([-np.inf, 0])}, client=client)
    assert arrays["mask"].tolist() == [-np.inf, 2]


def test_a_model_that_can_not_be_aggregated_is_refused_at_once(client):
    with pytest.raises(TypeError, match="complex"):
        run(flower.FedAvg, [honest(0)] * 2, {"w": np.zeros(1, "c8")}, client=client)


def test_failures_can_void_a_round(client):
    sites = [honest(0), honest(1), lambda: content(MODEL, weight=0)]
    assert run(flower.FedAvg, sites, client=client, accept_failures=False) == ({}, {})


def test_a_round_with_no_good_reply_changes_nothing(client):
    assert run(flower.FedMedian, [lambda: Error(1, "down")] * 2, client=client) == ({}, {})


def test_a_silent_site_is_left_behind_and_clipping_applies(client):
    sites = [lambda: None, lambda: content({"w": np.array([3e8, 4e8])})]
    arrays, _ = run(
        flower.FedAvg, sites, {"w": np.zeros(2)}, timeout=0.2, client=client, clip_norm=5
    )
    np.testing.assert_allclose(arrays["w"], [3, 4], rtol=1e-15)


def test_a_reply_is_let_go_before_the_next_is_pulled(client, monkeypatch):
    monkeypatch.setattr("tensorreduce._flower_grid._BATCH_BYTES", 1)
    grid = Grid(list(map(honest, range(5))))
    run(flower.FedAvg, grid, client=client)
    assert (len(grid.replies), grid.most_held) == (20, 0)


def test_a_subclass_may_go_through_the_replies_again(client):
    class Counting(flower.FedAvg):
        def aggregate_train(self, server_round, replies):
            arrays, metrics = super().aggregate_train(server_round, replies)
            metrics["examples"] = sum(each.content["metrics"]["num-examples"] for each in replies)
            with pytest.raises(RuntimeError, match="have been aggregated"):
                super().aggregate_train(server_round, replies)
            return arrays, metrics

    assert run(Counting, list(map(honest, range(3))), client=client)[1]["examples"] == 6
