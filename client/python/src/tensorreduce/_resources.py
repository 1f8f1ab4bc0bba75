"""What stored tensors and accumulators share: names, lifetimes and deletion."""

from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from google.protobuf.duration_pb2 import Duration
from google.protobuf.empty_pb2 import Empty

from . import _contract as pb
from ._errors import NotFoundError
from ._transport import Call, Transport

# A number is in seconds.
Lifetime: TypeAlias = float | timedelta | None


def short_name(resource: pb.StoredTensor | pb.Accumulator) -> str:
    return resource.name.partition("/")[2]


def set_ttl(resource: pb.StoredTensor | pb.Accumulator, ttl: Lifetime) -> None:
    if ttl is not None:
        duration: Duration = resource.ttl
        duration.FromTimedelta(ttl if isinstance(ttl, timedelta) else timedelta(seconds=ttl))


def times(resource: pb.StoredTensor | pb.Accumulator) -> tuple[datetime, datetime | None]:
    """When it was made, and when it expires."""
    expires = resource.expire_time.ToDatetime(UTC) if resource.HasField("expire_time") else None
    return resource.create_time.ToDatetime(UTC), expires


def delete(
    transport: Transport,
    request: pb.DeleteStoredTensorRequest | pb.DeleteAccumulatorRequest,
    missing_ok: bool,
) -> None:
    try:
        transport.call(Call(request), Empty)
    except NotFoundError as error:
        if not (missing_ok or error.in_doubt):
            raise
