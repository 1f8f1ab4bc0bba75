"""A private server, for as long as a `with` block."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from ._client import Client

PROGRAM = Path(__file__).parent / "bin" / "reduced"

# The shell outlives the server, so the folder goes even if this process is killed.
_SUPERVISOR = 'trap : HUP INT TERM; "$@"; rm -rf -- "$0"'
# A socket's whole path has at most 107 bytes.
_MAX_PARENT_BYTES = 60

# A server stops when the other end of its standard input closes.
_lifelines: weakref.WeakSet[socket.socket] = weakref.WeakSet()


@contextlib.contextmanager
def serve(**flags: object) -> Iterator[Client]:
    """Starts the bundled `reduced` on a Unix socket that only this user can open.

    Each keyword is a flag of the server, as in `backend="cpu"` or `max_calls=8`. Child processes
    may use the client. The server and its private state end with the block, or with this process.

    Raises:
        RuntimeError: The package has no server, or the server didn't start.
    """
    if taken := flags.keys() & {"listen", "exit_with_fd"}:
        raise TypeError(f"serve sets {min(taken)} itself; run `reduced` to choose it")
    if not PROGRAM.exists():
        raise RuntimeError(
            "this tensorreduce is the pure client, which has no server; to get one, `pip install` "
            "the root of the repository in place of client/python"
        )
    owner = os.getpid()
    with tempfile.TemporaryFile() as log:
        parent = tempfile.gettempdirb()
        # In an address, a comma would start another.
        fits = len(parent) <= _MAX_PARENT_BYTES and b"," not in parent
        folder = Path(tempfile.mkdtemp(prefix="tensorreduce-", dir=None if fits else "/tmp"))
        lifeline, stdin = socket.socketpair()
        _lifelines.add(lifeline)
        process = None
        try:
            with stdin:
                process = _start(folder, flags, stdin, log)
            _await_socket(folder / "socket", process, log)
            with Client(f"unix:{folder}/socket") as client:
                yield client
        finally:
            # A forked child may leave the block too.
            if os.getpid() == owner:
                # Unlike closing, this reaches the server whoever else has the descriptor.
                lifeline.shutdown(socket.SHUT_WR)
                lifeline.close()
                if process:
                    process.wait()
                shutil.rmtree(folder, ignore_errors=True)


def _start(
    folder: Path, flags: Mapping[str, object], stdin: socket.socket, log: IO[bytes]
) -> subprocess.Popen[bytes]:
    given = {name: value for name, value in flags.items() if value is not None}
    own = {"listen": f"unix:{folder}/socket", "exit_with_fd": 0, "state_dir": folder / "state"}
    if "state_dir" not in given:
        own["temporary_state"] = True
    words = [
        f"--{name.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in (own | given).items()
    ]
    return subprocess.Popen(
        ["/bin/sh", "-c", _SUPERVISOR, folder, PROGRAM, *words],
        stdin=stdin.fileno(),
        stdout=log,
        stderr=log,
        # Those are meant for the user's other servers.
        env={name: value for name, value in os.environ.items() if not name.startswith("REDUCED_")},
        # A Ctrl-C that this process survives must not stop the server.
        start_new_session=True,
    )


def _await_socket(path: Path, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    while process.poll() is None:
        with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
            return probe.connect(os.fspath(path))
        time.sleep(0.005)
    log.seek(0)
    raise RuntimeError(f"the server didn't start:\n{log.read().decode(errors='replace').strip()}")


def _in_child() -> None:
    """So that a child that outlives this process doesn't keep its servers."""
    for lifeline in _lifelines:
        lifeline.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
