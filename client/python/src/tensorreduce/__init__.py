"""Reductions of tensors, in this process or on a server.

>>> tensorreduce.sum([[1, 2, 3], [4, 5, 6]], axis=1)
array([ 6, 15])
>>> tensorreduce.Client("127.0.0.1:50051").sum([[1, 2, 3], [4, 5, 6]], axis=1)
array([ 6, 15])
"""

import builtins as _builtins
import typing as _typing

from ._accumulator import Accumulator as Accumulator, Receipt as Receipt
from ._client import Client as Client, ServerInfo as ServerInfo
from ._diff import diff as diff
from ._errors import (
    AlreadyExistsError as AlreadyExistsError,
    BusyError as BusyError,
    DeadlineExceededError as DeadlineExceededError,
    Error as Error,
    FailedPreconditionError as FailedPreconditionError,
    InvalidArgumentError as InvalidArgumentError,
    NotFoundError as NotFoundError,
    OutcomeUnknownError as OutcomeUnknownError,
    OutOfRangeError as OutOfRangeError,
    PermissionDeniedError as PermissionDeniedError,
    ResourceExhaustedError as ResourceExhaustedError,
    UnauthenticatedError as UnauthenticatedError,
    UnavailableError as UnavailableError,
    UnimplementedError as UnimplementedError,
)
from ._functions import *  # noqa: F403
from ._local import LOCAL as _LOCAL
from ._ops import Op as Op
from ._reduction import (
    Function as Function,
    Placement as Placement,
    Reduction as Reduction,
    State as State,
)
from ._remote import RemoteTensor as RemoteTensor
from ._serve import serve as serve
from ._snapshot import Snapshot as Snapshot
from ._stats import stats as stats
from ._stored import RemoteTensors as RemoteTensors, StoredTensor as StoredTensor
from ._tasks import Execution as Execution, Outcome as Outcome, Task as Task
from ._torch import to_torch as to_torch

__version__ = "0.2.0"

reduce = _LOCAL.reduce
reduce_many = _LOCAL.reduce_many
scan = _LOCAL.scan
state = _LOCAL.state
merge = _LOCAL.merge
merge_states = _LOCAL.merge_states
nansum = _LOCAL.nansum
nanprod = _LOCAL.nanprod
nanmean = _LOCAL.nanmean
nanvar = _LOCAL.nanvar
nanstd = _LOCAL.nanstd
nanmin = _LOCAL.nanmin
nanmax = _LOCAL.nanmax
nanmedian = _LOCAL.nanmedian
nanquantile = _LOCAL.nanquantile
nanargmin = _LOCAL.nanargmin
nanargmax = _LOCAL.nanargmax
nancumsum = _LOCAL.nancumsum
nancumprod = _LOCAL.nancumprod

if not _typing.TYPE_CHECKING:
    # A star import leaves Python's own sum, min, max, any and all alone.
    __all__ = [name for name in dir() if name[0] != "_" and not hasattr(_builtins, name)]
