"""Accumulators whose contributions lie in files: robust ones, and the log of a running one."""

import resource
from concurrent.futures import ThreadPoolExecutor

import big_integers
import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers, scrambled

ROBUST = {
    "median": tr.Reduction("median"),
    "quantiles": tr.Reduction("quantile", q=[0.9, 0.3]),
    "lower": tr.Reduction("quantile", q=0.5, method="lower"),
    "trimmed": tr.Reduction("trimmed_mean", fraction=0.25),
    "mean": tr.Reduction("mean"),
    "peak": tr.Reduction("absmax"),
}
# Large enough to be logged.
SIZE = 300_000


class Durable:
    def __init__(self, start_server, folder):
        self.start_server, self.folder, self.server = start_server, folder, None
        self.restart()

    def restart(self, *flags):
        if self.server:
            self.server.kill()
        self.server = self.start_server("--state-dir", self.folder, *flags)
        self.client = tr.Client(self.server.address)
        return self.client.accumulator("a")

    def files(self):
        return sorted(self.folder.rglob("*.kept"))


@pytest.fixture
def durable(start_server, tmp_path):
    return Durable(start_server, tmp_path / "state")


@pytest.mark.parametrize("dtype", [*big_integers.FLOATS, "i2", "u8", "?"])
@pytest.mark.parametrize(("count", "shape"), [(1, ()), (4, (300, 7, 70)), (131, (9001,))])
def test_each_op_is_that_of_the_stack(client, name, dtype, count, shape):
    rng = np.random.default_rng(0)
    stack = np.abs(rng.standard_normal((count, *shape)) * 9).astype("f4").astype(dtype)
    with client.create_accumulator(name, ROBUST, axis=()) as robust:
        for each in stack:
            robust.add(scrambled(rng, each) if shape else each)
        results = robust.result()
    for op, reduction in ROBUST.items():
        across = tr.Reduction(**vars(reduction) | {"axis": 0})
        assert_same(results[op], tr.reduce_many(stack, {op: across})[op])


def test_a_weight_sways_only_the_ops_that_take_one(client, name):
    with client.create_accumulator(name, ["median", "mean"], axis=()) as robust:
        for value, weight in (1.0, 1), (2.0, 1), (6.0, 6):
            robust.add(value, weight=weight)
        seen = robust.read()
        assert (seen.result, seen.weight) == ({"median": 2, "mean": 39 / 8}, 8)
        with pytest.raises(tr.InvalidArgumentError, match="finite and positive"):
            robust.add(1.0, weight=-1)
        with pytest.raises(tr.InvalidArgumentError, match="too large"):
            robust.add(1.0, weight=1.7e308)
        with pytest.raises(tr.InvalidArgumentError, match="has no state"):
            robust.reset(state=True)


def test_even_a_variance_has_the_same_bits_in_any_order(client, name):
    stack = np.random.default_rng(1).standard_normal((7, 1000))
    results = []
    with client.create_accumulator(name, "var", axis=(), keep_contributions=True) as spread:
        for order in stack, stack[::-1]:
            for each in order:
                spread.add(each)
            results.append(spread.reset().result)
    assert_same(results[0], results[1])
    assert_same(results[0], stack.var(0), rtol=1e-12)


def test_nans_can_be_skipped(client, name):
    with client.create_accumulator(name, "median", axis=(), skip_nan=True) as median:
        for each in [1, np.nan], [np.nan, np.nan], [2, np.nan]:
            median.add(each)
        assert_same(median.result(), np.array([1.5, np.nan]))


@pytest.mark.parametrize("op", ["median", "mean"])
def test_files_survive_a_kill_count_once_and_go_with_their_round(durable, op):
    models = [{"w": [numbers(SIZE, seed=i), np.int8(i)]} for i in (0, 2, 4)]
    total = durable.client.create_accumulator("a", {"m": op}, like=models[0], clip_norm=1000)
    receipts = [total.add(each, weight=2) for each in models]
    before = total.read()
    with pytest.raises(tr.InvalidArgumentError):
        total.add({"w": [np.full(SIZE, np.nan, "f4"), np.int8(0)]})
    stray = durable.files()[0].with_name("half-written.kept")
    stray.write_bytes(b"x")

    total = durable.restart()
    assert total.add(models[0], weight=2, id=receipts[0].id).duplicate
    assert len(durable.files()) == 3
    after = total.reset()
    assert (after.ids, after.weight, after.size_bytes > 12 * SIZE) == (before.ids, 6, True)
    total = durable.restart()
    for seen in after, total.read(after.generation):
        assert_same(seen.result["m"]["w"][0], before.result["m"]["w"][0])
        assert_same(seen.result["m"]["w"][1], np.int8(2))
    total.add(models[0])
    total.reset()
    assert len(durable.files()) == 1
    total.delete()
    assert (durable.files(), durable.client.info().usage["max-kept-bytes"]) == ([], 0)


