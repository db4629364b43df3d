"""Configs, pods and a clock for YuniKorn's tests."""

import json

import scheduler
from scheduler.engines import start_engine
from scheduler.placement.engine import Options
from tests.engine import clusters
from tests.engine.clusters import cluster

Y = "yunikorn.apache.org/"
LATE = 600
"""When a snapshot is taken, if it has `clock()`. By then every pod is past the delays of reserving and preempting."""


def queue(name, *children, guaranteed=None, max=None, props=None, **more):
    """A number stands for so many cores."""
    amounts = {"guaranteed": guaranteed, "max": max}
    resources = {key: each if isinstance(each, dict) else {"vcore": each} for key, each in amounts.items() if each}
    fields = {"resources": resources, "queues": list(children), "properties": props, **more}
    return {"name": name} | {key: value for key, value in fields.items() if value}


def config(*queues, root=None, version="", flags=None, **partition):
    """With no queues it has `root.default`."""
    top = queue("root", *(queues or [queue("default")]), **{"submitacl": "*"} | (root or {}))
    return setup(json.dumps({"partitions": [{"name": "default", "queues": [top], **partition}]}), version, flags)


def setup(text, version="", flags=None):
    return scheduler.Setup(documents=(scheduler.Document("queues.yaml", text),), version=version, flags=flags or {})


def pod(name, cpu=1, *, app=None, q=None, user=None, groups=(), notes=None, labels=None, meta=None, **fields):
    """Its application is its name up to the first dash."""
    labels = {Y + "app-id": app or name.partition("-")[0], Y + "queue": q and f"root.{q}", **(labels or {})}
    info = {Y + "user.info": json.dumps({"user": user, "groups": list(groups)})} if user else {}
    labels = {key: value for key, value in labels.items() if value}
    meta = {"labels": labels, "annotations": info | (notes or {}), **(meta or {})}
    return clusters.pod(name, cpu, meta=meta, **{"schedulerName": "yunikorn"} | fields)


def pods(app, count, cpu=1, *, at=0, **fields):
    """A second apart, the first the oldest."""
    return [pod(f"{app}-{index}", cpu, at=at + index, **fields) for index in range(count)]


def gang(app, count, cpu=1, *, members=None, holds=None, named="work", policy="", group=None, **fields):
    definition = {"name": "work", "minMember": members or count, "minResource": {"cpu": str(holds or cpu)}}
    notes = {
        Y + "task-groups": json.dumps([definition | (group or {})]),
        Y + "task-group-name": named,
        Y + "schedulingPolicyParameters": policy,
    }
    return [pod(f"{app}-{index}", cpu, notes=notes, **fields) for index in range(count)]


def clock():
    return clusters.pod("clock", 0, at=LATE)


def codes(findings):
    return [each.code for each in findings]


def only(findings, code):
    (found,) = [each for each in findings if each.code == code]
    return found


def cured(setup, finding):
    documents = [scheduler.Document(name, text) for name, text in finding.cure.documents.items()]
    return scheduler.Setup(documents=tuple(documents), version=setup.version)


class Drive:
    """An engine over time. Times are seconds since the snapshot."""

    def __init__(self, setup, *objects):
        self.cluster = cluster(*objects)
        self.config = scheduler.resolve(setup, self.cluster)
        self.engine = start_engine(self.cluster, self.config, Options())
        self.state, self.now = self.engine.state, 0.0
        self.bound_at = {}

    def until(self, end):
        start = self.cluster.now
        while True:
            self.engine.cycle(start + self.now)
            for key in self.state.where:
                self.bound_at.setdefault(key[4:], self.now)
            if victims := [self.state.pods[key] for key in self.state.evicted]:
                for victim in victims:
                    self.state.delete(victim)
                continue
            wakes = self.engine.wakes_at(start + self.now)
            if self.now == end:
                return self
            self.now = min(end, end if wakes is None else wakes - start)

    def restart(self):
        self.engine = start_engine(self.cluster, self.config, Options(), self.state)
        return self

    def delete(self, *names):
        for name in names:
            self.state.delete(self.state.pods[f"lab/{name}"])
        return self

    def create(self, *manifests):
        for each in cluster(*manifests).pods:
            self.state.create(each)
        return self

    def on_nodes(self, prefix):
        return sorted(key[4:] for key in self.state.where if key.startswith(f"lab/{prefix}"))
