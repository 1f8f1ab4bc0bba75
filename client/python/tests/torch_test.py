import numpy as np
import pytest
import tensorreduce as tr
import torch
from harness import python

NAMES = "bool uint8 int16 int64 float16 bfloat16 float32 float64 float8_e4m3fn float8_e5m2"


@pytest.mark.parametrize("dtype", [getattr(torch, name) for name in NAMES.split()])
def test_a_tensor_of_any_dtype_goes_and_comes_back(client, dtype):
    x = (torch.arange(24) % 7).reshape(4, 6).to(dtype)
    for view in x, x.T[1::2], x[0].expand(3, 6), x[2, 3]:
        result = tr.to_torch(client.max(view, axis=()))
        assert result.dtype == dtype
        assert torch.equal(result.double(), view.double())


def test_parameters_and_lazy_negation(client):
    assert client.sum(torch.nn.Parameter(torch.ones(3, dtype=torch.bfloat16))) == 3
    assert client.sum(torch.tensor([1j, 2j]).conj().imag) == -3


def test_a_torch_dtype_names_a_dtype(client):
    assert client.sum([1.0], out_dtype=torch.bfloat16).dtype.name == "bfloat16"
    assert client.sum([1.0], dtype=torch.float32).dtype == np.float32


def test_a_state_dict_is_a_contribution(client, name):
    model = torch.nn.Linear(3, 2).bfloat16()
    with client.create_accumulator(name, "mean", axis=()) as mean:
        mean.add(model.state_dict())
        mean.add({key: 2 * value for key, value in model.state_dict().items()})
        assert torch.equal(tr.to_torch(mean.result()["weight"]), 1.5 * model.weight.float())


@pytest.mark.parametrize(
    ("tensor", "text"),
    [
        (torch.ones(2, device="meta"), "meta"),
        (torch.ones(2).to_sparse(), "to_dense"),
        (torch.ones(2, dtype=torch.complex64), "complex64"),
    ],
)
def test_other_tensors_are_refused(client, tensor, text):
    with pytest.raises(TypeError, match=text):
        client.sum(tensor)


def test_neither_torch_nor_dask_is_imported_unasked(server):
    script = (
        f"import sys, tensorreduce; tensorreduce.Client('{server.address}').sum([1]);"
        "print({'torch', 'dask'} & sys.modules.keys())"
    )
    assert python("-c", script) == "set()\n"
