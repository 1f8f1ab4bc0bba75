"""In-process calls on the arrays of PyTorch, JAX and CuPy, on the CPU and on a GPU."""

import os

import jax
import numpy as np
import pytest
import tensorreduce as tr
import torch
from harness import assert_same, numbers, python
from tensorreduce._dtypes import WIRE_NUMBERS
from tensorreduce._layout import as_array
from tensorreduce._libraries import PyTorch
from tensorreduce._ops import OPS
from torch.fx.experimental.proxy_tensor import make_fx

HAS_GPU = torch.cuda.is_available() or os.environ.get("TENSORREDUCE_REQUIRE_GPU") == "1"
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def to_cupy(x):
    import cupy

    return cupy.asarray(x.view(f"u{x.itemsize}")).view(x.dtype)


MAKERS = [
    pytest.param(tr.to_torch, id="torch"),
    pytest.param(lambda x: jax.device_put(x, jax.devices("cpu")[0]), id="jax"),
    pytest.param(lambda x: tr.to_torch(x).cuda(), id="torch-cuda", marks=needs_gpu),
    pytest.param(lambda x: jax.device_put(x, jax.devices("gpu")[0]), id="jax-gpu", marks=needs_gpu),
    pytest.param(to_cupy, id="cupy", marks=needs_gpu),
]


def assert_kin(result, a, expected, rtol=0.0):
    assert type(result) is type(a)
    assert result.device == a.device
    assert_same(as_array(result), np.asarray(expected), rtol)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("dtype", WIRE_NUMBERS, ids=str)
def test_a_result_is_of_the_inputs_kind_and_on_its_device(make, dtype):
    x = numbers((33, 70), dtype)
    with jax.enable_x64():
        a = make(x)
        for op in "sum", "min", "argmax", "all":
            for axis in None, 0, 1:
                assert_kin(tr.reduce(a, op, axis), a, tr.reduce(x, op, axis))
        assert_kin(tr.cumsum(a, 1), a, tr.cumsum(x, 1))
        assert tr.stats(a) == pytest.approx(tr.stats(x))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_statistics_share_a_pass(make, axis):
    x = numbers((1031, 1033))
    a = make(x)
    for op, result in tr.reduce_many(a, ["min", "max", "mean", "std", "l2norm"], axis).items():
        assert_kin(result, a, tr.reduce(x, op, axis), rtol=2e-5 if op in ("std", "l2norm") else 0)


@pytest.mark.parametrize("make", MAKERS)
def test_order_statistics(make):
    x = numbers((33, 700))
    with jax.enable_x64():
        a = make(x)
        for axis in None, 0, 1:
            assert_kin(tr.quantile(a, [0.9, 0.5], axis), a, tr.quantile(x, [0.9, 0.5], axis))
            for op, options in ("topk", {"k": 3}), ("histogram", {"bins": 5}):
                pairs = (tr.reduce(each, op, axis, **options) for each in (a, x))
                for result, expected in zip(*pairs, strict=True):
                    assert_kin(result, a, expected)
        earlier = tr.state(a, "approx_quantile", 0, q=0.5)
        assert_kin(tr.approx_quantile(a, 0.5, 0, prior=earlier), a, tr.approx_quantile(x, 0.5, 0))


@pytest.mark.parametrize("make", MAKERS)
def test_options(make):
    x = numbers((33, 70))
    a = make(x)
    assert_kin(tr.sum(a, 0, prior=make(x[0])), a, x.sum(0) + x[0])
    assert_kin(tr.sum(a, 0, prior=x[0, ::-1]), a, x.sum(0) + x[0, ::-1])
    assert_kin(tr.max(a, 1, initial=8.5), a, x.max(1, initial=8.5))
    assert_kin(tr.sum(a, 1, "i2"), a, x.sum(1, "i2"))
    assert_kin(tr.cumsum(a.T, out_dtype="f2"), a, x.T.cumsum().astype("f2"))
    assert_kin(tr.sum(a[:0], 0, prior=make(x[1])), a, x[1])
    assert_kin(tr.sum(a[:0], 1), a, x[:0].sum(1))
    assert_kin(tr.var(a, 0, prior=tr.state(a, "var", 0)), a, x.var(0), rtol=1e-6)
    with pytest.raises(tr.OutOfRangeError, match="200"):
        tr.sum(make(np.array([100, 100], "i1")), out_dtype="i1")


