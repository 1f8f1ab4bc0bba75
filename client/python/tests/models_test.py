"""Models come back from an accumulator as they went in, and rounds close when they should."""

import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import big_integers
import ml_dtypes
import numpy as np
import pytest
import tensorreduce as tr
import torch
from harness import assert_same, eventually, numbers, scrambled
from tensorreduce._contribution import nest

BOTH_WAYS = pytest.mark.parametrize("keep", [False, True], ids=["running", "kept"])


def model(seed):
    return {
        "w": numbers((3, 2), ml_dtypes.bfloat16, seed),
        "steps": np.int64(375272),
        "mask": np.array([True, False, seed % 2 == 0]),
        "b": numbers(4, "f2", seed),
        "empty": np.zeros((0, 2), "f4"),
    }


def aggregate(client, name, op, contributions, weights=None, **options):
    with client.create_accumulator(name, op, **options) as accumulator:
        for i, each in enumerate(contributions):
            accumulator.add(each, weight=weights and weights[i])
        return accumulator.result()


@BOTH_WAYS
def test_like_keeps_each_dtype_and_the_order_of_the_keys(client, name, keep):
    models = [model(0), model(1), model(2)]
    mean = aggregate(client, name, "mean", models, like=model(9), keep_contributions=keep)
    assert list(mean) == list(model(9))
    for key in "w", "b":
        exact = big_integers.exact_sums(np.stack([each[key] for each in models]), 0) / 3
        assert mean[key].dtype == model(9)[key].dtype
        big_integers.assert_rounded(mean[key], exact)
    assert_same(mean["steps"], np.int64(375272))
    assert_same(mean["mask"], np.array([True, False, True]))
    assert_same(mean["empty"], np.zeros((0, 2), "f4"))


def test_a_state_dict_loads_back(client, name):
    net = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.BatchNorm2d(3)).bfloat16()
    sent = net.to(memory_format=torch.channels_last).state_dict()
    sent["1.num_batches_tracked"] += 375272
    back = tr.to_torch(aggregate(client, name, "median", [sent] * 3, like=sent))
    for key, tensor in sent.items():
        assert back[key].dtype == tensor.dtype and torch.equal(back[key], tensor)
    net.load_state_dict(back)


@pytest.mark.parametrize("like", [None, model(0)])
def test_a_float_out_dtype_leaves_integer_keys_alone(client, name, like):
    mean = aggregate(client, name, "mean", [model(0)], axis=(), like=like, out_dtype="bfloat16")
    assert mean["b"].dtype == ml_dtypes.bfloat16
    assert_same(mean["steps"], np.int64(375272) if like else np.float64(375272))


def test_a_float_out_dtype_converts_a_contribution_that_has_no_floats(client, name):
    total = aggregate(client, name, "sum", [{"n": np.array([2**62, 2**62])}], out_dtype="f8")
    assert_same(total["n"], np.float64(2**63))


def whole_numbers(rng, dtype, count):
    """Ties, the ends of the range, and numbers that no float64 holds."""
    if dtype == "?":
        return rng.random((count, 300)) < 0.5
    info = np.iinfo(dtype)
    anywhere = rng.integers(info.min, info.max, (count, 100), dtype, endpoint=True)
    small = rng.integers(0, 4, (count, 100), dtype)
    return np.concatenate([anywhere, small, info.max - small, info.min + small], axis=1)


@BOTH_WAYS
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8"])
@pytest.mark.parametrize("weights", [[1, 1], [0.1] * 4, [1, 1 + 2**-52], [3, 1e-300, 3]])
def test_integer_means_round_to_nearest_and_ties_to_even(client, name, keep, dtype, weights):
    stack = whole_numbers(np.random.default_rng(0), dtype, len(weights))
    mean = aggregate(client, name, "mean", stack, weights, like=stack[0], keep_contributions=keep)
    exact = list(map(Fraction, weights))
    wanted = [round(np.dot(column, exact) / sum(exact)) for column in stack.T.astype(object)]
    assert_same(mean, np.array(wanted, dtype))


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "u8"])
def test_integer_order_statistics_round_so_too(client, name, dtype):
    stack = whole_numbers(np.random.default_rng(1), dtype, 6)
    ops = {
        "q": tr.Reduction("quantile", q=[0.5, 0.25]),
        "trim": tr.Reduction("trimmed_mean", fraction=0.2),
    }
    result = aggregate(client, name, ops, stack, like=stack[0])
    s = np.sort(stack, axis=0).astype(object) * Fraction(1)
    rounded = np.vectorize(round, [object])
    quantiles = [(s[2] + s[3]) / 2, s[1] + (s[2] - s[1]) / 4]
    assert_same(result["q"], rounded(quantiles).astype(dtype))
    assert_same(result["trim"], rounded(s[1:5].sum(0) / 4).astype(dtype))


