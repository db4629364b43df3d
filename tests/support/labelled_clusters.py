"""Seeded random clusters in which pods of few sizes differ in labels, namespaces, terms, claims and pinned nodes."""

import json
import random

import scheduler
from tests.support import storage
from tests.support.builders import HOST, ZONE, cluster, kube_object, live, node, owned_by, pod_manifest, pod_spec
from tests.support.timelines import NAMES, VOLCANO, at, priority

NAMESPACES = ("red", "blue", "green")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def labelled_run(seed, family, nodes=9, workloads=9):
    """A cluster and a scenario. An odd seed gives a timed run."""
    objects, scenario = labelled_objects(seed, family, nodes, workloads)
    return cluster(objects), scheduler.read_scenario(json.dumps(scenario))


def labelled_objects(seed, family, nodes, workloads):
    draw = random.Random(seed)
    objects = [_node(number, draw) for number in range(nodes)]
    objects += [storage.csi_node(f"n{number}", 3) for number in range(nodes)]
    objects += [storage.storage_class("fast"), priority("high", 10)]
    objects += [kube_object("v1", "Namespace", name, {"labels": {"team": name[0]}}) for name in NAMESPACES]
    for number in range(workloads):
        objects += _live_workload(f"w{number}", draw, family, nodes)
    later = [_submitted(f"later{number}", draw, family) for number in range(3)]
    if seed % 2 == 0:
        return objects, {"add": later}
    trouble = draw.choice([{"drain": "n1"}, {"fail": "n1"}, {"fail": f"{ZONE}=z0"}, {"restart": "scheduler"}])
    events = [at(10 + 20 * index, submit=[manifest], duration="2m") for index, manifest in enumerate(later)]
    return objects, {"events": [*events, at(60, **trouble)], "until": "15m"}


def _node(number, draw):
    labels = {ZONE: f"z{number % 3}"} if draw.random() < 0.95 else {}
    taints = [{"key": "spot", "effect": draw.choice(["NoSchedule", "PreferNoSchedule"])}] * (number % 7 == 6)
    return node(f"n{number}", draw.choice([4, 6]), labels=labels | {"disk": draw.choice("ab")}, spec={"taints": taints})


def _selector(draw, app):
    rules = [
        {"key": "app", "operator": "In", "values": [app]},
        {"key": "app", "operator": "In", "values": [app]},
        {"key": "app", "operator": "In", "values": [app, f"app{draw.randrange(3)}"]},
        {"key": "index", "operator": draw.choice(["In", "NotIn"]), "values": ["0", "2"]},
        {"key": draw.choice(["index", "tier"]), "operator": draw.choice(["Exists", "DoesNotExist"])},
    ]
    return {"matchExpressions": draw.sample(rules, draw.choice([1, 1, 2]))}


def _term(draw, app):
    scope = [{}, {}, {"namespaces": ["red", "blue"]}, {"namespaceSelector": {"matchLabels": {"team": "r"}}}]
    return {"labelSelector": _selector(draw, app), "topologyKey": draw.choice([HOST, HOST, ZONE])} | draw.choice(scope)


def _rules(draw, app):
    constraint = {"maxSkew": 1, "topologyKey": draw.choice([HOST, ZONE]), "labelSelector": _selector(draw, app)}
    constraint["whenUnsatisfiable"] = draw.choice(["DoNotSchedule", "ScheduleAnyway"])
    wish = {"weight": draw.randint(1, 100), "podAffinityTerm": _term(draw, app)}
    choices = [
        {"topologySpreadConstraints": [constraint]},
        {"affinity": {draw.choice(["podAffinity", "podAntiAffinity"]): {_REQUIRED: [_term(draw, app)]}}},
        {"affinity": {draw.choice(["podAffinity", "podAntiAffinity"]): {_PREFERRED: [wish]}}},
        {"nodeSelector": {"disk": "a"}},
        {"priorityClassName": "high"},
    ]
    return {key: value for rule in draw.sample(choices, draw.choice([0, 0, 1, 1, 2])) for key, value in rule.items()}


def _spec(draw, app, family):
    spec = pod_spec({"cpu": draw.choice(["500m", "2"])}, schedulerName=NAMES[family], **_rules(draw, app))
    if draw.random() < 0.1:
        spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return spec


def _live_workload(name, draw, family, nodes):
    namespace, app = draw.choice(NAMESPACES), f"app{draw.randrange(3)}"
    kind = draw.choice(["ReplicaSet", "ReplicaSet", "StatefulSet", "Job", "DaemonSet"])
    spec, shared = _spec(draw, app, family), {"app": app} | draw.choice([{}, {"tier": "web"}])
    runs, mounts, count = draw.random() < 0.4, kind == "StatefulSet" and draw.random() < 0.6, draw.randint(1, 7)
    objects, annotations = [], {}
    if draw.random() < 0.4:
        selector = draw.choice([{"app": app}, {"index": "1"}])
        objects.append(kube_object("v1", "Service", name, namespace=namespace, spec={"selector": selector}))
    if draw.random() < 0.3:
        budget = {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1}
        objects.append(kube_object("policy/v1", "PodDisruptionBudget", name, namespace=namespace, spec=budget))
    if family == VOLCANO:
        annotations = {"scheduling.k8s.io/group-name": name}
        group = {"spec": {"minMember": draw.choice([1, count])}, "status": {"phase": "Running" if runs else "Pending"}}
        objects.append(kube_object("scheduling.volcano.sh/v1beta1", "PodGroup", name, namespace=namespace, **group))
    for index in range(count):
        own, home = dict(spec), f"n{draw.randrange(nodes)}"
        if kind == "DaemonSet":
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [home]}]}
            own["affinity"] = own.get("affinity", {}) | {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [term]}}}
        if mounts:
            own["volumes"] = storage.mounts(f"{name}-{index}")
            objects += _claim(f"{name}-{index}", namespace, draw, home, bound=runs or draw.random() < 0.5)
        labels = shared | ({} if kind == "ReplicaSet" else {"index": str(index)}) | {"applicationId": name}
        meta = {"namespace": namespace, "labels": labels, "annotations": annotations} | owned_by(kind, name)
        made = pod_manifest(f"{name}-{index}", own | ({"nodeName": home} if runs else {}), meta)
        objects.append(live(made | {"status": {"phase": "Running" if runs else "Pending"}}, draw.randrange(20)))
    return objects


def _claim(name, namespace, draw, home, *, bound):
    made = storage.bound_claim(name) if bound else [live(storage.claim(name, of_class="fast"))]
    if bound and draw.random() < 0.5:
        source = {"driver": storage.DRIVER, "volumeHandle": name}
        made[0] = storage.volume(name, of_class="", on=home, phase="Bound", csi=source)
    made[-1]["metadata"]["namespace"] = namespace
    return made


def _submitted(name, draw, family):
    app, kind = f"app{draw.randrange(3)}", draw.choice(["Deployment", "StatefulSet", "Job"])
    labels = {"app": app, "set": name}
    template = {"metadata": {"labels": labels}, "spec": _spec(draw, app, family)}
    spec = {"replicas": draw.randint(1, 4), "selector": {"matchLabels": labels}, "template": template}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        spec = {"parallelism": spec["replicas"], "template": template}
    elif kind == "StatefulSet":
        spec |= draw.choice([{}, storage.claim_templates(5, "fast")])
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return kube_object(version, kind, name, namespace=draw.choice(NAMESPACES), spec=spec)
