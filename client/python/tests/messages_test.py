"""A mistake in an argument is named, with what to pass instead."""

import dask.array as da
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
from harness import assert_same
from tensorreduce._contribution import flatten

X = np.ones((2, 3))


@pytest.fixture(params=[tr.Client, tensorreduce.dask.Client])
def offline(request, refusing_address):
    """Any call that it made would fail in another way."""
    return request.param(refusing_address, retries=0)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"weight": np.ones(3)}, r"weight is an array of shape \(3,\).*one number.*as weights"),
        ({"weight": [1, 2, 3]}, "weight is a list.*one number"),
        ({"axis": "time"}, r"axis is 'time'.*its number.*DataArray dim='time'"),
        ({"axis": (0, "time")}, "axis is 'time'"),
        ({"axis": ""}, "axis is ''"),
        ({"axis": 1.0}, r"axis is 1\.0; it must be an integer"),
        ({"dim": 1}, "dim is for an xarray DataArray.*pass axis in its place"),
        ({"keepdim": True}, "pass keepdims in its place"),
        ({"correction": 1}, "pass ddof in its place"),
        ({"skipna": True}, "pass skip_nan in its place"),
    ],
)
def test_a_wrong_option_of_a_reduction(offline, keywords, words):
    with pytest.raises(TypeError, match=words):
        offline.mean(X, **keywords)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda client: client.cumsum(X, dim=1), "pass axis in its place"),
        (lambda client: client.cumsum(X, "time"), "axis is 'time'"),
        (lambda client: client.cumsum(X, keepdim=True), "no keyword 'keepdim'; it has "),
        (lambda client: client.create_accumulator("a", "sum", dim=0), "pass axis in its place"),
        (lambda client: client.state(X, "sum", weight=X), r"weight is an array of shape \(2, 3\)"),
        (lambda client: client.sum({"w": X}), "the input is a dict"),
    ],
)
def test_a_wrong_argument_of_another_call(refusing_address, call, words):
    with pytest.raises(TypeError, match=words):
        call(tr.Client(refusing_address, retries=0))


@pytest.mark.parametrize(
    ("contribution", "keywords", "words"),
    [
        (X, {"id": 3}, r"id must be a string, not int; pass id=str\(id\)"),
        (X, {"generation": 2}, r"generation must be a string, not int; pass the token"),
        (X, {"weight": X}, r"weight is an array of shape \(2, 3\)"),
        ({"w": X, "note": "text"}, {}, "(?s)can't reduce str.*Under the key 'note'"),
        ({1: X}, {}, "keys are strings, not 1"),
        (["a", "b"], {}, "can't reduce str"),
    ],
)
def test_a_wrong_argument_of_add(client, contribution, keywords, words):
    with pytest.raises(TypeError, match=words):
        client.accumulator("none").add(contribution, **keywords)


def test_whatever_makes_one_array_is_a_contribution():
    for contribution in 2.0, [1, 2], [X, X], da.ones(2):
        parts, form = flatten(contribution, lambda key: False)
        assert (list(parts), form) == ([""], "")
        assert_same(parts[""], np.asarray(contribution))