def test_jax_without_64_bits_gets_narrower_results_that_are_right_or_an_error():
    a = jax.numpy.array([2**30, 5, 2**30])
    assert_kin(tr.argmin(a), a, np.int32(1))
    assert_kin(tr.mean(a[:2]), a, np.float32(2**29))
    assert_kin(tr.max(a, initial=0), a, np.int32(2**30))
    assert_kin(tr.sum(a[1:2], initial=1, dtype="f8"), a, np.float32(6))
    for call in (
        tr.sum,
        tr.cumsum,
        lambda a: tr.sum(a, initial=0),
        lambda a: tr.count(a, initial=2**40),
    ):
        with pytest.raises(tr.OutOfRangeError, match="int32"):
            call(a)
    with pytest.raises(TypeError, match="traced"):
        jax.jit(tr.sum)(a)


@pytest.mark.parametrize("device", DEVICES)
def test_torchs_views_and_parameters(device):
    x = torch.from_numpy(numbers((9, 40))).to(device)
    for view in (
        x.T,
        x[1::2, 3:],
        x[0].expand(3, 40),
        torch.nn.Parameter(x),
        x.cfloat().mul(1j).conj().imag,
    ):
        result = tr.sum(view, 1)
        assert torch.equal(result, view.sum(1))
        assert type(result) is torch.Tensor
        assert not result.requires_grad


@pytest.mark.parametrize("device", DEVICES)
def test_a_torch_with_no_exchange_api(monkeypatch, device):
    library = PyTorch()
    library.exchange_api = None
    monkeypatch.setitem(tr._libraries.BY_TYPE, torch.Tensor, library)
    x = torch.from_numpy(numbers((9, 40))).to(device, torch.bfloat16)
    assert torch.equal(tr.max(x.T[1:], 1), x.T[1:].amax(1))
    assert tr.sum(x) == x.float().sum()


def shrunk(step, size):
    x = torch.ones(9000)[::step]
    x.untyped_storage().resize_(size)
    return x


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: torch.ones(2, device="meta"), "meta"),
        (lambda: torch.ones(2).to_sparse(), "sparse"),
        (lambda: torch.ones(2, dtype=torch.complex64).conj(), "complex64"),
        (lambda: torch.nested.nested_tensor([[1.0], [1.0, 2]]), "nested"),
        (lambda: torch.nested.nested_tensor([[1.0], [1.0, 2]], layout=torch.jagged), "Nested"),
        (lambda: torch._subclasses.FakeTensorMode().from_tensor(torch.ones(2)), "FakeTensor"),
        (lambda: shrunk(1, 0), "freed"),
        (lambda: shrunk(2, 30000), "shrunk"),
    ],
)
def test_other_tensors_are_refused(make, text):
    with pytest.raises(TypeError, match=text):
        tr.sum(make())


def test_a_tensor_inside_vmap_is_refused():
    with pytest.raises(TypeError, match="lend"):
        torch.vmap(tr.sum)(torch.ones(2, 3))


@pytest.mark.filterwarnings("ignore")
def test_torch_compile_goes_round_a_call_and_tracers_are_refused():
    def doubled(x):
        return 2 * tr.sum(x, 1) + tr.cumsum(x, 1)[:, 0]

    x = torch.ones(2, 3)
    assert doubled(x).tolist() == [7, 7]
    compiled = torch.compile(doubled, backend="aot_eager")
    assert [compiled(x).tolist(), compiled(x + 1).tolist()] == [[7, 7], [14, 14]]
    for trace in make_fx(doubled), lambda x: torch.jit.trace(doubled, x):
        with pytest.raises(TypeError, match="tracing"):
            trace(x)


def test_subnormals_count_when_torch_flushes_them():
    x = np.full(100, 1e-44, "f4")
    expected = tr.sum(x)
    assert torch.set_flush_denormal(True)
    try:
        result = tr.sum(x)
    finally:
        torch.set_flush_denormal(False)
    assert result == expected > 0


def test_stats_of_a_saved_model(tmp_path):
    model = torch.nn.BatchNorm1d(3)
    torch.save({"model": model.state_dict(), "epoch": 2}, tmp_path / "model.pt")
    table = tr.stats(torch.load(tmp_path / "model.pt", weights_only=True, mmap=True))
    assert list(table) == [f"model.{name}" for name in model.state_dict()]
    assert (table["model.weight"]["mean"], table["model.bias"]["zeros"]) == (1, 3)


