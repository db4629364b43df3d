"""Seeded tie-breaking, where a real scheduler picks at random."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

import numpy as np

from scheduler.model.columns import Rows, Vector

# Volcano adds floats in Go's random map order, so totals this close count as a tie.
TOLERANCE = 1e-9

Tie = tuple[str, Rows, int]
"""A pod, the rows that tied for it, and the one that won."""


class Ties:
    """Draws by a hash of seed, pod and node, so that one changed decision does not reshuffle every later tie."""

    def __init__(self, names: Sequence[str], seed: int, prefer: Mapping[str, str] | None = None) -> None:
        self._seed = seed
        self._node_hashes = np.frombuffer(b"".join(self._digest(name)[:8] for name in names), "<u8")
        rows = {name: row for row, name in enumerate(names)}
        self.preferred = {pod: rows[node] for pod, node in (prefer or {}).items() if node in rows}
        self.drawn = 0
        """The number of ties so far."""
        self.watched: list[Tie] | None = None
        """While it is a list, `pick` adds each tie to it."""

    def best(self, pod: str, rows: Rows, totals: Vector, attempt: int = 0) -> tuple[int, float]:
        """The winning row and its total. A different `attempt` gives a new draw."""
        total = float(totals[totals.argmax()])
        return self.pick(pod, rows.take((totals >= total - TOLERANCE).nonzero()[0]), attempt), total

    def pick(self, pod: str, rows: Rows, attempt: int = 0) -> int:
        if len(rows) == 1:
            return int(rows[0])
        self.drawn += 1
        if pod in self.preferred and self.preferred[pod] in rows:
            winner = self.preferred[pod]
        else:
            winner = int(rows[self._draws(f"{pod} {attempt}", rows).argmin()])
        if self.watched is not None:
            self.watched.append((pod, rows, winner))
        return winner

    def shuffled(self, pod: str, rows: Rows) -> Rows:
        """The rows in a random order, the preferred one first."""
        order: Rows = rows.take(self._draws(f"{pod} 0", rows).argsort())
        return order[np.argsort(order != self.preferred[pod], kind="stable")] if pod in self.preferred else order

    def draw(self, *words: str) -> bytes:
        """A sort key that puts things other than nodes in a random order."""
        return self._digest(" ".join(words))

    def uid(self, uid: str) -> str:
        """The sort key of a UID. One that we made up would be random in a real cluster, so its key is drawn."""
        # `synthetic_uid` gives UUIDs of version 5, and an API server those of version 4.
        return self.draw(uid).hex() if len(uid) == 36 and uid[13:15] == "-5" else uid

    def _draws(self, subject: str, rows: Rows) -> Rows:
        digest = self._digest(subject)
        mask, factor = int.from_bytes(digest[:8]), int.from_bytes(digest[8:]) | 1
        draws: Rows = (self._node_hashes.take(rows) ^ mask) * factor
        return draws

    def _digest(self, subject: str) -> bytes:
        return blake2b(f"{self._seed} {subject}".encode(), digest_size=16).digest()
