"""In-process calls on NumPy's arrays."""

import ctypes
import mmap
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers, python
from tensorreduce._dtypes import WIRE_NUMBERS
from tensorreduce._ops import OPS

DTYPES = list(WIRE_NUMBERS)
SCANS = [record.scan for record in OPS.values() if record.scan]
VIEWS = [
    lambda x: x,
    lambda x: x.transpose(2, 0, 1),
    lambda x: x[1:, ::-2, 3:],
    lambda x: np.broadcast_to(x[:1], x.shape),
]


def noise(shape, dtype):
    x = np.random.default_rng(1).normal(0, 3, shape)
    return (np.abs(x) if np.dtype(dtype).kind == "u" else x).astype(dtype)


def assert_same_bits(actual, expected):
    assert type(actual) is type(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_results_have_the_bits_of_the_servers(client, name, dtype):
    x = noise((5, 38, 71), dtype)
    ops = [op for op in OPS if not OPS[op].orders and ("bit" not in op or dtype.kind in "biu")]
    with client.put(name, x) as stored:
        for view in VIEWS[:3]:
            for axis in None, 0, 2, (0, 1), ():
                theirs = client.reduce_many(view(stored), ops, axis)
                for op in ops:
                    assert_same_bits(getattr(tr, op)(view(x), axis), theirs[op])
            for scan in SCANS:
                assert_same_bits(
                    getattr(tr, scan)(view(x), 1), getattr(client, scan)(view(stored), 1)
                )


@pytest.mark.parametrize("dtype", ["f4", "f8", ml_dtypes.bfloat16, "i2"], ids=str)
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("skip_nan", [False, True])
def test_statistics_that_share_a_pass_are_those_of_separate_calls(client, dtype, axis, skip_nan):
    x = noise((2051, 2049), dtype)
    if x.dtype.kind != "i":
        x[5, 7], x[9, 11] = np.nan, np.inf
    ops = ["min", "max", "sum", "mean", "argmax", "std", "l2norm"]
    for caller in tr, client:
        together = caller.reduce_many(x, ops, axis, skip_nan=skip_nan)
        for op in ops:
            alone = getattr(tr, op)(x, axis, skip_nan=skip_nan)
            if op in ("std", "l2norm"):
                np.testing.assert_allclose(together[op], alone, rtol=2e-5)
            else:
                assert together[op].dtype == alone.dtype
                np.testing.assert_array_equal(together[op].astype("f8"), alone.astype("f8"))


@pytest.mark.parametrize(
    "options",
    [
        {"keepdims": True, "skip_nan": True},
        {"pre": "square", "post": "sqrt", "out_dtype": ml_dtypes.bfloat16},
        {"dtype": "float64"},
        {"weight": 0.25},
        {"initial": 3},
        {"prior": np.arange(14, dtype="f8")[::-2]},
    ],
    ids=lambda options: "-".join(options),
)
def test_options_mean_what_they_do_to_a_client(client, options):
    x = noise((7, 300), "f4")
    x[2, 5] = np.nan
    assert_same(tr.sum(x, 1, **options), client.sum(x, 1, **options))


def test_states_pass_between_this_process_and_a_server(client):
    x = noise((40, 9), "f8")
    halves = [tr.state(x[:25], "var", 0), client.state(x[25:], "var", 0)]
    assert_same(tr.merge(halves), x.var(0), rtol=1e-14)
    assert_same_bits(client.merge([tr.merge_states(halves)]), tr.merge(halves))
    assert_same(tr.merge(halves, tr.Reduction("mean")), x.mean(0), rtol=1e-13)
    assert_same(tr.std(x[25:], 0, prior=halves[0]), x.std(0), rtol=1e-14)
    placed = tr.state(x[25:], "argmax", 0, placement=tr.Placement((25, 0), x.shape))
    assert_same(tr.merge([placed]), 25 + x[25:].argmax(0))


def test_empty_inputs_and_scalars():
    assert_same(tr.sum(np.empty((0, 3), "i2"), 0), np.zeros(3, "i8"))
    assert_same(tr.max(np.empty((0, 2)), 0, prior=np.array([1.0, 2])), np.array([1.0, 2]))
    assert_same(tr.sum(np.empty((0, 3)), 1), np.empty(0))
    assert_same(tr.cumsum(np.empty((0, 3)), 1), np.empty((0, 3)))
    assert_same(tr.sum(np.float32(2)), np.float32(2))
    assert_same(tr.cumsum([[1, 2], [3, 4]]), np.array([1, 3, 6, 10]))


def test_scans_take_their_options(tmp_path):
    x = numbers((6, 50), "i1")
    assert_same(tr.cumsum(x, 1, out_dtype="f2"), x.cumsum(1).astype("f2"))
    assert_same(tr.cumsum(x, 0, "i1"), x.cumsum(0, "i1"))
    assert_same(tr.cumsum([1, 2, 3], reverse=True, exclusive=True), np.array([5, 3, 0]))
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", "i4", x.shape)
    assert tr.cumsum(x, 1, out=out) is out
    assert_same(np.asarray(out), x.cumsum(1, "i4"))
    with pytest.raises(ValueError, match="overlaps"):
        tr.cumsum(out, 1, out=out)


def test_arrays_are_read_however_they_lie(tmp_path):
    x = numbers((30, 20), "f8")
    np.save(tmp_path / "x.npy", x)
    unaligned = np.frombuffer(b"." + x.tobytes(), "f8", offset=1).reshape(x.shape)
    records = np.zeros(x.shape, "i1,f8")
    records["f1"] = x
    for same in np.load(tmp_path / "x.npy", "r"), x.astype(">f8"), unaligned, records["f1"]:
        assert_same(tr.sum(same, 0), x.sum(0))


def test_one_request_serves_arrays_that_differ_only_in_layout_or_dtype():
    x = numbers((16, 16))
    for a in x, x.T, x[::-1], x.view("i4"), x[:8], x:
        assert_same(tr.max(a, 0), a.max(0))


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "f8"])
def test_no_byte_outside_an_array_is_touched(dtype):
    page, pages = mmap.PAGESIZE, 16
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * page), np.uint8)
    protect = ctypes.CDLL(None).mprotect
    for guard in memory[:page], memory[-page:]:
        assert protect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), 0) == 0
    room = memory[page:-page].view(dtype)
    for shape in (1, 1), (3, 5), (1, 1001), (333, 3), (129, 17), (7, 1001), (31, 65):
        x = numbers(shape, dtype)
        for part in room[: x.size], room[-x.size :]:
            a = part.reshape(shape)
            a[...] = x
            for axis in None, 0, 1:
                for op in "sum", "argmin", "absmax", "var", "l2norm", "logsumexp", "all", "cumsum":
                    assert_same(getattr(tr, op)(a, axis), getattr(tr, op)(x, axis))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: tr.sum(np.ones(2, "c8")), TypeError, "complex64"),
        (lambda: tr.sum(np.array(["a"])), TypeError, "str32"),
        (lambda: tr.cumsum(np.ma.ones(2)), TypeError, "mask"),
        (lambda: tr.sum(np.ones(2), 1), np.exceptions.AxisError, "axis 1"),
        (lambda: tr.sum(np.ones((2, 2)), True), TypeError, "integer"),
        (lambda: tr.sum(np.ones(2), dim=0), TypeError, "pass axis"),
        (lambda: tr.max(np.ones(0)), tr.InvalidArgumentError, "empty"),
        (lambda: tr.bitor(np.ones(2)), tr.InvalidArgumentError, "integers"),
        (lambda: tr.sum(np.ones((1,) * 33)), tr.InvalidArgumentError, "33 dimensions"),
        (lambda: tr.sum([100, 100], out_dtype="i1"), tr.OutOfRangeError, "200"),
        (lambda: tr.cumsum([100, 100], out_dtype="i1"), tr.OutOfRangeError, "result 1 is 200"),
        (lambda: tr.mean([1.0, 1], weight=1e308), tr.InvalidArgumentError, "weight"),
        (lambda: tr.merge([tr.State(b"nonsense")]), tr.InvalidArgumentError, r"states\[0\]"),
        (lambda: tr.merge([]), tr.InvalidArgumentError, "empty"),
        (lambda: tr.sum(np.broadcast_to(1.0, (2**47, 2)), 1), MemoryError, "allocate"),
        (lambda: tr.state(np.broadcast_to(True, 2**61), "sum", ()), tr.Error, "memory"),
        (lambda: tr.count([1, 2], prior=np.int64(2**63 - 1)), tr.OutOfRangeError, "int64"),
        (lambda: tr.cumsum([1], dtype="?", out=np.empty(1, "i8")), TypeError, "converts"),
        (lambda: tr.sum(np.broadcast_to(np.int8(1), 2**62)), tr.ResourceExhaustedError, "memory"),
    ],
)
def test_bad_input_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_threads_may_call_at_once():
    arrays = [numbers((300 + i, 2000), seed=i) for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda i: tr.sum(arrays[i % 8], 1), range(200)))
    for i, result in enumerate(results):
        assert_same(result, arrays[i % 8].sum(1))


