"""Seeded random clusters that are too small for their pods, so that many wait, preempt and are nominated."""

import json
import random

import scheduler
from tests.support import storage
from tests.support.builders import apart, kube, native_gang, spread
from tests.support.mixed_clusters import quota
from tests.support.timelines import GPU, at, budget, node, pod, priority, workload

PRIORITIES = {"low": -5, "normal": 0, "high": 100, "top": 1000}
APPS = ("a", "b", "c", "d")


def crowded_cluster(seed):
    """A cluster, a setup of kube-scheduler, and a scenario, which has events if the seed is odd."""
    draw = random.Random(seed)
    names = [f"n{index}" for index in range(draw.randint(2, 9))]
    objects = [priority(name, value) for name, value in PRIORITIES.items()]
    objects += [priority("polite", 100) | {"preemptionPolicy": "Never"}, storage.storage_class("fast")]
    for name in names:
        made = node(name, draw.choice((2, 4, 6)), draw.choice("xy"), {GPU: draw.choice("024")}, pool=draw.choice("pq"))
        made["status"]["allocatable"]["pods"] = draw.choice(("4", "110", "110"))
        objects += [made, storage.csi_node(name, 1)]
    for index in range(len(names) * 3):
        objects += _pods(draw, f"old{index}", draw.choice(names))
    for index in range(draw.randint(2, 8)):
        objects += _pods(draw, f"new{index}", "", names)
    for index, app in enumerate(draw.choices(APPS, k=draw.randrange(5))):
        status = {"disruptionsAllowed": draw.randrange(3)}
        objects.append(budget(app, f"budget{index}", maxUnavailable=draw.randrange(3)) | {"status": status})
    if draw.random() < 0.2:
        objects.append(quota(pods=str(len(names) * 3 + 12)))
    version = draw.choice(("1.32.0", "1.34.3", "1.36.0", "1.37.0"))
    if version >= "1.36" and draw.random() < 0.4:
        objects += native_gang("gang", 3, draw.choice((1, 2)), min_count=2, priority=draw.choice((0, 100, 1000)))
    arguments = {"minCandidateNodesAbsolute": draw.choice((1, 2, 100))}
    profile = {"pluginConfig": [{"name": "DefaultPreemption", "args": arguments}]}
    if draw.random() < 0.1:
        profile = {"plugins": {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}}}
    setup = kube(version, **profile)
    scenario = {"events": _events(draw, names), "until": f"{draw.randint(100, 900)}s"} if seed % 2 else {}
    return scheduler.load(objects), setup, scheduler.read_scenario(json.dumps(scenario))


def _fields(draw):
    fields = {"cpu": draw.choice((1, 1, 2, 3, 5)), "priorityClassName": draw.choice((*PRIORITIES, "polite"))}
    fields["terminationGracePeriodSeconds"] = draw.choice((0, 30, 100))
    app = {"app": draw.choice(APPS)}
    term = {"labelSelector": {"matchLabels": app}, "topologyKey": "topology.kubernetes.io/zone"}
    extras = (
        {"extra": {GPU: draw.choice("12")}},
        {"nodeSelector": {"pool": "p"}},
        {"affinity": apart(app)},
        {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
        {"topologySpreadConstraints": spread(app)},
    )
    for extra, chance in zip(extras, (0.3, 0.2, 0.12, 0.05, 0.12), strict=True):
        fields |= extra if draw.random() < chance else {}
    return fields


def _pods(draw, name, on, nominees=()):
    """One running pod, or a few pending ones that are alike."""
    fields, app, kind = _fields(draw), draw.choice(APPS), draw.choice(("ReplicaSet", "StatefulSet"))
    has_port, has_volume, objects = draw.random() < 0.08, draw.random() < 0.08, []
    if on:
        fields["cpu"] = draw.choice((1, 1, 2))
    for index in range(1 if on else draw.randint(1, 4)):
        made = pod(f"{name}-{index}", on, (kind, name) if draw.random() < 0.9 else None, **fields)
        made["metadata"]["labels"] = {"app": app}
        if has_port:
            made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        if has_volume:
            made["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": f"{name}-{index}"}}]
            objects.append(storage.claim(f"{name}-{index}", of_class="fast"))
        if on:
            started = {"startTime": f"2026-01-01T00:00:0{draw.randrange(3)}Z"} if draw.random() < 0.7 else {}
            made["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], **started}
        elif draw.random() < 0.1:
            made["status"] = {"nominatedNodeName": draw.choice(nominees)}
        objects.append(made)
    return objects


def _events(draw, nodes):
    events = []
    for index in range(draw.randint(4, 12)):
        time, kind = draw.randrange(0, 300, 10), draw.choice(("Job", "Job", "Deployment", "StatefulSet"))
        settings = {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
        made = workload(kind, f"w{index}", draw.randint(1, 4), settings, **_fields(draw))
        made["spec"]["template"]["metadata"]["labels"] = labels = {"app": draw.choice(APPS), "name": f"w{index}"}
        if kind != "Job":
            made["spec"]["selector"] = {"matchLabels": labels}
        events.append(at(time, submit=[made], **({"duration": f"{draw.randint(10, 200)}s"} if kind == "Job" else {})))
        if kind != "Job" and draw.random() < 0.5:
            events.append(at(time + draw.randrange(10, 200, 10), delete=f"lab/w{index}"))
    for action in draw.sample(("fail", "cordon", "drain"), draw.randrange(3)):
        events.append(at(draw.randrange(300), **{action: draw.choice(nodes)}))
    return events
