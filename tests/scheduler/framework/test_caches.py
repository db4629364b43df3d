"""Templates, journals and caches never change an answer: each decision is that of the plain rules."""

import random

import pytest

from scheduler.framework import template_cache
from scheduler.framework.scheduler import Options
from scheduler.model.log import Op
from scheduler.setups import resolve, start_scheduler
from scheduler.simulation.plain_run import settle
from scheduler.simulation.victims import Victims
from tests.scheduler.framework import reference_rules as plain
from tests.support.builders import HOST, ZONE, apart, cluster, group, kube, node, pod, queue, spread, volcano

SHARED = {plain.least_allocated: 1, plain.balanced: 1, plain.taints: 3, plain.node_affinity: 2, plain.spread: 2}
SCHEDULERS = {
    "kube": (kube(), SHARED | {plain.pod_affinity: 2}),
    "volcano": (
        volcano(
            ["gang", "drf", "predicates", "binpack", {"name": "nodeorder", "arguments": {"podaffinity.weight": 0}}]
        ),
        SHARED | {plain.binpack: 1},
    ),
}


def random_rules(rng, own, *, for_volcano):
    other = {"app": f"app{rng.randrange(8)}"}
    term = {"labelSelector": {"matchLabels": other}, "topologyKey": rng.choice([HOST, ZONE])}
    wish = {"weight": 7, "preference": {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["hdd"]}]}}
    choices = [
        {},
        {"nodeSelector": {"disk": "ssd"}, "topologySpreadConstraints": spread(own)},
        {"tolerations": [{"key": "dedicated", "operator": "Exists"}]},
        {"affinity": {"nodeAffinity": {plain.PREFERRED: [wish]}}},
        {"affinity": apart(own)},
        {"topologySpreadConstraints": spread(own, when="ScheduleAnyway")},
    ]
    # Volcano sees others' affinity terms only as a cycle begins, and balances GPUs too.
    if not for_volcano:
        kind, weight = rng.choice(["podAffinity", "podAntiAffinity"]), rng.randint(1, 100)
        choices += [{"affinity": {kind: {plain.PREFERRED: [{"weight": weight, "podAffinityTerm": term}]}}}] * 2
        choices += [{"gpu": 1}, {"affinity": apart(other, ZONE)}]
    return rng.choice(choices)


def random_cluster(seed, *, for_volcano):
    """The workloads' pods arrive interleaved, so that templates leave the caches and come back."""
    rng = random.Random(seed)
    nodes = [
        node(
            f"n{i}",
            rng.choice([4, 8, 16]),
            rng.choice(["16Gi", "32Gi"]),
            {ZONE: f"z{i % 3}", "disk": "ssd" if i % 2 == 0 else "hdd"},
            {"taints": [{"key": "dedicated", "effect": rng.choice(["NoSchedule", "PreferNoSchedule"])}] * (i % 4 == 3)},
            gpu=rng.choice([0, 4]),
        )
        for i in range(rng.randint(3, 24))
    ]
    pods = []
    for index in range(8):
        own = {"app": f"app{index}"}
        fields = {"labels": own, "memory": f"{rng.randint(1, 6)}Gi", "group": f"app{index}" if for_volcano else None}
        fields |= {"cpu": rng.randint(1, 3), **random_rules(rng, own, for_volcano=for_volcano)}
        pods += [pod(f"app{index}-w-{i}", at=rng.randrange(100), **fields) for i in range(rng.randint(1, 10))]
    return nodes, pods


@pytest.mark.parametrize("name", SCHEDULERS)
@pytest.mark.parametrize("seed", range(30))
def test_each_decision_is_that_of_the_plain_rules(seed, name, monkeypatch):
    monkeypatch.setattr(template_cache, "_MOST_ENTRIES", [2, 100][seed % 2])
    setup, weights = SCHEDULERS[name]
    nodes, pods = random_cluster(seed, for_volcano=name == "volcano")
    given = cluster(nodes, pods, queue("default"), [group(f"app{index}") for index in range(8)])
    config = resolve(setup, given)
    instance = start_scheduler(given, config, Options(seed=seed))

    settle(instance, Victims(instance, config), given.now)

    by_name = {manifest["metadata"]["name"]: manifest for manifest in nodes + pods}
    placed = []
    for op, key, row, _, total in instance.state.log:
        # A FAIL step that names no pod stands for a backlog, whose pods are checked at the end.
        if op in (Op.BIND, Op.FAIL) and key:
            manifest = by_name[key.removeprefix("lab/")]
            expected = plain.totals(weights, manifest, nodes, placed)
            assert bool(expected) == (op is Op.BIND), key
        if op is Op.BIND:
            chosen_node = instance.state.nodes.names[row]
            assert expected[chosen_node] == pytest.approx(max(expected.values())), key
            assert total == (pytest.approx(expected[chosen_node]) if len(expected) > 1 else None), key
            placed.append((manifest, by_name[chosen_node]))
    assert placed
    waiting = [by_name[own.name] for own in instance.state.unbound.values()]
    assert not any(plain.totals(weights, manifest, nodes, placed) for manifest in waiting)
