"""Loads the extension module, when it is first needed."""

import functools
import importlib
import importlib.util
from typing import Any


@functools.cache
def native() -> Any:
    name = f"{__package__}._native"
    if importlib.util.find_spec(name) is None:
        raise ImportError(
            "this is the pure client, which has no kernels of its own: use a tensorreduce.Client, "
            "or install the whole package with `pip install .` at the repository's root",
            name=name,
        )
    return importlib.import_module(name)
