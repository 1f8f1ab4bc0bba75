"""Stored tensors and files on the server."""

import json
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import tensorreduce as tr
from harness import assert_same, numbers

X = np.arange(120, dtype="i2").reshape(4, 5, 6)

VIEWS = [
    lambda x: x,
    lambda x: x[1],
    lambda x: x[0, 0, 0],
    lambda x: x[-1, np.int8(2), 3],
    lambda x: x[::-1, 1:4, ::2],
    lambda x: x[..., None, -2:],
    lambda x: x[None, 1, ..., 4:0:-3][0, ::-1],
    lambda x: x[2:2],
    lambda x: x[: 10**30 : 10**30],
    lambda x: x.T,
    lambda x: x.transpose(1, -1, 0)[2].transpose((1, 0)),
]


def save_safetensors(path, **members):
    """Each member is a dtype's code and an array."""
    header, data = {}, b""
    for key, (code, x) in members.items():
        offsets = [len(data), len(data) + x.nbytes]
        header[key] = {"dtype": code, "shape": x.shape, "data_offsets": offsets}
        data += x.tobytes()
    text = json.dumps(header).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.fixture(
    scope="module", params=["stored C", "stored F", "raw C", "raw F", "npy C", "npy F", "shard C"]
)
def handle(request, client, data_root):
    kind, order = request.param.split()
    x = np.asarray(X, order=order)
    if kind == "stored":
        with client.put("views", x) as stored:
            yield stored
    elif kind == "npy":
        np.save(data_root / "x.npy", x)
        yield client.file("x.npy")
    elif kind == "shard":
        save_safetensors(
            data_root / "views/a.safetensors", odd=("U8", np.ones(3, "u1")), x=("I16", x)
        )
        yield client.file("views")["x"]
    else:
        np.save(data_root / "x.npy", x)
        offset = np.load(data_root / "x.npy", mmap_mode="r").offset
        yield client.file("x.npy", x.dtype, x.shape, offset=offset, order=order)


@pytest.mark.parametrize("view", VIEWS)
def test_a_handle_is_sliced_as_an_array_is(client, handle, view):
    remote, local = view(handle), np.asarray(view(X))
    assert (remote.shape, remote.dtype, remote.size) == (local.shape, local.dtype, local.size)
    assert_same(remote.read(), local)
    assert_same(client.sum(remote), local.sum())
    if local.ndim:
        assert_same(client.cumsum(remote, -1), local.cumsum(-1))


@pytest.mark.parametrize("key", [4, (0, 0, -7), (0,) * 4, (..., ...), [0], np.arange(1), True, 1.0])
def test_other_indices_are_refused(handle, key):
    with pytest.raises(IndexError):
        handle[key]


def test_evenly_spaced_elements_can_be_reshaped_and_flattened(client, name):
    with client.put(name, X) as stored:
        assert_same(stored[1:, :, ::1].reshape(-1, 10).read(), X[1:].reshape(-1, 10))
        assert_same(client.cumsum(stored[..., ::2]), X[..., ::2].cumsum())
        for wrong in lambda: client.cumsum(stored.T), lambda: stored.reshape(7, -1):
            with pytest.raises(ValueError, match="reshape"):
                wrong()


def test_a_stored_tensor_crosses_the_wire_once(relay, relayed, name):
    x = numbers((1000, 1000))
    with relayed.put(name, x) as stored:
        assert_same(relayed.sum(stored[::2], 0, prior=stored[1]), x[::2].sum(0) + x[1])
        assert relayed.reduce_many(stored, ["min", "max"]) == {"min": -8, "max": 8}
        assert_same(pickle.loads(pickle.dumps(stored)).read(), x)
        assert_same(stored.T.read(), x.T.copy())
    assert relay.sent < 1.1 * x.nbytes


def test_the_life_of_a_stored_tensor(client, name):
    stored = client.put(name, [1, 2], ttl=timedelta(hours=1))
    assert (stored.name, stored.size_bytes, len(stored)) == (name, 16, 2)
    assert abs(stored.create_time - datetime.now(UTC)) < timedelta(minutes=10)
    assert (stored.expire_time - stored.create_time).total_seconds() == pytest.approx(3600, abs=1)
    with pytest.raises(tr.AlreadyExistsError):
        client.put(name, [3])
    assert client.put(name, [[0.5]], replace=True).expire_time is None
    assert client.sum(stored) == 0.5
    assert client.stored_tensor(name).shape == (1, 1)
    stored.delete()
    for call in stored.delete, stored.read, lambda: client.sum(stored):
        with pytest.raises(tr.NotFoundError):
            call()
    stored.delete(missing_ok=True)


