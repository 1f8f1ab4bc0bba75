"""Operands that need more than passing on: labelled, masked or converted ones, and numbers."""

import math
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
import xarray as xr
from harness import assert_same

f4 = np.float32
SQUARE = xr.DataArray(np.arange(9.0).reshape(3, 3), dims=["a", "b"])
FIRST_ROW = xr.DataArray([1.0, 0, 0], dims="a")
WORKERS = tensorreduce.dask.Client()


@pytest.fixture(params=["local", "client", "dask"])
def calls(request, client):
    return {"local": tr, "client": client, "dask": WORKERS}[request.param]


@pytest.fixture
def days():
    time = xr.date_range("2001-11-01", periods=40, freq="5D")
    return xr.DataArray(np.arange(80.0).reshape(2, 40), {"city": ["x", "y"], "time": time})


def test_operands_go_by_their_dims_without_dim(calls):
    mean = calls.mean(SQUARE, weights=FIRST_ROW)
    assert not isinstance(mean, xr.DataArray)
    assert float(mean) == 1
    assert float(calls.absmax(SQUARE, minus=SQUARE.T)) == 0
    assert float(calls.reduce_many(SQUARE, ["sum"], where=SQUARE.a > 0)["sum"]) == 33
    with pytest.raises(ValueError, match="weights has the dims"):
        calls.mean(SQUARE, weights=FIRST_ROW.rename(a="c"))


def test_so_do_those_of_states_tasks_and_contributions(client, name):
    assert tr.merge([tr.state(SQUARE, "mean", weights=FIRST_ROW)]) == 1
    assert client.run(tr.Task(SQUARE, tr.Reduction("mean"), weights=FIRST_ROW)).result == 1
    with client.create_accumulator(name, "sum") as accumulator:
        accumulator.add(SQUARE, where=SQUARE.a > 0)
        assert accumulator.reset().result == 33
        accumulator.add({"s": SQUARE}, where={"s": SQUARE.a > 0})
        assert accumulator.result() == {"s": 33}


def test_diff_goes_by_dims():
    assert tr.diff(SQUARE, SQUARE.T)["unequal"] == 0
    assert tr.diff({"s": SQUARE[:2]}, {"s": SQUARE[:2].T})["s"]["unequal"] == 0
    assert tr.diff(SQUARE, SQUARE.rename(b="c"))["mismatch"] == "dims ('a', 'c') in b"
    labelled = SQUARE.assign_coords(a=[1, 2, 3])
    assert tr.diff(labelled, labelled[::-1])["mismatch"] == "other labels of 'a' in b"


def test_dtype_converts_minus_with_the_input(calls):
    x = np.int32([2**24 + 1])
    assert_same(np.asarray(calls.sum(x, minus=x, dtype="f4"))[()], f4(0))
    assert float(calls.sum(x, minus=2**24 + 1, dtype="f4")) == 0
    assert int(calls.sum(np.array([2.5, 2.5]), minus=0.75, dtype="i8")) == 4


def test_a_stored_minus_cannot_be_converted(client, name):
    stored = client.put(name, f4([1]))
    assert client.sum(np.int32([3]), minus=stored, dtype="f4") == 2
    with pytest.raises(TypeError, match="can't be converted"):
        client.sum(np.int32([3]), minus=stored, dtype="f2")


def test_a_number_is_float32_only_if_that_is_wanted_and_holds_it(calls):
    x = f4([1, 2])
    assert float(calls.mean(x, minus=0.1, dtype="f8")) == 1.4
    for weight in 0, 0.1, math.inf:
        assert calls.sum(x, weights=weight).dtype == f4
    for weight in 1e40, 10**40, 1e-50:
        assert float(calls.sum(x, weights=weight)) == 3 * float(weight)


def test_a_masked_where_is_refused(calls):
    plain, masked = np.ones(2), np.ma.array([1.0, 2], mask=[0, 1])
    where = np.ma.array([True, True], mask=[1, 0])
    for x, minus in (plain, None), (masked, None), (plain, masked):
        with pytest.raises(TypeError, match="where: a mask would be ignored"):
            calls.sum(x, where=where, minus=minus)
    assert float(calls.sum(plain * 5, minus=masked)) == 4


@pytest.mark.parametrize("shared", [-math.inf, math.nan])
def test_diff_leaves_out_what_is_shared_and_not_finite(shared):
    row = tr.diff(f4([1, shared, 2]), f4([1, shared, 2.000001]))
    assert row == tr.diff(f4([1, 2]), f4([1, 2.000001])) | {"shape": (3,)}
    assert math.isnan(tr.diff([1, shared], [1, math.inf])["cosine"])


@pytest.mark.parametrize(
    "scale", [1e-300, 1e-200, 1e-160, 1.0, 1e160, 1e200, 1e300, f4(1e-30), f4(1e30)]
)
def test_diff_at_any_scale(scale):
    row = tr.diff(np.int8([1, 2]) * scale, np.int8([1, 3]) * scale)
    assert (row["cosine"], row["rel_l2"]) == pytest.approx((7 / 50**0.5, 10**-0.5))


