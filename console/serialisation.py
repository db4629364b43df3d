"""Compressed JSON, which is how the database stores large values, and hashes of values."""

import hashlib
import zlib
from typing import TypeVar

import msgspec

T = TypeVar("T")


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.json.encode(value), 1)


def unpack(data: bytes | memoryview, kind: type[T]) -> T:
    return msgspec.json.decode(zlib.decompress(data), type=kind)


def digest(value: object) -> str:
    """A hash of the content, whatever the order of its keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
