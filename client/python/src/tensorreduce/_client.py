"""The client."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, Unpack, overload

import numpy as np

from . import _accumulator, _scan, _stored, _tasks
from . import _contract as pb
from ._accumulator import Accumulator, Snapshot
from ._address import parse_addresses
from ._conversion import Conversion, plan_conversion
from ._credentials import Credentials, Security
from ._dtypes import Array, DTypeLike
from ._errors import Error, InvalidArgumentError
from ._inputs import Input, as_input
from ._named import Cast, NamedReductions, Options, StateOptions, require_index, split_options
from ._named_scans import Dim, NamedScans
from ._reduction import (
    Axis,
    Op,
    Ops,
    Reduction,
    ReductionOptions,
    State,
    check_keywords,
    named_reductions,
)
from ._remote import RemoteTensor
from ._resources import Lifetime
from ._scan import ScanOp, ScanOptions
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


class Client(NamedReductions[Input, Result], NamedScans):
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

    def reduce(
        self, a: Input, op: Op, axis: Axis = None, dtype: Cast = None, **options: Unpack[Options]
    ) -> Result:
        """Runs the op with this name."""
        check_keywords(op, options, Options)
        a = as_input(a)
        fields, keywords = split_options(options)
        plan = plan_conversion(Reduction(op, axis, **fields), a.dtype, dtype)
        plan.reduction.reduced_axes(a.ndim)
        if "initial" in keywords:
            if "prior" in keywords:
                raise TypeError("pass initial or prior, not both")
            keywords["prior"] = _prior_of(keywords.pop("initial"), a, plan)
        result = _tasks.run(
            self._transport, Task(a, plan.reduction, **keywords), plan.before
        ).result
        return result if plan.after is None else result.astype(plan.after)

    def _checked_indices(self, indices: Result) -> Result:
        return require_index(indices)

    def reduce_many(
        self, a: Input, ops: Ops, axis: Axis = None, **options: Unpack[ReductionOptions]
    ) -> dict[str, Result]:
        """Several reductions of one input, which is sent once.

        `ops` is a list of ops, or a dict from names to ops or `Reduction`s. An op takes `axis` and
        the options, and a `Reduction` has its own.
        """
        a = as_input(a)
        reductions = named_reductions(ops, axis, options)
        for reduction in reductions.values():
            reduction.reduced_axes(a.ndim)
        outcomes = self.run_all(Task(a, reduction) for reduction in reductions.values())
        return {name: outcome.result for name, outcome in zip(reductions, outcomes, strict=True)}

    def scan(
        self,
        a: Input,
        op: ScanOp,
        axis: Dim = None,
        dtype: Cast = None,
        **options: Unpack[ScanOptions],
    ) -> Array:
        """The running reduction along `axis`, or of the flattened array."""
        check_keywords("a scan", options, ScanOptions)
        return _scan.scan(self._transport, a, op, axis, dtype, **options)

    def state(self, a: Input, op: Op, axis: Axis = None, **options: Unpack[StateOptions]) -> State:
        """The reduction left unfinished, to be merged or passed as a `prior`."""
        check_keywords("state", options, StateOptions)
        fields, keywords = split_options(options)
        reduction = Reduction(op, axis, **fields)
        task = Task(a, reduction, return_result=False, return_state=True, **keywords)
        state = self.run(task).state
        assert state is not None
        return state

    def merge(self, states: Iterable[State], reduction: Reduction | None = None) -> Result:
        """Joins states in order, and finishes them as `reduction` or else the first one says."""
        request = pb.MergeRequest(reduction=reduction.to_wire() if reduction else None)
        reply = _tasks.merge(self._transport, states, request)
        return _tasks.as_result(reply.array(reply.message.output))

    def merge_states(self, states: Iterable[State]) -> State:
        """Joins states in order, and leaves them unfinished."""
        request = pb.MergeRequest(return_state=True, omit_output=True)
        reply = _tasks.merge(self._transport, states, request)
        return reply.state(reply.message.state)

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
        op: Op,
        axis: Axis = None,
        *,
        ttl: Lifetime = None,
        exist_ok: bool = False,
        allow_non_finite: bool = False,
        **options: Unpack[ReductionOptions],
    ) -> Accumulator:
        """Makes an empty accumulator. `exist_ok` accepts one that has the same options.

        It refuses NaNs and infinities that would spoil its result, unless `allow_non_finite`.
        """
        check_keywords("create_accumulator", options, ReductionOptions)
        reduction = Reduction(op, axis, **options)
        if exist_ok and self._transport.connection.has_several_replicas():
            raise InvalidArgumentError(
                f"{self.address} stands for several replicas, so with exist_ok each caller might "
                f"make its own {name!r} on another; give the address of one replica"
            )
        return _accumulator.create(
            self._transport, name, reduction, ttl, exist_ok, allow_non_finite
        )

    def accumulator(self, name: str) -> Accumulator:
        """A handle of an accumulator that should exist. Makes no call."""
        return Accumulator(self._transport, name)

    def accumulators(self) -> list[Snapshot]:
        """All of them, in order of name and without results."""
        return _accumulator.list_all(self._transport)


def _prior_of(initial: Any, a: Array | RemoteTensor, plan: Conversion) -> Array:
    reduced = plan.reduction.reduced_axes(a.ndim)
    kept = [size for axis, size in enumerate(a.shape) if axis not in reduced]
    dtype = plan.reduction.result_dtype(a.dtype if plan.before is None else plan.before)
    return np.broadcast_to(np.asarray(initial, dtype), kept)
