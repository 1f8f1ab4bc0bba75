"""What the service has beyond NumPy."""

import pickle
import typing

import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers


def test_each_op_has_its_method(client):
    x = np.array([3, -4, 6], "i4")
    floats = [np.nan, np.inf, -np.inf, 1]
    assert (client.abssum(x), client.absmax(-x), client.l2norm(x[:2])) == (13, 6, 5)
    assert (client.bitand(x[1:]), client.bitor(x), client.bitxor(x)) == (4, -1, -7)
    assert client.logsumexp(x) == pytest.approx(np.log(np.exp(x).sum()), rel=1e-12)
    assert (client.count(floats), client.count(floats, skip_nan=True)) == (4, 3)
    assert (client.count_nan(floats), client.count_inf(floats)) == (1, 2)
    assert all(hasattr(client, op) for op in typing.get_args(tr.Op))


def test_scans_and_their_options(client):
    x = numbers((4, 5), "float64")
    assert_same(client.cummax(x, 0), np.maximum.accumulate(x, 0))
    assert_same(client.cummin(x, 1), np.minimum.accumulate(x, 1))
    assert_same(client.logcumsumexp(x + 20, 1), np.logaddexp.accumulate(x + 20, 1), 1e-12)
    result = client.cumsum([1, 2, 3], reverse=True, exclusive=True, out_dtype="i2")
    assert_same(result, np.array([5, 3, 0], "i2"))


def test_functions_and_ties(client):
    assert client.mean([3.0, -3.0], pre="square", post="sqrt") == 3
    assert client.argmax([1, 0, 1], last_index=True) == 2


def test_out_dtype_converts_only_the_result(client):
    assert_same(client.sum([100, 100, -100], out_dtype="i1"), np.int8(100))
    with pytest.raises(tr.OutOfRangeError):
        client.sum([100, 100], out_dtype="i1")


def test_a_prior_counts_once_and_is_not_weighted(client):
    x = numbers((3, 4))
    assert_same(client.sum(x, 0, prior=x[0], weight=2), 2 * x.sum(0) + x[0])
    assert client.sum(x, prior=client.sum(x)) == 2 * x.sum()
    assert client.sum([1], prior=0) == 1


@pytest.mark.parametrize("columns", [3, 40_000])
def test_states_continue_and_merge(client, columns):
    x = numbers((9, columns), "float64")
    states = [client.state(part, "var", 0, ddof=1) for part in np.split(x, 3)]
    states = pickle.loads(pickle.dumps(states))
    expected = x.var(0, ddof=1)
    assert_same(client.merge(states), expected, 1e-9)
    assert_same(client.var(x[6:], 0, ddof=1, prior=client.merge_states(states[:2])), expected, 1e-9)
    mean = client.merge(iter(states), tr.Reduction("mean", keepdims=True))
    assert mean.shape == (1, columns)
    np.testing.assert_allclose(mean[0], x.mean(0), atol=1e-12)


def test_placed_states_merge_in_any_order(client):
    x = np.array([[0, 1, 7], [7, 2, 3]])
    places = [tr.Placement((0, column), x.shape) for column in range(3)]
    states = [client.state(x[:, [i]], "argmax", placement=places[i]) for i in range(3)]
    assert client.merge(states) == client.merge(states[::-1]) == x.argmax()


def test_run_gives_the_result_the_state_and_the_plan(client):
    outcome = client.run(tr.Task([1.0, 2.0], tr.Reduction("mean"), return_state=True))
    assert outcome.result == client.merge([outcome.state]) == 1.5
    assert outcome.execution.backend == client.info().backend
    assert outcome.execution.plan


@pytest.mark.parametrize("rows", [100, 100_000])
def test_many_reductions_send_their_input_once(relay, relayed, rows):
    x = numbers((rows, 64), "float64")
    results = relayed.reduce_many(x, ["min", "std", "argmax"], 0, ddof=1)
    assert list(results) == ["min", "std", "argmax"]
    assert_same(results["min"], x.min(0))
    assert_same(results["std"], x.std(0, ddof=1), 1e-9)
    assert_same(results["argmax"], x.argmax(0))
    assert x.nbytes < relay.sent < 1.1 * x.nbytes


def test_named_reductions_have_their_own_options(client):
    x = numbers((3, 4))
    results = client.reduce_many(x, {"rows": tr.Reduction("sum", 1), "peak": "max"}, axis=0)
    assert_same(results["rows"], x.sum(1))
    assert_same(results["peak"], x.max(0))


@pytest.mark.parametrize("size", [5, 200_000])
def test_each_task_of_a_batch_ends_alone(client, size):
    a, b, empty = numbers((2, size)), numbers((2, size), "int16", 1), np.zeros((0, size), "f4")
    total = tr.Reduction("sum", 0)
    tasks = [
        tr.Task(a, total, prior=a[0]),
        tr.Task(a, tr.Reduction("bitor")),
        tr.Task(empty, total, prior=a[1]),
        tr.Task(b, total, prior=client.state(b, "sum", 0), return_state=True),
    ]
    first, failed, third, last = client.run_all(tasks, return_errors=True)
    assert_same(first.result, a.sum(0) + a[0])
    assert isinstance(failed, tr.InvalidArgumentError)
    assert_same(third.result, a[1])
    assert_same(last.result, 2 * b.sum(0))
    assert_same(client.merge([last.state]), last.result)
    with pytest.raises(tr.InvalidArgumentError, match="task 1 of 4"):
        client.run_all(tasks)
    assert client.run_all([]) == []


@pytest.mark.parametrize(
    ("method", "arguments", "keyword"),
    [
        ("sum", ([1.0],), "mask"),
        ("max", ([1.0],), "out"),
        ("var", ([1.0],), "unbiased"),
        ("state", ([1.0], "sum"), "initial"),
        ("scan", ([1.0], "sum"), "keepdims"),
        ("reduce_many", ([1.0], ["sum"]), "weight"),
        ("create_accumulator", ("a", "sum"), "prior"),
    ],
)
def test_an_unknown_keyword_is_named_with_its_method(client, method, arguments, keyword):
    with pytest.raises(TypeError, match=f"{method} takes no keyword '{keyword}'; it has "):
        getattr(client, method)(*arguments, **{keyword: None})
