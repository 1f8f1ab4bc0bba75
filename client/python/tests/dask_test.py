import itertools
import os

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
from harness import Relay, assert_same, numbers, python

CHUNKINGS = [(2, 3, 4), (-1, 2, -1), -1, ((1, 0, 4), (6,), (3, 1, 3))]


@pytest.fixture(params=["server", "workers"])
def servers(request, server):
    addresses = [server.address] if request.param == "server" else None
    with dask.config.set(scheduler="synchronous"):
        yield tensorreduce.dask.Client(addresses, split_every=3)


def check(lazy, expected, rtol=0.0):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same(lazy.compute(), expected, rtol)


@pytest.mark.parametrize("chunks", CHUNKINGS)
@pytest.mark.parametrize("name", ["sum", "nanmax", "nanstd", "any"])
def test_reductions_match_numpy(servers, name, chunks):
    x = numbers((5, 6, 7), "float64")
    x[1, 2, 3] = np.nan
    for axis, keepdims in [(None, False), (1, False), ((-1, 0), True)]:
        lazy = getattr(servers, name)(da.from_array(x, chunks), axis, keepdims=keepdims)
        check(lazy, getattr(np, name)(x, axis, keepdims=keepdims), 1e-9)


@pytest.mark.parametrize("chunks", CHUNKINGS)
@pytest.mark.parametrize("name", ["argmin", "argmax", "nanargmax"])
def test_indices_are_those_of_the_whole_array(servers, name, chunks):
    # Ties in many blocks, and in an order that differs from the blocks'.
    x = numbers((5, 6, 7), seed=1)
    for nans, axis in itertools.product([False, True], [None, 0, 2]):
        if nans:
            x[0, 5, 6] = x[1, 0, 0] = np.nan
        check(getattr(servers, name)(da.from_array(x, chunks), axis), getattr(np, name)(x, axis))


def test_options(servers):
    x = numbers((6, 4), "int8")
    lazy = da.from_array(x, 2)
    check(servers.var(lazy, 0, ddof=1), x.var(0, ddof=1), 1e-9)
    check(servers.sum(lazy, axis=(), weight=2), 2 * x.astype("i8"))
    check(servers.sum(lazy, 0, dtype="u1", wrap=True), x.sum(0, dtype="u1"))
    check(
        servers.sum(lazy, pre="square", post="sqrt", out_dtype="f4"), np.linalg.norm(x).astype("f4")
    )
    check(servers.argmax(lazy, last_index=True), x.size - 1 - x.ravel()[::-1].argmax())
    check(servers.max(lazy.sum()), x.sum())
    with pytest.raises(TypeError, match="prior"):
        servers.sum(lazy, prior=1)
    with pytest.raises(ValueError, match="only NaNs"):
        servers.nanargmin(lazy * np.nan).compute()


def test_kept_dims_stay_chunked_and_need_only_their_blocks(relay):
    x = numbers((400, 1000))
    lazy = tensorreduce.dask.Client(relay.address).sum(da.from_array(x, (100, (300, 700))), 0)
    assert (lazy.chunks, relay.connections) == (((300, 700),), 0)
    assert_same(lazy[:300].compute(), x[:, :300].sum(0))
    assert relay.sent < 0.7 * x.nbytes


def test_unknown_chunk_sizes_serve_all_but_indices(servers):
    x = da.arange(20, chunks=3)
    assert servers.mean(x[x % 2 == 1]).compute() == 10
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        servers.argmax(x[x % 2 == 1])


def test_many_reductions_send_each_block_once(relay):
    x = numbers((40_000, 32), "float64")
    ops = {"low": "min", "where": "argmax", "total": tr.Reduction("sum")}
    lazy = tensorreduce.dask.Client(relay.address).reduce_many(
        da.from_array(x, (10_000, 16)), ops, 0
    )
    [results] = dask.compute(lazy)
    assert_same(results["low"], x.min(0))
    assert_same(results["where"], x.argmax(0))
    assert_same(results["total"], x.sum())
    assert relay.sent < 1.1 * x.nbytes


def test_different_reductions_have_different_keys(servers):
    x = da.ones((4, 4), chunks=2)
    results = [servers.sum(x), servers.sum(x, 0), servers.sum(x, weight=2), servers.sum(2 * x)]
    assert len({result.name for result in results}) == len(results)
    assert servers.sum(x).name == results[0].name


def test_all_of_this_holds_with_query_planning(tmp_path):
    """Dask reads the setting once. Its planner can't yet make chunks of unknown size."""
    chosen = ["-k", "not query_planning and not unknown_chunk_sizes", f"--basetemp={tmp_path}/t"]
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    python("-m", "pytest", "-p", "no:cacheprovider", __file__, *chosen, env=environment)


def test_a_job_fails_when_no_server_answers_or_the_request_is_wrong(servers, refusing_address):
    x = da.ones(4, chunks=2)
    with pytest.raises(tr.UnavailableError, match=refusing_address):
        tensorreduce.dask.Client([refusing_address], retries=1).sum(x).compute()
    with pytest.raises(tr.InvalidArgumentError):
        servers.bitand(x).compute()


def test_a_cluster_finishes_though_a_server_is_killed_during_a_call(start_server, request):
    victim, survivor = Relay(start_server()), Relay(start_server())
    request.addfinalizer(victim.close)
    request.addfinalizer(survivor.close)
    x = da.random.default_rng(0).integers(0, 1000, (4800, 1024), "i4", chunks=(400, 512))
    expected = x.compute(scheduler="synchronous")

    # Its share is half of the 24 blocks. It dies with a third of that received and more arriving.
    def kill_midway(data):
        if victim.sent > expected.nbytes / 6:
            victim.server.kill()

    victim.on_send = kill_midway
    servers = tensorreduce.dask.Client([victim.address, survivor.address], split_every=4)
    ops = {"sum": "sum", "var": "var", "where": tr.Reduction("argmax")}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster),
    ):
        [results] = dask.compute(servers.reduce_many(x, ops, axis=0))

    assert victim.server.process.returncode == -9
    assert victim.received > 512 * 8, "it had answered for a block"
    assert survivor.sent > 0.75 * expected.nbytes
    assert_same(results["sum"], expected.sum(0))
    assert_same(results["var"], expected.var(0), 1e-9)
    assert_same(results["where"], expected.argmax())
