"""The order statistics equal what a sort gives, on both backends and in every kind of call."""

import itertools
import math

import numpy as np
import pytest
import tensorreduce as tr
from by_sorting import (
    DTYPES,
    FLOATS,
    KINDS,
    OPS,
    array_of,
    assert_right,
    assert_same_bits,
    random_reduction,
)
from harness import assert_same, scrambled

NAN, INF = math.nan, math.inf


def check(on, x, reduction, view=None, context=""):
    outcome = on.run(tr.Task(x if view is None else view, reduction))
    assert_right(outcome.result, x, reduction, context)
    assert_same_bits(outcome.result, tr.reduce_many(x, {"r": reduction})["r"])


def test_what_other_libraries_get_wrong(on):
    assert on.quantile(np.array([7, INF, 2]), 0.5) == 7
    assert on.nanmedian(np.array([49152, 57344, NAN], "f2")) == 53248
    assert on.median(np.array([-(2**63), 2**63 - 5])) == -2.5
    assert on.topk(np.array([4, 9, 4, 9, 1, 9, 4]), 4)[1].tolist() == [1, 3, 5, 0]
    assert on.topk(np.array([5, NAN, INF, -2]), 2)[1].tolist() == [1, 2]
    assert on.topk(np.array([5, NAN, INF, -2]), 2, skip_nan=True)[1].tolist() == [2, 0]
    assert on.topk(np.array([NAN, 5]), 2, skip_nan=True)[1].tolist() == [1, -1]
    many = np.broadcast_to(np.float32(0.25), 2**24 + 5)
    assert on.histogram(many, 2, (0, 1))[0].tolist() == [16777221, 0]
    assert on.histogram(np.array([0.7, 1.5], "f4"), 2, (0.7, 2.7))[0].tolist() == [1, 0]
    assert on.histogram(np.full(3, 1e17), 4)[0].sum() == 3
    assert np.isnan(on.trimmed_mean(np.array([1, 2, 3, 4, 50, NAN]), 0.2))
    assert on.trimmed_mean(np.array([1, 2, 3, 4, 50, NAN]), 0.2, skip_nan=True) == 3
    assert on.median(np.array([1, INF])) == INF
    assert np.isnan(on.median(np.array([-INF, INF])))
    assert on.median(np.array([1.5e308, 1.7e308])) == 1.6e308


# A shape and its reduced axes, for each way that either backend has.
LAYOUTS = [
    ((300, 3), (1,)),
    ((32, 1001), (0,)),
    ((21, 5, 67), (0,)),
    ((97, 256), (1,)),
    ((33, 70), (0,)),
    ((1000, 19), (0,)),
    ((9, 30, 7), (0, 2)),
    ((11, 4099), (1,)),
    ((2500, 37), (0,)),
    ((2, 30_001), (1,)),
    ((3, 70_001), (1,)),
    ((40_000, 5), (0,)),
    ((210, 2, 190), (0, 2)),
    ((1_200_007,), (0,)),
]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_kernel_agrees_with_a_sort(on, name, dtype):
    rng = np.random.default_rng(DTYPES.index(dtype))
    for shape, axes in LAYOUTS:
        for kind in rng.choice(KINDS, 3 if dtype in FLOATS[:2] else 1, replace=False):
            x = array_of(rng, kind, dtype, shape, axes)
            with on.put(name, x) as stored:
                for op in OPS:
                    check(on, x, random_reduction(rng, op, x, axes), stored, kind)


@pytest.mark.parametrize("seed", range(3))
def test_any_view_and_dims(on, seed):
    rng = np.random.default_rng(seed)
    for turn, op in zip(range(120), itertools.cycle(OPS)):
        shape = tuple(map(int, rng.integers(1, 24, rng.integers(1, 5))))
        axes = tuple(d for d in range(len(shape)) if rng.random() < 0.6) or (0,)
        x = array_of(rng, rng.choice(KINDS), DTYPES[rng.integers(len(DTYPES))], shape, axes)
        x = scrambled(rng, np.repeat(x, 2, -1))[..., ::2] if turn % 5 == 0 else scrambled(rng, x)
        if turn % 7 == 0:
            x = np.broadcast_to(x[:1], shape)
        check(on, x, random_reduction(rng, op, x, axes), context=f"turn {turn}")


@pytest.mark.parametrize("kind", KINDS)
def test_long_rows_of_hard_data(on, name, kind):
    x = array_of(np.random.default_rng(1), kind, FLOATS[1], (1 << 22,), (0,))
    with on.put(name, x) as stored:
        for q in 0.5, 0.999, 0:
            check(on, x, tr.Reduction("quantile", q=q, skip_nan=True), stored)
        check(on, x, tr.Reduction("topk", k=1000), stored)


