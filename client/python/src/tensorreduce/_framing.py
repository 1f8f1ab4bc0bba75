"""Puts bytes into a stream's messages and takes them out, where protobuf would copy them thrice."""

import io

import numpy as np

from . import _contract as pb

_VARINT, _BYTES = 0, 2
_CHUNK_TAG = pb.StreamRequest(chunk=b"").SerializeToString()[:-1]
# A smaller copy is quicker than winning the GIL back.
_LARGE_BYTES = 64 << 10


def copy(target: memoryview, start: int, source: memoryview) -> None:
    """Lets other threads run meanwhile."""
    if len(source) < _LARGE_BYTES:
        target[start : start + len(source)] = source
    else:
        np.copyto(np.asarray(target[start : start + len(source)]), np.asarray(source))


def chunk_message(pieces: list[memoryview], size: int, scratch: io.BytesIO) -> bytes:
    """A serialized StreamRequest, built in `scratch`.

    gRPC takes only `bytes`, and a BytesIO is the one way to fill those without the GIL. It gives
    away its own storage, and uses that again if the last message has been dropped by then.
    """
    prefix, rest = bytearray(_CHUNK_TAG), size
    while rest >= 0x80:
        prefix.append(rest & 0x7F | 0x80)
        rest >>= 7
    prefix.append(rest)
    scratch.seek(len(prefix) + size - 1)
    scratch.write(b"\0")
    scratch.truncate()
    with scratch.getbuffer() as target:
        start = 0
        for piece in memoryview(prefix), *pieces:
            copy(target, start, piece)
            start += len(piece)
    return scratch.getvalue()


def parse_response(message: bytes) -> tuple[pb.StreamResponse, memoryview]:
    """The response without its chunk's data, and that data where it lies."""
    rest, chunk = _split(memoryview(message), pb.StreamResponse.CHUNK_FIELD_NUMBER)
    head, data = _split(chunk, pb.ReplyChunk.DATA_FIELD_NUMBER)
    response = pb.StreamResponse.FromString(rest)
    if chunk:
        response.chunk.MergeFromString(head)
    return response, data if data else memoryview(response.chunk.data)


def _split(message: memoryview, number: int) -> tuple[bytes, memoryview]:
    """What precedes the field with this number, and its contents, if that field is the last.

    Otherwise the whole message and nothing, which leaves it to protobuf.
    """
    at = 0
    while at < len(message):
        start = at
        tag, at = _varint(message, at)
        if tag & 7 not in (_VARINT, _BYTES):
            break
        value, at = _varint(message, at)
        if tag == number << 3 | _BYTES and at + value == len(message):
            return bytes(message[:start]), message[at:]
        at += value if tag & 7 == _BYTES else 0
    return bytes(message), message[:0]


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """Its value and its end."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    return 0, len(message)
