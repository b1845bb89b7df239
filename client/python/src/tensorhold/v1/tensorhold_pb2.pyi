from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Dtype(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DTYPE_UNSPECIFIED: _ClassVar[Dtype]
    DTYPE_BOOL: _ClassVar[Dtype]
    DTYPE_INT8: _ClassVar[Dtype]
    DTYPE_INT16: _ClassVar[Dtype]
    DTYPE_INT32: _ClassVar[Dtype]
    DTYPE_INT64: _ClassVar[Dtype]
    DTYPE_UINT8: _ClassVar[Dtype]
    DTYPE_UINT16: _ClassVar[Dtype]
    DTYPE_UINT32: _ClassVar[Dtype]
    DTYPE_UINT64: _ClassVar[Dtype]
    DTYPE_FLOAT16: _ClassVar[Dtype]
    DTYPE_BFLOAT16: _ClassVar[Dtype]
    DTYPE_FLOAT32: _ClassVar[Dtype]
    DTYPE_FLOAT64: _ClassVar[Dtype]

class Route(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ROUTE_UNSPECIFIED: _ClassVar[Route]
    ROUTE_HOST: _ClassVar[Route]
    ROUTE_LOCAL: _ClassVar[Route]
    ROUTE_PEER: _ClassVar[Route]
    ROUTE_STAGED: _ClassVar[Route]
    ROUTE_MIXED: _ClassVar[Route]

class LinkState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LINK_STATE_UNSPECIFIED: _ClassVar[LinkState]
    LINK_STATE_WORKING: _ClassVar[LinkState]
    LINK_STATE_ABSENT: _ClassVar[LinkState]
    LINK_STATE_DISABLED: _ClassVar[LinkState]
    LINK_STATE_FAULTY: _ClassVar[LinkState]

class AttributeType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ATTRIBUTE_TYPE_UNSPECIFIED: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_FLAG: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_INTEGER: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_REAL: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_TEXT: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_INTEGERS: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_REALS: _ClassVar[AttributeType]
    ATTRIBUTE_TYPE_INTEGER_LISTS: _ClassVar[AttributeType]
DTYPE_UNSPECIFIED: Dtype
DTYPE_BOOL: Dtype
DTYPE_INT8: Dtype
DTYPE_INT16: Dtype
DTYPE_INT32: Dtype
DTYPE_INT64: Dtype
DTYPE_UINT8: Dtype
DTYPE_UINT16: Dtype
DTYPE_UINT32: Dtype
DTYPE_UINT64: Dtype
DTYPE_FLOAT16: Dtype
DTYPE_BFLOAT16: Dtype
DTYPE_FLOAT32: Dtype
DTYPE_FLOAT64: Dtype
ROUTE_UNSPECIFIED: Route
ROUTE_HOST: Route
ROUTE_LOCAL: Route
ROUTE_PEER: Route
ROUTE_STAGED: Route
ROUTE_MIXED: Route
LINK_STATE_UNSPECIFIED: LinkState
LINK_STATE_WORKING: LinkState
LINK_STATE_ABSENT: LinkState
LINK_STATE_DISABLED: LinkState
LINK_STATE_FAULTY: LinkState
ATTRIBUTE_TYPE_UNSPECIFIED: AttributeType
ATTRIBUTE_TYPE_FLAG: AttributeType
ATTRIBUTE_TYPE_INTEGER: AttributeType
ATTRIBUTE_TYPE_REAL: AttributeType
ATTRIBUTE_TYPE_TEXT: AttributeType
ATTRIBUTE_TYPE_INTEGERS: AttributeType
ATTRIBUTE_TYPE_REALS: AttributeType
ATTRIBUTE_TYPE_INTEGER_LISTS: AttributeType

class ArraySpec(_message.Message):
    __slots__ = ("name", "dtype", "shape", "column_major")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_MAJOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: Dtype
    shape: _containers.RepeatedScalarFieldContainer[int]
    column_major: bool
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[Dtype, str]] = ..., shape: _Optional[_Iterable[int]] = ..., column_major: bool = ...) -> None: ...

