"""What bench/peers.py needs from a library that it times."""

import abc
from collections.abc import Callable, Sequence
from typing import Any

from cases import Case


def values_of(result: Any) -> Any:
    """Without the indices that PyTorch's cummin and cummax add."""
    return result[0] if isinstance(result, tuple) else result


def reusing_output(function: Callable[..., Any], base: Any) -> Callable[[], Any]:
    """A call of `function(base, out=...)` that writes over the result of its first call.

    Our kernels write to memory that is already there, and new pages can cost more than a reduction.
    """
    out = None

    def call() -> Any:
        nonlocal out
        result = function(base, out=out)
        values = values_of(result)
        # A scalar takes no new page, and NumPy's can't be written to.
        out = result if values.ndim > 0 else None
        return values

    return call


class Peer(abc.ABC):
    # A first call that is this slow stands as the timing; None where that call also compiles.
    hopeless_seconds: float | None = 10.0

    def batch_size(self, cases: int) -> int:
        """How many of the cases to compile ahead at a time."""
        return max(cases, 1)

    def compile_ahead(self, cases: Sequence[Case]) -> None:  # noqa: B027
        """Compiles on every core, while nothing is being timed. Errors are left for `bind`."""

    @abc.abstractmethod
    def bind(self, case: Case, base: Any) -> Callable[[], Any]:
        """A call that starts the case on `base`, a PyTorch tensor, and returns its output."""

    @abc.abstractmethod
    def wait(self, output: Any) -> None:
        """Returns once `output`, and so every earlier one, is complete."""