def test_functions_pickle_and_a_star_import_hides_no_builtin():
    assert pickle.loads(pickle.dumps(tr.sum))([1, 2]) == 3
    assert {"Client", "mean", "nanmax"} <= set(tr.__all__)
    assert not {"sum", "max", "any"} & set(tr.__all__)


PRELUDE = """
import os, signal, sys, threading, time
os.environ["TENSORREDUCE_THREADS"] = "3"
import numpy as np, tensorreduce as tr
x = np.ones((4096, 1024), "f4")
endless = np.broadcast_to(x[0], (2**28, 1024))
"""


def test_a_forked_child_has_threads_of_its_own():
    script = """
tr.sum(x)
if os.fork() == 0:
    before = len(os.listdir("/proc/self/task"))
    print(tr.sum(x) == x.size, len(os.listdir("/proc/self/task")) - before, flush=True)
    os._exit(0)
os.wait()
"""
    assert python("-c", PRELUDE + script) == "True 2\n"


def test_a_long_call_is_interrupted_and_other_threads_run_meanwhile():
    script = """
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    tr.logsumexp(endless, pre="exp")
except KeyboardInterrupt:
    print(tr.sum(x) == x.size)
"""
    assert python("-c", PRELUDE + script) == "True\n"


def test_the_process_ends_cleanly_while_daemon_threads_reduce():
    script = """
def forever(a):
    while True:
        tr.sum(a)
sys.setswitchinterval(1e-5)
for a in *x[:8, :4], x, endless:
    threading.Thread(target=forever, args=(a,), daemon=True).start()
time.sleep(0.5)
print("done")
"""
    assert python("-c", PRELUDE + script) == "done\n"


