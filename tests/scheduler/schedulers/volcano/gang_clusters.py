"""Seeded random clusters of gangs, with whatever could come between two like tasks of one turn."""

import random

from msgspec.structs import replace

import scheduler
from tests.support.builders import (
    HOST,
    ZONE,
    apart,
    cluster,
    group,
    kube_object,
    live,
    node,
    pod,
    queue,
    spread,
    volcano,
)


def gang_cluster(seed):
    """A cluster and a setup."""
    rng = random.Random(seed)
    names = [f"n{index}" for index in range(rng.choice([2, 5, 9]))]
    objects = [node(name, rng.choice([4, 8, 16]), labels={ZONE: rng.choice("ab")}, gpu=4) for name in names]
    objects += [_hypernode(f"leaf{part}", names[part::2]) for part in range(2)]
    objects += [queue("default"), queue("small", capability={"cpu": str(rng.randint(3, 20))})]
    for number in range(rng.randint(2, 6)):
        objects += _job(f"j{number}", rng, names)
    first = ["priority", *["gang"] * (rng.random() < 0.9)]
    second = ["drf", "predicates", rng.choice(["proportion", "capacity"]), "nodeorder", "binpack"]
    second += ["network-topology-aware"] * (rng.random() < 0.2)
    actions = rng.choice(["enqueue, allocate, backfill", "enqueue, allocate, preempt, reclaim"])
    setup = volcano(first, second, actions=actions, version=rng.choice(["1.15.1", "1.15.1", "1.12.2", "1.9.0"]))
    sampling = {"minimum-feasible-nodes": "2", "percentage-nodes-to-find": "30"}
    return cluster(*objects), replace(setup, flags=rng.choice([{}, sampling]))


def outcome(cluster, setup):
    run = scheduler.simulate(cluster, setup, diagnosed=False)
    return replace(run.result, seconds={}), run.log


def _hypernode(name, members):
    spec = {"tier": 1, "members": [{"type": "Node", "selector": {"exactMatch": {"name": each}}} for each in members]}
    return live(kube_object("topology.volcano.sh/v1alpha1", "HyperNode", name, spec=spec))


def _job(name, rng, nodes):
    labels, pods = {"app": name}, []
    peers = {"labelSelector": {"matchLabels": labels}, "topologyKey": rng.choice([HOST, ZONE])}
    near = {
        "podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 9, "podAffinityTerm": peers}]}
    }
    rules = [{}, {}, {}, {"affinity": apart(labels)}, {"affinity": near}, {"topologySpreadConstraints": spread(labels)}]
    for role in rng.choice([[None], [None], ["worker"], ["master", "worker"]]):
        fields = {"cpu": rng.choice([0, 1, 1, 2, 3]), "gpu": rng.choice([0, 0, 1]), **rng.choice(rules)}
        is_ranked = rng.random() < 0.3
        for index in range(rng.randint(1, 8)):
            own = labels | ({"part": str(index // 3)} if is_ranked else {"part": "0"})
            made = pod(f"{name}-{role or 'w'}-{index}", group=name, role=role, labels=own, **fields)
            if (chance := rng.random()) < 0.1:
                made["spec"]["nodeName"], made["status"]["phase"] = rng.choice(nodes), "Running"
                if chance < 0.01:
                    made["metadata"]["deletionTimestamp"] = "2026-01-01T00:10:00Z"
            elif chance < 0.13:
                made["status"]["nominatedNodeName"] = rng.choice(nodes)
            pods.append(made)
    spec = rng.choice(
        [
            *[{}] * 3,
            {"minTaskMember": {"worker": 1}},
            {"subGroupPolicy": [{"name": "part", "subGroupSize": 3, "matchLabelKeys": ["part"]}]},
            {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}},
            {"networkTopology": {"mode": "soft"}},
        ]
    )
    minimum = rng.choice([len(pods), rng.randint(1, len(pods))])
    return [group(name, minimum, rng.choice(["default", "default", "small"]), **spec), *pods]