class ArrayInfo(_message.Message):
    __slots__ = ("name", "dtype", "shape", "size_bytes", "version", "device", "ttl_seconds", "scratch")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    TTL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_FIELD_NUMBER: _ClassVar[int]
    name: str
    dtype: Dtype
    shape: _containers.RepeatedScalarFieldContainer[int]
    size_bytes: int
    version: int
    device: str
    ttl_seconds: float
    scratch: bool
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[Dtype, str]] = ..., shape: _Optional[_Iterable[int]] = ..., size_bytes: _Optional[int] = ..., version: _Optional[int] = ..., device: _Optional[str] = ..., ttl_seconds: _Optional[float] = ..., scratch: bool = ...) -> None: ...

class GroupInfo(_message.Message):
    __slots__ = ("name", "array_count", "size_bytes", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARRAY_COUNT_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    array_count: int
    size_bytes: int
    version: int
    def __init__(self, name: _Optional[str] = ..., array_count: _Optional[int] = ..., size_bytes: _Optional[int] = ..., version: _Optional[int] = ...) -> None: ...

class Lifetime(_message.Message):
    __slots__ = ("ttl_seconds", "session")
    TTL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ttl_seconds: float
    session: int
    def __init__(self, ttl_seconds: _Optional[float] = ..., session: _Optional[int] = ...) -> None: ...

class RequestId(_message.Message):
    __slots__ = ("text", "age_seconds")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    text: str
    age_seconds: float
    def __init__(self, text: _Optional[str] = ..., age_seconds: _Optional[float] = ...) -> None: ...

class Precondition(_message.Message):
    __slots__ = ("name", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class PutRequest(_message.Message):
    __slots__ = ("options", "arrays", "data")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    options: PutOptions
    arrays: _containers.RepeatedCompositeFieldContainer[ArraySpec]
    data: bytes
    def __init__(self, options: _Optional[_Union[PutOptions, _Mapping]] = ..., arrays: _Optional[_Iterable[_Union[ArraySpec, _Mapping]]] = ..., data: _Optional[bytes] = ...) -> None: ...

class PutOptions(_message.Message):
    __slots__ = ("device", "replace_group", "preconditions", "ops", "temporaries", "lifetime", "request_id")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_GROUP_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    TEMPORARIES_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    device: str
    replace_group: str
    preconditions: _containers.RepeatedCompositeFieldContainer[Precondition]
    ops: _containers.RepeatedCompositeFieldContainer[Op]
    temporaries: _containers.RepeatedScalarFieldContainer[str]
    lifetime: Lifetime
    request_id: RequestId
    def __init__(self, device: _Optional[str] = ..., replace_group: _Optional[str] = ..., preconditions: _Optional[_Iterable[_Union[Precondition, _Mapping]]] = ..., ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., temporaries: _Optional[_Iterable[str]] = ..., lifetime: _Optional[_Union[Lifetime, _Mapping]] = ..., request_id: _Optional[_Union[RequestId, _Mapping]] = ...) -> None: ...

class PutResponse(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: int
    def __init__(self, version: _Optional[int] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ("name", "ops", "temporaries", "stripe_above_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    TEMPORARIES_FIELD_NUMBER: _ClassVar[int]
    STRIPE_ABOVE_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    ops: _containers.RepeatedCompositeFieldContainer[Op]
    temporaries: _containers.RepeatedScalarFieldContainer[str]
    stripe_above_bytes: int
    def __init__(self, name: _Optional[str] = ..., ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., temporaries: _Optional[_Iterable[str]] = ..., stripe_above_bytes: _Optional[int] = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ("arrays", "data", "ticket")
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    arrays: _containers.RepeatedCompositeFieldContainer[ArrayInfo]
    data: bytes
    ticket: str
    def __init__(self, arrays: _Optional[_Iterable[_Union[ArrayInfo, _Mapping]]] = ..., data: _Optional[bytes] = ..., ticket: _Optional[str] = ...) -> None: ...

class OpenPutRequest(_message.Message):
    __slots__ = ("options", "arrays", "more_arrays", "commit")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    MORE_ARRAYS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    options: PutOptions
    arrays: _containers.RepeatedCompositeFieldContainer[ArraySpec]
    more_arrays: bool
    commit: bool
    def __init__(self, options: _Optional[_Union[PutOptions, _Mapping]] = ..., arrays: _Optional[_Iterable[_Union[ArraySpec, _Mapping]]] = ..., more_arrays: bool = ..., commit: bool = ...) -> None: ...

class OpenPutResponse(_message.Message):
    __slots__ = ("ticket", "version")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    version: int
    def __init__(self, ticket: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class Stripe(_message.Message):
    __slots__ = ("ticket", "offset", "size_bytes")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    offset: int
    size_bytes: int
    def __init__(self, ticket: _Optional[str] = ..., offset: _Optional[int] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class WriteStripeRequest(_message.Message):
    __slots__ = ("stripe", "data")
    STRIPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    stripe: Stripe
    data: bytes
    def __init__(self, stripe: _Optional[_Union[Stripe, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class WriteStripeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReadStripeRequest(_message.Message):
    __slots__ = ("stripe",)
    STRIPE_FIELD_NUMBER: _ClassVar[int]
    stripe: Stripe
    def __init__(self, stripe: _Optional[_Union[Stripe, _Mapping]] = ...) -> None: ...

class ReadStripeResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class SharedRange(_message.Message):
    __slots__ = ("ticket", "offset", "size_bytes")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    offset: int
    size_bytes: int
    def __init__(self, ticket: _Optional[str] = ..., offset: _Optional[int] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class CopyStripeRequest(_message.Message):
    __slots__ = ("stripe", "ranges")
    STRIPE_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    stripe: Stripe
    ranges: _containers.RepeatedCompositeFieldContainer[SharedRange]
    def __init__(self, stripe: _Optional[_Union[Stripe, _Mapping]] = ..., ranges: _Optional[_Iterable[_Union[SharedRange, _Mapping]]] = ...) -> None: ...

class CopyStripeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExpressRequest(_message.Message):
    __slots__ = ("authorization", "write_stripe", "read_stripe", "copy_stripe", "execute")
    AUTHORIZATION_FIELD_NUMBER: _ClassVar[int]
    WRITE_STRIPE_FIELD_NUMBER: _ClassVar[int]
    READ_STRIPE_FIELD_NUMBER: _ClassVar[int]
    COPY_STRIPE_FIELD_NUMBER: _ClassVar[int]
    EXECUTE_FIELD_NUMBER: _ClassVar[int]
    authorization: str
    write_stripe: Stripe
    read_stripe: Stripe
    copy_stripe: bytes
    execute: bytes
    def __init__(self, authorization: _Optional[str] = ..., write_stripe: _Optional[_Union[Stripe, _Mapping]] = ..., read_stripe: _Optional[_Union[Stripe, _Mapping]] = ..., copy_stripe: _Optional[bytes] = ..., execute: _Optional[bytes] = ...) -> None: ...

class ExpressResponse(_message.Message):
    __slots__ = ("execute", "failure")
    EXECUTE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    execute: ExecuteResponse
    failure: Failure
    def __init__(self, execute: _Optional[_Union[ExecuteResponse, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class OpenSharedMemoryRequest(_message.Message):
    __slots__ = ("size_bytes", "if_spare")
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    IF_SPARE_FIELD_NUMBER: _ClassVar[int]
    size_bytes: int
    if_spare: bool
    def __init__(self, size_bytes: _Optional[int] = ..., if_spare: bool = ...) -> None: ...

class OpenSharedMemoryResponse(_message.Message):
    __slots__ = ("ticket",)
    TICKET_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    def __init__(self, ticket: _Optional[str] = ...) -> None: ...

class InlineArray(_message.Message):
    __slots__ = ("dtype", "shape", "data")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    dtype: Dtype
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, dtype: _Optional[_Union[Dtype, str]] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Scalar(_message.Message):
    __slots__ = ("flag", "integer", "unsigned_integer", "real")
    FLAG_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    UNSIGNED_INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    flag: bool
    integer: int
    unsigned_integer: int
    real: float
    def __init__(self, flag: bool = ..., integer: _Optional[int] = ..., unsigned_integer: _Optional[int] = ..., real: _Optional[float] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ("start", "stop", "step")
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    start: int
    stop: int
    step: int
    def __init__(self, start: _Optional[int] = ..., stop: _Optional[int] = ..., step: _Optional[int] = ...) -> None: ...

class Index(_message.Message):
    __slots__ = ("at", "range", "new_axis", "ellipsis")
    class NewAxis(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Ellipsis(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    AT_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    NEW_AXIS_FIELD_NUMBER: _ClassVar[int]
    ELLIPSIS_FIELD_NUMBER: _ClassVar[int]
    at: int
    range: Range
    new_axis: Index.NewAxis
    ellipsis: Index.Ellipsis
    def __init__(self, at: _Optional[int] = ..., range: _Optional[_Union[Range, _Mapping]] = ..., new_axis: _Optional[_Union[Index.NewAxis, _Mapping]] = ..., ellipsis: _Optional[_Union[Index.Ellipsis, _Mapping]] = ...) -> None: ...

class Subscript(_message.Message):
    __slots__ = ("indices",)
    INDICES_FIELD_NUMBER: _ClassVar[int]
    indices: _containers.RepeatedCompositeFieldContainer[Index]
    def __init__(self, indices: _Optional[_Iterable[_Union[Index, _Mapping]]] = ...) -> None: ...

class ViewStep(_message.Message):
    __slots__ = ("subscript", "transpose", "reshape")
    SUBSCRIPT_FIELD_NUMBER: _ClassVar[int]
    TRANSPOSE_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_FIELD_NUMBER: _ClassVar[int]
    subscript: Subscript
    transpose: IntegerList
    reshape: IntegerList
    def __init__(self, subscript: _Optional[_Union[Subscript, _Mapping]] = ..., transpose: _Optional[_Union[IntegerList, _Mapping]] = ..., reshape: _Optional[_Union[IntegerList, _Mapping]] = ...) -> None: ...

class Operand(_message.Message):
    __slots__ = ("name", "array", "scalar", "view")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    SCALAR_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    name: str
    array: InlineArray
    scalar: Scalar
    view: _containers.RepeatedCompositeFieldContainer[ViewStep]
    def __init__(self, name: _Optional[str] = ..., array: _Optional[_Union[InlineArray, _Mapping]] = ..., scalar: _Optional[_Union[Scalar, _Mapping]] = ..., view: _Optional[_Iterable[_Union[ViewStep, _Mapping]]] = ...) -> None: ...

class IntegerList(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, values: _Optional[_Iterable[int]] = ...) -> None: ...

class RealList(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class IntegerLists(_message.Message):
    __slots__ = ("lists",)
    LISTS_FIELD_NUMBER: _ClassVar[int]
    lists: _containers.RepeatedCompositeFieldContainer[IntegerList]
    def __init__(self, lists: _Optional[_Iterable[_Union[IntegerList, _Mapping]]] = ...) -> None: ...

class Attribute(_message.Message):
    __slots__ = ("flag", "integer", "real", "text", "integers", "reals", "integer_lists")
    FLAG_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    INTEGERS_FIELD_NUMBER: _ClassVar[int]
    REALS_FIELD_NUMBER: _ClassVar[int]
    INTEGER_LISTS_FIELD_NUMBER: _ClassVar[int]
    flag: bool
    integer: int
    real: float
    text: str
    integers: IntegerList
    reals: RealList
    integer_lists: IntegerLists
    def __init__(self, flag: bool = ..., integer: _Optional[int] = ..., real: _Optional[float] = ..., text: _Optional[str] = ..., integers: _Optional[_Union[IntegerList, _Mapping]] = ..., reals: _Optional[_Union[RealList, _Mapping]] = ..., integer_lists: _Optional[_Union[IntegerLists, _Mapping]] = ...) -> None: ...

class Op(_message.Message):
    __slots__ = ("name", "inputs", "outputs", "attributes", "device")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Attribute
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Attribute, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    name: str
    inputs: _containers.RepeatedCompositeFieldContainer[Operand]
    outputs: _containers.RepeatedCompositeFieldContainer[Operand]
    attributes: _containers.MessageMap[str, Attribute]
    device: str
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Operand, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Operand, _Mapping]]] = ..., attributes: _Optional[_Mapping[str, Attribute]] = ..., device: _Optional[str] = ...) -> None: ...

class ExecuteRequest(_message.Message):
    __slots__ = ("ops", "temporaries", "preconditions", "fetch", "lifetime", "request_id")
    OPS_FIELD_NUMBER: _ClassVar[int]
    TEMPORARIES_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONS_FIELD_NUMBER: _ClassVar[int]
    FETCH_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ops: _containers.RepeatedCompositeFieldContainer[Op]
    temporaries: _containers.RepeatedScalarFieldContainer[str]
    preconditions: _containers.RepeatedCompositeFieldContainer[Precondition]
    fetch: _containers.RepeatedScalarFieldContainer[str]
    lifetime: Lifetime
    request_id: RequestId
    def __init__(self, ops: _Optional[_Iterable[_Union[Op, _Mapping]]] = ..., temporaries: _Optional[_Iterable[str]] = ..., preconditions: _Optional[_Iterable[_Union[Precondition, _Mapping]]] = ..., fetch: _Optional[_Iterable[str]] = ..., lifetime: _Optional[_Union[Lifetime, _Mapping]] = ..., request_id: _Optional[_Union[RequestId, _Mapping]] = ...) -> None: ...

class OpReport(_message.Message):
    __slots__ = ("devices", "route", "peer_bytes", "staged_bytes")
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    PEER_BYTES_FIELD_NUMBER: _ClassVar[int]
    STAGED_BYTES_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedScalarFieldContainer[str]
    route: Route
    peer_bytes: int
    staged_bytes: int
    def __init__(self, devices: _Optional[_Iterable[str]] = ..., route: _Optional[_Union[Route, str]] = ..., peer_bytes: _Optional[int] = ..., staged_bytes: _Optional[int] = ...) -> None: ...

class FetchedArray(_message.Message):
    __slots__ = ("info", "data")
    INFO_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    info: ArrayInfo
    data: bytes
    def __init__(self, info: _Optional[_Union[ArrayInfo, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ExecuteResponse(_message.Message):
    __slots__ = ("version", "reports", "fetched")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    FETCHED_FIELD_NUMBER: _ClassVar[int]
    version: int
    reports: _containers.RepeatedCompositeFieldContainer[OpReport]
    fetched: _containers.RepeatedCompositeFieldContainer[FetchedArray]
    def __init__(self, version: _Optional[int] = ..., reports: _Optional[_Iterable[_Union[OpReport, _Mapping]]] = ..., fetched: _Optional[_Iterable[_Union[FetchedArray, _Mapping]]] = ...) -> None: ...

class PipelineRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[ExecuteRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[ExecuteRequest, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class PipelineResult(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: ExecuteResponse
    failure: Failure
    def __init__(self, response: _Optional[_Union[ExecuteResponse, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class PipelineResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[PipelineResult]
    def __init__(self, results: _Optional[_Iterable[_Union[PipelineResult, _Mapping]]] = ...) -> None: ...

class StatRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class StatResponse(_message.Message):
    __slots__ = ("array", "group")
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    array: ArrayInfo
    group: GroupInfo
    def __init__(self, array: _Optional[_Union[ArrayInfo, _Mapping]] = ..., group: _Optional[_Union[GroupInfo, _Mapping]] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("prefix",)
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    prefix: str
    def __init__(self, prefix: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("arrays",)
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    arrays: _containers.RepeatedCompositeFieldContainer[ArrayInfo]
    def __init__(self, arrays: _Optional[_Iterable[_Union[ArrayInfo, _Mapping]]] = ...) -> None: ...

class WaitRequest(_message.Message):
    __slots__ = ("name", "newer_than", "groups", "arrays", "contributions")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEWER_THAN_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    newer_than: int
    groups: int
    arrays: int
    contributions: int
    def __init__(self, name: _Optional[str] = ..., newer_than: _Optional[int] = ..., groups: _Optional[int] = ..., arrays: _Optional[int] = ..., contributions: _Optional[int] = ...) -> None: ...

class WaitResponse(_message.Message):
    __slots__ = ("version", "names")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    version: int
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, version: _Optional[int] = ..., names: _Optional[_Iterable[str]] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class OpenSessionResponse(_message.Message):
    __slots__ = ("session",)
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: int
    def __init__(self, session: _Optional[int] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("names", "missing_ok", "request_id", "preconditions")
    NAMES_FIELD_NUMBER: _ClassVar[int]
    MISSING_OK_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PRECONDITIONS_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    missing_ok: bool
    request_id: RequestId
    preconditions: _containers.RepeatedCompositeFieldContainer[Precondition]
    def __init__(self, names: _Optional[_Iterable[str]] = ..., missing_ok: bool = ..., request_id: _Optional[_Union[RequestId, _Mapping]] = ..., preconditions: _Optional[_Iterable[_Union[Precondition, _Mapping]]] = ...) -> None: ...

class DeleteResponse(_message.Message):
    __slots__ = ("deleted_count",)
    DELETED_COUNT_FIELD_NUMBER: _ClassVar[int]
    deleted_count: int
    def __init__(self, deleted_count: _Optional[int] = ...) -> None: ...

class OpenClusterRequest(_message.Message):
    __slots__ = ("servers", "rank")
    SERVERS_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    servers: _containers.RepeatedScalarFieldContainer[str]
    rank: int
    def __init__(self, servers: _Optional[_Iterable[str]] = ..., rank: _Optional[int] = ...) -> None: ...

class OpenClusterResponse(_message.Message):
    __slots__ = ("ticket", "endpoints")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    ENDPOINTS_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    endpoints: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, ticket: _Optional[str] = ..., endpoints: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ConnectClusterRequest(_message.Message):
    __slots__ = ("ticket", "endpoints")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    ENDPOINTS_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    endpoints: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, ticket: _Optional[str] = ..., endpoints: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ConnectClusterResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RunCollectiveRequest(_message.Message):
    __slots__ = ("ticket", "op")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    op: Op
    def __init__(self, ticket: _Optional[str] = ..., op: _Optional[_Union[Op, _Mapping]] = ...) -> None: ...

class RunCollectiveResponse(_message.Message):
    __slots__ = ("version", "library", "fallback")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_NUMBER: _ClassVar[int]
    version: int
    library: str
    fallback: str
    def __init__(self, version: _Optional[int] = ..., library: _Optional[str] = ..., fallback: _Optional[str] = ...) -> None: ...

class SnapshotRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SnapshotResponse(_message.Message):
    __slots__ = ("version", "array_count", "size_bytes", "written_array_count", "written_bytes")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ARRAY_COUNT_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    WRITTEN_ARRAY_COUNT_FIELD_NUMBER: _ClassVar[int]
    WRITTEN_BYTES_FIELD_NUMBER: _ClassVar[int]
    version: int
    array_count: int
    size_bytes: int
    written_array_count: int
    written_bytes: int
    def __init__(self, version: _Optional[int] = ..., array_count: _Optional[int] = ..., size_bytes: _Optional[int] = ..., written_array_count: _Optional[int] = ..., written_bytes: _Optional[int] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeviceInfo(_message.Message):
    __slots__ = ("name", "description", "memory_used_bytes", "memory_limit_bytes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    memory_used_bytes: int
    memory_limit_bytes: int
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., memory_used_bytes: _Optional[int] = ..., memory_limit_bytes: _Optional[int] = ...) -> None: ...

class LinkInfo(_message.Message):
    __slots__ = ("device", "peer", "state")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    PEER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    device: str
    peer: str
    state: LinkState
    def __init__(self, device: _Optional[str] = ..., peer: _Optional[str] = ..., state: _Optional[_Union[LinkState, str]] = ...) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ("version", "devices", "links", "array_count", "shared_memory_socket", "read_only", "prefix", "express_id")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    ARRAY_COUNT_FIELD_NUMBER: _ClassVar[int]
    SHARED_MEMORY_SOCKET_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    EXPRESS_ID_FIELD_NUMBER: _ClassVar[int]
    version: str
    devices: _containers.RepeatedCompositeFieldContainer[DeviceInfo]
    links: _containers.RepeatedCompositeFieldContainer[LinkInfo]
    array_count: int
    shared_memory_socket: str
    read_only: bool
    prefix: str
    express_id: str
    def __init__(self, version: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[DeviceInfo, _Mapping]]] = ..., links: _Optional[_Iterable[_Union[LinkInfo, _Mapping]]] = ..., array_count: _Optional[int] = ..., shared_memory_socket: _Optional[str] = ..., read_only: bool = ..., prefix: _Optional[str] = ..., express_id: _Optional[str] = ...) -> None: ...

class GetStatsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class OpStats(_message.Message):
    __slots__ = ("op", "device", "route", "count", "queue_seconds", "transfer_seconds", "compute_seconds")
    OP_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    op: str
    device: str
    route: Route
    count: int
    queue_seconds: float
    transfer_seconds: float
    compute_seconds: float
    def __init__(self, op: _Optional[str] = ..., device: _Optional[str] = ..., route: _Optional[_Union[Route, str]] = ..., count: _Optional[int] = ..., queue_seconds: _Optional[float] = ..., transfer_seconds: _Optional[float] = ..., compute_seconds: _Optional[float] = ...) -> None: ...

class GetStatsResponse(_message.Message):
    __slots__ = ("uptime_seconds", "calls_in_progress", "waits", "bytes_by_path", "spilled_bytes", "recalled_bytes", "host_fallbacks", "ops")
    class BytesByPathEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    UPTIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CALLS_IN_PROGRESS_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    BYTES_BY_PATH_FIELD_NUMBER: _ClassVar[int]
    SPILLED_BYTES_FIELD_NUMBER: _ClassVar[int]
    RECALLED_BYTES_FIELD_NUMBER: _ClassVar[int]
    HOST_FALLBACKS_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    uptime_seconds: float
    calls_in_progress: int
    waits: int
    bytes_by_path: _containers.ScalarMap[str, int]
    spilled_bytes: int
    recalled_bytes: int
    host_fallbacks: int
    ops: _containers.RepeatedCompositeFieldContainer[OpStats]
    def __init__(self, uptime_seconds: _Optional[float] = ..., calls_in_progress: _Optional[int] = ..., waits: _Optional[int] = ..., bytes_by_path: _Optional[_Mapping[str, int]] = ..., spilled_bytes: _Optional[int] = ..., recalled_bytes: _Optional[int] = ..., host_fallbacks: _Optional[int] = ..., ops: _Optional[_Iterable[_Union[OpStats, _Mapping]]] = ...) -> None: ...

class ListOpsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AttributeInfo(_message.Message):
    __slots__ = ("name", "type", "summary")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: AttributeType
    summary: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[_Union[AttributeType, str]] = ..., summary: _Optional[str] = ...) -> None: ...

class Arity(_message.Message):
    __slots__ = ("min", "max")
    MIN_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    min: int
    max: int
    def __init__(self, min: _Optional[int] = ..., max: _Optional[int] = ...) -> None: ...

class OpInfo(_message.Message):
    __slots__ = ("name", "summary", "inputs", "outputs", "attributes", "category")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    name: str
    summary: str
    inputs: Arity
    outputs: Arity
    attributes: _containers.RepeatedCompositeFieldContainer[AttributeInfo]
    category: str
    def __init__(self, name: _Optional[str] = ..., summary: _Optional[str] = ..., inputs: _Optional[_Union[Arity, _Mapping]] = ..., outputs: _Optional[_Union[Arity, _Mapping]] = ..., attributes: _Optional[_Iterable[_Union[AttributeInfo, _Mapping]]] = ..., category: _Optional[str] = ...) -> None: ...

class ListOpsResponse(_message.Message):
    __slots__ = ("ops",)
    OPS_FIELD_NUMBER: _ClassVar[int]
    ops: _containers.RepeatedCompositeFieldContainer[OpInfo]
    def __init__(self, ops: _Optional[_Iterable[_Union[OpInfo, _Mapping]]] = ...) -> None: ...
