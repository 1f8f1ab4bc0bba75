"""Any array travels in the fewest bytes, and is never copied whole."""

import tracemalloc

import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from tensorreduce import _contract as pb, _layout


def unaligned(x):
    shifted = np.empty(x.nbytes + 1, "u1")[1:].view(x.dtype).reshape(x.shape)
    shifted[...] = x
    return shifted


def field(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


# How each view of an (n, 6, 4) array is made, and how many elements must travel, over n.
VIEWS = {
    "dense": (lambda x: x, 24),
    "transposed": (lambda x: x.transpose(2, 0, 1), 24),
    "reversed": (lambda x: x[::-1, :, ::-1], 24),
    "gapped": (lambda x: x[:, ::2, 1:3].T, 6),
    "broadcast": (lambda x: np.broadcast_to(x[:, 0, :1], (2, len(x), 3)), 1),
    "overlapping": (lambda x: sliding_window_view(x.reshape(-1), 2)[::-1], 24),
    "big-endian": (lambda x: x.astype(">f4").T, 24),
    "big-endian overlapping": (lambda x: sliding_window_view(x.astype(">i2").ravel(), 2), 24),
    "unaligned": (lambda x: unaligned(x)[::-1], 24),
    "record field": (field, 24),
    "broadcast record field": (lambda x: np.broadcast_to(field(x[:, 0]), (2, len(x), 4)), 4),
}


@pytest.mark.parametrize("rows", [5, 70_000])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_travels_in_the_fewest_bytes(client, view, rows):
    make, elements = VIEWS[view]
    x = make(numbers((rows, 6, 4)))
    assert _layout.lay_out(x, x.dtype, pb.Tensor()).size_bytes == rows * elements * x.itemsize
    assert_same(client.sum(x, 0), np.sum(x, 0))
    assert client.argmax(x) == x.argmax()
    assert_same(client.cumsum(x, -1), np.cumsum(x, -1))


def test_any_strides_give_the_same_elements(client):
    random = np.random.default_rng(0)
    memory = random.integers(0, 256, 4001, "u1")
    middle = memory[2001:].view("i2")
    for _ in range(300):
        rank = random.integers(0, 5)
        x = as_strided(middle, random.integers(1, 5, rank), random.integers(-6, 7, rank))
        assert_same(client.max(x, axis=()), x.copy()[()])
        assert_same(client.cummax(x), np.maximum.accumulate(x.ravel()))


@pytest.mark.parametrize("view", ["dense", "transposed", "gapped", "big-endian"])
@pytest.mark.parametrize("connections", [1, 4])
def test_a_large_array_is_not_copied(server, view, connections):
    client = tr.Client(server.address, connections=connections)
    x = VIEWS[view][0](np.ones((connections << 20, 6, 4), "f4"))
    tracemalloc.start()
    try:
        assert client.count_nonzero(x) == x.size
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / connections < 8 << 20 < x.nbytes / connections / 2


def test_a_scan_goes_from_file_to_file_past_the_servers_memory(start_server, tmp_path):
    client = tr.Client(start_server("--max-memory-bytes", "96MiB").address)
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "i1", (16 << 20,))
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", "i8", x.shape)
    x[:] = 1
    assert client.cumsum(x, out=out) is out
    assert (out[0], out[-1]) == (1, x.size)
    assert (np.diff(out) == 1).all()


def test_an_unfit_out_is_refused(client):
    x = np.ones(4)
    for out, text in (np.empty(5), "result is"), (np.empty(8)[::2], "row-major"), (x, "overlaps"):
        with pytest.raises(ValueError, match=text):
            client.cumsum(x, out=out)


def test_a_failure_while_sending_is_raised_as_it_is(client, monkeypatch):
    def pieces(self):
        yield memoryview(bytes(1 << 20))
        raise MemoryError("while gathering")

    monkeypatch.setattr(_layout.Buffer, "pieces", pieces)
    with pytest.raises(MemoryError, match="while gathering"):
        client.sum(np.ones(1 << 20))
