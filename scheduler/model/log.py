"""The steps of a run, from which any decision can be worked out again."""

import zlib
from enum import IntEnum

import msgspec

from scheduler.errors import InputError

FORMAT = 1


class Op(IntEnum):
    """Stored by value: never renumber."""

    CYCLE = 0
    CREATE = 1
    BIND = 2
    PIPELINE = 3
    UNBIND = 4
    EVICT = 5
    RESTORE = 6
    DELETE = 7
    FAIL = 8
    NOMINATE = 9


# What was done, to which pod, on which node's row (-1 for none). A decision also has the row at which its search for
# nodes began, and the winner's total if the nodes were scored.
Step = tuple[Op, str, int, int, float | None]


def encode(steps: list[Step]) -> bytes:
    return bytes([FORMAT]) + zlib.compress(msgspec.msgpack.encode(steps), 1)


def decode(log: bytes) -> list[Step]:
    if log[:1] != bytes([FORMAT]):
        raise InputError("This run's log was not written by this or an earlier release.")
    return msgspec.msgpack.decode(zlib.decompress(log[1:]), type=list[Step])
