"""Order statistics of inputs that come in parts: states, accumulators, streams, files and Dask."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
from by_sorting import (
    DTYPES,
    KINDS,
    OPS,
    array_of,
    assert_right,
    assert_same_bits,
    random_reduction,
)

STATEFUL = OPS[3:]


def keywords(reduction):
    return {name: value for name, value in vars(reduction).items() if name != "op"}


def whole(calls, x, reduction):
    return calls.reduce(x, reduction.op, **keywords(reduction))


def parts_of(rng, x, reduction, parts):
    """Cut along the first reduced axis, each with the options that place it."""
    axis = reduction.reduced_axes(x.ndim)[0]
    cuts = np.sort(rng.integers(0, x.shape[axis] + 1, parts - 1))
    for start, part in zip([0, *cuts], np.split(x, cuts, axis), strict=True):
        origin = [int(start) * (d == axis) for d in range(x.ndim)]
        yield part, {"placement": tr.Placement(origin, x.shape)} if reduction.k else {}


@pytest.mark.parametrize("op", STATEFUL)
def test_states_merge_in_any_order(on, op):
    rng = np.random.default_rng(OPS.index(op))
    layouts = [((9, 40), (1,)), ((700, 3, 5), (0, 2)), ((2, 50_000), (1,)), ((12_000, 3), (0,))]
    for turn in range(40):
        shape, axes = layouts[turn % 4]
        x = array_of(rng, rng.choice(KINDS), DTYPES[turn % len(DTYPES)], shape, axes)
        reduction = random_reduction(rng, op, x, axes)
        options = keywords(reduction)
        parts = list(parts_of(rng, x, reduction, 4))
        states = [on.state(part, op, **options, **placed) for part, placed in parts]
        a, b, c, d = (states[i] for i in rng.permutation(4))
        merged = on.merge([a, tr.merge_states([b, c]), d])
        assert_right(merged, x, reduction, f"turn {turn}")
        assert_same_bits(merged, tr.merge(states))
        (last, placed), earlier = parts[3], tr.merge_states(states[:3])
        assert_same_bits(merged, on.reduce(last, op, **options, **placed, prior=earlier))


def test_a_top_k_without_placements_counts_on():
    first = tr.state(np.array([1, 9, 3]), "topk", k=2)
    values, indices = tr.topk(np.array([9, 11]), 2, prior=first)
    assert (values.tolist(), indices.tolist()) == ([11, 9], [4, 1])


def test_what_cannot_merge_says_why():
    x = np.arange(9.0)
    with pytest.raises(tr.InvalidArgumentError, match="approx_quantile"):
        tr.state(x, "median")
    with pytest.raises(tr.InvalidArgumentError, match="range"):
        tr.state(x, "histogram", bins=3)
    with pytest.raises(tr.InvalidArgumentError, match="edges"):
        tr.merge([tr.state(x, "histogram", bins=3, range=(0, end)) for end in (8, 9)])


def test_a_sketch_is_small():
    x = np.random.default_rng(0).standard_normal(1 << 20)
    assert len(tr.state(x, "approx_quantile", q=0.5).data) <= 64 << 10
    assert len(tr.state(x.reshape(-1, 16), "approx_quantile", 1, q=0.5).data) < x.nbytes


@pytest.mark.parametrize("op", STATEFUL)
def test_accumulators_outlast_a_kill(start_server, tmp_path, op):
    """A sketch outgrows its list on the way."""
    rng = np.random.default_rng(5)
    x = rng.standard_normal((30_000, 3), "f4")
    reduction = random_reduction(rng, op, x, (0,))
    parts = list(parts_of(rng, x, reduction, 9))
    for turn in range(3):
        server = start_server("--state-dir", tmp_path / "state")
        with tr.Client(server.address) as client:
            if turn == 0:
                client.create_accumulator("a", op, **keywords(reduction))
            for part, placed in parts[turn::3]:
                client.accumulator("a").add(part, **placed)
            if turn == 2:
                assert_right(client.accumulator("a").result(), x, reduction)
                assert_right(client.accumulator("a").reset().result, x, reduction)
        server.kill()


def test_a_sketchs_growth_counts_against_the_quota(start_server):
    with tr.Client(start_server("--max-accumulator-bytes", "2MiB").address) as client:
        accumulator = client.create_accumulator("a", "approx_quantile", axis=1, q=0.5)
        accumulator.add(np.ones((100, 10)))
        with pytest.raises(tr.ResourceExhaustedError, match="max-accumulator-bytes"):
            accumulator.add(np.zeros((100, 10_000)))
        assert accumulator.result().tolist() == [1] * 100


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_a_file_larger_than_memory(start_server, data_root, name, backend):
    limits = ["--max-memory-bytes", "160MiB", "--max-device-bytes", "160MiB"]
    server = start_server("--data-root", data_root, "--backend", backend, *limits)
    rng = np.random.default_rng(6)
    x = rng.standard_normal((6, 2500, 3000), "f4")
    np.save(data_root / f"{name}.npy", x)
    with tr.Client(server.address) as client:
        for axes in (0, 1, 2), (1,), (0, 2), (2,):
            for op in OPS:
                # Thousands of sketches would not fit.
                if op == "approx_quantile" and len(axes) < 3:
                    continue
                reduction = random_reduction(rng, op, x, axes)
                reduction = replace(reduction, k=reduction.k and min(reduction.k, 20))
                result = whole(client, client.file(f"{name}.npy"), reduction)
                assert_same_bits(result, whole(tr, x, reduction))
        assert_same_bits(client.histogram(client.file(f"{name}.npy"), 9), tr.histogram(x, 9))

        # A stream can be read but once.
        assert_same_bits(client.median(x, 2), tr.median(x, 2))
        assert_same_bits(client.topk(x, 5, None), tr.topk(x, 5, None))
        assert_same_bits(client.approx_quantile(x, 0.9), tr.approx_quantile(x, 0.9))
        with pytest.raises(tr.ResourceExhaustedError, match=r"(?s)file.*approx_quantile"):
            client.median(x)


def test_a_stream_that_fits_is_held(on):
    x = np.random.default_rng(7).standard_normal((2000, 3000), "f4")
    for axis in None, 0:
        assert_same_bits(on.quantile(x, [0.5, 0.1], axis), tr.quantile(x, [0.5, 0.1], axis))


@pytest.mark.parametrize("op", OPS)
def test_dask(op):
    rng = np.random.default_rng(8)
    x = array_of(rng, "nan", DTYPES[1], (40, 9, 30), (0,))
    for axes in (0,), (2,), (0, 2), (0, 1, 2):
        for keepdims in False, True:
            reduction = replace(random_reduction(rng, op, x, axes), keepdims=keepdims)
            lazy = whole(tensorreduce.dask.Client(), da.from_array(x, (7, 4, 30)), reduction)
            wanted = whole(tr, x, reduction)
            for part, same in (
                zip(lazy, wanted, strict=True) if reduction.gives_pair else [(lazy, wanted)]
            ):
                assert (part.shape, part.dtype) == (same.shape, same.dtype)
                assert_same_bits(np.asarray(part.compute()), np.asarray(same))


def test_dask_says_why_it_cannot_rechunk():
    with pytest.raises(ValueError, match="approx_quantile"):
        tensorreduce.dask.Client().median(da.zeros(1 << 30, chunks=1 << 24))
    with pytest.raises(ValueError, match="give a range"):
        tensorreduce.dask.Client().histogram(da.zeros(8, chunks=4), 3)
