"""Unpacking gzip within limits. It can grow a thousandfold, so a dump is measured before any of it is kept."""

import base64
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest

GZIP_MAGIC = b"\x1f\x8b"

_GZIP = 16 + zlib.MAX_WBITS
_PACKED_BYTES, _UNPACKED_BYTES = 2**14, 2**18
_STRETCH_BYTES, _SKIPPED_BYTES, _SAMPLE_BYTES = 2**22, 2**25, 2**14
# Every object has this key. Without trailing zeros, each encoding of it matches in either byte order.
_KEYS = tuple("metadata".encode(encoding).rstrip(b"\0") for encoding in ("utf-8", "utf-16-le", "utf-32-le"))


class GzipError(InputError):
    """The bytes are not gzip, or are truncated."""


def unpack(chunks: Iterable[bytes], limit: limits.Limit, name: str) -> Iterator[bytes]:
    """Stream the contents of every gzip member. The `gzip` module would spend minutes on millions of empty members."""
    member, members, size = None, 0, 0
    for data in (chunk[at : at + _PACKED_BYTES] for chunk in chunks for at in range(0, len(chunk), _PACKED_BYTES)):
        # Tape tools pad a file with zeros.
        while member or (data := data.lstrip(b"\0")):
            if not member:
                member, members = zlib.decompressobj(_GZIP), members + 1
                limits.GZIP_MEMBERS.check(members, name)
            try:
                piece = member.decompress(data, _UNPACKED_BYTES)
            except zlib.error as error:
                raise GzipError(f"the gzip file is damaged or cut short ({error})", name) from error
            limit.check(size := size + len(piece), name)
            if piece:
                yield piece
            if member.eof:
                data, member = member.unused_data, None
            elif not (data := member.unconsumed_tail) and not piece:
                break
    if member:
        raise GzipError("the gzip file is damaged or cut short (it ends too soon)", name)


def unpack_small(data: bytes, name: str) -> bytes:
    """Unpack a config, such as one in a ConfigMap's `binaryData`."""
    return b"".join(unpack([data], limits.DOCUMENT_BYTES, name))


class UnpackedSize:
    """The running total of what one snapshot's gzipped files unpack to."""

    def __init__(self) -> None:
        self._bytes = self._filler_bytes = self._config_bytes = 0
        self.measured_ahead: set[str] = set()
        """The names of the files that were added before any was read."""

    def add(self, chunks: Iterable[bytes], name: str) -> None:
        """Unpack one more file, keeping none of it, and refuse it if the files so far pass a limit."""
        stretch, filled = bytearray(_STRETCH_BYTES + _UNPACKED_BYTES), 0
        skipped_until = 0
        for piece in unpack(chunks, limits.UNPACKED_BYTES, name):
            self._bytes += len(piece)
            limits.UNPACKED_BYTES.check(self._bytes, name)
            if self._bytes <= skipped_until:
                continue
            stretch[filled : filled + len(piece)] = piece
            filled += len(piece)
            if filled >= _STRETCH_BYTES:
                if _is_filler(stretch, filled):
                    self._filler_bytes += filled
                    limits.FILLER_BYTES.check(self._filler_bytes, name)
                else:
                    # The filler test is slower than unpacking, so what looks like a real dump is only sampled.
                    skipped_until = self._bytes + _SKIPPED_BYTES
                filled = 0

    def add_config_map(self, config_map: Manifest) -> None:
        """Count the gzipped keys, which are unpacked whenever the config is read. Damaged ones are reported then."""
        for key, text in (config_map.get("binaryData") or {}).items():
            with suppress(ValueError):
                for piece in unpack([base64.b64decode(text)], limits.DOCUMENT_BYTES, key):
                    self._config_bytes += len(piece)
            limits.CONFIG_MAP_BYTES.check(self._config_bytes)


def _is_filler(text: bytearray, end: int) -> bool:
    """Whether the text up to `end` holds no object, or repeats one passage.

    The compression ratio would not tell: pods that differ only in name compress as well as one pod repeated.
    """
    if all(text.find(key, 0, end) < 0 for key in _KEYS):
        return True
    period = text.find(text[:_SAMPLE_BYTES], 1, end // 2 + _SAMPLE_BYTES)
    return period > 0 and text.startswith(memoryview(text)[period:end])