def test_fewer_threads_do_when_the_system_allows_no_more():
    script = """
import resource, tensorreduce._native
os.environ["TENSORREDUCE_THREADS"] = "500"
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (100 << 20),) * 2)
print(tr.sum([1, 2]), len(os.listdir("/proc/self/task")) < 500)
"""
    assert python("-c", PRELUDE + script) == "3 True\n"


def test_rows_are_summed_in_little_memory_and_without_cuda():
    script = """
import resource
x = np.ones((65536, 1024), "f4")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert (tr.sum(x.T, 0) == 1024).all()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 64 << 10)
print("libcuda" in open("/proc/self/maps").read())
"""
    assert python("-c", PRELUDE + script) == "True\nFalse\n"


@pytest.mark.parametrize("first", [True, False])
def test_it_loads_beside_torch(first):
    """The wheel's tests try other packages, as those need its own copies of the libraries."""
    ours = """
import tensorreduce as tr
try:
    tr.max([])
except ValueError:
    print(tr.sum([1, 2]))
"""
    theirs = "import torch\n"
    assert python("-c", (ours + theirs if first else theirs) + ours).endswith("3\n")


def test_stats_of_a_nest():
    weight = np.array([[3, -4], [0, 0]], ml_dtypes.bfloat16)
    nest = {"model": {"w": weight}, "epoch": 3, "log": [np.array([np.nan, np.inf, 1]), "text"]}
    table = tr.stats(nest | {"none": np.empty((0, 2), "i1")}, skip_nan=True)
    assert list(table) == ["model.w", "log.0", "none"]
    assert table["model.w"] == tr.stats(weight)
    assert table["model.w"] == {
        "dtype": "bfloat16",
        "shape": (2, 2),
        "min": -4,
        "max": 3,
        "mean": -0.25,
        "std": pytest.approx(np.std([3, -4, 0, 0])),
        "absmax": 4,
        "norm": 5,
        "zeros": 2,
        "nans": 0,
        "infs": 0,
    }
    assert [table["log.0"][column] for column in ("min", "nans", "infs")] == [1, 1, 1]
    assert (table["none"]["max"], table["none"]["zeros"]) == (None, 0)
    assert list(
        tr.stats([weight, {"kind": np.float32, "names": np.array(["a"]), "w": weight}])
    ) == ["0", "1.w"]
    assert tr.stats([1, 2, 6])["mean"] == 3
    with pytest.raises(TypeError, match=r"'a\.z'.*complex"):
        tr.stats({"a": {"z": np.ones(2, "c8")}})


@pytest.mark.parametrize("shape", [(3, 300_000), (40, 5000), (2100, 1100)])
def test_any_and_all_that_stop_early_miss_nothing(shape):
    x = np.random.default_rng(0).random(shape) < 0.5
    x[1], x[2] = False, False
    x[2, -1] = True
    for a in x, x[:1], np.asfortranarray(x), np.asfortranarray(x[[0, 0]]):
        assert_same_bits(tr.any(a, 1), a.any(1))
        assert_same_bits(tr.all(~a, 1), ~a.any(1))
        assert_same_bits(tr.merge([tr.state(a, "any", 1)]), a.any(1))
