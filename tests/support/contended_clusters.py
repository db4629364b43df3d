"""Small random Volcano clusters whose jobs ask for more than there is, with random configs and timed events."""

import json
import random

import scheduler
from scheduler.schedulers.volcano.versions import VERSIONS
from tests.support.builders import (
    GPU,
    apart,
    cluster,
    config_setup,
    group,
    kube_object,
    node,
    owned_by,
    pod,
    priority_class,
    queue,
)

_PRIORITIES = {"": 0, "low": 1, "high": 100}
_ACTIONS = (
    "enqueue, allocate, backfill",
    "enqueue, allocate, preempt, reclaim, backfill",
    "enqueue, allocate, preempt, reclaim, backfill",
    "enqueue, reclaim, allocate, backfill, preempt",
    "allocate, preempt",
    "enqueue, allocate, reclaim, enqueue, allocate",
)


def contended_run(seed):
    """The cluster, setup and scenario of a run. Every other one is timed."""
    draw = random.Random(seed)
    version = draw.choice([*VERSIONS, *VERSIONS[-4:] * 3])
    is_tree = version >= (1, 11) and draw.random() < 0.2
    nodes = [f"n{number}" for number in range(draw.randint(2, 9))]
    queues = [f"q{number}" for number in range(draw.randint(1, 4))]
    objects = [priority_class(name, value) for name, value in _PRIORITIES.items() if name]
    for name in nodes:
        labels = {"pool": draw.choice("aab")}
        objects.append(node(name, draw.choice((4, 8)), labels=labels, ready=draw.random() > 0.05, gpu=4))
    objects += [queue("default"), queue("left"), queue("right")] if is_tree else [queue("default")]
    objects += [_queue(name, draw, is_tree) for name in queues]
    homes = [name for name in nodes for _ in range(3)]
    draw.shuffle(homes)
    for number in range(draw.randint(4, 14)):
        objects += _job(f"j{number}", draw, queues, homes)
    scenario = _scenario(draw, nodes, queues) if seed % 2 else None
    return cluster(*objects), _setup(draw, version, is_tree), scenario


def backlog_run(seed):
    """The same for a timed run in which many jobs of a few kinds wait, on like nodes. It ends while they do."""
    draw = random.Random(seed)
    version = draw.choice([*VERSIONS, *VERSIONS[-3:] * 4])
    is_tree, queues = version >= (1, 11) and draw.random() < 0.2, ["q0", "q1", "q2"]
    objects = [node(f"n{number}", 8, gpu=4, ready=number != seed % 16) for number in range(draw.randint(4, 8))]
    objects += [priority_class("low", 1), queue("default"), *[queue("left"), queue("right")] * is_tree]
    objects += [_queue(name, draw, is_tree) for name in queues]
    kinds = []
    for _ in range(5):
        pods, level = draw.randint(1, 4), draw.choice(("", "", "low"))
        size = f"{pods},{draw.choice((1, pods, pods, pods))},{draw.choice((1, 3))},{draw.choice((1, 3, 4))}"
        kinds.append(f"{draw.choice(queues)},{level},{size}")
    rows = ["arrival,duration,queue,priority_class,pods,min_available,cpu,gpu"]
    rows += [f"{draw.randint(0, 3) * 20},{draw.randint(2, 6) * 20},{draw.choice(kinds)}" for _ in range(25)]
    scenario = scheduler.read_scenario(json.dumps({"until": f"{draw.randint(60, 110)}s", "trace": "\n".join(rows)}))
    return cluster(*objects), _setup(draw, version, is_tree), scenario


def _queue(name, draw, is_tree):
    spec = {"reclaimable": draw.random() > 0.1, "deserved": {"cpu": str(draw.randint(0, 12))}}
    spec |= _sometimes(draw, 0.3, capability={"cpu": str(draw.randint(4, 16))})
    spec |= _sometimes(draw, 0.2, guarantee={"resource": {draw.choice(("cpu", GPU)): str(draw.randint(1, 3))}})
    spec |= _sometimes(draw, 0.2, priority=1) | _sometimes(draw, is_tree, parent=draw.choice(("root", "left", "right")))
    return queue(name, draw.randint(1, 3), "Open" if draw.random() > 0.05 else "Closed", **spec)