def test_a_long_log_is_folded_into_the_stored_cells(durable):
    total = durable.client.create_accumulator("a", ["sum", "max"], axis=())
    ones, counts = np.ones(SIZE, "f4"), []
    for _ in range(100):
        total.add(ones)
        counts.append(len(durable.files()))
    assert 0 < counts[-1] < max(counts) < 100
    result = durable.restart().result()
    assert_same(result["sum"], 100 * ones)
    assert_same(result["max"], ones)


def test_a_running_total_does_without_its_log_but_a_median_meets_the_quota(durable):
    durable.restart("--max-kept-bytes", 18 * SIZE)
    ones = np.ones(SIZE, "f4")
    total = durable.client.create_accumulator("a", "sum", axis=())
    with durable.client.create_accumulator("b", "median", axis=()) as median:
        # A full round leaves room for the next.
        for _ in range(3):
            median.reset()
            ids = [median.add(ones).id for _ in range(2)]
            with pytest.raises(tr.ResourceExhaustedError, match="--max-kept-bytes"):
                median.add(ones)
        assert median.add(ones, id=ids[0]).duplicate
        with pytest.raises(tr.AlreadyExistsError):
            median.add(2 * ones, id=ids[0])
        total.add(ones)
    for _ in range(3):
        total.add(ones)
    assert_same(durable.restart().result(), 4 * ones)


def test_a_column_of_a_large_file_needs_no_room_for_the_rest(durable, tmp_path):
    (tmp_path / "data").mkdir()
    table = np.lib.format.open_memmap(tmp_path / "data/table.npy", "w+", "f4", (SIZE, 256))
    table[7, 0] = 3
    table.flush()
    durable.restart("--data-root", tmp_path / "data", "--max-memory-bytes", "256MiB")
    mean = durable.client.create_accumulator("a", "mean", axis=())
    mean.add(durable.client.file("table.npy")[:, 0])
    assert np.flatnonzero(mean.result()).tolist() == [7]


def test_a_full_disk_fails_the_call_and_loses_nothing(durable):
    median = durable.client.create_accumulator("a", "median", axis=())
    median.add(np.ones(SIZE))
    resource.prlimit(durable.server.process.pid, resource.RLIMIT_FSIZE, (SIZE, -1))
    with pytest.raises(tr.ResourceExhaustedError, match="nothing changed"):
        median.add(np.zeros(SIZE))
    assert len(durable.files()) == 1
    assert_same(median.result(), np.ones(SIZE))


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("op", ["median", "mean"])
@pytest.mark.parametrize("harm", [flip_a_bit, lambda p: p.write_bytes(b"x"), lambda p: p.unlink()])
def test_a_damaged_file_is_never_served(durable, op, harm):
    total = durable.client.create_accumulator("a", op, axis=())
    total.add(np.ones(SIZE, "f4"))
    harm(durable.files()[0])
    if op == "median":
        with pytest.raises(tr.Error, match=r"DATA_LOSS.*missing or damaged"):
            total.reset()
    with pytest.raises(tr.Error, match=r"DATA_LOSS.*missing or damaged"):
        durable.restart().result()
    durable.client.accumulator("a").delete()


def test_with_no_state_folder_they_count_against_memory(start_server):
    server = start_server("--state-dir", "none", "--max-accumulator-bytes", 18 * SIZE)
    median = tr.Client(server.address).create_accumulator("a", "median", axis=())
    for value in 1, 2:
        median.add(np.full(SIZE, value, "f4"))
    with pytest.raises(tr.ResourceExhaustedError, match="--max-accumulator-bytes"):
        median.add(np.ones(SIZE, "f4"))
    assert_same(median.result(), np.full(SIZE, 1.5, "f4"))


def test_readers_see_whole_contributions_while_rounds_close(client, name):
    with (
        client.create_accumulator(name, "sum", axis=(), keep_contributions=True) as total,
        ThreadPoolExecutor(4) as pool,
    ):
        sending = [pool.submit(total.add, np.ones(SIZE, "f4")) for _ in range(24)]
        counted = 0
        while not all(each.done() for each in sending) or total.read(result=False).count:
            for seen in total.read(), (closed := total.reset()):
                assert seen.count == 0 or (seen.result == seen.count).all()
            counted += closed.count
    late = [each.exception() for each in sending if each.exception()]
    assert all(isinstance(error, tr.FailedPreconditionError) for error in late)
    assert counted == len(sending) - len(late)