@pytest.mark.parametrize("new", [X.astype("u2"), X.reshape(6, 5, 4), np.asfortranarray(X)])
def test_a_view_never_misreads_a_replacement(client, name, new):
    with client.put(name, X) as stored:
        row = stored[1]
        client.put(name, X + 1, replace=True)
        assert client.sum(row) == (X[1] + 1).sum()
        client.put(name, new, replace=True)
        for call in (
            row.read,
            lambda: client.sum(stored[1]),
            lambda: client.reduce_many(row, ["max"]),
        ):
            with pytest.raises(tr.FailedPreconditionError, match="has been replaced"):
                call()
        assert client.sum(client.stored_tensor(name)[1]) == new[1].sum()


def test_odd_tensors_are_stored(client, name):
    for x in np.zeros((0, 3)), np.array(2), np.broadcast_to([1, 2], (3, 2)):
        assert_same(client.put(name, x, replace=True).read(), x)


def test_a_list_has_every_page(start_server):
    client = tr.Client(start_server().address)
    names = [f"{number:04}" for number in range(1001)]
    for name in names:
        client.put(name, 1)
    assert [stored.name for stored in client.stored_tensors()] == names


def test_a_file_can_be_stored_without_travelling(client, data_root, name):
    X.tofile(data_root / name)
    with client.put(name, client.file(name, "int16", X.shape)) as stored:
        assert_same(stored.read(), X)


def test_a_handle_is_not_misread(client, handle, refusing_address):
    with pytest.raises(TypeError, match="fetches"):
        np.asarray(handle)
    with pytest.raises(TypeError, match="out_dtype"):
        client.prod(handle, dtype=float)
    with pytest.raises(ValueError, match="on the server at"):
        tr.Client(refusing_address).sum(handle)


def test_a_wrong_file_is_an_error(client, data_root, name):
    with pytest.raises(tr.NotFoundError):
        client.sum(client.file(name, "u1", 4))
    (data_root / name).write_bytes(b"abc")
    with pytest.raises(tr.InvalidArgumentError, match="3 bytes"):
        client.sum(client.file(name, "u1", 4))
    with pytest.raises(TypeError, match="little-endian"):
        client.file(name, ">i2", 1)


def test_a_checkpoint_is_a_mapping_whose_members_fail_alone(client, data_root, name):
    save_safetensors(data_root / name / "1.safetensors", w=("I16", X), z=("C64", np.ones(1, "c8")))
    save_safetensors(data_root / name / "2.safetensors", scalar=("F64", np.array(2.5)))
    model = pickle.loads(pickle.dumps(client.file(name)))
    assert (list(model), "z" in model, model.get("absent")) == (["w", "z", "scalar"], True, None)
    assert client.sum(model["scalar"]) == 2.5
    with pytest.raises(tr.InvalidArgumentError, match=r'"z".*C64'):
        model["z"]
    total = client.create_accumulator(name, "sum", axis=())
    total.add(client.file(f"{name}/2.safetensors"))
    assert total.result() == {"scalar": 2.5}


def test_a_handle_from_a_header_is_refused_once_the_file_changes(client, data_root, name):
    path = f"{name}.npy"
    np.save(data_root / path, X)
    old = client.file(path)
    np.save(data_root / path, X.view("f2"))
    with pytest.raises(tr.Error, match="has changed"):
        client.sum(old[1])
    assert client.file(path).dtype == np.float16


def test_a_dtype_alone_names_what_a_header_leaves_open(client, data_root, name):
    path = f"{name}.npy"
    np.save(data_root / path, np.array([0x3F80, 0x4000], "u2").view("V2"))
    assert client.sum(client.file(path, "bfloat16")) == 3
    np.save(data_root / path, X)
    with pytest.raises(TypeError, match="header says"):
        client.file(path, "bfloat16")
    with pytest.raises(TypeError, match="both a dtype and a shape"):
        client.file(path, "int16", offset=128)
    X.tofile(data_root / name)
    with pytest.raises(tr.InvalidArgumentError, match=r"isn't \.npy"):
        client.file(name)
