"""A preview against the saved revision, on the same snapshot, scenario and seed."""

from collections.abc import Mapping

from msgspec import Struct

from console.runs.summary import Summary

MOVES_KEPT = 200


class Move(Struct):
    """A node of None is no node."""

    pod: str
    before: str | None
    after: str | None


class Comparison(Struct, kw_only=True):
    before: Summary
    after: Summary
    moved: int
    """Pods that have a node in both, and not the same one."""
    newly_placed: int
    newly_pending: int
    moves: list[Move]
    """The first MOVES_KEPT of the moved, newly placed and newly pending pods. `results.moves` has them all."""


def moves_between(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> list[Move]:
    """Pods that lost their node, then those that gained one, then those that changed it."""
    moves = [
        Move(pod, before.get(pod), after.get(pod)) for pod in {**before, **after} if before.get(pod) != after.get(pod)
    ]
    return sorted(moves, key=lambda move: (move.after is not None, move.before is not None, move.pod))


def compare(before: Summary, after: Summary, moves: list[Move]) -> Comparison:
    placed = sum(move.before is None for move in moves)
    pending = sum(move.after is None for move in moves)
    return Comparison(
        before=before,
        after=after,
        moved=len(moves) - placed - pending,
        newly_placed=placed,
        newly_pending=pending,
        moves=moves[:MOVES_KEPT],
    )
