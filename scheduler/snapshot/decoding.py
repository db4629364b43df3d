"""Bytes to text, and text to JSON or YAML documents, within the limits."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, cast

import msgspec

from scheduler import limits
from scheduler.errors import InputError
from scheduler.snapshot.yaml_documents import yaml_documents, yaml_objects

_CHUNK = 2**20
_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_BYTE = re.compile(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)")
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])

# A document, and apart from it the entries of its `items`, if they are to be decoded one at a time.
Split = tuple[Any, Iterator[Any] | None]


def read_utf8(stream: BinaryIO, name: str) -> bytearray:
    """A file's text as UTF-8, unpacked if it is gzipped. It is held only once, however large it is."""
    text = bytearray()
    chunks = _chunks(stream, name, limits.FILE_BYTES, limits.UNPACKED_BYTES)
    first = next(chunks, b"")
    try:
        for piece in codecs.iterdecode(chain([first], chunks), json.detect_encoding(first)):
            text += piece.encode()
    except UnicodeError as error:
        raise _not_text(name) from error
    return text


def read_text(stream: BinaryIO, name: str) -> str:
    """The text of a small file, unpacked if it is gzipped."""
    return decode_text(b"".join(_chunks(stream, name, limits.DOCUMENT_BYTES, limits.DOCUMENT_BYTES)), name)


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
    documents = [_decode(each, name) for each, _ in values]
    _check_nesting(documents, name)
    return documents


def split_documents(data: bytes | bytearray, name: str) -> Iterator[Split]:
    """The documents of a JSON or YAML file of any size."""
    if (values := _json_values(data, name)) is None:
        yield from yaml_objects(data, name)
        return
    for whole, parts in values:
        if isinstance(parts, list):
            yield {}, (_decode(each, name) for each in parts)
        elif "items" in parts and memoryview(parts["items"])[0] == ord("["):
            items = _ITEMS.decode(parts.pop("items"))
            yield {key: _decode(each, name) for key, each in parts.items()}, (_decode(each, name) for each in items)
        else:
            yield _decode(whole, name), None


class _Limited:
    """A stream that is refused once it passes a limit. `head` is its first bytes, which it still gives."""

    def __init__(self, stream: BinaryIO | gzip.GzipFile, limit: limits.Limit, name: str) -> None:
        self._stream, self._limit, self._name = stream, limit, name
        self.head = stream.read(_CHUNK)
        self._start, self._size = io.BytesIO(self.head), len(self.head)

    def read(self, size: int = _CHUNK) -> bytes:
        if chunk := self._start.read(size):
            return chunk
        chunk = self._stream.read(size)
        self._size += len(chunk)
        self._limit.check(self._size, self._name)
        return chunk


def _chunks(stream: BinaryIO, name: str, packed: limits.Limit, unpacked: limits.Limit) -> Iterator[bytes]:
    if stream.seekable():
        start = stream.tell()
        packed.check(stream.seek(0, io.SEEK_END) - start, name)
        stream.seek(start)
    file = _Limited(stream, packed, name)
    try:
        if file.head.startswith(b"\x1f\x8b"):
            file = _Limited(gzip.GzipFile(fileobj=cast(BinaryIO, file), mode="rb"), unpacked, name)
        yield from iter(file.read, b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged or cut short ({error})", name) from error


def _json_values(data: bytes | bytearray, name: str) -> list[tuple[memoryview, Any]] | None:
    """Each of the values that follow one another, with its undecoded parts. None if the text is YAML."""
    if not _JSON.match(data):
        return None
    view, start = memoryview(data), 0
    values: list[tuple[memoryview, Any]] = []
    while True:
        try:
            return [*values, (view[start:], _FIELDS.decode(view[start:]))]
        except RecursionError:
            raise limits.NESTING.error(name) from None
        except msgspec.DecodeError as error:
            found = _BYTE.fullmatch(str(error))
            cause, end = (found[1], start + int(found[2])) if found else ("the text ends too soon", len(data))
        if cause == "trailing characters" and _JSON.match(data, end - 1):
            values.append((view[start : end - 1], _FIELDS.decode(view[start : end - 1])))
            start = end - 1
        elif _is_yaml(data, name):
            return None
        else:
            line, column = data.count(b"\n", 0, end) + 1, end - data.rfind(b"\n", 0, end)
            raise InputError(f"this is not valid JSON: {cause}", name, f"line {line}, column {column}")


def _is_yaml(data: bytes | bytearray, name: str) -> bool:
    """YAML in flow style, or JSON documents between `---` lines, also starts as JSON does."""
    try:
        return len(data) <= _CHUNK and bool(yaml_documents(data.decode(), name))
    except InputError:
        return False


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
        nested = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
        if not (level := list(chain.from_iterable(nested))):
            return
    raise limits.NESTING.error(name)


def _not_text(name: str) -> InputError:
    return InputError("this is not UTF-8 or UTF-16 text; save it as UTF-8", name)