def _job(name, draw, queues, homes):
    """A PodGroup and its pods, of which some may run on `homes`."""
    size, level, runs = draw.randint(1, 5), draw.choice(list(_PRIORITIES)), draw.random() < 0.5
    cpu, gpu = draw.choice((0, 1, 1, 2, 2, 3, 5)), draw.choice((0, 0, 1, 2))
    minimum, has_roles = draw.choice((1, size, size, draw.randint(1, size + 1))), draw.random() < 0.3
    classed = {"priorityClassName": level} if level else {}
    spec = classed | _sometimes(draw, 0.6, minResources={"cpu": str(cpu * minimum), GPU: str(gpu * minimum)})
    own_queue = draw.choice(queues) if draw.random() > 0.03 else "missing"
    found = [group(name, minimum, own_queue, "Running" if runs else None, draw.randint(0, 3), **spec)]
    rules = _sometimes(draw, 0.15, affinity=apart({"app": name})) | _sometimes(draw, 0.15, nodeSelector={"pool": "a"})
    rules |= _sometimes(draw, 0.05, preemptionPolicy="Never")
    for index in range(size):
        is_lead = has_roles and not index
        home = homes.pop() if runs and homes and draw.random() > 0.15 else None
        own = rules | classed | _sometimes(draw, 0.03 * (not home), schedulingGates=[{"name": "wait"}])
        labels = {"app": name} | _sometimes(draw, 0.05, **{"volcano.sh/preemptable": "false"})
        own |= {"priority": _PRIORITIES[level] + is_lead, "labels": labels, "meta": owned_by("ReplicaSet", name)}
        role = ("lead" if is_lead else "w") if has_roles else None
        found.append(pod(f"{name}-w-{index}", cpu + is_lead, on=home, group=name, role=role, gpu=gpu, **own))
    if draw.random() < 0.2:
        budget = {"spec": {"selector": {"matchLabels": {"app": name}}}, "status": {"disruptionsAllowed": 1}}
        found.append(kube_object("policy/v1", "PodDisruptionBudget", name, namespace="lab", **budget))
    return found


def _setup(draw, version, is_tree):
    quota = draw.choice(("proportion", "proportion", "capacity")) if version >= (1, 9) else "proportion"
    first = [{"name": name} for name in ("priority", "gang", "conformance") if draw.random() > 0.1]
    second = [{"name": name} for name in ("overcommit", "drf", "nodeorder", "binpack") if draw.random() > 0.3]
    second.append({"name": "predicates"})
    if draw.random() > 0.1:
        second.append({"name": "capacity", "enableHierarchy": True} if is_tree else {"name": quota})
    extras = [{"name": "sla", "arguments": {"sla-waiting-time": "1m"}}, {"name": "task-topology"}, {"name": "cdp"}]
    for extra in [*extras, {"name": "pdb"}] if version >= (1, 9) else extras:
        if draw.random() < 0.12:
            draw.choice((first, second)).append(extra)
    for plugin in (*first, *second):
        plugin |= _sometimes(draw, 0.12, enablePreemptable=False) | _sometimes(draw, 0.08, enableReclaimable=False)
    draw.shuffle(second)
    tiers = [first + second] if draw.random() < 0.2 else [first, second]
    actions = draw.choice(_ACTIONS)
    if version >= (1, 15) and draw.random() < 0.1:
        actions = "enqueue, gangpreempt, allocate, gangreclaim, backfill"
    config = {"actions": actions, "tiers": [{"plugins": tier} for tier in tiers]}
    if version >= (1, 13) and draw.random() < 0.1:
        config["configurations"] = [{"name": "preempt", "arguments": {"enableTopologyAwarePreemption": True}}]
    flags = _sometimes(draw, 0.5, **{"minimum-feasible-nodes": "2"})
    return config_setup(config, ".".join(map(str, version)), flags=flags)


def _scenario(draw, nodes, queues):
    rows = ["arrival,duration,queue,priority_class,pods,min_available,cpu,gpu"]
    for _ in range(draw.randint(3, 14)):
        pods, timing = draw.randint(1, 4), f"{draw.randint(0, 100)},{draw.randint(40, 200)}"
        size = f"{pods},{draw.choice((1, pods, pods))},{draw.choice((1, 2, 2, 4))},{draw.choice((0, 0, 2))}"
        rows.append(f"{timing},{draw.choice(queues)},{draw.choice(list(_PRIORITIES))},{size}")
    events = [{action: draw.choice(nodes)} for action in ("fail", "cordon", "drain")]
    events += [{"restart": "scheduler"}, {"submit": [queue("missing")]}]
    timed = [event | {"at": f"{draw.randint(1, 150)}s"} for event in events if draw.random() < 0.2]
    fields = {"events": timed, "until": f"{draw.randint(60, 500)}s", "trace": "\n".join(rows)}
    return scheduler.read_scenario(json.dumps(fields))


def _sometimes(draw, chance, **fields):
    return fields if draw.random() < chance else {}
