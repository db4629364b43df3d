"""Raw uploads that wait for a worker. They may hold secrets, so they are encrypted. Workers share only the database."""

import io
import os
import zlib
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from django.db import OperationalError, connection

import scheduler
from console.clusters.models import Snapshot, UploadChunk
from console.encryption import Cipher
from console.work.claims import ClaimLostError
from scheduler.errors import InputError

CHUNK_BYTES = 2**22


def store(snapshot: Snapshot, files: Sequence[IO[bytes]]) -> None:
    cipher = _cipher(snapshot)
    try:
        for index, file in enumerate(files):
            while plain := file.read(CHUNK_BYTES):
                sealed = cipher.encrypt(zlib.compress(plain, 1))
                UploadChunk.objects.create(snapshot_id=snapshot.pk, file=index, end=file.tell(), data=sealed)
    except OperationalError:
        # These chunks may be what has filled the disk. If even deleting them fails, the sweep does it later.
        with suppress(OperationalError):
            _discard_on_full_disk(snapshot)
        raise


def _discard_on_full_disk(snapshot: Snapshot) -> None:
    """SQLite may be built to overwrite deleted data, which needs as much space again in its WAL."""
    if connection.vendor != "sqlite":
        return discard(snapshot)
    with connection.cursor() as cursor:
        (before,) = cursor.execute("PRAGMA secure_delete").fetchone()
        cursor.execute("PRAGMA secure_delete = OFF")
        try:
            return discard(snapshot)
        finally:
            cursor.execute(f"PRAGMA secure_delete = {before:d}")


def sources(snapshot: Snapshot, on_read: Callable[[], None]) -> list[scheduler.Source]:
    """The files, decrypted a chunk at a time as they are read. `on_read` is called for each."""
    return [
        scheduler.Source(name, io.BufferedReader(_DecryptingReader(snapshot, index, on_read)))
        for index, name in enumerate(snapshot.files)
    ]


def discard(snapshot: Snapshot) -> None:
    UploadChunk.objects.filter(snapshot_id=snapshot.pk).delete()


def _cipher(snapshot: Snapshot) -> Cipher:
    return Cipher("upload", str(snapshot.pk))


class _DecryptingReader(io.RawIOBase):
    """It is seekable, or the engine would copy the whole file to learn its size."""

    def __init__(self, snapshot: Snapshot, file: int, on_read: Callable[[], None]) -> None:
        self._chunks = UploadChunk.objects.filter(snapshot_id=snapshot.pk, file=file)
        self._ends = [0, *self._chunks.order_by("end").values_list("end", flat=True)]
        self._cipher, self._on_read = _cipher(snapshot), on_read
        self._position, self._index, self._plain = 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._ends[-1]}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._ends, self._position)
        if index == len(self._ends):
            return 0
        if index != self._index:
            self._index, self._plain = index, self._decrypt(self._ends[index])
        start = self._position - self._ends[index - 1]
        piece = self._plain[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def _decrypt(self, end: int) -> bytes:
        chunk = self._chunks.filter(end=end).first()
        if chunk is None:
            raise ClaimLostError
        try:
            plain = zlib.decompress(self._cipher.decrypt(bytes(chunk.data)))
        except InvalidTag as error:
            raise InputError("The worker cannot decrypt the upload: its SECRET_KEY is not the web server's.") from error
        self._on_read()
        return plain
