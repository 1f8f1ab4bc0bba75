"""sum, abssum and mean are the exact result rounded once, and integers never wrap."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
from big_integers import FLOATS, KINDS, assert_rounded, exact_sums, hard_array
from harness import assert_same, scrambled

WEIGHTS = [1, 3, 1 / 9, 0.1, 60_000, 1e-300, 1e290, 5e-324]


def exactly(x, op, axis):
    sums = exact_sums(np.abs(x.astype("f8")) if op == "abssum" else x, axis)
    return sums / (x.size // sums.size) if op == "mean" else sums


def layouts(dtype):
    """A shape, the axes to reduce, and a step along the last."""
    kib = 1024 // dtype.itemsize
    return [
        ((7, 5), (1,), 1),
        ((1501, 3), (1,), 1),
        ((301, 17), (1,), 1),
        ((5, 2 * kib + 3), (1,), 1),
        ((120 * kib + 5,), (0,), 1),
        ((333, kib // 8 + 1), (0,), 1),
        ((30 * kib + 1, 3), (0,), 1),
        ((53, 12, 7), (1, 2), 9),
        ((70_001,), (0,), 9),
    ]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_kernel_family_rounds_once(on, name, dtype):
    rng = np.random.default_rng(FLOATS.index(dtype))
    ops = itertools.cycle(["sum", "mean", "sum", "abssum", "mean"])
    reached = set()
    for (shape, axes, step), kind in itertools.product(layouts(dtype), KINDS):
        x, op = hard_array(rng, kind, dtype, shape, axes), next(ops)
        exact = exactly(x, op, axes)
        with on.put(name, np.repeat(x, step, -1)) as stored:
            view = stored[..., ::step]
            outcome = on.run(tr.Task(view, tr.Reduction(op, axes)))
            context = f"{op} of {kind} {shape}: {outcome.execution.plan}"
            reached.add(outcome.execution.plan.split()[0])
            assert_rounded(outcome.result, exact, context)
            other = FLOATS[rng.integers(4)]
            assert_rounded(on.reduce(view, op, axes, out_dtype=other), exact, context)
            assert_rounded(on.merge([on.state(view, op, axes)]), exact, context)
            if op != "mean":
                prior = rng.standard_normal(exact.shape, "f4")
                joined = on.reduce(view, op, axes, prior=prior)
                assert_rounded(joined, exact + exact_sums(prior, ()), context)
    assert reached >= {"rows", "columns", "tiles", "strided"}


def random_case(rng):
    dtype, kind = FLOATS[rng.integers(4)], rng.choice(KINDS)
    shape = tuple(map(int, rng.integers(1, 24, rng.integers(1, 5))))
    axes = tuple(d for d in range(len(shape)) if rng.random() < 0.6) or (0,)
    x = hard_array(rng, kind, dtype, shape, axes)
    return scrambled(rng, x), axes


@pytest.mark.parametrize("seed", range(3))
def test_views_weights_priors_splits_and_merge_orders(on, seed):
    rng = np.random.default_rng(seed)
    for turn in range(60):
        x, axes = random_case(rng)
        op, context = rng.choice(["sum", "mean"]).item(), f"turn {turn}"
        sums = exact_sums(x, axes)
        assert_rounded(tr.reduce(x, op, axes), exactly(x, op, axes), context)

        weight = rng.choice(WEIGHTS).item()
        prior = hard_array(rng, "whole range", FLOATS[turn % 3], (*sums.shape, 1), (sums.ndim,))
        prior = prior[..., 0]
        joined = sums * Fraction(weight) + exact_sums(prior, ())
        assert_rounded(on.sum(x, axes, weight=weight, prior=prior), joined, context)
        state = on.state(x, "sum", axes, weight=weight, prior=prior)
        assert_rounded(on.merge([state]), joined, context)

        parts = np.split(x, np.sort(rng.integers(0, x.shape[axes[0]] + 1, 3)), axes[0])
        weighted = list(zip(parts, rng.choice(WEIGHTS, 4).tolist(), strict=True))
        exact = sum(exact_sums(part, axes) * Fraction(w) for part, w in weighted if part.size)
        if op == "mean":
            exact /= sum(part.size // sums.size * Fraction(w) for part, w in weighted)
        states = [on.state(part, op, axes, weight=w) for part, w in weighted]
        a, b, c, d = (states[i] for i in rng.permutation(4))
        assert_rounded(on.merge([a, tr.merge_states([b, c]), d]), exact, context)
        last, earlier = weighted[3], tr.merge_states(states[:3])
        continued = on.reduce(last[0], op, axes, weight=last[1], prior=earlier)
        assert_rounded(continued, exact, context)


@pytest.mark.parametrize("kind", ["normal", "cancelling"])
@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_streams_files_and_dask_give_the_same_bits(on, data_root, name, dtype, kind):
    """Each input comes in several pieces. Its rows are copies, which spares the oracle."""
    rng = np.random.default_rng(5)
    block = hard_array(rng, kind, dtype, (40, 30, 50), (0,))
    copies = (18 << 20) // block.nbytes
    x = np.tile(block, (copies, 1, 1))
    np.save(data_root / f"{name}.npy", x)
    for axes in (0,), (0, 1, 2):
        exact = exactly(block, "mean", axes)
        assert_rounded(on.mean(x, axes), exact)
        assert_rounded(on.mean(on.file(f"{name}.npy"), axes), exact)
        lazy = da.from_array(x, (977, 17, 50))
        assert_rounded(tensorreduce.dask.Client().mean(lazy, axes).compute(), exact)
    # The pieces cut a kept dim that is not the outermost of the output.
    wide = x.reshape(2, -1, 50 * 30 * 20).transpose(2, 0, 1)[:3000:7]
    np.testing.assert_array_equal(on.sum(on.file(f"{name}.npy").T, 2), tr.sum(x.T, 2))
    np.testing.assert_array_equal(on.sum(wide, 1), tr.sum(wide, 1))


def test_100_arrival_orders_of_weighted_models_give_one_result(on, name):
    rng = np.random.default_rng(1)
    kinds = {"a": ("normal", 1), "b": ("cancelling", 1), "c": ("normal", 0), "d": ("spread", 3)}
    stacks = {
        key: hard_array(rng, kind, FLOATS[dtype], (16, 300), (0,))
        for key, (kind, dtype) in kinds.items()
    }
    # Long enough to be reduced by the backend.
    stacks["long"] = hard_array(rng, "spread", FLOATS[1], (16, 300, 40), (0, 2))
    weights = rng.uniform(0, 1, 16).tolist()
    shares = [Fraction(weight) / sum(map(Fraction, weights)) for weight in weights]
    models = [{key: np.atleast_3d(stacks[key])[i] for key in stacks} for i in range(16)]
    results = set()
    with on.create_accumulator(name, "mean", axis=1) as accumulator:
        for _ in range(100):
            for i in rng.permutation(16):
                accumulator.add(models[i], weight=weights[i])
            result = accumulator.reset().result
            results.add(b"".join(result[key].tobytes() for key in stacks))
    assert len(results) == 1
    for key in stacks:
        means = (exactly(model[key], "mean", 1) for model in models)
        assert_rounded(result[key], sum(map(np.multiply, means, shares)))


@pytest.mark.parametrize("skip_nan", [False, True])
def test_spills_outlast_a_restart(start_server, tmp_path, skip_nan):
    flags = ["--state-dir", tmp_path / "state"]
    server = start_server(*flags)
    x = hard_array(np.random.default_rng(2), "cancelling", FLOATS[0], (9, 5000), (0,))
    x = np.tile(x, 28)
    with tr.Client(server.address) as client:
        accumulator = client.create_accumulator("a", "mean", axis=(), skip_nan=skip_nan)
        for row in x[:5]:
            accumulator.add(row, weight=0.1)
    server.kill()
    with tr.Client(start_server(*flags).address) as client:
        accumulator = client.accumulator("a")
        for row in x[5:]:
            accumulator.add(row, weight=0.1)
        assert_same(accumulator.result(), tr.mean(x, 0))
    assert_rounded(tr.mean(x[:, :5000], 0), exactly(x[:, :5000], "mean", 0))


def test_spills_count_against_the_quota(start_server):
    server = start_server("--max-accumulator-bytes", "2MiB")
    with tr.Client(server.address) as client:
        accumulator = client.create_accumulator("a", "sum", axis=())
        for value in 1e300, 1e200:
            accumulator.add(np.full(100_000, value))
        assert 1_600_000 < accumulator.read().size_bytes < 1_620_000
        with pytest.raises(tr.ResourceExhaustedError, match="max-accumulator-bytes"):
            accumulator.add(np.ones(100_000))
        accumulator.add(np.full(100_000, -1e300))
        assert_same(accumulator.result(), np.full(100_000, 1e200))


def test_one_senders_spills_fail_no_other(start_server):
    server = start_server("--max-accumulator-bytes", "2MiB")
    wide = np.tile(2.0 ** np.arange(-960, 960, 120), (20_000, 1))
    with tr.Client(server.address) as client, ThreadPoolExecutor(5) as senders:
        accumulator = client.create_accumulator("a", "sum", axis=1)
        sent = [senders.submit(accumulator.add, wide * (i % 5 == 0)) for i in range(40)]
        assert [each.exception() is None for each in sent] == [i % 5 > 0 for i in range(40)]
        assert accumulator.read().count == 32


def test_the_spills_of_calls_are_bounded_together(start_server):
    server = start_server("--max-memory-bytes", "64MiB")
    wide = np.broadcast_to(2.0 ** np.arange(-1000, 1000, 78), (14_000, 26))
    task = tr.Task(wide, tr.Reduction("sum", 1), return_state=True)
    with tr.Client(server.address) as client:
        for _ in range(3):
            assert len(client.run(task).state.data) > 2_900_000
        with pytest.raises(tr.ResourceExhaustedError, match="orders of magnitude"):
            client.run_all([task] * 4)
        states = [tr.state(np.full(50_000, x), "sum", ()) for x in wide[0]]
        with pytest.raises(tr.ResourceExhaustedError, match="orders of magnitude"):
            client.merge(states)


def test_equal_integers_average_to_themselves(on, name):
    with on.create_accumulator(name, "mean", axis=()) as accumulator:
        for _ in range(9):
            accumulator.add(np.arange(512), weight=1 / 9)
        assert_same(accumulator.result(), np.arange(512.0))


@pytest.mark.parametrize("dtype", ["i8", "u8", "i4"])
@pytest.mark.parametrize("shape", [(3, 5), (700, 3), (3, 30_000)], ids=str)
def test_integers_are_right_or_out_of_range(on, dtype, shape):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(3).integers(limits.min, limits.max, shape, dtype, endpoint=True)
    sums, running = exact_sums(x, 1), np.cumsum(x.astype(object), 1)
    for out in "f8", "f4":
        assert_rounded(on.sum(x, 1, out_dtype=out), sums)
        assert_rounded(on.mean(x, 1, out_dtype=out), sums / shape[1])
        assert_rounded(on.cumsum(x, 1, out_dtype=out)[:, -99:], running[:, -99:])
    assert_rounded(on.mean(x, 1), sums / shape[1])
    for call in "sum", "prod", "cumsum", "cumprod":
        for out in None, "i1":
            wanted = getattr(np, call)(x, 1, out)
            assert_same(getattr(on, call)(x, 1, out, wrap=True), wanted)
            if out or dtype != "i4" or "prod" in call:
                with pytest.raises(tr.OutOfRangeError, match=r"doesn't fit .* wrap"):
                    getattr(on, call)(x, 1, out)


@pytest.mark.parametrize("padding", [0, 5000])
def test_integers_that_fit_are_right_whatever_happens_on_the_way(on, padding):
    def padded(*values, fill=0):
        return np.array([*values, *[fill] * padding], "i8")

    big = 2**62
    assert on.sum(padded(big, big, -big, -big, 5), out_dtype="i1") == 5
    assert on.sum(padded(big, big), out_dtype="u8") == 2**63
    assert on.sum(padded(big, big), prior=np.int64(-1)) == 2**63 - 1
    assert on.sum(padded(-1), weight=2.0**63) == -(2**63)
    assert on.abssum(padded(-big, -big), out_dtype="f8") == 2.0**63
    assert on.cumsum(padded(big, big), out_dtype="u8")[-1] == 2**63
    assert on.cumsum([*[0] * padding, big, big], exclusive=True)[-1] == big
    assert on.prod(padded(*[big] * 40, 0, fill=3)) == 0
    assert on.prod(padded(big, -2, fill=1)) == on.cumprod(padded(big, -2, fill=1))[-1] == -(2**63)
    assert on.prod(padded(*[3] * 600, fill=1), out_dtype="f8") == float(3**600)
    assert on.cumprod(padded(*[-3] * 601, fill=1), out_dtype="f8")[-1] == -float(3**601)
    halves = [on.state(padded(x, x, x), "sum") for x in (big, -big)]
    assert on.merge(halves) == 0
    for fails in (
        lambda: on.sum(padded(big, big, big, big, 5), out_dtype="i1"),
        lambda: on.abssum(padded(-big, -big)),
        lambda: on.sum(padded(big), prior=np.int64(big)),
        lambda: on.sum(padded(1), weight=1e300),
        lambda: on.cumsum(padded(big, big, -big)),
        lambda: on.prod(padded(big, 2, fill=1)),
        lambda: on.cumprod(padded(big, 4, 0)),
        lambda: on.merge(halves[:1]),
    ):
        with pytest.raises(tr.OutOfRangeError):
            fails()
    assert on.merge(halves[:1], tr.Reduction("sum", wrap=True)) == -big


def test_a_state_keeps_the_true_product_with_its_prior(on):
    state = on.state([2**62, 2**62], "prod", prior=np.int64(3), wrap=True)
    assert on.merge([state]) == 0
    assert on.merge([state], tr.Reduction("prod", out_dtype="f8")) == 3 * 2.0**124
    state = on.state([2**53 + 1], "prod", prior=np.float64(1))
    assert on.merge([state], tr.Reduction("prod")) == 2**53 + 1


def test_dtype_and_initial_dont_wrap(on):
    with pytest.raises(tr.OutOfRangeError):
        on.sum([300.0], dtype="i1")
    with pytest.raises(OverflowError):
        on.sum([1], initial=np.uint64(2**63))


def test_only_integer_totals_wrap(on):
    for fails in (lambda: on.sum([1.0], wrap=True), lambda: on.cummax([1], wrap=True)):
        with pytest.raises(tr.InvalidArgumentError, match="wrap"):
            fails()


@pytest.mark.parametrize(
    "base", [np.int64(17 * 10**17), np.int64(-(2**63)), np.uint64(2**64 - 200)]
)
def test_var_sees_the_true_integers(on, base):
    for steps in [0, 1, 2, 3], [127, 129], np.arange(90_000) % 191:
        x = base + np.asarray(steps, base.dtype)
        wanted = pytest.approx(np.var(steps), rel=1e-9)
        assert on.var(x) == wanted
        assert on.merge([on.state(part, "var") for part in np.array_split(x, 3)]) == wanted


@pytest.mark.parametrize("count", [1, 9000])
def test_squares_and_post_stay_in_range(on, name, count):
    for value in *np.float32([1e20, 1e-25, 3e38, 1e-45]), *np.float64([1e200, 1e-200]):
        x = np.full(count, value)
        close = pytest.approx(value, rel=np.finfo(x.dtype).eps, abs=0)
        assert on.mean(x, pre="square", post="sqrt") == close
        with on.create_accumulator(name, "mean", pre="square", post="sqrt") as accumulator:
            accumulator.add(x, weight=0.1)
            assert accumulator.result() == close
        if x.dtype == "f4":
            assert on.max(x, pre="square", post="sqrt") == close
            assert on.argmax(np.append(x / 2, value), pre="square") == count
    for call, x, post, wanted in [
        (on.prod, [0.1] * 400, "log", 400 * math.log(0.1)),
        (on.prod, [10] * 400, "log", 400 * math.log(10)),
        (on.prod, [1e200] * 2, "rsqrt", 1e-200),
        (on.sum, [1e308] * 4, "sqrt", 2e154),
        (on.sum, [1e308] * 4, "reciprocal", 2.5e-309),
        (on.var, [1e200, -1e200], "sqrt", 1e200),
        (on.l2norm, [1e308] * 4, "log", math.log(1e308) + math.log(2)),
    ]:
        assert call(x, post=post) == pytest.approx(wanted, rel=1e-12, abs=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_special_values_among_hard_ones(on, dtype):
    x = hard_array(np.random.default_rng(4), "cancelling", np.dtype(dtype), (2000, 9), (1,))
    exact = exact_sums(x[4:], 1)
    x = np.concatenate([x, np.zeros((2000, 2), dtype)], 1)
    x[:4, -2:] = [[np.inf, 1], [np.inf, -np.inf], [np.nan, -np.inf], [np.nan, np.nan]]
    x[3] = np.nan
    assert_same(on.sum(x, 1)[:4], np.array([np.inf, np.nan, np.nan, np.nan], dtype))
    x[4:, -2:] = np.nan
    for result in on.nanmean(x, 1), on.merge([on.state(x, "mean", 1, skip_nan=True, weight=0.1)]):
        assert_same(result[:4], np.array([np.inf, np.nan, -np.inf, np.nan], dtype))
        assert_rounded(result[4:], exact / 9)
