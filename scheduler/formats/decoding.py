"""Bytes to text, and text to JSON or YAML documents, within the limits."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, tee
from typing import Any, BinaryIO

import msgspec

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.compression import GZIP_MAGIC, UnpackedSize, unpack, unpack_small
from scheduler.formats.yaml_documents import yaml_documents, yaml_objects

_CHUNK, _HEAD = 2**20, 4
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_BYTE = re.compile(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)")
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])

# A document, and its `items` if they are to be decoded one at a time.
Split = tuple[Any, Iterator[Any] | None]


class _NotJsonError(InputError):
    """The text starts like JSON but is not. It may still be YAML."""


def measure(stream: BinaryIO, name: str, size: UnpackedSize) -> None:
    """Add a seekable file to `size` if it is gzipped, and rewind it."""
    start = stream.tell()
    head, chunks = _peek(_chunks(stream, name, limits.FILE_BYTES))
    if head.startswith(GZIP_MAGIC):
        size.add(chunks, name)
    stream.seek(start)


def read_utf8(stream: BinaryIO, name: str, size: UnpackedSize) -> bytearray:
    """A file's text as UTF-8, unpacked if it is gzipped. Only one copy of it is held in memory."""
    if stream.seekable() and name not in size.measured_ahead:
        measure(stream, name, size)
    head, chunks = _peek(_chunks(stream, name, limits.FILE_BYTES))
    if head.startswith(GZIP_MAGIC):
        if not stream.seekable():
            # A pipe can be read only once, so it is held packed while it is measured.
            chunks, measured = tee(chunks)
            size.add(measured, name)
        head, chunks = _peek(unpack(chunks, limits.UNPACKED_BYTES, name))
    text = bytearray()
    try:
        for piece in codecs.iterdecode(chunks, json.detect_encoding(head)):
            text += piece.encode()
    except UnicodeError as error:
        raise _not_text(name) from error
    return text


def read_text(stream: BinaryIO, name: str) -> str:
    """The text of a small file, unpacked if it is gzipped."""
    data = b"".join(_chunks(stream, name, limits.DOCUMENT_BYTES))
    return decode_text(unpack_small(data, name) if data.startswith(GZIP_MAGIC) else data, name)


def decode_text(data: bytes, name: str) -> str:
    """The text of a small file such as a config: UTF-8 or UTF-16, with or without a byte order mark."""
    limits.DOCUMENT_BYTES.check(len(data), name)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise _not_text(name) from error


def parse_documents(text: str, name: str) -> list[Any]:
    """The documents of a small JSON or YAML text, as JSON's types. Empty documents are left out."""
    limits.DOCUMENT_BYTES.check(len(text), name)
    try:
        data = text.removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise _not_text(name) from error
    if (values := _json_values(data, name)) is None:
        return yaml_documents(data.decode(), name)
    documents = [_decode(whole, name) for whole, _ in values]
    _check_nesting(documents, name)
    return documents


def split_documents(data: bytes | bytearray, name: str) -> Iterator[Split]:
    """The documents of a JSON or YAML file of any size."""
    if (values := _json_values(data, name)) is None:
        yield from yaml_objects(data, name)
        return
    for whole, parts in values:
        if isinstance(parts, list):
            yield {}, (_decode(part, name) for part in parts)
        elif "items" in parts and memoryview(parts["items"])[0] == ord("["):
            items = _ITEMS.decode(parts.pop("items"))
            yield {key: _decode(raw, name) for key, raw in parts.items()}, (_decode(item, name) for item in items)
        else:
            yield _decode(whole, name), None


def _chunks(stream: BinaryIO, name: str, limit: limits.Limit) -> Iterator[bytes]:
    if stream.seekable():
        start = stream.tell()
        limit.check(stream.seek(0, io.SEEK_END) - start, name)
        stream.seek(start)
    size = 0
    while chunk := stream.read(_CHUNK):
        limit.check(size := size + len(chunk), name)
        yield chunk


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, which identify the format, and an iterator over all the chunks, those bytes included."""
    head = b""
    while len(head) < _HEAD and (chunk := next(chunks, b"")):
        head += chunk
    return head, chain([head], chunks)


def _json_values(data: bytes | bytearray, name: str) -> Iterable[tuple[memoryview, Any]] | None:
    """Each of the concatenated JSON values, with its undecoded fields or items. None if the text is YAML."""
    if not _JSON.match(data):
        return None
    if len(data) > _CHUNK:
        return _split_json(data, name)
    try:
        return list(_split_json(data, name))
    except _NotJsonError:
        # YAML can start like JSON: flow style, or JSON documents between `---` lines.
        with suppress(InputError):
            if yaml_documents(data.decode(), name):
                return None
        raise


def _split_json(data: bytes | bytearray, name: str) -> Iterator[tuple[memoryview, Any]]:
    view, start = memoryview(data), 0
    while True:
        try:
            yield view[start:], _FIELDS.decode(view[start:])
            return
        except RecursionError:
            raise limits.NESTING.error(name) from None
        except msgspec.DecodeError as error:
            found = _BYTE.fullmatch(str(error))
            cause, end = (found[1], start + int(found[2])) if found else ("the text ends too soon", len(data))
        if cause == "trailing characters" and _JSON.match(data, end - 1):
            yield view[start : end - 1], _FIELDS.decode(view[start : end - 1])
            start = end - 1
        else:
            line, column = data.count(b"\n", 0, end) + 1, end - data.rfind(b"\n", 0, end)
            raise _NotJsonError(f"this is not valid JSON: {cause}", name, f"line {line}, column {column}")


def _decode(raw: msgspec.Raw | memoryview, name: str) -> Any:
    limits.DOCUMENT_BYTES.check(len(raw), name)
    try:
        return msgspec.json.decode(raw)
    except RecursionError:
        raise limits.NESTING.error(name) from None
    except msgspec.DecodeError as error:
        raise InputError(f"this is not valid JSON: {error}", name) from error


def _check_nesting(level: list[Any], name: str) -> None:
    for _ in range(limits.NESTING.most + 1):
        nested = (value.values() if type(value) is dict else value for value in level if type(value) in (dict, list))
        if not (level := list(chain.from_iterable(nested))):
            return
    raise limits.NESTING.error(name)


def _not_text(name: str) -> InputError:
    return InputError("this is not UTF-8 or UTF-16 text; save it as UTF-8", name)
