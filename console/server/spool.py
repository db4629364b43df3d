"""Temporary files that are encrypted under a key which only this process ever has.

Both waitress and Django put a large request in a temporary file, and a raw dump may hold secrets.
"""

import io
import os
import tempfile
from contextlib import suppress
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler

BLOCK_BYTES = 16
MEMORY_BYTES = 2**18
"""A spool up to this size stays in memory, so that a form or a deletion needs no disk space."""


class EncryptedSpool(io.RawIOBase):
    """Append-only, and readable from any position. Overwriting a position would reuse its key stream."""

    def __init__(self) -> None:
        self._key = algorithms.AES(os.urandom(32))
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def write(self, data: Any) -> int:
        try:
            written = self._file.write(self._crypt(self._file.seek(0, os.SEEK_END), data))
            self._file.flush()
        except OSError:
            # A spool with a gap is useless, and a full disk needs the space back at once.
            self.close()
            raise
        return written

    def readinto(self, buffer: Any) -> int:
        plain = self._crypt(self._file.tell(), self._file.read(len(buffer)))
        buffer[: len(plain)] = plain
        return len(plain)

    def close(self) -> None:
        # Closing retries the write that failed, and closes the file even if it fails again.
        with suppress(OSError):
            self._file.close()
        super().close()

    def _crypt(self, position: int, data: bytes) -> bytes:
        block, skip = divmod(position, BLOCK_BYTES)
        stream = Cipher(self._key, modes.CTR(block.to_bytes(BLOCK_BYTES))).encryptor()
        stream.update(bytes(skip))
        return stream.update(data)


class EncryptingUploadHandler(FileUploadHandler):
    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.spool = EncryptedSpool()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.spool.write(raw_data)

    def file_complete(self, file_size: int) -> "UploadedFile[bytes]":
        self.spool.seek(0)
        return UploadedFile(io.BufferedReader(self.spool), self.file_name, self.content_type, file_size, self.charset)
