"""The extension module, whose source is in client/python/native."""

from collections.abc import Callable
from typing import Any

from . import _contract as pb

class Borrowed:
    @property
    def on_gpu(self) -> bool: ...

class Lender:
    def __init__(
        self,
        exchange_api: object,
        export_array: Callable[[Any], tuple[object, int]] | None,
        empty: Callable[[Any, tuple[int, ...], int], Any],
        waits: bool,
        /,
    ) -> None: ...
    def lend(self, array: Any, dtype: int, /) -> Borrowed: ...

class Request: ...

def request(message: pb.ReduceRequest, /) -> Request: ...
def run(
    request: Request, a: Borrowed, prior: Borrowed | bytes | None, /
) -> tuple[Any, bytes | None]: ...
def run_with(
    request: Request,
    a: Borrowed,
    prior: Borrowed | bytes | None,
    operands: list[Borrowed | None],
    groups: int,
    same_is_zero: bool,
    /,
) -> tuple[Any, bytes | None]: ...
def run_all(requests: list[Request], a: Borrowed, /) -> list[tuple[Any, bytes | None]]: ...
def scan(message: pb.ScanRequest, a: Borrowed, out: Borrowed | None, /) -> Any: ...
def merge(states: list[bytes], reduction: pb.Reduction | None, like: Borrowed | None, /) -> Any: ...
