"""The models that the federated benchmarks send, and the memory that they take."""

import contextlib
import os
import re
import threading
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

LAYERS = 12
SHIFT = 100_003


class Models:
    """Windows on one normal sequence, so that all of them take little more memory than one."""

    def __init__(self, parameters: int, count: int) -> None:
        self.parameters, self.count = parameters, count
        self._sequence = np.random.default_rng(0).standard_normal(parameters + count * SHIFT, "f4")

    @property
    def size_bytes(self) -> int:
        return self._sequence.nbytes

    def flat(self, i: int) -> NDArray[np.float32]:
        return self._sequence[i * SHIFT :][: self.parameters]

    def __getitem__(self, i: int) -> dict[str, NDArray[np.float32]]:
        """Each layer is larger than the one before."""
        ends = [self.parameters * layer**2 // LAYERS**2 for layer in range(1, LAYERS)]
        return {f"layer{n:02}": part for n, part in enumerate(np.split(self.flat(i), ends))}


class PeakMemory:
    """The most anonymous memory that this process's descendants held together, with it if `own`."""

    def __init__(self, own: bool) -> None:
        self.bytes = 0
        self._own = own
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._done.wait(0.02):
            self.bytes = max(self.bytes, _anonymous_bytes(os.getpid(), self._own))


def _anonymous_bytes(pid: int, own: bool = True) -> int:
    total = 0
    # A process may end at any moment.
    with contextlib.suppress(OSError):
        folder = Path(f"/proc/{pid}")
        if own and (found := re.search(r"RssAnon:\s*(\d+)", (folder / "status").read_text())):
            total += 1024 * int(found[1])
        children = (folder / f"task/{pid}/children").read_text().split()
        total += sum(_anonymous_bytes(int(child)) for child in children)
    return total
