"""Small clusters and scenarios, and ways to read what became of them."""

import io
import json

import scheduler

KUBE, VOLCANO, YUNIKORN = SCHEDULERS = ("kube-scheduler", "volcano", "yunikorn")
NAMES = {KUBE: "default-scheduler", VOLCANO: "volcano", YUNIKORN: "yunikorn"}
ZONE, GPU = "topology.kubernetes.io/zone", "nvidia.com/gpu"

# A silent node is noticed after 50 s, and pods tolerate that for 300 s.
NOTICED, EXPELLED = 50, 350


def node(name, cpu=4, zone="a", extra=None, **labels):
    room = {"cpu": str(cpu), "memory": "16Gi", "pods": "110", **(extra or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, ZONE: zone, **labels}},
        "status": {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def spec(cpu=1, extra=None, **fields):
    resources = {"requests": {"cpu": str(cpu), **(extra or {})}}
    return {"containers": [{"name": "main", "image": "app", "resources": resources}], **fields}


def prefers(name):
    """It goes to that node if it can, under kube-scheduler and Volcano."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}]}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}


def thing(api_version, kind, name, **parts):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "lab"}, **parts}


def pod(name, on="", owner=None, family=KUBE, **fields):
    """With `on` it is running there. `owner` is a kind and a name."""
    made = thing("v1", "Pod", name, spec=spec(nodeName=on, schedulerName=NAMES[family], **fields))
    if owner:
        api_version = "batch/v1" if owner[0] == "Job" else "apps/v1"
        reference = {"apiVersion": api_version, "kind": owner[0], "name": owner[1], "controller": True}
        made["metadata"] |= {"ownerReferences": [reference], "labels": {"app": owner[1]}}
    return made


def replicas(kind, name, nodes, **fields):
    return [pod(f"{name}-{index}", on, (kind, name), **fields) for index, on in enumerate(nodes)]


def workload(kind, name, count, settings=None, **fields):
    """A Deployment, a StatefulSet or a Job."""
    template = {"metadata": {"labels": {"app": name}}, "spec": spec(**fields)}
    if kind == "Job":
        template["spec"].setdefault("restartPolicy", "Never")
        return thing("batch/v1", kind, name, spec={"parallelism": count, "template": template, **(settings or {})})
    common = {"replicas": count, "selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("apps/v1", kind, name, spec=common | (settings or {}))


def volcano_job(name, tasks, settings=None, **fields):
    """`tasks` gives each one's replicas, or its fields."""
    template = {"spec": spec(restartPolicy="Never", **fields)}
    listed = [
        {"name": role, "template": template, **(task if isinstance(task, dict) else {"replicas": task})}
        for role, task in tasks.items()
    ]
    return thing("batch.volcano.sh/v1alpha1", "Job", name, spec={"tasks": listed, **(settings or {})})


def budget(app, name="", **bounds):
    return thing(
        "policy/v1", "PodDisruptionBudget", name or app, spec={"selector": {"matchLabels": {"app": app}}, **bounds}
    )


def priority(name, value):
    return {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}


def at(seconds, **action):
    return {"at": f"{seconds}s", **action}


def inputs(objects, events, family=KUBE, version="", **fields):
    source = scheduler.Source("cluster.json", io.BytesIO(json.dumps(objects).encode()))
    cluster = scheduler.load(scheduler.read([source]))
    scenario = scheduler.read_scenario(json.dumps({"events": events, **fields}))
    return cluster, scheduler.default_setup(family, version=version), scenario


def play(objects, *events, family=KUBE, version="", seed=0, **fields):
    cluster, setup, scenario = inputs(objects, events, family, version, **fields)
    return scheduler.simulate(cluster, setup, scenario=scenario, seed=seed).result


def times(result, kind, prefix=""):
    """When each event of a kind happened, to pods or else nodes whose names begin so."""
    named = ((event, (event.pod or event.node or "").removeprefix("lab/")) for event in result.events)
    return [event.at for event, name in named if event.kind == kind and name.startswith(prefix)]


def placed(result):
    return [(event.at, event.pod.removeprefix("lab/"), event.node) for event in result.events if event.kind == "placed"]


def outcomes(result):
    return [
        (recovery.job.removeprefix("lab/"), recovery.outcome, recovery.seconds)
        for recovery in result.history.recoveries
    ]
