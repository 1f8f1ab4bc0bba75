"""A private server, and Unix sockets."""

import contextlib
import os
import pickle
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorreduce as tr
from harness import REDUCED, eventually, python
from tensorreduce import _serve

PRELUDE = f"""
import multiprocessing, os, pathlib, sys, time
import tensorreduce as tr
tr._serve.PROGRAM = pathlib.Path({str(REDUCED)!r})
"""


def folder_of(address):
    return Path(address.strip().removeprefix("unix:")).parent


def test_a_server_and_its_state_last_as_long_as_the_block():
    with contextlib.suppress(KeyError), tr.serve() as client:
        folder = folder_of(client.address)
        assert client.sum(np.ones(1 << 23)) == 1 << 23
        assert client.create_accumulator("a", "sum", exist_ok=True).add(2).count == 1
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert client.info().durable
        assert any((folder / "state").iterdir())
        raise KeyError
    assert not folder.exists()
    with pytest.raises(tr.UnavailableError):
        client.sum([1])


def test_keywords_are_flags_and_the_environment_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("REDUCED_TOKEN_FILE", "absent")
    flags = {"backend": "cpu", "max_calls": 7, "allow_unauthenticated": False, "threads": None}
    with tr.serve(data_root=tmp_path, log_level="error", **flags) as client:
        info = client.info()
    assert (info.backend, info.limits["max-calls"], info.serves_files) == ("cpu", 7, True)


def test_a_state_folder_of_the_callers_is_kept(tmp_path):
    with tr.serve(state_dir=tmp_path / "state") as client:
        client.create_accumulator("a", "sum").add(2)
    with tr.serve(state_dir=tmp_path / "state") as client:
        assert client.accumulator("a").result() == 2


@pytest.mark.parametrize(
    ("flags", "error", "words"),
    [
        ({"max_cals": 1}, RuntimeError, "--max-cals"),
        ({"data_root": "absent; folder"}, RuntimeError, "absent; folder"),
        ({"listen": "127.0.0.1:0"}, TypeError, "sets listen itself"),
    ],
)
def test_a_server_that_does_not_start_says_why(flags, error, words):
    with pytest.raises(error, match=words), tr.serve(**flags):
        pass


def test_the_pure_client_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(_serve, "PROGRAM", tmp_path / "absent")
    with pytest.raises(RuntimeError, match="`pip install` the root"), tr.serve():
        pass


def test_a_long_temporary_folder_is_no_obstacle(monkeypatch, tmp_path):
    (tmp_path / ("x" * 110)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("x" * 110)))
    with tr.serve() as client:
        assert client.sum([1]) == 1


FAMILY = """
if __name__ == "__main__":
    with tr.serve() as client:
        total = client.create_accumulator("total", "sum")
        for method in "fork", "spawn":
            with multiprocessing.get_context(method).Pool(1) as pool:
                pool.map_async(total.add, [1, 2]).get(120)
        if os.fork() == 0:
            total.add(10)
            sys.exit()
        os.wait()
        print(total.result())
"""


def test_children_use_the_server_and_do_not_end_it(tmp_path):
    (tmp_path / "family.py").write_text(PRELUDE + FAMILY)
    assert python(tmp_path / "family.py") == "16\n"


ORPHANS = """
with tr.serve() as client:
    if os.fork() == 0:
        print(client.address, flush=True)
    sys.stdin.read()
"""


def test_the_server_ends_with_a_killed_parent_though_its_child_lives():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PRELUDE + ORPHANS], **pipes) as parent:
        address = parent.stdout.readline()
        client = tr.Client(address, retries=0)
        assert client.sum([1]) == 1
        parent.send_signal(signal.SIGKILL)
        eventually(lambda: not folder_of(address).exists())
        with pytest.raises(tr.UnavailableError):
            client.sum([1])


def test_a_client_takes_any_path_of_a_socket(tmp_path, monkeypatch):
    with tr.serve() as served, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.chdir(folder)
        os.symlink(served.address.removeprefix("unix:"), "a %41?#:1")
        relative = tr.Client("unix:a %41?#:1", token="any")
        monkeypatch.chdir(tmp_path)
        for client in [
            pickle.loads(pickle.dumps(relative)),
            tr.Client(f"unix://{folder}/a %41?#:1"),
        ]:
            assert client.sum(client.put("x", [1, 2], replace=True)) == 3
        assert tr.Client(f"unix:{folder}/absent,{served.address}").sum([1]) == 1


@pytest.mark.parametrize("address", ["unix:", "unix:/" + "x" * 107, "unix:/a\0"])
def test_a_path_that_no_socket_can_have_is_refused(address):
    with pytest.raises(ValueError, match="1 to 107 bytes"):
        tr.Client(address)
