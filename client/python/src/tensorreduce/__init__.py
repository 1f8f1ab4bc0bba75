"""A client of the tensorreduce service.

>>> client = tensorreduce.Client("127.0.0.1:50051")
>>> client.sum([[1, 2, 3], [4, 5, 6]], axis=1)
array([ 6, 15])
"""

from ._accumulator import Accumulator, Receipt, Snapshot
from ._client import Client, ServerInfo
from ._errors import (
    AlreadyExistsError,
    BusyError,
    DeadlineExceededError,
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutcomeUnknownError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    UnimplementedError,
)
from ._reduction import Function, Op, Placement, Reduction, State
from ._remote import RemoteTensor
from ._serve import serve
from ._stored import RemoteTensors, StoredTensor
from ._tasks import Execution, Outcome, Task
from ._torch import to_torch

__version__ = "0.2.0"

__all__ = [
    "Accumulator",
    "AlreadyExistsError",
    "BusyError",
    "Client",
    "DeadlineExceededError",
    "Error",
    "Execution",
    "FailedPreconditionError",
    "Function",
    "InvalidArgumentError",
    "NotFoundError",
    "Op",
    "OutOfRangeError",
    "Outcome",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "Placement",
    "Receipt",
    "Reduction",
    "RemoteTensor",
    "RemoteTensors",
    "ResourceExhaustedError",
    "ServerInfo",
    "Snapshot",
    "State",
    "StoredTensor",
    "Task",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "serve",
    "to_torch",
]
