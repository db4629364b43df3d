"""Seeded random clusters of pods that differ only in their claims, of which a few are shared in one way or another."""

import random

from tests.support import storage
from tests.support.builders import apart, live
from tests.support.mixed_clusters import gang
from tests.support.storage import DRIVER, NO_PROVISIONER, mounts
from tests.support.timelines import NAMES, ZONE, at, node, pod, priority, workload

NODES = ("n0", "n1", "n2", "n3", "n4")
_EBS = "ebs.csi.aws.com"


def volume_cluster(seed, family):
    """Objects, and a scenario's fields. An odd seed gives a timed run."""
    draw = random.Random(seed)
    objects = [
        priority("high", 10),
        storage.storage_class("local", draw.choice([NO_PROVISIONER, DRIVER, DRIVER]), zones=["a"]),
        storage.storage_class("fast", zones=draw.choice(["", "ab"])),
    ]
    if draw.random() < 0.3:
        objects += [storage.csi_driver(storageCapacity=True), storage.capacity("fast", "a", 12)]
        objects += [storage.capacity("fast", "b", 50), storage.capacity("local", "a", 8)]
    for name in NODES:
        drivers = storage.csi_node(name, draw.randint(2, 4))
        drivers["spec"]["drivers"] += storage.csi_node(name, 1, _EBS)["spec"]["drivers"]
        objects += [node(name, draw.choice([4, 8]), draw.choice("abc")), drivers]
        for size in draw.sample([10, 15, 20, 30], draw.randint(0, 3)):
            source = {"driver": DRIVER, "volumeHandle": f"{name}-{size}"}
            objects.append(storage.volume(f"{name}-{size}", size, on=name, csi=source))
    claims = []
    for number in range(6):
        objects += _pods(f"w{number}", draw, family, claims, runs=number < 2)
    rules = {"cpu": draw.randint(1, 2), "priorityClassName": draw.choice(["", "high"])}
    named, templates = (
        rules | {"schedulerName": NAMES[family]},
        storage.claim_templates(5, draw.choice(["local", "fast"])),
    )
    later = [
        workload("StatefulSet", "set", 3, templates, affinity=apart({"app": "set"}), **named),
        workload("Deployment", "reader", draw.randint(1, 2), volumes=mounts(draw.choice(claims)), **named),
        *gang("gang", 2, family, volumes=draw.choice([storage.ephemeral(5), mounts(draw.choice(claims))]), **rules),
    ]
    if seed % 2 == 0:
        return objects, {"add": later}
    trouble = draw.choice([{"drain": "n1"}, {"fail": "n1"}, {"delete": "lab/w0"}, {"delete": "lab/w2"}])
    events = [at(10, submit=later[:1]), at(20, submit=later[1:], duration="1m"), at(60, **trouble)]
    events.append(at(40, submit=[*storage.bound_claim("late"), storage.volume("spare", 40, on="n2")]))
    return objects, {"events": events, "until": "8m"}


def _pods(name, draw, family, claims, *, runs):
    fields = {"cpu": draw.choice([1, 1, 2]), "priorityClassName": "" if runs else draw.choice(["", "high"])}
    fields |= draw.choice([{}, {}, {"affinity": apart({"app": name})}])
    kinds, objects = draw.sample([_bound, _bound] if runs else [_bound, _bound, _unbound, _unbound], 2), []
    kinds = kinds[: draw.choice([1, 1, 2])]
    for index in range(draw.randint(2, 5)):
        home, own, inline = draw.choice(NODES), [], []
        for number, kind in enumerate(kinds):
            if claims and draw.random() < 0.15:
                own.append(draw.choice([*claims, "late"]))
            else:
                own.append(f"{name}-{index}-{number}")
                objects += kind(own[-1], draw, home, claims)
        if draw.random() < 0.08:
            inline = [{"name": "disk", "awsElasticBlockStore": {"volumeID": "vol-1"}}]
        volumes = mounts(*dict.fromkeys(own)) + inline
        objects.append(
            pod(f"{name}-{index}", home if runs else "", ("StatefulSet", name), family, volumes=volumes, **fields)
        )
        objects += [storage.attachment(own[0], home)] * (draw.random() < 0.3)
        claims += own
    return objects


def _bound(name, draw, home, claims):
    twin = draw.choice(claims) if claims and draw.random() < 0.15 else name
    source = {"csi": {"driver": DRIVER, "volumeHandle": draw.choice([name, twin])}}
    if draw.random() < 0.15:
        source = {"awsElasticBlockStore": {"volumeID": draw.choice([name, "vol-1"])}}
    place = draw.choice([{}, {"on": home}, {"meta": {"labels": {ZONE: draw.choice("ab")}}}])
    claim = storage.claim(name, of_class="", volumeName=draw.choice([name, twin]), accessModes=_modes(draw))
    claim["status"] = {"phase": "Lost" if draw.random() < 0.03 else "Bound"}
    return [storage.volume(name, of_class="", phase="Bound", **source, **place), live(claim)]


def _unbound(name, draw, home, _):
    selected = {"annotations": {"volume.kubernetes.io/selected-node": home}} if draw.random() < 0.1 else None
    of_class = draw.choice(["local", "local", "fast"])
    modes = _modes(draw) if of_class == "fast" else ["ReadWriteOnce"]
    made = [live(storage.claim(name, draw.choice([5, 5, 12]), of_class, meta=selected, accessModes=modes))]
    if draw.random() < 0.1:
        made.append(storage.volume(name, 50, of_class, on=home, claimRef={"namespace": "lab", "name": name}))
    return made


def _modes(draw):
    return [draw.choice(["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"])]