def test_a_rank_between_two_crowds_and_a_sample_that_misleads(on, name):
    rng = np.random.default_rng(2)
    # The middle of a sample is 0 or 1e6, unless it draws one of a few elements.
    crowds = rng.permutation(np.r_[np.zeros(2**20), rng.random(5), np.full(2**20, 1e6)])
    # Whatever place a sample takes, the same place of some row is an outlier.
    shifted = rng.standard_normal((8, 2**17)) + 1e3 * (np.arange(2**17) // 8 % 8 == np.c_[:8])
    sparse = np.where(rng.random(2**21) < 1e-4, rng.random(2**21), NAN)
    for x in crowds, shifted, sparse:
        with on.put(name, x.astype("f4")) as stored:
            for q in 0.5, 0.9:
                check(on, x.astype("f4"), tr.Reduction("quantile", -1, q=q, skip_nan=True), stored)


@pytest.mark.parametrize("shape", [(50, 20), (3, 3000), (1, 100_000)])
@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i1", "i8"])
def test_pre_maps_each_element_first(on, dtype, shape):
    rng = np.random.default_rng(3)
    x = (rng.standard_normal(shape) * 9).round().astype(dtype)
    for pre, op in itertools.product(["abs", "square"], OPS):
        mapped = np.abs(x.astype("f8")) ** (2 if pre == "square" else 1)
        plain = random_reduction(rng, op, mapped - 5, (1,))
        reduction = tr.Reduction(**vars(plain) | {"pre": pre})
        result = on.run(tr.Task(x, reduction)).result
        dtype_of = (result[0] if plain.gives_pair else result).dtype
        assert_right(result, mapped.astype("f8" if op == "histogram" else dtype_of), plain, pre)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_magnitudes_in_bins_that_start_below_zero(on, dtype):
    x = np.tile(np.array([-1, 0, 1, 0.5], dtype), 100)
    assert on.histogram(x, 4, (-1, 1), pre="abs")[0].tolist() == [0, 0, 100, 300]
    assert on.histogram(x * 0, 3, pre="abs")[0].tolist() == [0, 400, 0]


def test_the_greatest_numbers_stay_finite_in_a_sketch(on):
    for dtype in "f2", "f4", "f8":
        x = np.array([np.finfo(dtype).max])
        assert on.approx_quantile(x, 1, out_dtype=dtype) == x


def test_shapes_and_types_are_numpys(on):
    x = np.random.default_rng(4).integers(0, 99, (4, 5, 6)).astype("f8")
    for axis, keepdims in itertools.product([None, 1, (0, 2)], [False, True]):
        for q in 0.25, [0.75], [0.75, 0.25]:
            wanted = np.quantile(x, q, axis, keepdims=keepdims)
            assert_same(on.quantile(x, q, axis, keepdims=keepdims), wanted)
    for ours, theirs in zip(on.histogram(x, 7), np.histogram(x, 7), strict=True):
        assert_same(ours, theirs)
    assert on.histogram(x, 3, axis=1, keepdims=True)[0].shape == (4, 1, 6, 3)
    assert on.topk(x, 2, 1)[0].shape == on.topk(x, 2, 1, keepdims=True)[1].shape == (4, 2, 6)
    assert on.median(x, 1, out_dtype="f2").dtype == "f2"
    assert on.median(np.array([4, 16, 25]), post="sqrt") == 4


def test_inputs_with_no_elements(on):
    empty = np.zeros((0, 3), "f4")
    assert np.isnan(on.median(empty, 0)).all()
    assert np.isnan(on.approx_quantile(empty, [0.1, 0.2], 0)).all()
    assert on.median(empty, 1).shape == (0,)
    assert on.topk(empty, 2)[1].shape == (0, 2)
    assert on.histogram(empty, 2, axis=0)[0].tolist() == [[0, 0]] * 3


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("quantile", {"q": 1.5}, "from 0 to 1"),
        ("quantile", {"q": [0.5, NAN]}, "from 0 to 1"),
        ("quantile", {"q": [0.5] * 1025}, "1024"),
        ("quantile", {"q": 0.5, "method": "hazen"}, "one of linear"),
        ("quantile", {}, "needs q"),
        ("sum", {"q": 0.5}, "takes no q"),
        ("trimmed_mean", {"fraction": 0.5}, "less than 0.5"),
        ("topk", {"k": 0}, "from 1 to"),
        ("topk", {"k": 7}, "6 elements"),
        ("histogram", {"bins": [1, 0]}, "sorted"),
        ("histogram", {"bins": [0, NAN]}, "NaN"),
        ("histogram", {"bins": 65_537}, "65536"),
        ("histogram", {"bins": 2, "range": (0, INF)}, "finite"),
    ],
)
def test_bad_parameters_are_named(client, op, options, message):
    for calls in tr, client:
        with pytest.raises((TypeError, ValueError, tr.InvalidArgumentError), match=message):
            calls.reduce(np.arange(6.0), op, **options)
