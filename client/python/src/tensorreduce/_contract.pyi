import datetime

from google.protobuf import any_pb2 as _any_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import empty_pb2 as _empty_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DATA_TYPE_UNSPECIFIED: _ClassVar[DataType]
    DATA_TYPE_BOOL: _ClassVar[DataType]
    DATA_TYPE_INT8: _ClassVar[DataType]
    DATA_TYPE_INT16: _ClassVar[DataType]
    DATA_TYPE_INT32: _ClassVar[DataType]
    DATA_TYPE_INT64: _ClassVar[DataType]
    DATA_TYPE_UINT8: _ClassVar[DataType]
    DATA_TYPE_UINT16: _ClassVar[DataType]
    DATA_TYPE_UINT32: _ClassVar[DataType]
    DATA_TYPE_UINT64: _ClassVar[DataType]
    DATA_TYPE_FLOAT16: _ClassVar[DataType]
    DATA_TYPE_BFLOAT16: _ClassVar[DataType]
    DATA_TYPE_FLOAT32: _ClassVar[DataType]
    DATA_TYPE_FLOAT64: _ClassVar[DataType]
    DATA_TYPE_FLOAT8_E4M3FN: _ClassVar[DataType]
    DATA_TYPE_FLOAT8_E5M2: _ClassVar[DataType]

