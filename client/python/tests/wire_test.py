"""Large uploads over several connections, and large replies."""

import io
import itertools
import threading

import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers
from tensorreduce import _contract as pb, _framing, _layout, _spread

X = numbers((7, 5, 600), "float64")
X[3, 2, 1] = np.nan
LAYOUTS = {
    "row-major": X,
    "transposed": X.transpose(2, 0, 1),
    "sliced and reversed": X[::-1, :, ::2],
    "broadcast": np.broadcast_to(X[:, None, 0], (7, 5, 600)),
    "first dim of one": np.nan_to_num(X).reshape(1, 7, -1),
    "big-endian": X.astype(">f8"),
}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(_spread, "MIN_PART_BYTES", 4096)


def parts_of(client, *task, **keywords):
    plan = client.run(tr.Task(*task, **keywords)).execution.plan
    return int(plan.split()[-2]) if plan.endswith("parts)") else 1


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("op", ["sum", "nanmax", "nanvar", "argmin", "nanargmax"])
def test_parts_join_to_the_whole_result(client, layout, op):
    x = LAYOUTS[layout]
    axes = [None, 0, 1, -1] + ([] if "arg" in op else [(0, 2), (1, 2)])
    for axis, keepdims in itertools.product(axes, [False, True]):
        result = getattr(client, op)(x, axis, keepdims=keepdims)
        expected = getattr(np, op)(x.astype("f8"), axis, keepdims=keepdims)
        assert_same(result, expected, 1e-12)
    assert parts_of(client, x, tr.Reduction(op.removeprefix("nan"), skip_nan="nan" in op)) == 4


def test_options_apply_once(server, client):
    whole = tr.Client(server.address, connections=1)
    x = numbers((20_000, 2), "int32").T
    for op, options in [
        ("sum", {"pre": "square", "post": "sqrt", "out_dtype": "f4"}),
        ("sum", {"weight": 3, "dtype": "i1", "wrap": True}),
        ("sum", {"prior": 5}),
        ("sum", {"axis": ()}),
        ("argmax", {"last_index": True}),
        ("argmax", {"placement": tr.Placement([0, 5], [2, 30_000])}),
    ]:
        assert_same(client.reduce(x, op, **options), whole.reduce(x, op, **options))


def test_each_part_has_its_own_connection(relay, relayed):
    x = numbers(1 << 20)
    assert [relayed.sum(x), relayed.sum(x)] == [x.sum()] * 2
    assert relay.connections == 4
    assert relay.sent < 2.1 * x.nbytes


def test_what_cannot_be_cut_goes_whole(client):
    windows = np.lib.stride_tricks.sliding_window_view(numbers(10_000), 9)
    assert_same(client.sum(windows, 1), windows.sum(1))
    assert parts_of(client, windows, tr.Reduction("sum", 1)) == 1
    assert parts_of(client, X, tr.Reduction("sum", 0)) == 1, "its states would be large"
    assert parts_of(client, X, tr.Reduction("sum"), return_state=True) == 1


def test_a_lost_part_is_sent_again(relay, relayed):
    cuts = iter([True])
    relay.on_send = lambda data: len(data) > 10_000 and next(cuts, False)
    assert relayed.sum(np.ones(1 << 20)) == 1 << 20
    assert relay.connections == 5


def test_an_error_describes_the_whole_input(server, client):
    x = np.zeros((4, 4096), "i4")
    x[3] = 1
    messages = []
    for each in client, tr.Client(server.address, connections=1):
        with pytest.raises(tr.OutOfRangeError) as caught:
            each.sum(x, 1, out_dtype="i1")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_part_that_fails_stops_the_others(client, monkeypatch):
    turns, running = itertools.count(), threading.Barrier(4)
    sent = []

    def pieces(buffer):
        turn = next(turns)
        running.wait(60)
        if turn == 0:
            raise MemoryError("while gathering")
        for _ in range(buffer.size_bytes >> 20):
            sent.append(1)
            yield memoryview(bytes(1 << 20))

    monkeypatch.setattr(_layout.Buffer, "pieces", pieces)
    with pytest.raises(MemoryError, match="while gathering"):
        client.any(np.zeros(1 << 30, bool))
    assert len(sent) < 3 << 8


@pytest.mark.parametrize("connections", [0, 1.5, None])
def test_connections_is_a_count(connections):
    with pytest.raises(ValueError, match="connections"):
        tr.Client(connections=connections)


def test_a_large_reply_is_streamed_at_the_first_attempt(start_server):
    server = start_server("--log-level", "debug")
    x = numbers((2, 1 << 19))
    with tr.Client(server.address) as client, client.put("x", x) as stored:
        assert_same(client.sum(stored, 0), x.sum(0))
        assert_same(client.reduce_many(stored, ["max"], 0)["max"], x.max(0))
        assert_same(client.cumsum(stored, 1), x.cumsum(1))
        assert_same(stored[1].read(), x[1])
    assert not any(map(server.served, ["Reduce", "BatchReduce", "Scan"]))


def test_a_message_that_is_still_held_is_not_overwritten():
    scratch = io.BytesIO()
    chunks = [b"a" * 70_000, b"b" * 70_000, b"c", b"d" * 128]
    messages = [_framing.chunk_message([memoryview(c)], len(c), scratch) for c in chunks]
    assert [pb.StreamRequest.FromString(message).chunk for message in messages] == chunks


def test_a_chunk_may_have_its_fields_in_any_order():
    fields = [{"index": 300}, {"data": b"x" * 200}, {"tensor": pb.Tensor(shape=[200])}]
    unknown = b"\x7d\0\0\0\0"
    serialized = [pb.ReplyChunk(**field).SerializeToString() for field in fields]
    for order in itertools.permutations([*serialized, unknown]):
        chunk = b"".join(order)
        response, data = _framing.parse_response(
            bytes([0x0A, len(chunk) & 0x7F | 0x80, len(chunk) >> 7]) + chunk
        )
        assert (response.chunk.index, response.chunk.tensor.shape) == (300, [200])
        assert data == b"x" * 200
