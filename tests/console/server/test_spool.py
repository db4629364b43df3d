import io
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from console.server.spool import EncryptedSpool


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.binary(max_size=70), max_size=8), st.integers(0, 300))
def test_a_spool_reads_back_from_any_position(pieces, start):
    with EncryptedSpool() as spool:
        for piece in pieces:
            spool.write(piece)
        spool.seek(start)

        assert io.BufferedReader(spool, 7).read() == b"".join(pieces)[start:]


def test_a_spool_holds_nothing_plain_on_disk():
    plain = random.Random(0).randbytes(64)
    with EncryptedSpool() as spool:
        spool.write(plain)
        spool._file.seek(0)
        on_disk = spool._file.read()

    assert len(on_disk) == 64
    assert not any(plain[at : at + 8] in on_disk for at in range(56))
