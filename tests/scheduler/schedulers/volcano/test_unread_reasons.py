"""A cycle that is sure to be repeated leaves out the reasons for which tasks find no node."""

import scheduler
from scheduler.schedulers.volcano.node_selection import NodeSelection
from tests.scheduler.schedulers.volcano.gang_clusters import gang_cluster, outcome
from tests.support.builders import cluster, gang, node, volcano
from tests.support.runs import Drive


def test_results_are_those_of_giving_every_reason(monkeypatch):
    cases, written, write = [gang_cluster(seed) for seed in range(30)], [], NodeSelection._wait_reason
    monkeypatch.setattr(NodeSelection, "_wait_reason", lambda *given: written.append(1) or write(*given))
    with_shortcut, fewer = [outcome(*case) for case in cases], len(written)
    written.clear()

    monkeypatch.setattr(NodeSelection, "explains", property(lambda _: True, lambda *_: None), raising=False)

    assert [outcome(*case) for case in cases] == with_shortcut
    assert len(written) > fewer


def test_a_cycle_that_may_be_the_last_gives_reasons_after_it_has_bound_a_pod():
    objects = [node("n0", 4), *gang("first", 1, 3), *gang("second", 1, 2, at=1)]
    setup = volcano(["gang"], ["predicates"])

    after_one_cycle = Drive(setup, objects).until(0).engine.report().pending

    assert after_one_cycle == {"lab/second-w-0": "0/1 nodes are unavailable: 1 Insufficient cpu."}
    assert after_one_cycle == scheduler.simulate(cluster(objects), setup).result.pending
