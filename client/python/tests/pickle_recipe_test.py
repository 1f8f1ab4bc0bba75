"""The recipe of docs/files.md that turns a PyTorch checkpoint into .safetensors."""

import sys
import types

import pytest
import torch
from docs_test import ROOT, code_blocks


@pytest.mark.parametrize("nested", [False, True])
def test_recipe_saves_flat_contiguous_tensors_that_share_nothing(nested, tmp_path, monkeypatch):
    """Those are what safetensors.torch.save_file takes."""
    weight = torch.arange(6.0).reshape(2, 3)
    model = {"wte": weight, "head": weight, "turned": weight.T}
    monkeypatch.chdir(tmp_path)
    torch.save({"model": model, "epoch": 3, "moments": [weight]} if nested else model, "model.pt")

    saved = {}
    writer = types.SimpleNamespace(save_file=lambda tensors, path: saved.update(tensors))
    monkeypatch.setitem(sys.modules, "safetensors", types.SimpleNamespace(torch=writer))
    monkeypatch.setitem(sys.modules, "safetensors.torch", writer)
    blocks = code_blocks((ROOT / "docs/files.md").read_text())
    exec(next(code for _, code in blocks if "torch.load" in code), {})

    expected = model
    if nested:
        expected = {f"model.{name}": one for name, one in model.items()} | {"moments.0": weight}
    torch.testing.assert_close(saved, expected, rtol=0, atol=0)
    assert all(one.is_contiguous() for one in saved.values())
    assert len({one.untyped_storage().data_ptr() for one in saved.values()}) == len(saved)
