"""The package holds today's contract, and installs in each documented way."""

import importlib.metadata
import os
import re
import shutil
import typing

import pytest
import tensorreduce as tr
from harness import ROOT, python, run
from tensorreduce import _contract as pb

PACKAGE = ROOT / "client/python"


@pytest.mark.parametrize("file", ["_contract.binpb", "_contract.pyi", "_functions.py", "_ops.py"])
def test_the_contract_is_fresh(file):
    held, fresh = PACKAGE / "src/tensorreduce" / file, PACKAGE / "generated" / file
    same = held.read_bytes() == fresh.read_bytes()
    assert same, "reduce.proto or op.h has changed: tools/bazel run //client/python:update_contract"


def test_the_version_is_that_of_the_server():
    header = (ROOT / "proto/version.h").read_text()
    assert re.findall(r'kVersion = "(.*)"', header) == [tr.__version__]


@pytest.mark.parametrize(("names", "enum"), [(tr.Op, pb.Op), (tr.Function, pb.Function)])
def test_the_names_are_those_of_the_contract(names, enum):
    assert list(typing.get_args(names)) == [key.split("_", 1)[1].lower() for key in enum.keys()[1:]]


def test_these_tests_run_on_the_grpcio_that_pip_installs():
    assert importlib.metadata.distribution("grpcio").read_text("INSTALLER") == "pip\n"


def pip(verb, *arguments):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    python("-m", "pip", "--isolated", "--disable-pip-version-check", verb, *offline, *arguments)


def wheel_by_way_of_an_sdist(checkout, folder):
    python("-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=checkout / "client/python")
    pip("wheel", "--wheel-dir", folder, *folder.glob("*.tar.gz"))
    [wheel] = folder.glob("*.whl")
    return wheel


def git_url(checkout, folder):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init"], ["add", "."], [*identity, "commit", "-m", "Add the package"]:
        run("git", *command, cwd=checkout)
    return f"git+file://{checkout}#subdirectory=client/python"


@pytest.mark.parametrize("source", [wheel_by_way_of_an_sdist, git_url])
def test_an_installed_package_runs_without_the_checkout(server, tmp_path, source):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    built = shutil.ignore_patterns("*.so", "bin")
    shutil.copytree(PACKAGE / "src", checkout / "client/python/src", ignore=built)
    for file in "pyproject.toml", "README.md":
        shutil.copy(PACKAGE / file, checkout / "client/python")
    pip("install", "--no-compile", "--target", site, source(checkout, tmp_path))
    shutil.rmtree(checkout)

    script = f"""
import tensorreduce as t
print(t.__file__, t.Client('{server.address}').sum([1, 2]))
try:
    t.sum([1, 2])
except ImportError as error:
    print('pip install .' in str(error))
"""
    output = python("-c", script, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)})
    assert output == f"{site}/tensorreduce/__init__.py 3\nTrue\n"
    assert {"py.typed", "_contract.pyi", "dask.py"} <= set(os.listdir(site / "tensorreduce"))