@BOTH_WAYS
@pytest.mark.parametrize("dtype", ["f4", "f2", ml_dtypes.bfloat16])
@pytest.mark.parametrize("kind", big_integers.KINDS)
def test_narrow_means_are_rounded_once(client, name, keep, dtype, kind):
    stack = big_integers.hard_rows(np.random.default_rng(2), kind, dtype, 500, 4).T
    for weights in [1, 1, 1, 1], [0.1, 0.1, 0.1, 0.1], [3, 5, 7, 0.3], [0.1, 1e-7, 1 / 3, 1]:
        options = {"like": stack[0], "keep_contributions": keep}
        mean = aggregate(client, name, "mean", stack, weights, **options)
        exact = list(map(Fraction, weights))
        columns = big_integers.exact_sums(stack[None], 0).T
        big_integers.assert_rounded(mean, columns.dot(exact) / sum(exact))


def test_a_result_that_does_not_fit_its_dtype_is_an_error(client, name):
    bytes_ = np.array([[0], [255]], "u1")
    with pytest.raises(tr.OutOfRangeError, match=r"uint8.*`like`"):
        aggregate(client, name, "sum", [*bytes_, *bytes_], like=bytes_[0])
    assert_same(aggregate(client, name, "var", bytes_, like=bytes_[0]), np.array([127.5**2]))


@BOTH_WAYS
def test_a_sum_that_has_spilled_takes_more(client, name, keep):
    stack = [np.full(17, x, "f4") for x in (1e30, 1e-30, 1, 1, -1e30, -2)]
    assert_same(aggregate(client, name, "sum", stack, axis=(), keep_contributions=keep), stack[1])


@BOTH_WAYS
def test_a_malformed_first_sender_locks_nobody_out(client, name, keep):
    good = model(0)
    faults = {
        r'key "b".*float16 \(5,\).*has float16 \(4,\)': {**good, "b": np.ones(5, "f2")},
        r'key "b".*float32 \(4,\)': {**good, "b": np.ones(4, "f4")},
        r'"extra", which the accumulator': {**good, "extra": 1},
        r'lacks the key "w"': {key: good[key] for key in good if key != "w"},
        r'key "b".*NaN': {**good, "b": np.full(4, np.nan, "f2")},
    }
    with client.create_accumulator(name, "mean", like=good, keep_contributions=keep) as mean:
        for _ in range(2):
            for words, faulty in faults.items():
                with pytest.raises(tr.InvalidArgumentError, match=words):
                    mean.add(faulty)
            assert mean.add(good).count == mean.reset().count == 1


def test_like_leaves_reduced_sizes_free(client, name):
    peak = aggregate(
        client, name, "max", [np.ones((2, 3)), np.full((5, 3), 2.0)], axis=0, like=np.ones((1, 3))
    )
    assert_same(peak, np.full(3, 2.0))


@pytest.mark.parametrize("with_like", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        lambda x: [x(2), x(3)],
        lambda x: [x(2)] * 12,
        lambda x: [x(2)],
        lambda x: {"z": {"b": x(1), "a": [x(2), {"c.d": x(2)}], "none": {}}, "a": x(3)},
    ],
)
def test_lists_and_nested_dicts_come_back_in_their_form(client, name, form, with_like):
    def filled(value):
        return form(lambda size: np.full(size, value, "f4"))

    options = {"like": filled(0)} if with_like else {"axis": ()}
    assert repr(aggregate(client, name, "mean", [filled(1), filled(3)], **options)) == repr(
        filled(2)
    )


