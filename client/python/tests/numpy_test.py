"""NumPy's names have NumPy's meanings."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers
from tensorreduce import _contract as pb
from tensorreduce._ops import OPS

NAN_FORMS = [f"nan{op}" for op in ("sum", "prod", "mean", "var", "std", "min", "max")]
PLAIN = ["sum", "prod", "mean", "var", "std", "min", "max", "any", "all"]
DTYPES = ["bool", "int8", "uint8", "int32", "uint64", "float32", "float64"]
ALL_DTYPES = [name.removeprefix("DATA_TYPE_").lower() for name in pb.DataType.keys()[1:]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", PLAIN + NAN_FORMS)
def test_reductions_match(client, name, dtype):
    x = numbers((2, 3, 4), dtype)
    if name in NAN_FORMS and x.dtype.kind == "f":
        x[0, 1, 2] = np.nan
    for axis, keepdims in itertools.product([None, 0, -1, (2, 0), np.int64(1)], [False, True]):
        expected = getattr(np, name)(x, axis, keepdims=keepdims)
        assert_same(getattr(client, name)(x, axis, keepdims=keepdims), expected, rtol=1e-5)


@pytest.mark.parametrize("name", PLAIN)
def test_no_axes_reduce_nothing(client, name):
    x = numbers((2, 3))
    assert_same(getattr(client, name)(x, axis=()), getattr(np, name)(x, axis=()))


@pytest.mark.parametrize("name", ["argmin", "argmax", "nanargmin", "nanargmax", "count_nonzero"])
def test_indices_and_counts_match(client, name):
    x = numbers((5, 6, 7)).transpose(2, 0, 1)[::-1]
    x[3, 2, 1] = np.nan
    for axis, keepdims in itertools.product([None, 0, -1], [False, True]):
        expected = np.int64(getattr(np, name)(x, axis, keepdims=keepdims))
        assert_same(getattr(client, name)(x, axis, keepdims=keepdims), expected)


def test_an_index_of_only_nans_raises_under_numpys_name(client):
    x = [[np.nan, 1], [np.nan, 2]]
    with pytest.raises(ValueError, match="only NaNs"):
        client.nanargmax(x, axis=0)
    assert client.argmax(x, axis=0, skip_nan=True).tolist() == [-1, 1]


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
def test_ddof(client, name):
    x = numbers((4, 5), "float64")
    assert_same(getattr(client, name)(x, 0, ddof=1), getattr(np, name)(x, 0, ddof=1), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "x", "dtype"),
    [
        ("prod", np.arange(1, 30), float),
        ("sum", np.array([2**62] * 4), np.float64),
        ("sum", np.array([2**24, 1, 1, 1], "f4"), np.float64),
        ("sum", np.array([0.5, 0.7, 1.5]), np.int32),
        ("sum", np.array([100, 100, 100], "i1"), np.int8),
        ("sum", np.array([100, 200], "u1"), np.int32),
        ("sum", np.array([-1, -2]), np.uint8),
        ("sum", np.array([1, -1]), bool),
        ("sum", np.array([1, 2], "f2"), np.float16),
        ("mean", np.array([1, 2], "f2"), np.float32),
        ("mean", np.array([1, 2]), np.float32),
        ("nansum", np.array([1, np.nan], "f4"), np.float64),
        ("cumprod", np.arange(1, 30), float),
        ("cumsum", np.array([[100, 100], [100, 100]], "i1"), np.int8),
    ],
)
def test_dtype_converts_the_elements(client, name, x, dtype):
    result = getattr(client, name)(x, dtype=dtype, wrap=np.dtype(dtype).name.endswith("int8"))
    assert_same(result, getattr(np, name)(x, dtype=dtype), 1e-14)


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "nanmax"])
@pytest.mark.parametrize("shape", [(2, 3), (0, 3)])
def test_initial(client, name, shape):
    x = numbers(shape)
    for axis in None, 0:
        expected = getattr(np, name)(x, axis, initial=3)
        assert_same(getattr(client, name)(x, axis, initial=3), expected)


@pytest.mark.parametrize(
    "x", [[1, 2], [[1.5], [2]], (True, True), 3, 2.5, np.int8(4), range(5), []]
)
def test_whatever_numpy_takes_is_an_input(client, x):
    assert_same(client.sum(x), np.sum(x))
    assert_same(client.cumsum(x), np.cumsum(x))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "nancumsum", "nancumprod"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_scans_match(client, name, axis):
    x = numbers((3, 4), "float64").T[::-1] + 0.5
    x[2, 1] = np.nan
    assert_same(getattr(client, name)(x, axis), getattr(np, name)(x, axis))


def test_empty_arrays(client):
    x = np.zeros((0, 3), "f4")
    assert_same(client.sum(x, 0), np.sum(x, 0))
    assert_same(client.max(x, 1), np.max(x, 1))
    with pytest.raises(ValueError):
        client.max(x)


def test_results_are_writeable(client):
    assert client.sum(numbers((2, 3)), 0).flags.writeable
    assert client.cumsum(numbers(1 << 19)).flags.writeable


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_every_dtype_travels_both_ways(client, dtype):
    x = numbers((4, 6), getattr(ml_dtypes, dtype, dtype))
    sliding = np.lib.stride_tricks.sliding_window_view(x.view(f"u{x.itemsize}")[0], 3).view(x.dtype)
    for view in x, x.T[::2], sliding:
        assert_same(client.max(view, 0), view.astype("f8").max(0).astype(x.dtype))


@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_result_dtype_is_the_servers(client, dtype):
    x = np.ones(2, getattr(ml_dtypes, dtype, dtype))
    reductions = [
        tr.Reduction(op, **function)
        for op in OPS
        if not OPS[op].orders
        for function in ({}, {"pre": "abs"}, {"post": "abs"})
        if not op.startswith("bit") or (x.dtype.kind in "biu" and "pre" not in function)
    ]
    outcomes = client.run_all(tr.Task(x, reduction) for reduction in reductions)
    assert [r.result_dtype(x.dtype) for r in reductions] == [o.result.dtype for o in outcomes]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda c: c.sum([1], axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda c: c.cumsum([1], axis=-2), np.exceptions.AxisError, "axis -2"),
        (lambda c: c.sum([[1]], axis=(0, -2)), ValueError, "repeats"),
        (lambda c: c.sum([1], axis=0.0), TypeError, "integer"),
        (lambda c: c.sum([1], axis=False), TypeError, "integer"),
        (lambda c: c.sum([1j]), TypeError, "complex128"),
        (lambda c: c.sum(["a"]), TypeError, "can't reduce str"),
        (lambda c: c.sum([2**70]), TypeError, "object"),
        (lambda c: c.sum(np.ones(1, "m8[s]")), TypeError, "timedelta"),
        (lambda c: c.cumsum(np.ma.masked_equal([1, 2], 1)), TypeError, "mask"),
        (lambda c: c.sum([1], keepdim=True), TypeError, "keepdim"),
        (lambda c: c.cumsum([1], where=[True]), TypeError, "where"),
        (lambda c: c.sum([1], dtype=float, out_dtype=float), TypeError, "not both"),
        (lambda c: c.sum([1], initial=1, prior=1), TypeError, "not both"),
        (lambda c: c.mean([1], dtype=int), TypeError, "float type"),
        (lambda c: c.nansum([np.nan], dtype=int), TypeError, "float type"),
        (lambda c: c.reduce([1], "mode"), ValueError, "one of sum"),
        (lambda c: c.sum([1], pre="cube"), ValueError, "one of abs"),
        (lambda c: c.scan([1], "mean"), ValueError, "one of sum"),
        (lambda c: c.reduce_many([1], "sum"), TypeError, "list"),
        (lambda c: c.reduce_many([1], ["sum", "sum"]), ValueError, "repeats"),
        (lambda c: c.merge([b"bytes"]), TypeError, "State"),
    ],
)
def test_a_mistake_is_refused_before_any_call(refusing_address, call, error, text):
    with pytest.raises(error, match=text):
        call(tr.Client(refusing_address, retries=0))
