"""Raw uploads. They may hold secrets, so they wait encrypted, and in the database since workers share no disk."""

import io
import os
import zlib
from collections.abc import Callable, Sequence
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.utils.crypto import salted_hmac

import scheduler
from console.clusters.models import Snapshot, UploadChunk
from console.work.claims import ClaimLostError
from scheduler.errors import InputError

CHUNK_BYTES = 2**22
NONCE_BYTES = 12


def keep(snapshot: Snapshot, files: Sequence[IO[bytes]]) -> None:
    cipher = _cipher(snapshot)
    for index, file in enumerate(files):
        while plain := file.read(CHUNK_BYTES):
            nonce = os.urandom(NONCE_BYTES)
            sealed = cipher.encrypt(nonce, zlib.compress(plain, 1), None)
            UploadChunk.objects.create(snapshot_id=snapshot.pk, file=index, data=nonce + sealed)


def sources(snapshot: Snapshot, on_read: Callable[[], None]) -> "list[scheduler.Source]":
    """The files, decrypted a chunk at a time as they are read. `on_read` is called for each."""
    return [
        scheduler.Source(name, io.BufferedReader(_Decrypting(snapshot, index, on_read)))
        for index, name in enumerate(snapshot.files)
    ]


def discard(snapshot: Snapshot) -> None:
    UploadChunk.objects.filter(snapshot_id=snapshot.pk).delete()


def _cipher(snapshot: Snapshot) -> AESGCM:
    return AESGCM(salted_hmac("upload", str(snapshot.pk), algorithm="sha256").digest())


class _Decrypting(io.RawIOBase):
    def __init__(self, snapshot: Snapshot, file: int, on_read: Callable[[], None]) -> None:
        chunks = UploadChunk.objects.filter(snapshot_id=snapshot.pk, file=file)
        self._ids = list(chunks.order_by("-pk").values_list("pk", flat=True))
        self._cipher, self._on_read = _cipher(snapshot), on_read
        self._plain = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._plain.readinto(buffer)) and self._ids:
            self._plain = io.BytesIO(self._next_chunk())
        return count

    def _next_chunk(self) -> bytes:
        chunk = UploadChunk.objects.filter(pk=self._ids.pop()).first()
        if chunk is None:
            raise ClaimLostError
        data = bytes(chunk.data)
        try:
            plain = zlib.decompress(self._cipher.decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], None))
        except InvalidTag as error:
            raise InputError("The worker cannot decrypt the upload: its SECRET_KEY is not the web server's.") from error
        self._on_read()
        return plain