def test_a_list_of_scalar_arrays_keeps_their_dtypes(client, name):
    sent = [np.array(1, "f4"), np.array(2**53 + 1)]
    assert repr(aggregate(client, name, "mean", [sent], like=sent)) == repr([x[()] for x in sent])


def test_a_reduction_in_a_dict_takes_the_options_that_it_leaves_unset(client, name):
    ops = {"m": "mean", "q": tr.Reduction("quantile", q=0.5)}
    assert aggregate(client, name, ops, [1.0, np.nan], axis=(), skip_nan=True) == {"m": 1, "q": 1}


def test_a_list_of_rows_is_one_batch_where_an_axis_is_reduced(client, name):
    assert_same(aggregate(client, name, "sum", [[np.ones(3)] * 2], axis=0), np.full(3, 2.0))


def test_keys_that_would_collide_are_refused(client):
    with pytest.raises(ValueError, match=r"both have the key 'a\.b'"):
        client.accumulator("none").add({"a.b": 1, "a": {"b": 2}})


@pytest.mark.parametrize("form", ["{", '["a"]', '["a","a","b"]', '[1,"b"]', "[" * 10**5])
def test_a_form_that_does_not_match_gives_a_flat_dict(form):
    assert nest({"a": 1, "b": 2}, form) == {"a": 1, "b": 2}


@pytest.mark.parametrize("size", [3, 3000])
def test_several_ops_share_an_upload(client, name, size):
    batches = [{"x": numbers((size, 4), seed=i), "n": numbers((2, 3), "i4", i)} for i in range(2)]
    ops = {"peak": "absmax", "p": tr.Reduction("approx_quantile", q=0.999), "mean": "mean"}
    with client.create_accumulator(name, ops, axis=0) as several:
        for batch in batches:
            several.add(batch, weight=2)
        seen = several.read(state=True)
        assert client.create_accumulator(name, ops, axis=0, exist_ok=True) == several
    assert list(seen.result) == list(seen.reduction) == list(ops)
    for key in "x", "n":
        whole = np.concatenate([batch[key] for batch in batches])
        for op, reduction in seen.reduction.items():
            assert reduction.axis == (0,)
            assert_same(seen.result[op][key], client.reduce_many(whole, {op: reduction})[op])
            assert_same(client.merge([seen.state[op][key]]), seen.result[op][key])


@BOTH_WAYS
@pytest.mark.parametrize("size", [2, 400_000])
def test_clip_norm_scales_all_floats_together(client, name, keep, size):
    def contribution(scale):
        w = np.zeros((size, 2), "f4")
        w[-1, 0] = 3 * scale
        return {"w": w, "b": np.float64(4 * scale), "n": np.int64(100)}

    options = {"like": contribution(0), "clip_norm": 5, "keep_contributions": keep}
    total = aggregate(client, name, "sum", [contribution(2.0**27), contribution(0.5)], **options)
    assert (total["w"][-1, 0], total["b"], total["n"]) == (4.5, 6, 200)


def test_clipping_gives_the_same_bits_for_any_layout(client, name):
    rng = np.random.default_rng(3)
    x = rng.standard_normal((70, 50, 60))
    first, *rest = [
        aggregate(client, name, "max", [each], like=x, clip_norm=1)
        for each in (x, scrambled(rng, x), np.asfortranarray(x))
    ]
    assert np.linalg.norm(first) == pytest.approx(1, rel=1e-14)
    for other in rest:
        assert_same(other, first)


def test_clipping_takes_huge_numbers_and_refuses_infinities(client, name):
    with client.create_accumulator(name, "max", axis=(), clip_norm=5) as peak:
        with pytest.raises(tr.InvalidArgumentError, match="norm is infinite"):
            peak.add([np.inf, 0])
        peak.add([3e300, 4e300])
        assert_same(peak.result(), np.array([3.0, 4.0]), rtol=1e-15)


