"""Operands of inputs that come in parts or lie elsewhere: files, accumulators, Dask and xarray."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
import xarray as xr
from by_gathering import OPS, assert_right, random_case
from by_sorting import assert_same_bits
from harness import assert_same

STATEFUL = [op for op, record in OPS.items() if not record.stateless]


def with_arrays(case, make):
    operands = {k: make(k, v) if np.ndim(v) else v for k, v in case.operands.items()}
    return replace(case, x=make("x", case.x), operands=operands)


@pytest.mark.parametrize("op", ["mean", "argmax", "median", "histogram"])
def test_each_operand_has_its_own_storage(client, data_root, name, op):
    rng = np.random.default_rng(len(op))

    def anywhere(role, array):
        storage = rng.integers(3)
        if storage == 0 and array.dtype.kind in "biu" + "f" * (array.itemsize > 1):
            np.save(data_root / f"{name}{role}{turn}.npy", array)
            return client.file(f"{name}{role}{turn}.npy")
        return client.put(name + role, array, replace=True) if storage == 1 else array

    for turn in range(24):
        case = random_case(rng, op, (400_000, 2) if turn < 3 else (30, 9), (0,))
        assert_right(with_arrays(case, anywhere).on(client), case)


def test_stored_labels_count_their_groups(client, name):
    by = client.put(name, np.uint8([0, 4, 4]))
    assert client.sum([1, 2, 3], by=by).tolist() == [1, 0, 0, 0, 5]


def test_files_larger_than_memory(start_server, data_root, name):
    server = start_server("--data-root", data_root, "--max-memory-bytes", "128MiB")
    rng = np.random.default_rng(6)
    x = rng.standard_normal((6, 2000, 3000), "f4")
    arrays = {"x": x, "minus": x[::-1], "where": x > -1}
    with tr.Client(server.address) as client:
        for role, array in arrays.items():
            np.save(data_root / f"{name}{role}.npy", array)
        files = {role: client.file(f"{name}{role}.npy") for role in arrays}
        by = rng.integers(0, 5, (2000, 1))
        for op, axes, role, more in [
            ("mean", (0, 1), "where", {"by": by}),
            ("absmax", (0, 2), "minus", {}),
            ("argmin", (1, 2), "where", {}),
            ("median", None, "where", {}),
            ("median", (2,), "minus", {}),
            ("topk", None, "where", {"k": 9}),
        ]:
            wanted = tr.reduce(x, op, axes, **{role: arrays[role]}, **more)
            for source in [files["x"]] if op == "median" else [files["x"], x]:
                result = client.reduce(source, op, axes, **{role: files[role]}, **more)
                assert_same_bits(result, wanted)

        with pytest.raises(tr.ResourceExhaustedError, match="max-memory-bytes"):
            client.sum(files["x"], 1, by=by, groups=50_000)


@pytest.mark.parametrize("op", ["sum", "mean", "max", "var", "argmin", "histogram", "topk"])
def test_accumulators_outlast_a_kill(start_server, tmp_path, op):
    rng = np.random.default_rng(len(op))
    cases = [random_case(rng, op, (60, 5), (0,)) for _ in range(10)]
    for turn in range(3):
        server = start_server("--state-dir", tmp_path / "state")
        with tr.Client(server.address) as client:
            for i, case in enumerate(cases):
                if turn == 0:
                    client.create_accumulator(f"a{i}", op, 0, allow_non_finite=True, **case.options)
                accumulator, part = client.accumulator(f"a{i}"), case.cut(20 * turn, 20 * turn + 20)
                placement = part.options.get("placement")
                accumulator.add(part.x, placement=placement, **part.operands)
                if turn == 2:
                    assert_right(accumulator.result(), case)
                    assert_right(accumulator.reset().result, case)
        server.kill()


def test_contributions_with_and_without_a_mask_join(client, name):
    accumulator = client.create_accumulator(name, {"mean": "mean", "max": "max"}, axis=0)
    accumulator.add({"a": [[1, 2]], "b": [[1.0]]})
    masks = {"a": [[True, False], [False, False]], "b": [[False], [True]]}
    accumulator.add({"a": [[5, 90], [90, 90]], "b": [[np.nan], [4.0]]}, where=masks)
    accumulator.add({"a": [[0, 4]], "b": [[1.0]]})
    result = {op: {k: v.tolist() for k, v in of.items()} for op, of in accumulator.result().items()}
    assert result == {"mean": {"a": [2, 3], "b": [2]}, "max": {"a": [5, 4], "b": [4]}}


@pytest.mark.parametrize("op", ["mean", "max"])
@pytest.mark.parametrize("masked", [(0,), (1,), (0, 2)], ids=str)
def test_masked_and_logged_contributions_outlast_a_kill(start_server, tmp_path, op, masked):
    rng = np.random.default_rng(3)
    x, where = rng.standard_normal((4, 300_000), "f4"), np.ones((4, 300_000), bool)
    where[list(masked)] = rng.random(300_000) < 0.5
    for turn in range(2):
        server = start_server("--state-dir", tmp_path / "state")
        with tr.Client(server.address) as client:
            accumulator = client.create_accumulator("a", op, axis=(), exist_ok=True)
            for i in range(4 if turn == 0 else 0):
                accumulator.add(x[i], where=where[i] if i in masked else None)
            assert_same(accumulator.result(), tr.reduce(x, op, 0, where=where))
        server.kill()


def test_no_operand_leaves_a_round_unreadable(client, name):
    like = {"w": np.float32([1, 2]), "n": np.int64([1, 2])}
    fixed = client.create_accumulator(name, "mean", like=like)
    for operands in {"by": [0, 1], "groups": 2}, {"minus": np.ones(2)}, {"where": [True, False]}:
        with pytest.raises(tr.InvalidArgumentError, match="`like` fixes"):
            fixed.add(like, **operands)

    spread = client.create_accumulator(name + "v", "var")
    for options in {"weights": [8e307] * 2}, {"weights": [1e30] * 2, "weight": 1e290}:
        with pytest.raises(tr.InvalidArgumentError, match="float32's range"):
            spread.add([1.0, 2.0], **options)

    peak = client.create_accumulator(name + "p", "max", axis=())
    peak.add(np.int64([1, 2]), where=[True, False])
    with pytest.raises(tr.FailedPreconditionError, match="ask for the state alone"):
        peak.result()
    state = peak.read(result=False, state=True).state
    merged = tr.merge([state], tr.Reduction("max", (), out_dtype="float64"))
    np.testing.assert_array_equal(merged, [1, np.nan])


def test_a_spilled_weight_for_each_output_counts_against_the_limit(start_server):
    x = np.zeros(1 << 20, "f4")
    plain = tr.merge_states([tr.state(x, "mean", (), weight=10.0**e) for e in range(-300, 300, 60)])
    with (
        tr.Client(start_server("--max-memory-bytes", "256MiB").address) as client,
        pytest.raises(tr.ResourceExhaustedError, match="orders of magnitude"),
    ):
        client.merge([plain, tr.state(x, "mean", (), where=x == 0)])


def test_a_bad_operand_commits_nothing(client, name):
    accumulator = client.create_accumulator(name, "mean")
    accumulator.add([1.0, 3.0], by=[0, 1], groups=2, id="first")
    for operands, words in [
        ({"by": [0, 2], "groups": 2}, "label 2"),
        ({"by": [0, 1], "groups": 2, "weights": [1, -1]}, "weights"),
        ({"by": [0, 2], "groups": 3}, "groups"),
        ({}, "group|shape"),
    ]:
        with pytest.raises(tr.InvalidArgumentError, match=words):
            accumulator.add([7.0, 7.0], **operands)
    with pytest.raises(tr.AlreadyExistsError):
        accumulator.add([1.0, 3.0], by=[1, 0], groups=2, id="first")
    accumulator.add([1.0, 3.0], by=[0, 1], groups=2, id="first")
    assert (accumulator.read().count, accumulator.result().tolist()) == (1, [1, 3])


def test_an_accumulator_that_keeps_contributions_takes_no_operands(client, name):
    accumulator = client.create_accumulator(name, "median", axis=())
    with pytest.raises(tr.InvalidArgumentError, match="operands"):
        accumulator.add([1.0], where=[True])


@pytest.mark.parametrize("op", OPS)
def test_dask(op):
    rng = np.random.default_rng(list(OPS).index(op))

    def chunked(role, array):
        lazy = role == "x" or rng.random() < 0.5
        return da.from_array(array, rng.integers(4, 20, array.ndim).tolist()) if lazy else array

    for shape, axes in [((40, 9), (0,)), ((6, 30, 5), (1,))] * 3:
        case = random_case(rng, op, shape, axes, np.dtype("i2" if op[:3] == "bit" else "f4"))
        result = with_arrays(case, chunked).on(tensorreduce.dask.Client())
        assert_right(da.compute(result, scheduler="sync")[0], case)


def test_dask_reads_a_block_only_for_its_own_groups():
    x = np.random.default_rng(0).standard_normal((720, 4, 6), "f4")
    months = np.arange(720) // 30 % 12
    result = tensorreduce.dask.Client().mean(da.from_array(x, (30, 2, 6)), 0, by=months, groups=13)
    assert_same(result.compute(), tr.mean(x, 0, by=months, groups=13))


@pytest.mark.parametrize("lazy", [False, True])
def test_xarrays_operands_go_by_their_dims(lazy):
    coords = {"time": np.arange(6), "lat": [0, 30, 60], "lon": [0, 1]}
    x = xr.DataArray(np.arange(36.0).reshape(6, 3, 2), coords, name="t")
    x, calls = (x.chunk(time=2), tensorreduce.dask.Client()) if lazy else (x, tr)
    area, odd = np.cos(np.deg2rad(x.lat)), (x.time % 2).rename("odd")
    both = ["lat", "lon"]
    xr.testing.assert_allclose(calls.mean(x, dim=both, weights=area), x.weighted(area).mean(both))
    xr.testing.assert_equal(calls.mean(x, dim="time", by=odd), x.groupby(odd).mean())
    xr.testing.assert_equal(calls.max(x, dim="lat", where=(x < 30).T), x.where(x < 30).max("lat"))
    with pytest.raises(ValueError, match="lat"):
        calls.mean(x, dim="lat", weights=area[::-1])