class Op(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OP_UNSPECIFIED: _ClassVar[Op]
    OP_SUM: _ClassVar[Op]
    OP_ABSSUM: _ClassVar[Op]
    OP_PROD: _ClassVar[Op]
    OP_MIN: _ClassVar[Op]
    OP_MAX: _ClassVar[Op]
    OP_ABSMAX: _ClassVar[Op]
    OP_BITAND: _ClassVar[Op]
    OP_BITOR: _ClassVar[Op]
    OP_BITXOR: _ClassVar[Op]
    OP_ANY: _ClassVar[Op]
    OP_ALL: _ClassVar[Op]
    OP_MEAN: _ClassVar[Op]
    OP_VAR: _ClassVar[Op]
    OP_STD: _ClassVar[Op]
    OP_L2NORM: _ClassVar[Op]
    OP_LOGSUMEXP: _ClassVar[Op]
    OP_ARGMIN: _ClassVar[Op]
    OP_ARGMAX: _ClassVar[Op]
    OP_COUNT: _ClassVar[Op]
    OP_COUNT_NONZERO: _ClassVar[Op]
    OP_COUNT_NAN: _ClassVar[Op]
    OP_COUNT_INF: _ClassVar[Op]
    OP_MEDIAN: _ClassVar[Op]
    OP_QUANTILE: _ClassVar[Op]
    OP_TRIMMED_MEAN: _ClassVar[Op]
    OP_TOPK: _ClassVar[Op]
    OP_HISTOGRAM: _ClassVar[Op]
    OP_APPROX_QUANTILE: _ClassVar[Op]

class QuantileMethod(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    QUANTILE_METHOD_UNSPECIFIED: _ClassVar[QuantileMethod]
    QUANTILE_METHOD_LOWER: _ClassVar[QuantileMethod]
    QUANTILE_METHOD_HIGHER: _ClassVar[QuantileMethod]
    QUANTILE_METHOD_NEAREST: _ClassVar[QuantileMethod]
    QUANTILE_METHOD_MIDPOINT: _ClassVar[QuantileMethod]

class Function(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FUNCTION_UNSPECIFIED: _ClassVar[Function]
    FUNCTION_ABS: _ClassVar[Function]
    FUNCTION_SQUARE: _ClassVar[Function]
    FUNCTION_SQRT: _ClassVar[Function]
    FUNCTION_RSQRT: _ClassVar[Function]
    FUNCTION_EXP: _ClassVar[Function]
    FUNCTION_LOG: _ClassVar[Function]
    FUNCTION_RECIPROCAL: _ClassVar[Function]
    FUNCTION_SIGMOID: _ClassVar[Function]

class ErrorReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ERROR_REASON_UNSPECIFIED: _ClassVar[ErrorReason]
    ERROR_REASON_OVER_LIMIT: _ClassVar[ErrorReason]
    ERROR_REASON_BUSY: _ClassVar[ErrorReason]
    ERROR_REASON_GENERATION_CLOSED: _ClassVar[ErrorReason]
    ERROR_REASON_UNKNOWN_GENERATION: _ClassVar[ErrorReason]
    ERROR_REASON_FILE_CHANGED: _ClassVar[ErrorReason]
    ERROR_REASON_UNKNOWN_FORMAT: _ClassVar[ErrorReason]
    ERROR_REASON_STOPPING: _ClassVar[ErrorReason]
    ERROR_REASON_TOO_FEW: _ClassVar[ErrorReason]
DATA_TYPE_UNSPECIFIED: DataType
DATA_TYPE_BOOL: DataType
DATA_TYPE_INT8: DataType
DATA_TYPE_INT16: DataType
DATA_TYPE_INT32: DataType
DATA_TYPE_INT64: DataType
DATA_TYPE_UINT8: DataType
DATA_TYPE_UINT16: DataType
DATA_TYPE_UINT32: DataType
DATA_TYPE_UINT64: DataType
DATA_TYPE_FLOAT16: DataType
DATA_TYPE_BFLOAT16: DataType
DATA_TYPE_FLOAT32: DataType
DATA_TYPE_FLOAT64: DataType
DATA_TYPE_FLOAT8_E4M3FN: DataType
DATA_TYPE_FLOAT8_E5M2: DataType
OP_UNSPECIFIED: Op
OP_SUM: Op
OP_ABSSUM: Op
OP_PROD: Op
OP_MIN: Op
OP_MAX: Op
OP_ABSMAX: Op
OP_BITAND: Op
OP_BITOR: Op
OP_BITXOR: Op
OP_ANY: Op
OP_ALL: Op
OP_MEAN: Op
OP_VAR: Op
OP_STD: Op
OP_L2NORM: Op
OP_LOGSUMEXP: Op
OP_ARGMIN: Op
OP_ARGMAX: Op
OP_COUNT: Op
OP_COUNT_NONZERO: Op
OP_COUNT_NAN: Op
OP_COUNT_INF: Op
OP_MEDIAN: Op
OP_QUANTILE: Op
OP_TRIMMED_MEAN: Op
OP_TOPK: Op
OP_HISTOGRAM: Op
OP_APPROX_QUANTILE: Op
QUANTILE_METHOD_UNSPECIFIED: QuantileMethod
QUANTILE_METHOD_LOWER: QuantileMethod
QUANTILE_METHOD_HIGHER: QuantileMethod
QUANTILE_METHOD_NEAREST: QuantileMethod
QUANTILE_METHOD_MIDPOINT: QuantileMethod
FUNCTION_UNSPECIFIED: Function
FUNCTION_ABS: Function
FUNCTION_SQUARE: Function
FUNCTION_SQRT: Function
FUNCTION_RSQRT: Function
FUNCTION_EXP: Function
FUNCTION_LOG: Function
FUNCTION_RECIPROCAL: Function
FUNCTION_SIGMOID: Function
ERROR_REASON_UNSPECIFIED: ErrorReason
ERROR_REASON_OVER_LIMIT: ErrorReason
ERROR_REASON_BUSY: ErrorReason
ERROR_REASON_GENERATION_CLOSED: ErrorReason
ERROR_REASON_UNKNOWN_GENERATION: ErrorReason
ERROR_REASON_FILE_CHANGED: ErrorReason
ERROR_REASON_UNKNOWN_FORMAT: ErrorReason
ERROR_REASON_STOPPING: ErrorReason
ERROR_REASON_TOO_FEW: ErrorReason

class Tensor(_message.Message):
    __slots__ = ("dtype", "shape", "strides", "offset", "values", "data", "streamed_bytes", "stored_tensor", "file")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    STREAMED_BYTES_FIELD_NUMBER: _ClassVar[int]
    STORED_TENSOR_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    dtype: DataType
    shape: _containers.RepeatedScalarFieldContainer[int]
    strides: _containers.RepeatedScalarFieldContainer[int]
    offset: int
    values: _containers.RepeatedScalarFieldContainer[float]
    data: bytes
    streamed_bytes: int
    stored_tensor: str
    file: FileRange
    def __init__(self, dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., strides: _Optional[_Iterable[int]] = ..., offset: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ..., data: _Optional[bytes] = ..., streamed_bytes: _Optional[int] = ..., stored_tensor: _Optional[str] = ..., file: _Optional[_Union[FileRange, _Mapping]] = ...) -> None: ...

class FileRange(_message.Message):
    __slots__ = ("path", "offset_bytes", "size_bytes", "version")
    PATH_FIELD_NUMBER: _ClassVar[int]
    OFFSET_BYTES_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    path: str
    offset_bytes: int
    size_bytes: int
    version: str
    def __init__(self, path: _Optional[str] = ..., offset_bytes: _Optional[int] = ..., size_bytes: _Optional[int] = ..., version: _Optional[str] = ...) -> None: ...

class GetFileInfoRequest(_message.Message):
    __slots__ = ("path", "return_tensors", "untyped_dtype")
    PATH_FIELD_NUMBER: _ClassVar[int]
    RETURN_TENSORS_FIELD_NUMBER: _ClassVar[int]
    UNTYPED_DTYPE_FIELD_NUMBER: _ClassVar[int]
    path: str
    return_tensors: bool
    untyped_dtype: DataType
    def __init__(self, path: _Optional[str] = ..., return_tensors: _Optional[bool] = ..., untyped_dtype: _Optional[_Union[DataType, str]] = ...) -> None: ...

class FileInfo(_message.Message):
    __slots__ = ("size_bytes", "version", "tensors")
    class Member(_message.Message):
        __slots__ = ("key", "tensor", "error")
        KEY_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        key: str
        tensor: Tensor
        error: Status
        def __init__(self, key: _Optional[str] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., error: _Optional[_Union[Status, _Mapping]] = ...) -> None: ...
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    size_bytes: int
    version: str
    tensors: _containers.RepeatedCompositeFieldContainer[FileInfo.Member]
    def __init__(self, size_bytes: _Optional[int] = ..., version: _Optional[str] = ..., tensors: _Optional[_Iterable[_Union[FileInfo.Member, _Mapping]]] = ...) -> None: ...

class Reduction(_message.Message):
    __slots__ = ("op", "dims", "keepdim", "out_dtype", "skip_nan", "correction", "last_index", "pre", "post", "elementwise", "wrap", "q", "keep_q_dim", "method", "fraction", "k", "smallest", "bins", "range", "edges")
    OP_FIELD_NUMBER: _ClassVar[int]
    DIMS_FIELD_NUMBER: _ClassVar[int]
    KEEPDIM_FIELD_NUMBER: _ClassVar[int]
    OUT_DTYPE_FIELD_NUMBER: _ClassVar[int]
    SKIP_NAN_FIELD_NUMBER: _ClassVar[int]
    CORRECTION_FIELD_NUMBER: _ClassVar[int]
    LAST_INDEX_FIELD_NUMBER: _ClassVar[int]
    PRE_FIELD_NUMBER: _ClassVar[int]
    POST_FIELD_NUMBER: _ClassVar[int]
    ELEMENTWISE_FIELD_NUMBER: _ClassVar[int]
    WRAP_FIELD_NUMBER: _ClassVar[int]
    Q_FIELD_NUMBER: _ClassVar[int]
    KEEP_Q_DIM_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    SMALLEST_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    op: Op
    dims: _containers.RepeatedScalarFieldContainer[int]
    keepdim: bool
    out_dtype: DataType
    skip_nan: bool
    correction: float
    last_index: bool
    pre: Function
    post: Function
    elementwise: bool
    wrap: bool
    q: _containers.RepeatedScalarFieldContainer[float]
    keep_q_dim: bool
    method: QuantileMethod
    fraction: float
    k: int
    smallest: bool
    bins: int
    range: _containers.RepeatedScalarFieldContainer[float]
    edges: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, op: _Optional[_Union[Op, str]] = ..., dims: _Optional[_Iterable[int]] = ..., keepdim: _Optional[bool] = ..., out_dtype: _Optional[_Union[DataType, str]] = ..., skip_nan: _Optional[bool] = ..., correction: _Optional[float] = ..., last_index: _Optional[bool] = ..., pre: _Optional[_Union[Function, str]] = ..., post: _Optional[_Union[Function, str]] = ..., elementwise: _Optional[bool] = ..., wrap: _Optional[bool] = ..., q: _Optional[_Iterable[float]] = ..., keep_q_dim: _Optional[bool] = ..., method: _Optional[_Union[QuantileMethod, str]] = ..., fraction: _Optional[float] = ..., k: _Optional[int] = ..., smallest: _Optional[bool] = ..., bins: _Optional[int] = ..., range: _Optional[_Iterable[float]] = ..., edges: _Optional[_Iterable[float]] = ...) -> None: ...

class State(_message.Message):
    __slots__ = ("data", "streamed_bytes")
    DATA_FIELD_NUMBER: _ClassVar[int]
    STREAMED_BYTES_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    streamed_bytes: int
    def __init__(self, data: _Optional[bytes] = ..., streamed_bytes: _Optional[int] = ...) -> None: ...

class Placement(_message.Message):
    __slots__ = ("origin", "full_shape")
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    FULL_SHAPE_FIELD_NUMBER: _ClassVar[int]
    origin: _containers.RepeatedScalarFieldContainer[int]
    full_shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, origin: _Optional[_Iterable[int]] = ..., full_shape: _Optional[_Iterable[int]] = ...) -> None: ...

class Operands(_message.Message):
    __slots__ = ("where", "weights", "minus", "by", "groups", "same_is_zero")
    WHERE_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    MINUS_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    SAME_IS_ZERO_FIELD_NUMBER: _ClassVar[int]
    where: Tensor
    weights: Tensor
    minus: Tensor
    by: Tensor
    groups: int
    same_is_zero: bool
    def __init__(self, where: _Optional[_Union[Tensor, _Mapping]] = ..., weights: _Optional[_Union[Tensor, _Mapping]] = ..., minus: _Optional[_Union[Tensor, _Mapping]] = ..., by: _Optional[_Union[Tensor, _Mapping]] = ..., groups: _Optional[int] = ..., same_is_zero: _Optional[bool] = ...) -> None: ...

class ReduceRequest(_message.Message):
    __slots__ = ("input", "reduction", "clear", "accumulator", "state", "return_state", "omit_output", "weight", "placement", "operands")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    CLEAR_FIELD_NUMBER: _ClassVar[int]
    ACCUMULATOR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    RETURN_STATE_FIELD_NUMBER: _ClassVar[int]
    OMIT_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    PLACEMENT_FIELD_NUMBER: _ClassVar[int]
    OPERANDS_FIELD_NUMBER: _ClassVar[int]
    input: Tensor
    reduction: Reduction
    clear: bool
    accumulator: Tensor
    state: State
    return_state: bool
    omit_output: bool
    weight: float
    placement: Placement
    operands: Operands
    def __init__(self, input: _Optional[_Union[Tensor, _Mapping]] = ..., reduction: _Optional[_Union[Reduction, _Mapping]] = ..., clear: _Optional[bool] = ..., accumulator: _Optional[_Union[Tensor, _Mapping]] = ..., state: _Optional[_Union[State, _Mapping]] = ..., return_state: _Optional[bool] = ..., omit_output: _Optional[bool] = ..., weight: _Optional[float] = ..., placement: _Optional[_Union[Placement, _Mapping]] = ..., operands: _Optional[_Union[Operands, _Mapping]] = ...) -> None: ...

class ReduceResponse(_message.Message):
    __slots__ = ("output", "state", "execution", "second_output")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    SECOND_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    output: Tensor
    state: State
    execution: Execution
    second_output: Tensor
    def __init__(self, output: _Optional[_Union[Tensor, _Mapping]] = ..., state: _Optional[_Union[State, _Mapping]] = ..., execution: _Optional[_Union[Execution, _Mapping]] = ..., second_output: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class ScanRequest(_message.Message):
    __slots__ = ("input", "op", "dim", "reverse", "exclusive", "out_dtype", "skip_nan", "wrap")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    DIM_FIELD_NUMBER: _ClassVar[int]
    REVERSE_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    OUT_DTYPE_FIELD_NUMBER: _ClassVar[int]
    SKIP_NAN_FIELD_NUMBER: _ClassVar[int]
    WRAP_FIELD_NUMBER: _ClassVar[int]
    input: Tensor
    op: Op
    dim: int
    reverse: bool
    exclusive: bool
    out_dtype: DataType
    skip_nan: bool
    wrap: bool
    def __init__(self, input: _Optional[_Union[Tensor, _Mapping]] = ..., op: _Optional[_Union[Op, str]] = ..., dim: _Optional[int] = ..., reverse: _Optional[bool] = ..., exclusive: _Optional[bool] = ..., out_dtype: _Optional[_Union[DataType, str]] = ..., skip_nan: _Optional[bool] = ..., wrap: _Optional[bool] = ...) -> None: ...

class ScanResponse(_message.Message):
    __slots__ = ("output", "execution")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    output: Tensor
    execution: Execution
    def __init__(self, output: _Optional[_Union[Tensor, _Mapping]] = ..., execution: _Optional[_Union[Execution, _Mapping]] = ...) -> None: ...

class MergeRequest(_message.Message):
    __slots__ = ("states", "return_state", "omit_output", "reduction")
    STATES_FIELD_NUMBER: _ClassVar[int]
    RETURN_STATE_FIELD_NUMBER: _ClassVar[int]
    OMIT_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedCompositeFieldContainer[State]
    return_state: bool
    omit_output: bool
    reduction: Reduction
    def __init__(self, states: _Optional[_Iterable[_Union[State, _Mapping]]] = ..., return_state: _Optional[bool] = ..., omit_output: _Optional[bool] = ..., reduction: _Optional[_Union[Reduction, _Mapping]] = ...) -> None: ...

class MergeResponse(_message.Message):
    __slots__ = ("output", "state", "second_output")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SECOND_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    output: Tensor
    state: State
    second_output: Tensor
    def __init__(self, output: _Optional[_Union[Tensor, _Mapping]] = ..., state: _Optional[_Union[State, _Mapping]] = ..., second_output: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class Execution(_message.Message):
    __slots__ = ("backend", "plan", "queue_seconds", "transfer_seconds", "compute_seconds")
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    backend: str
    plan: str
    queue_seconds: float
    transfer_seconds: float
    compute_seconds: float
    def __init__(self, backend: _Optional[str] = ..., plan: _Optional[str] = ..., queue_seconds: _Optional[float] = ..., transfer_seconds: _Optional[float] = ..., compute_seconds: _Optional[float] = ...) -> None: ...

class BatchReduceRequest(_message.Message):
    __slots__ = ("inputs", "tasks")
    class Task(_message.Message):
        __slots__ = ("input", "request")
        INPUT_FIELD_NUMBER: _ClassVar[int]
        REQUEST_FIELD_NUMBER: _ClassVar[int]
        input: int
        request: ReduceRequest
        def __init__(self, input: _Optional[int] = ..., request: _Optional[_Union[ReduceRequest, _Mapping]] = ...) -> None: ...
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TASKS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[Tensor]
    tasks: _containers.RepeatedCompositeFieldContainer[BatchReduceRequest.Task]
    def __init__(self, inputs: _Optional[_Iterable[_Union[Tensor, _Mapping]]] = ..., tasks: _Optional[_Iterable[_Union[BatchReduceRequest.Task, _Mapping]]] = ...) -> None: ...

class BatchReduceResponse(_message.Message):
    __slots__ = ("results",)
    class Result(_message.Message):
        __slots__ = ("response", "error")
        RESPONSE_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        response: ReduceResponse
        error: Status
        def __init__(self, response: _Optional[_Union[ReduceResponse, _Mapping]] = ..., error: _Optional[_Union[Status, _Mapping]] = ...) -> None: ...
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[BatchReduceResponse.Result]
    def __init__(self, results: _Optional[_Iterable[_Union[BatchReduceResponse.Result, _Mapping]]] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("code", "message", "details")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    details: _containers.RepeatedCompositeFieldContainer[_any_pb2.Any]
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ..., details: _Optional[_Iterable[_Union[_any_pb2.Any, _Mapping]]] = ...) -> None: ...

class ErrorInfo(_message.Message):
    __slots__ = ("reason", "domain", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REASON_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    reason: str
    domain: str
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, reason: _Optional[str] = ..., domain: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ("header", "chunk")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: StreamHeader
    chunk: bytes
    def __init__(self, header: _Optional[_Union[StreamHeader, _Mapping]] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class StreamHeader(_message.Message):
    __slots__ = ("reduce", "scan", "merge", "batch_reduce", "create_stored_tensor", "get_stored_tensor", "contribute", "get_accumulator", "reset_accumulator", "eager_output")
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    SCAN_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    BATCH_REDUCE_FIELD_NUMBER: _ClassVar[int]
    CREATE_STORED_TENSOR_FIELD_NUMBER: _ClassVar[int]
    GET_STORED_TENSOR_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    GET_ACCUMULATOR_FIELD_NUMBER: _ClassVar[int]
    RESET_ACCUMULATOR_FIELD_NUMBER: _ClassVar[int]
    EAGER_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    reduce: ReduceRequest
    scan: ScanRequest
    merge: MergeRequest
    batch_reduce: BatchReduceRequest
    create_stored_tensor: CreateStoredTensorRequest
    get_stored_tensor: GetStoredTensorRequest
    contribute: ContributeRequest
    get_accumulator: GetAccumulatorRequest
    reset_accumulator: ResetAccumulatorRequest
    eager_output: bool
    def __init__(self, reduce: _Optional[_Union[ReduceRequest, _Mapping]] = ..., scan: _Optional[_Union[ScanRequest, _Mapping]] = ..., merge: _Optional[_Union[MergeRequest, _Mapping]] = ..., batch_reduce: _Optional[_Union[BatchReduceRequest, _Mapping]] = ..., create_stored_tensor: _Optional[_Union[CreateStoredTensorRequest, _Mapping]] = ..., get_stored_tensor: _Optional[_Union[GetStoredTensorRequest, _Mapping]] = ..., contribute: _Optional[_Union[ContributeRequest, _Mapping]] = ..., get_accumulator: _Optional[_Union[GetAccumulatorRequest, _Mapping]] = ..., reset_accumulator: _Optional[_Union[ResetAccumulatorRequest, _Mapping]] = ..., eager_output: _Optional[bool] = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ("chunk", "reply")
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    chunk: ReplyChunk
    reply: StreamReply
    def __init__(self, chunk: _Optional[_Union[ReplyChunk, _Mapping]] = ..., reply: _Optional[_Union[StreamReply, _Mapping]] = ...) -> None: ...

class ReplyChunk(_message.Message):
    __slots__ = ("index", "state", "tensor", "data", "second_output")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    SECOND_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    index: int
    state: bool
    tensor: Tensor
    data: bytes
    second_output: bool
    def __init__(self, index: _Optional[int] = ..., state: _Optional[bool] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., data: _Optional[bytes] = ..., second_output: _Optional[bool] = ...) -> None: ...

class StreamReply(_message.Message):
    __slots__ = ("reduce", "scan", "merge", "batch_reduce", "create_stored_tensor", "get_stored_tensor", "contribute", "get_accumulator", "reset_accumulator")
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    SCAN_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    BATCH_REDUCE_FIELD_NUMBER: _ClassVar[int]
    CREATE_STORED_TENSOR_FIELD_NUMBER: _ClassVar[int]
    GET_STORED_TENSOR_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTE_FIELD_NUMBER: _ClassVar[int]
    GET_ACCUMULATOR_FIELD_NUMBER: _ClassVar[int]
    RESET_ACCUMULATOR_FIELD_NUMBER: _ClassVar[int]
    reduce: ReduceResponse
    scan: ScanResponse
    merge: MergeResponse
    batch_reduce: BatchReduceResponse
    create_stored_tensor: StoredTensor
    get_stored_tensor: StoredTensor
    contribute: ContributeResponse
    get_accumulator: Accumulator
    reset_accumulator: ResetAccumulatorResponse
    def __init__(self, reduce: _Optional[_Union[ReduceResponse, _Mapping]] = ..., scan: _Optional[_Union[ScanResponse, _Mapping]] = ..., merge: _Optional[_Union[MergeResponse, _Mapping]] = ..., batch_reduce: _Optional[_Union[BatchReduceResponse, _Mapping]] = ..., create_stored_tensor: _Optional[_Union[StoredTensor, _Mapping]] = ..., get_stored_tensor: _Optional[_Union[StoredTensor, _Mapping]] = ..., contribute: _Optional[_Union[ContributeResponse, _Mapping]] = ..., get_accumulator: _Optional[_Union[Accumulator, _Mapping]] = ..., reset_accumulator: _Optional[_Union[ResetAccumulatorResponse, _Mapping]] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ServerInfo(_message.Message):
    __slots__ = ("version", "backend", "device", "limits", "usage", "serves_files", "durable")
    class LimitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class UsageEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    SERVES_FILES_FIELD_NUMBER: _ClassVar[int]
    DURABLE_FIELD_NUMBER: _ClassVar[int]
    version: str
    backend: str
    device: str
    limits: _containers.ScalarMap[str, int]
    usage: _containers.ScalarMap[str, int]
    serves_files: bool
    durable: bool
    def __init__(self, version: _Optional[str] = ..., backend: _Optional[str] = ..., device: _Optional[str] = ..., limits: _Optional[_Mapping[str, int]] = ..., usage: _Optional[_Mapping[str, int]] = ..., serves_files: _Optional[bool] = ..., durable: _Optional[bool] = ...) -> None: ...

class StoredTensor(_message.Message):
    __slots__ = ("name", "tensor", "ttl", "create_time", "expire_time", "size_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    tensor: Tensor
    ttl: _duration_pb2.Duration
    create_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    size_bytes: int
    def __init__(self, name: _Optional[str] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., ttl: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class CreateStoredTensorRequest(_message.Message):
    __slots__ = ("stored_tensor_id", "stored_tensor", "replace")
    STORED_TENSOR_ID_FIELD_NUMBER: _ClassVar[int]
    STORED_TENSOR_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    stored_tensor_id: str
    stored_tensor: StoredTensor
    replace: bool
    def __init__(self, stored_tensor_id: _Optional[str] = ..., stored_tensor: _Optional[_Union[StoredTensor, _Mapping]] = ..., replace: _Optional[bool] = ...) -> None: ...

class GetStoredTensorRequest(_message.Message):
    __slots__ = ("name", "return_data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RETURN_DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    return_data: bool
    def __init__(self, name: _Optional[str] = ..., return_data: _Optional[bool] = ...) -> None: ...

class ListStoredTensorsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListStoredTensorsResponse(_message.Message):
    __slots__ = ("stored_tensors", "next_page_token")
    STORED_TENSORS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    stored_tensors: _containers.RepeatedCompositeFieldContainer[StoredTensor]
    next_page_token: str
    def __init__(self, stored_tensors: _Optional[_Iterable[_Union[StoredTensor, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteStoredTensorRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class Accumulator(_message.Message):
    __slots__ = ("name", "reduction", "ttl", "create_time", "expire_time", "generation", "contribution_count", "tensors", "size_bytes", "allow_non_finite", "held_generation", "error", "reductions", "like", "form", "clip_norm", "keep_contributions", "contribution_ids", "total_weight")
    class Member(_message.Message):
        __slots__ = ("key", "input_dtype", "output", "state", "second_output", "reduction_name")
        KEY_FIELD_NUMBER: _ClassVar[int]
        INPUT_DTYPE_FIELD_NUMBER: _ClassVar[int]
        OUTPUT_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        SECOND_OUTPUT_FIELD_NUMBER: _ClassVar[int]
        REDUCTION_NAME_FIELD_NUMBER: _ClassVar[int]
        key: str
        input_dtype: DataType
        output: Tensor
        state: State
        second_output: Tensor
        reduction_name: str
        def __init__(self, key: _Optional[str] = ..., input_dtype: _Optional[_Union[DataType, str]] = ..., output: _Optional[_Union[Tensor, _Mapping]] = ..., state: _Optional[_Union[State, _Mapping]] = ..., second_output: _Optional[_Union[Tensor, _Mapping]] = ..., reduction_name: _Optional[str] = ...) -> None: ...
    class NamedReduction(_message.Message):
        __slots__ = ("name", "reduction")
        NAME_FIELD_NUMBER: _ClassVar[int]
        REDUCTION_FIELD_NUMBER: _ClassVar[int]
        name: str
        reduction: Reduction
        def __init__(self, name: _Optional[str] = ..., reduction: _Optional[_Union[Reduction, _Mapping]] = ...) -> None: ...
    class Expected(_message.Message):
        __slots__ = ("key", "dtype", "shape")
        KEY_FIELD_NUMBER: _ClassVar[int]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        key: str
        dtype: DataType
        shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, key: _Optional[str] = ..., dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTION_COUNT_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ALLOW_NON_FINITE_FIELD_NUMBER: _ClassVar[int]
    HELD_GENERATION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    REDUCTIONS_FIELD_NUMBER: _ClassVar[int]
    LIKE_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    CLIP_NORM_FIELD_NUMBER: _ClassVar[int]
    KEEP_CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTION_IDS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    name: str
    reduction: Reduction
    ttl: _duration_pb2.Duration
    create_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    generation: str
    contribution_count: int
    tensors: _containers.RepeatedCompositeFieldContainer[Accumulator.Member]
    size_bytes: int
    allow_non_finite: bool
    held_generation: str
    error: Status
    reductions: _containers.RepeatedCompositeFieldContainer[Accumulator.NamedReduction]
    like: _containers.RepeatedCompositeFieldContainer[Accumulator.Expected]
    form: str
    clip_norm: float
    keep_contributions: bool
    contribution_ids: _containers.RepeatedScalarFieldContainer[str]
    total_weight: float
    def __init__(self, name: _Optional[str] = ..., reduction: _Optional[_Union[Reduction, _Mapping]] = ..., ttl: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., generation: _Optional[str] = ..., contribution_count: _Optional[int] = ..., tensors: _Optional[_Iterable[_Union[Accumulator.Member, _Mapping]]] = ..., size_bytes: _Optional[int] = ..., allow_non_finite: _Optional[bool] = ..., held_generation: _Optional[str] = ..., error: _Optional[_Union[Status, _Mapping]] = ..., reductions: _Optional[_Iterable[_Union[Accumulator.NamedReduction, _Mapping]]] = ..., like: _Optional[_Iterable[_Union[Accumulator.Expected, _Mapping]]] = ..., form: _Optional[str] = ..., clip_norm: _Optional[float] = ..., keep_contributions: _Optional[bool] = ..., contribution_ids: _Optional[_Iterable[str]] = ..., total_weight: _Optional[float] = ...) -> None: ...

class CreateAccumulatorRequest(_message.Message):
    __slots__ = ("accumulator_id", "accumulator")
    ACCUMULATOR_ID_FIELD_NUMBER: _ClassVar[int]
    ACCUMULATOR_FIELD_NUMBER: _ClassVar[int]
    accumulator_id: str
    accumulator: Accumulator
    def __init__(self, accumulator_id: _Optional[str] = ..., accumulator: _Optional[_Union[Accumulator, _Mapping]] = ...) -> None: ...

class GetAccumulatorRequest(_message.Message):
    __slots__ = ("name", "return_output", "return_state", "generation", "return_ids", "wait_for", "wait_timeout")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RETURN_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    RETURN_STATE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    RETURN_IDS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_FIELD_NUMBER: _ClassVar[int]
    WAIT_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    return_output: bool
    return_state: bool
    generation: str
    return_ids: bool
    wait_for: int
    wait_timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., return_output: _Optional[bool] = ..., return_state: _Optional[bool] = ..., generation: _Optional[str] = ..., return_ids: _Optional[bool] = ..., wait_for: _Optional[int] = ..., wait_timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ListAccumulatorsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListAccumulatorsResponse(_message.Message):
    __slots__ = ("accumulators", "next_page_token")
    ACCUMULATORS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    accumulators: _containers.RepeatedCompositeFieldContainer[Accumulator]
    next_page_token: str
    def __init__(self, accumulators: _Optional[_Iterable[_Union[Accumulator, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteAccumulatorRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ContributeRequest(_message.Message):
    __slots__ = ("name", "generation", "contribution_id", "parts", "weight", "replay", "form")
    class Replay(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        REPLAY_UNSPECIFIED: _ClassVar[ContributeRequest.Replay]
        REPLAY_REFUSE: _ClassVar[ContributeRequest.Replay]
        REPLAY_DUPLICATE: _ClassVar[ContributeRequest.Replay]
    REPLAY_UNSPECIFIED: ContributeRequest.Replay
    REPLAY_REFUSE: ContributeRequest.Replay
    REPLAY_DUPLICATE: ContributeRequest.Replay
    class Part(_message.Message):
        __slots__ = ("key", "input", "placement", "operands")
        KEY_FIELD_NUMBER: _ClassVar[int]
        INPUT_FIELD_NUMBER: _ClassVar[int]
        PLACEMENT_FIELD_NUMBER: _ClassVar[int]
        OPERANDS_FIELD_NUMBER: _ClassVar[int]
        key: str
        input: Tensor
        placement: Placement
        operands: Operands
        def __init__(self, key: _Optional[str] = ..., input: _Optional[_Union[Tensor, _Mapping]] = ..., placement: _Optional[_Union[Placement, _Mapping]] = ..., operands: _Optional[_Union[Operands, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTION_ID_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    REPLAY_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    name: str
    generation: str
    contribution_id: str
    parts: _containers.RepeatedCompositeFieldContainer[ContributeRequest.Part]
    weight: float
    replay: ContributeRequest.Replay
    form: str
    def __init__(self, name: _Optional[str] = ..., generation: _Optional[str] = ..., contribution_id: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[ContributeRequest.Part, _Mapping]]] = ..., weight: _Optional[float] = ..., replay: _Optional[_Union[ContributeRequest.Replay, str]] = ..., form: _Optional[str] = ...) -> None: ...

class ContributeResponse(_message.Message):
    __slots__ = ("duplicate", "contribution_count", "generation")
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTION_COUNT_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    duplicate: bool
    contribution_count: int
    generation: str
    def __init__(self, duplicate: _Optional[bool] = ..., contribution_count: _Optional[int] = ..., generation: _Optional[str] = ...) -> None: ...

class ResetAccumulatorRequest(_message.Message):
    __slots__ = ("name", "generation", "return_output", "return_state", "hold", "return_ids", "wait_for", "wait_timeout")
    NAME_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    RETURN_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    RETURN_STATE_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    RETURN_IDS_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_FIELD_NUMBER: _ClassVar[int]
    WAIT_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    generation: str
    return_output: bool
    return_state: bool
    hold: bool
    return_ids: bool
    wait_for: int
    wait_timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., generation: _Optional[str] = ..., return_output: _Optional[bool] = ..., return_state: _Optional[bool] = ..., hold: _Optional[bool] = ..., return_ids: _Optional[bool] = ..., wait_for: _Optional[int] = ..., wait_timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class ResetAccumulatorResponse(_message.Message):
    __slots__ = ("closed", "next_generation")
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    NEXT_GENERATION_FIELD_NUMBER: _ClassVar[int]
    closed: Accumulator
    next_generation: str
    def __init__(self, closed: _Optional[_Union[Accumulator, _Mapping]] = ..., next_generation: _Optional[str] = ...) -> None: ...