@needs_gpu
class TestOnAGpu:
    @pytest.fixture
    def x(self):
        return torch.from_numpy(numbers((512, 8191))).cuda()

    @staticmethod
    def calls(x):
        return [
            tr.sum(x),
            tr.sum(x, 0, prior=x[0]),
            tr.argmax(x, 1),
            tr.mean(x, 1, post="abs", out_dtype="f8"),
            tr.cumsum(x.view(-1)),
            tr.cummax(x, 0, out_dtype="f2"),
        ]

    def test_work_joins_the_current_stream_and_the_host_does_not_wait(self, x):
        expected = self.calls(x + 1)
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            torch.cuda.synchronize()
            # So that the allocator has memory for this stream, and need not wait to get some.
            self.calls(x)
            x.add_(0)
            torch.cuda._sleep(2 * 10**9)
            results = self.calls(x.add_(1))
            assert not stream.query()
            assert all(map(torch.equal, results, expected))

    def test_cupys_current_stream(self, x):
        import cupy

        a = cupy.ones((512, 8191), "f4")
        tr.sum(a)
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                torch.cuda._sleep(10**9)
            a += 1
            assert tr.sum(a[::-1, ::-1]).item() == 2 * a.size

    def test_a_graph_replays_on_new_data(self, x):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            results = self.calls(x)
            with pytest.raises(tr.FailedPreconditionError, match="graph"):
                tr.state(x, "sum")
        for _ in range(3):
            x.copy_(x.roll(7, 1) - 1)
            graph.replay()
            assert all(map(torch.equal, results, self.calls(x)))

    def test_results_have_the_bits_of_the_servers(self, client, name):
        assert client.info().backend == "cuda"
        x = torch.randn(37, 130, 301, device="cuda")
        ops = [op for op, record in OPS.items() if "bit" not in op and not record.orders]
        with client.put(name, x) as stored:
            for key in np.s_[:], np.s_[1:, ::2, 3:]:
                for axis in None, 0, 1, 2, (0, 2):
                    together = tr.reduce_many(x[key], ops, axis)
                    for op, theirs in client.reduce_many(stored[key], ops, axis).items():
                        assert as_array(together[op]).tobytes() == theirs.tobytes()
                        alone = client.reduce(stored[key], op, axis)
                        assert as_array(tr.reduce(x[key], op, axis)).tobytes() == alone.tobytes()
                ours = as_array(tr.cumsum(x[key], 1))
                assert ours.tobytes() == client.cumsum(stored[key], 1).tobytes()

    def test_a_pinned_prior_is_read_before_the_call_returns(self, x):
        prior = torch.ones(8191).pin_memory()
        expected = tr.sum(x, 0, prior=prior)
        torch.cuda._sleep(10**8)
        result = tr.sum(x, 0, prior=prior)
        prior.zero_()
        assert torch.equal(result, expected)

    def test_a_prior_on_a_gpu_needs_an_input_there(self, x):
        with pytest.raises(TypeError, match="GPU"):
            tr.sum(x.cpu(), 0, prior=x[0])

    @pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "f8"])
    def test_exact_sizes_and_odd_offsets(self, dtype):
        """docs/development.md says how to run this under compute-sanitizer."""
        shapes = (3, 5), (4001, 3), (129, 17), (9, 1001), (700, 333), (3, 700, 5), (40, 30, 7)
        for shape in shapes:
            x = numbers(shape, dtype)
            for start in 0, 1, 3:
                room = torch.empty(start + x.size, dtype=tr.to_torch(x).dtype, device="cuda")
                a = room[start:].view(shape).copy_(tr.to_torch(x))
                broadcast = a[-1].expand(500, *shape[1:]), np.broadcast_to(x[-1], (500, *shape[1:]))
                for view, same in (a, x), (a[..., :-1], x[..., :-1]), broadcast:
                    for axis in None, 0, 1, -1:
                        assert_kin(tr.topk(view, 2, axis)[1], a, tr.topk(same, 2, axis)[1])
                        for op in "sum", "argmin", "cummax", "median":
                            call = getattr(tr, op)
                            if (op, axis) != ("cummax", None):
                                assert_kin(call(view, axis), a, call(same, axis))

    @pytest.mark.parametrize("first", [True, False])
    def test_it_loads_beside_cupy_and_touches_cuda_only_for_a_cuda_input(self, first):
        ours = "import tensorreduce as tr; tr.sum([1])\n"
        untouched = "assert 'libcuda' not in open('/proc/self/maps').read()\n"
        start = ours + untouched + "import cupy\n" if first else "import cupy\n" + ours
        assert python("-c", start + "print(tr.sum(cupy.ones(3)))") == "3.0\n"
