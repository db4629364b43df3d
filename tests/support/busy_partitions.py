"""Seeded random YuniKorn clusters with more work than room, driven through arrivals, departures and faults."""

import random

from msgspec import structs

from tests.support.builders import (
    ZONE,
    apart,
    node,
    owned_by,
    pod,
    spread,
    yunikorn,
    yunikorn_gang,
    yunikorn_pod,
    yunikorn_queue,
)
from tests.support.runs import Drive

# YuniKorn takes `root.b` for an ancestor of `root.bb`. The last three are created when they are first asked for.
LEAVES = ("a.x", "a.y", "b", "bb", "c", "a.z", "d.e", "d.f")


def drive_busy_partition(seed, *, nodes=8, steps=14):
    """Return the driven scheduler's log, evictions, events, attempts, wake-ups and report."""
    rng = random.Random(seed)
    work, sizes = _Work(rng, nodes), [rng.choice([4, 8, 8]) for _ in range(nodes)]
    objects = [
        node(f"n{index}", cores, gpu=index % 3, labels={"pool": rng.choice("ppq"), ZONE: f"z{index % 2}"})
        for index, cores in enumerate(sizes)
    ]
    owners = rng.sample(LEAVES, rng.randint(1, 3))
    for index, cores in enumerate(sizes):
        objects += work.running(f"n{index}", cores - rng.choice([0, 0, 1, 2]), owners)
    drive = Drive(_setup(rng, sum(sizes)), objects, [pod for _ in range(2 * nodes) for pod in work.job(0)])
    state, wakes = drive.state, []
    for _ in range(steps):
        drive.until(drive.now + rng.choice([0, 1, 1, 7, 20, 20, 50, 4000]))
        wakes.append(drive.engine.wakes_at(drive.cluster.now + drive.now))
        chance = rng.random()
        if chance < 0.03:
            drive.restart()
        elif chance < 0.1:
            state.update_nodes([structs.replace(rng.choice(state.nodes.list), unschedulable=rng.random() < 0.5)])
        elif chance < 0.35:
            drive.create(*work.job(min(int(drive.now), 3000)), *work.job(min(int(drive.now), 3000)))
        else:
            keys = list(state.pods if chance < 0.45 else state.where)
            drive.delete(*(key[4:] for key in rng.sample(keys, min(len(keys), rng.choice([1, 1, 2, 5])))))
    engine = drive.until(drive.now + 100).engine
    report = engine.report()
    return state.log, dict(state.narrowings), state.evictions, engine.events, state.attempts, wakes, report


def _setup(rng, cores):
    def sometimes(chance, value):
        return value if rng.random() < chance else None

    def queue(name, *children):
        share = {"vcore": rng.randint(1, cores // 2)} | ({"memory": "24Gi"} if rng.random() < 0.2 else {})
        props = {
            "application.sort.policy": sometimes(0.15, "fair"),
            "application.sort.priority": sometimes(0.15, "disabled"),
            "application.unschedasks.backoff": sometimes(0.04, "2"),
            "priority.offset": sometimes(0.1, "1"),
            "priority.policy": sometimes(0.08, "fence"),
            "preemption.policy": sometimes(0.1, rng.choice(["fence", "disabled"])),
        }
        props = {key: value for key, value in props.items() if value}
        if children:
            return yunikorn_queue(name, *children, guaranteed=sometimes(0.5, cores), props=props)
        if name in "xy":
            share = {"vcore": share["vcore"]} if rng.random() < 0.9 else {"nvidia.com/gpu": 2}
        limit = {"users": ["*"], "maxresources": {"vcore": 3 if rng.random() < 0.5 else cores // 2}}
        limit |= {"maxapplications": 2} if rng.random() < 0.3 else {}
        more = {"maxapplications": sometimes(0.1, 3), "limits": sometimes(0.1, [limit])}
        most = sometimes(0.25, rng.randint(cores // 2, cores))
        return yunikorn_queue(name, guaranteed=sometimes(0.7, share), max=most, props=props, **more)

    return yunikorn(
        queue("a", queue("x"), queue("y")),
        *map(queue, ("b", "bb", "c")),
        placementrules=[{"name": "provided", "create": True}],
        version=sometimes(0.1, rng.choice(["0.12.2", "1.3.0"])) or "",
        nodesortpolicy={"type": rng.choice(["fair", "binpacking"])},
        flags=sometimes(0.2, {"DISABLE_RESERVATION": "true"}),
    )


class _Work:
    def __init__(self, rng, nodes):
        self._rng, self._nodes, self._jobs = rng, nodes, 0
        self._oddness = rng.choice([0, 0.2, 0.6])
        self._cores = rng.choice([(1, 2), (2,), (1, 2, 3, 4), (2, 4, 6)])
        self._leaves = rng.sample(LEAVES, rng.randint(1, 7))

    def running(self, home, cores, leaves):
        rng = self._rng
        while cores > 0:
            cpu, leaf = min(cores, rng.choice([1, 1, 2])), rng.choice(leaves)
            fields = {"on": home, "priority": rng.choice([0, 0, 0, 1, 2]), "memory": rng.choice(["1Gi", None])}
            name, cores = f"old-{home}-{cores}", cores - cpu
            if rng.random() < 0.05:
                yield pod(name, cpu, **fields)
                continue
            notes = {"yunikorn.apache.org/allow-preemption": "false"} if rng.random() < 0.1 else None
            app = name if rng.random() < self._oddness else f"old{leaf}"
            yield yunikorn_pod(name, cpu, app=app, q=leaf, at=rng.randint(0, 5), notes=notes, **fields)

    def job(self, at):
        rng, self._jobs = self._rng, self._jobs + 1
        app, size, cpu = f"j{self._jobs}", rng.choice([1, 1, 2, 3, 5]), rng.choice(self._cores)
        fields = {"q": rng.choice(self._leaves), "at": at, "priority": rng.choice([0, 0, 1, 2])}
        fields |= {"user": rng.choice(["ann", "bob"]), "labels": {"app": app, "tier": rng.choice("st")}}
        if rng.random() < self._oddness:
            fields |= rng.choice(self._oddities(app))
        if rng.random() < 0.15:
            policy = f"gangSchedulingStyle={rng.choice(['Soft', 'Hard'])}"
            return yunikorn_gang(app, size, cpu, policy=policy, **fields)
        if self._jobs > 3 and rng.random() < 0.1:
            fields["app"] = f"j{rng.randint(1, self._jobs)}"
        return [yunikorn_pod(f"{app}-{index}", cpu, **fields) for index in range(size)]

    def _oddities(self, app):
        field = {"key": "metadata.name", "operator": "In", "values": [f"n{self._rng.randrange(self._nodes)}"]}
        pinned = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchFields": [field]}]}}
        return [
            {"nodeSelector": {"pool": "q"}},
            {"nodeSelector": {"pool": "none"}},
            {"gpu": 1},
            {"memory": "9Gi"},
            {"preemptionPolicy": "Never"},
            {"affinity": apart({"app": app})},
            {"affinity": apart({"tier": "s"})},
            {"topologySpreadConstraints": spread({"app": app})},
            {"affinity": {"nodeAffinity": pinned}, "meta": owned_by("DaemonSet", app)},
        ]
