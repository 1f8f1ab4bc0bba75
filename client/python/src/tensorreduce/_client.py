"""The client."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, Unpack, overload

from . import _accumulator, _contract as pb, _scan, _stored, _tasks
from ._accumulator import Accumulator
from ._address import parse_addresses
from ._calls import Calls
from ._contribution import Contribution
from ._credentials import Credentials, Security
from ._dtypes import Array, DType, DTypeLike
from ._errors import Error, InvalidArgumentError
from ._inputs import Input, as_input
from ._ops import Op
from ._reduction import Axis, Ops, Reduction, ReductionOptions, State, check_keywords
from ._remote import RemoteTensor
from ._resources import Lifetime
from ._scan import Scan
from ._snapshot import Snapshot
from ._stored import StoredTensor
from ._tasks import Outcome, Result, Task
from ._transport import Call, Transport, check_retries


@dataclass(frozen=True)
class ServerInfo:
    version: str
    backend: str
    device: str
    # Each under the name of its flag.
    limits: dict[str, int]
    usage: dict[str, int]
    serves_files: bool
    durable: bool


class Client(Calls[Array | RemoteTensor]):
    """A client of the server at HOST:PORT or unix:PATH. It connects when first used.

    Stateless calls take turns over every address of the host, or of several with commas between,
    and move on from one that fails. Calls that involve a stored tensor, an accumulator or a
    server's file keep to one address, and are refused with a list.

    Threads may share it, and it may be pickled or inherited by another process.

    Args:
        timeout: The seconds that one attempt at a call may take. None means no limit.
        retries: How often a call is repeated when the server is unavailable.
        patience: For how many seconds retries go on beyond that, when the server is busy or the
            call is an accumulator's `add`, `read` or `reset`.
        connections: The most that one reduction of a large array is spread over.
        security: `tls`, `tls_ca`, `tls_cert`, `tls_key`, `tls_server_name`, `token`, `token_file`
            and `allow_plaintext_token`. Without them, calls are in plain text.
    """

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        timeout: float | None = None,
        retries: int = 3,
        patience: float = 60,
        connections: int = 4,
        **security: Unpack[Security],
    ) -> None:
        # Only now, so that a program that needs no server doesn't load gRPC.
        from ._connection import Connection

        check_retries(timeout, retries, patience)
        if not (isinstance(connections, int) and connections >= 1):
            raise ValueError(f"connections is {connections!r}; it must be an integer, 1 or more")
        connection = Connection(address, Credentials.of(security, parse_addresses(address)))
        # So that a bad file is an error here, and not at the first call.
        connection.secrets()
        self._transport = Transport(connection, timeout, retries, patience, connections)

    @property
    def address(self) -> str:
        return self._transport.connection.address

    def __repr__(self) -> str:
        return f"Client({self.address!r})"

    def close(self) -> None:
        """Disconnects, after any calls that are running. A later call connects again."""
        self._transport.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def info(self) -> ServerInfo:
        """What the server runs on, and its limits."""
        m = self._transport.call(Call(pb.GetServerInfoRequest()), pb.ServerInfo).message
        return ServerInfo(
            m.version, m.backend, m.device, dict(m.limits), dict(m.usage), m.serves_files, m.durable
        )

    def _take(self, a: Input) -> Array | RemoteTensor:
        return as_input(a)

    def _run(self, task: Task, cast: DType | None = None) -> Outcome:
        return _tasks.run(self._transport, task, cast)

    def _run_all(self, tasks: list[Task]) -> list[Outcome]:
        return self.run_all(tasks)

    def _scan(self, a: Array | RemoteTensor, scan: Scan) -> Result:
        return _scan.call(self._transport, a, scan)

    def _merge(self, states: list[State], request: pb.MergeRequest) -> Result | State:
        reply = _tasks.merge(self._transport, states, request)
        if request.omit_output:
            return reply.state(reply.message.state)
        return reply.result(reply.message)

    def _converted(self, result: Result, dtype: DType) -> Result:
        return result.astype(dtype, copy=False)

    def run(self, task: Task) -> Outcome:
        """The result or the state or both, and how the server ran the task."""
        return _tasks.run(self._transport, task)

    @overload
    def run_all(self, tasks: Iterable[Task]) -> list[Outcome]: ...
    @overload
    def run_all(self, tasks: Iterable[Task], *, return_errors: bool) -> list[Outcome | Error]: ...
    def run_all(self, tasks: Iterable[Task], *, return_errors: bool = False) -> Sequence[Any]:
        """Runs tasks in one call. An object that is the input of several is sent once.

        The first task that failed raises its error, unless errors are to be returned in place.
        """
        outcomes = _tasks.run_all(self._transport, list(tasks))
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, Error) and not return_errors:
                outcome.add_note(f"In task {index} of {len(outcomes)}, counting from 0.")
                raise outcome
        return outcomes

    def put(
        self, name: str, a: Input, *, ttl: Lifetime = None, replace: bool = False
    ) -> StoredTensor:
        """Keeps `a` on the server, until it is deleted, `ttl` passes or the server stops."""
        return _stored.put(self._transport, name, a, ttl, replace)

    def stored_tensor(self, name: str) -> StoredTensor:
        return _stored.get(self._transport, name)

    def stored_tensors(self) -> list[StoredTensor]:
        """All of them, in order of name."""
        return _stored.list_all(self._transport)

    @overload
    def file(self, path: str | os.PathLike[str], dtype: DTypeLike | None = None) -> Any: ...
    @overload
    def file(
        self,
        path: str | os.PathLike[str],
        dtype: DTypeLike,
        shape: int | Sequence[int],
        *,
        offset: int = 0,
        order: Literal["C", "F"] = "C",
    ) -> RemoteTensor: ...
    def file(
        self,
        path: str | os.PathLike[str],
        dtype: DTypeLike | None = None,
        shape: int | Sequence[int] | None = None,
        *,
        offset: int = 0,
        order: Literal["C", "F"] = "C",
    ) -> Any:
        """What a file or a checkpoint's folder under the server's --data-root holds.

        A .npy file gives a `RemoteTensor`, and a .safetensors file or a checkpoint gives a mapping
        of them by name. A `dtype` alone is for a .npy file that names none, as with bfloat16.

        With a `dtype` and a `shape`, it is the raw array `offset` bytes into any file, and no call
        is made.
        """
        if shape is not None and dtype is not None:
            return _stored.raw_file(self._transport, os.fspath(path), dtype, shape, offset, order)
        if shape is not None or offset != 0 or order != "C":
            raise TypeError("raw elements need both a dtype and a shape")
        return _stored.described_file(self._transport, os.fspath(path), dtype)

    def create_accumulator(
        self,
        name: str,
        op: Op | Reduction | Ops,
        axis: Axis = None,
        *,
        like: Contribution | None = None,
        clip_norm: float | None = None,
        keep_contributions: bool = False,
        ttl: Lifetime = None,
        exist_ok: bool = False,
        allow_non_finite: bool = False,
        **options: Unpack[ReductionOptions],
    ) -> Accumulator:
        """Makes an empty accumulator. `exist_ok` accepts one that has the same options.

        It refuses NaNs and infinities that would spoil its result, unless `allow_non_finite`.

        Args:
            op: One, or a dict or a list of several, which share each upload. An elementwise
                median, quantile or trimmed_mean is taken across the contributions.
            like: A contribution, which fixes the keys, shapes and dtypes of all. Results have those
                dtypes, and `axis` defaults to (), which is elementwise.
            clip_norm: Scales each contribution down to this L2 norm, over all its floats.
            keep_contributions: Keeps them on the server's disk and reduces them at each read, in
                place of a state in its memory.
        """
        check_keywords("create_accumulator", options, ReductionOptions)
        asked = _accumulator.describe(op, axis, like, options)
        asked.allow_non_finite = bool(allow_non_finite)
        asked.keep_contributions = bool(keep_contributions)
        if clip_norm is not None:
            asked.clip_norm = float(clip_norm)
        if exist_ok and self._transport.connection.has_several_replicas():
            raise InvalidArgumentError(
                f"{self.address} stands for several replicas, so with exist_ok each caller might "
                f"make its own {name!r} on another; give the address of one replica"
            )
        return _accumulator.create(self._transport, name, asked, ttl, exist_ok)

    def accumulator(self, name: str) -> Accumulator:
        """A handle of an accumulator that should exist. Makes no call."""
        return Accumulator(self._transport, name)

    def accumulators(self) -> list[Snapshot]:
        """All of them, in order of name and without results."""
        return _accumulator.list_all(self._transport)
