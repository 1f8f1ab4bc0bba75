"""DataArrays with `dim=`, beside xarray's own methods."""

import dask
import numpy as np
import pandas as pd
import pytest
import tensorreduce as tr
import tensorreduce.dask
import xarray as xr
from harness import numbers, python


@pytest.fixture
def field():
    coords = {
        "time": xr.date_range("2026-01-01", periods=5),
        "y": [10.0, 20.0, 30.0],
        "season": ("time", list("aabbc")),
        "area": (("y", "x"), np.arange(12.0).reshape(3, 4)),
        "height": 2,
    }
    data = numbers((5, 3, 4), "float64")
    data[1, 2, 3] = np.nan
    return xr.DataArray(data, coords, ("time", "y", "x"), "rain")


@pytest.fixture(params=["local", "client", "dask"])
def calls(request):
    if request.param == "client":
        yield request.getfixturevalue("client")
    else:
        with dask.config.set(scheduler="synchronous"):
            yield tr if request.param == "local" else tensorreduce.dask.Client()


def check(result, expected):
    xr.testing.assert_allclose(result.compute(), expected, rtol=1e-12)
    assert (result.name, list(result.xindexes)) == (expected.name, list(expected.xindexes))


@pytest.mark.parametrize("dim", ["time", ["x", "time"], ("y",), ..., None, []])
@pytest.mark.parametrize("keepdims", [False, True])
def test_results_have_the_labels_that_xarray_gives(calls, field, dim, keepdims):
    for given in field, field.transpose("x", "time", "y"):
        check(
            calls.max(given, dim=dim, keepdims=keepdims),
            given.reduce(np.max, dim, keepdims=keepdims),
        )
    check(calls.nanmean(field, dim=dim), field.mean(dim))


def test_options_and_several_ops(calls, field):
    check(calls.nanstd(field, dim="time", ddof=1), field.std("time", ddof=1))
    check(calls.nanargmax(field, dim="x"), field.argmax("x"))
    ops = {"low": "min", "by_y": tr.Reduction("sum", (0, 2), skip_nan=True)}
    results = calls.reduce_many(field, ops, dim="x", skip_nan=True)
    check(results["low"], field.min("x"))
    check(results["by_y"], field.sum(["time", "x"]))


@pytest.mark.parametrize("q", [0.3, [0.3], [0.9, 0.1]])
def test_quantiles_are_labelled(calls, field, q):
    plain = field.reset_coords(drop=True)
    result = calls.nanquantile(plain, q, dim="time")
    xr.testing.assert_allclose(result.compute(), plain.quantile(q, "time"), rtol=1e-12)


def test_pairs_are_labelled(calls, field):
    field = field.fillna(0)
    values, indices = calls.topk(field, 2, dim="y")
    assert values.dims == indices.dims == field.dims
    assert set(values.coords) == {"time", "season", "height"}
    check(values.isel(y=0), field.max("y"))
    check(indices.isel(y=0), field.argmax("y"))
    values, _ = calls.topk(field, 3, dim=["x", "y"])
    assert values.sizes == {"time": 5, "rank": 3}
    check(values.isel(rank=0), field.max(["x", "y"]))

    counts, edges = calls.histogram(field, [-1000, 0, 1000], dim=["time", "x"])
    check(counts.isel(bin=0), (field < 0).sum(["time", "x"]))
    assert (edges.dims, edges.values.tolist()) == (("edge",), [-1000, 0, 1000])


def test_a_multi_index_stays_one(calls, field):
    stacked = field.drop_vars("area").stack(cell=["y", "x"])
    assert isinstance(calls.nansum(stacked, dim="time").indexes["cell"], pd.MultiIndex)
    check(calls.nansum(stacked, dim="cell"), stacked.sum("cell"))


def test_a_chunked_input_stays_lazy(field):
    result = tensorreduce.dask.Client().nanargmax(field.chunk(time=2), dim="time")
    assert result.chunks is not None
    check(result, field.argmax("time"))


def test_scans_keep_every_label(client, field):
    for calls in tr, client:
        check(calls.nancumsum(field, dim="y"), field.copy(data=np.nancumsum(field.data, 1)))
    with pytest.raises(ValueError, match="a scan runs along one"):
        tr.cumsum(field, dim=...)


def test_a_prior_is_matched_by_name(field):
    square = field.fillna(0).isel(x=slice(3))
    earlier = tr.sum(square, dim="time")
    check(tr.sum(square, dim="time", prior=earlier.T), 2 * earlier)
    state = tr.state(square, "sum", dim="time", prior=earlier.T)
    check(tr.sum(square, dim="time", prior=state), 3 * earlier)
    with pytest.raises(ValueError, match="different labels in 'y'"):
        tr.sum(square, dim="time", prior=earlier.isel(y=[2, 1, 0]))
    with pytest.raises(ValueError, match=r"prior has the dims \('y', 'z'\)"):
        tr.sum(square, dim="time", prior=earlier.rename(x="z"))
    with pytest.raises(ValueError, match="different labels in 'area'"):
        tr.sum(square, dim="time", prior=earlier.assign_coords(area=-earlier.area))
    check(tr.sum(square, dim="time", prior=earlier.drop_indexes("y")), 2 * earlier)
    with pytest.raises(tr.InvalidArgumentError, match="can't continue from a result"):
        tr.histogram(square, 2, dim="time", prior=tr.histogram(square, 2, dim="time")[0])


def test_initial_is_broadcast_by_name(field):
    square = field.fillna(0).isel(x=slice(3))
    total = square.sum("time")
    for initial in total.T, total.sum("x"), total.sum("y"), total.sum():
        check(tr.sum(square, dim="time", initial=initial), total + initial)
        kept = tr.sum(square, dim="time", initial=initial, keepdims=True)
        check(kept.squeeze("time"), total + initial)


def test_attributes_stay_behind_and_axis_gives_a_plain_array(field):
    assert tr.var(field.assign_attrs(units="mm"), dim="time").attrs == {}
    assert type(tr.sum(field, axis=0)) is np.ndarray
    check(field.to_dataset().map(tr.nansum, dim="time")["rain"], field.sum("time"))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: tr.sum(a, dim="lat"), ValueError, "'lat' is none of the input's dims"),
        (lambda a: tr.sum(a, dim=0), ValueError, "0 is none of the input's dims"),
        (lambda a: tr.sum(a, dim=["x", "x"]), ValueError, "repeats a dim"),
        (lambda a: tr.sum(a, 0, dim="x"), TypeError, "axis or dim, not both"),
        (lambda a: tr.sum(a.to_dataset(), dim="x"), TypeError, "not a Dataset; call its map"),
        (lambda a: tr.sum(a.groupby("season"), dim="x"), TypeError, "call its map"),
        (lambda a: tr.histogram(a.assign_coords(bin=3), dim="x"), ValueError, "'bin'; rename"),
        (lambda a: tr.quantile(a.rename(y="quantile"), [0.5], dim="x"), ValueError, "rename"),
        (lambda a: tr.quantile(a.rename(y="quantile"), 0.5, dim="x"), ValueError, "rename"),
    ],
)
def test_bad_dims(field, call, error, words):
    with pytest.raises(error, match=words):
        call(field)


def test_xarray_is_not_imported():
    code = "import sys, tensorreduce as tr; print(tr.sum([1, 2]), 'xarray' in sys.modules)"
    assert python("-c", code).split() == ["3", "False"]
