"""The nodes that preempt and reclaim try, where they are read from a template's fit."""

from copy import copy

from scheduler.schedulers.volcano.node_selection import NodeSelection
from tests.scheduler.schedulers.volcano.gang_clusters import gang_cluster, outcome


def test_they_are_the_nodes_without_an_unresolvable_failure(monkeypatch):
    find, checks, asked, by_failures = NodeSelection.preemption_nodes, NodeSelection._checks, [], []

    def checked(selection, task):
        # A `predicate` hook, even one without checks, makes it go through the failures.
        plain, attempts = copy(selection), selection._state.attempts
        plain.sampler, plain.predicates = copy(selection.sampler), [*selection.predicates, ("none", lambda _: ())]
        expected, selection._state.attempts = find(plain, task).tolist(), attempts
        by_failures.clear()
        rows = find(selection, task)
        assert rows.tolist() == expected
        asked.append(bool(by_failures))
        return rows

    monkeypatch.setattr(NodeSelection, "preemption_nodes", checked)
    monkeypatch.setattr(NodeSelection, "_checks", lambda *given: by_failures.append(1) or checks(*given))
    for seed in range(30):
        outcome(*gang_cluster(seed))

    assert set(asked) == {True, False}