@pytest.mark.parametrize(
    ("op", "options", "words"),
    [
        ("median", {}, "only elementwise"),
        ("mean", {"clip_norm": 1}, "not elementwise.*clip_norm"),
        ("mean", {"axis": (), "clip_norm": 0}, "finite and positive"),
        ("mean", {"axis": (), "clip_norm": 1, "pre": "log"}, "excludes clip_norm"),
        (["median", "argmax"], {"axis": ()}, r"reductions\[1\].*argmax.*keeps"),
        ("bitor", {"like": {"w": np.ones(2)}}, 'takes integers.*key "w"'),
        ("sum", {"axis": 1, "like": np.ones(2)}, "rank 1"),
        ({"": "sum"}, {}, "name must have"),
    ],
)
def test_options_that_do_not_go_together(client, name, op, options, words):
    with pytest.raises(tr.InvalidArgumentError, match=words):
        client.create_accumulator(name, op, **options)


def test_exist_ok_compares_the_new_options(client, name):
    with client.create_accumulator(name, "mean", like=model(0), clip_norm=2) as mean:
        same = {"like": model(1), "clip_norm": 2, "exist_ok": True}
        assert client.create_accumulator(name, "mean", **same) == mean
        for other, words in ({"like": np.ones(2)}, "another like"), ({"clip_norm": 3}, "norm=2"):
            with pytest.raises(tr.AlreadyExistsError, match=words):
                client.create_accumulator(name, "mean", **same | other)


def test_a_round_closes_as_soon_as_enough_have_come(server, name):
    # The wait outlasts the client's timeout for one call.
    client = tr.Client(server.address, timeout=2)
    with client.create_accumulator(name, "sum") as total, ThreadPoolExecutor() as pool:
        closing = pool.submit(total.reset, wait_for=3, timeout=120)
        total.add(1, id="b", weight=2)
        total.add(1, id="a")
        time.sleep(2.5)
        assert not closing.done()
        total.add(1, id="c", weight=4)
        closed = closing.result()
        assert (closed.result, closed.ids, closed.weight) == (7, ["a", "b", "c"], 7)
        assert total.reset(closed.generation, wait_for=9, timeout=0).ids == closed.ids


def test_a_round_stays_open_when_time_runs_out(client, name):
    with client.create_accumulator(name, "sum") as total:
        first = total.add(1).generation
        for method in total.reset, total.read:
            with pytest.raises(TimeoutError, match="only 1 of 2") as caught:
                method(wait_for=2, timeout=0.05)
            assert (caught.value.reason, total.generation()) == ("TOO_FEW", first)
        with pytest.raises(tr.ResourceExhaustedError, match="max-contributions"):
            total.reset(wait_for=10**7)
        with pytest.raises(TypeError, match="wait_for"):
            total.reset(timeout=1)


def test_a_wait_ends_with_its_accumulator_and_does_not_hold_up_a_stop(start_server):
    server = start_server()
    client = tr.Client(server.address, retries=0, patience=0)
    with ThreadPoolExecutor() as pool:
        for end, error, words in [
            (client.accumulator("a").delete, tr.NotFoundError, "no accumulator"),
            (server.process.terminate, tr.UnavailableError, "stopping"),
        ]:
            total = client.create_accumulator("a", "sum")
            waiting = pool.submit(total.reset, total.generation(), wait_for=1)
            eventually(lambda: client.info().usage["max-calls"] > 1)
            end()
            with pytest.raises(error, match=words):
                waiting.result()


def test_waiters_leave_room_for_senders(start_server):
    client = tr.Client(start_server("--max-calls", 4).address)
    total = client.create_accumulator("a", "sum")
    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(total.read, wait_for=1, timeout=9) for _ in range(4)]
        time.sleep(0.5)
        total.add(1)
        assert [each.result().count for each in waiting] == [1] * 4


def test_the_total_weight_is_exact_and_many_ids_arrive_whole(client, name):
    ids = [f"{i:0128}" for i in range(2200)]
    with client.create_accumulator(name, "mean") as mean, ThreadPoolExecutor(16) as pool:
        generation = mean.generation()
        list(pool.map(lambda id: mean.add(1.0, id=id, weight=0.1, generation=generation), ids))
        seen = mean.read(result=False)
    assert (seen.ids, seen.weight) == (ids, float(Fraction(0.1) * len(ids)))