def test_diff_compares_pythons_numbers():
    a = {"w": [1.0, 2], "step": 3, "ragged": [[1], [2, 3]], "note": "a"}
    b = {"w": [1.0, 3], "step": 4, "ragged": [[1], [2, 5]], "note": "b"}
    found = {name: row["max_abs"] for name, row in tr.diff(a, b).items()}
    assert found == {"w": 1, "step": 1, "ragged.0": 0, "ragged.1": 2}
    assert tr.diff([[1, 2]], np.array([[1, 4]]))["max_abs"] == 2


@pytest.mark.parametrize("grouped", [False, True])
def test_dask_neither_copies_nor_expands_an_operand(grouped):
    x = da.ones((360, 100, 100), dtype="f4", chunks=(30, -1, -1))
    operands = {"weights": np.broadcast_to(f4(2), x.shape), "minus": np.full(x.shape, 0.25)[::-1]}
    operands["by"] = np.arange(360) // 30 if grouped else None
    WORKERS.sum(x, 0, "f4", by=operands["by"])
    tracemalloc.start()
    try:
        result = WORKERS.sum(x, 0, "f4", **operands)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert (result.compute() == (45 if grouped else 540)).all()


@pytest.mark.parametrize("by", ["time.month", "time.year", "time.season"])
def test_a_coordinate_groups_as_in_groupby(calls, days, by):
    wanted = days.groupby(by).mean().transpose(..., "city")
    x = days.chunk(time=6) if calls is WORKERS else days
    xr.testing.assert_equal(calls.mean(x, dim="time", by=by), wanted)
    xr.testing.assert_equal(calls.reduce_many(x, ["mean"], dim="time", by=x[by])["mean"], wanted)
    assert_same(np.asarray(calls.mean(x, 1, by=by)), wanted.values)


@pytest.mark.parametrize(
    "labels", [[7.5, math.nan, -1, 7.5], np.array(["2002", "NaT", "2001", "2002"], "M8[ns]")]
)
def test_missing_labels_take_no_part(calls, labels):
    x, by = xr.DataArray([1.0, 2, 4, 8], dims="t"), xr.DataArray(labels, dims="t", name="k")
    xr.testing.assert_equal(calls.sum(x, dim="t", by=by), x.groupby(by).sum())


def test_with_groups_the_labels_are_plain(calls):
    x, by = xr.DataArray([1, 2, 4], dims="t"), xr.DataArray([2, -1, 2], dims="t")
    assert calls.sum(x, dim="t", by=by, groups=3).values.tolist() == [0, 0, 5]
    assert calls.sum(x, dim="t", by=by).to_series().to_dict() == {-1: 2, 2: 5}


def test_a_prior_must_have_the_same_groups(days):
    options = {"dim": "time", "by": "time.year"}
    prior = tr.sum(days, **options)
    xr.testing.assert_equal(tr.sum(days, prior=prior, **options), 2 * prior)
    with pytest.raises(ValueError, match="different labels in 'year'"):
        tr.sum(days, prior=prior.assign_coords(year=[1, 2]), **options)


def test_none_for_a_key_is_no_operand(client, name):
    accumulator, x = client.create_accumulator(name, "sum"), {"a": f4([1, 2]), "b": f4([1, 2])}
    accumulator.add(x, where={"a": [True, False], "b": None}, weights={"a": None, "b": 2.0})
    accumulator.add(x, minus={"a": 1, "b": None}, same_is_zero=True)
    assert accumulator.reset().result == {"a": 2, "b": 9}
    accumulator.add(x, by={"a": [1, 0], "b": None}, groups=2)
    assert {k: v.tolist() for k, v in accumulator.result().items()} == {"a": [2, 1], "b": 3}
    with pytest.raises(TypeError, match=r"(?s)where: can't reduce object.*key 'b'"):
        accumulator.add(x, where={"a": None, "b": object()})


@pytest.mark.parametrize(
    ("op", "operands", "words"),
    [
        ("median", {"by": [0, 1]}, "by is set, but median"),
        ("max", {"weights": [1, 1]}, "weights is set, but max"),
        ("sum", {"where": da.ones(2, dtype=int)}, "where is of int64"),
        ("sum", {"by": [0.0, 1.0]}, "by is of float64"),
        ("sum", {"groups": 2}, "groups is set"),
    ],
)
def test_dask_refuses_a_bad_operand_before_it_computes(op, operands, words):
    x = da.ones(2, chunks=1)
    with pytest.raises(ValueError, match=words):
        WORKERS.reduce(x, op, **operands)
    with pytest.raises(ValueError, match=words):
        WORKERS.reduce_many(x, ["mean", op], **operands)


def test_a_state_needs_its_groups_numbered():
    x = xr.DataArray([1.0, 2.0], {"year": [2001, 2002]})
    with pytest.raises(TypeError, match="pass groups"):
        tr.state(x, "sum", dim="year", by="year")
    assert tr.merge([tr.state(x, "sum", by=x.year - 2001, groups=2)]).tolist() == [1, 2]
