"""Small clusters, each with one problem, and arguments that turn it into a near miss."""

import scheduler
from tests.support.builders import GPU, HOST, apart, cluster, gang, group, kube_object, live, node, pod, queue

NPU = "huawei.com/Ascend910"
STOCK = scheduler.default_setup("volcano")
STOCK_KUBE = scheduler.default_setup("kube-scheduler")


def found(setup, objects, code, **options):
    return [finding for finding in scheduler.lint(setup, cluster(*objects), **options) if finding.code == code]


def cured(setup, objects, cure, scenario=None):
    setup, scenario = scheduler.with_cure(setup, scenario, cure)
    return scheduler.simulate(cluster(*objects), setup, scenario=scenario).result


def taint(key, value="", effect="NoSchedule"):
    return {"taints": [{"key": key, "value": value, "effect": effect}]}


def scattered_gpus(device=GPU, large=4):
    """Four one-GPU pods fill one of three nodes if they are packed, and two whole nodes stay free."""
    nodes = [node(f"n{i}", 32, "128Gi", **{device: 4}) for i in range(3)]
    objects = [*nodes, *gang("a-small", 4, 1, gpu=1), *gang("b-large", 2, 1, gpu=large, at=5)]
    for manifest in objects:
        for container in manifest["spec"].get("containers", ()):
            requests = container["resources"]["requests"]
            requests[device] = requests.pop(GPU)
    return objects


def stale(phase="Inqueue", wanted=4, pods=0):
    """The queue may hold 8 cores, and 6 are promised to `ghost`."""
    return [
        node("n", 32),
        queue("team", capability={"cpu": "8"}),
        group("ghost", 1, "team", phase, minResources={"cpu": "6"}),
        *(pod(f"ghost-{i}", 6, group="ghost") for i in range(pods)),
        *gang("next", 1, wanted, queue="team", at=9, group_spec={"minResources": {"cpu": str(wanted)}}),
    ]


def halves(size=3, cores=2, weight=1, nodes=2, **spec):
    """Two queues deserve 4 of 8 cores each, and each has a gang of 6."""
    return [
        *(node(f"n{i}", 8 // nodes) for i in range(nodes)),
        queue("east", weight, **spec),
        queue("west", **spec),
        *gang("e", size, cores, queue="east"),
        *gang("w", size, cores, queue="west", at=1),
    ]


def training(workers=1, heads=1, hands=1, worker=None, master=None, cores=8, meta=None, on=None):
    """Each pod fills a node, unless `cores` is less. Only the heads may run the master."""
    master = {"nodeSelector": {"pool": "head"}, **(master or {})}
    return [
        *(node(f"head-{i}", 8, "8Gi", {"pool": "head"}) for i in range(heads)),
        *(node(f"hand-{i}", 8, "64Gi", {"pool": "hand"}) for i in range(hands)),
        group("train", workers + 1, meta=meta, phase="Running" if on else None),
        *(
            pod(f"train-worker-{i}", cores, group="train", role="worker", on=on and f"hand-{i}", **(worker or {}))
            for i in range(workers)
        ),
        pod("train-master-9", cores, group="train", role="master", at=1, on=on and "head-0", **master),
    ]


def superpod(block="16", npus=(8, 8), labels=None, **second):
    marks = {"annotations": {"sp-block": block} if block else {}, "labels": labels or {}}
    pods = [pod(f"big-w-{i}", group="big", **(second if i else {})) for i in range(len(npus))]
    for manifest, count in zip(pods, npus, strict=True):
        manifest["spec"]["containers"][0]["resources"]["requests"][NPU] = str(count)
    nodes = [node(f"n{i}", labels={"rack": "a"}, **{NPU: 8}) for i in range(len(npus))]
    return [*nodes, group("big", len(npus), meta=marks), *pods]


def bare_pods(count=6, cpu=0, load=(0, 0.2, 2), labels=lambda index: {"app": "crunch"}, **spec):
    return [
        *(node(f"n{i}", 4, "8Gi") for i in range(len(load))),
        *(pod(f"old-{i}", cpus, memory=f"{int(cpus * 2000)}Mi", on=f"n{i}") for i, cpus in enumerate(load) if cpus),
        *(pod(f"crunch-{i}", cpu, labels=labels(i), at=i, **spec) for i in range(count)),
    ]


def owned(kind, name="web", api="apps/v1"):
    return {"ownerReferences": [{"apiVersion": api, "kind": kind, "name": name, "uid": name, "controller": True}]}


def budgeted(*budgets, kind="ReplicaSet"):
    selector = {"matchLabels": {"app": "web"}}
    return [
        node("n"),
        *(pod(f"web-{i}", on="n", labels={"app": "web"}, meta=owned(kind)) for i in range(2)),
        *(
            live(
                kube_object(
                    "policy/v1", "PodDisruptionBudget", f"b{i}", namespace="lab", spec={"selector": selector, **spec}
                )
            )
            for i, spec in enumerate(budgets)
        ),
    ]


def islands(pods, minimum):
    """Two HyperNodes of one 4-core node each, and a job of one-core pods that must stay in one."""

    def hypernode(name):
        members = [{"type": "Node", "selector": {"exactMatch": {"name": name}}}]
        return live(
            kube_object(
                "topology.volcano.sh/v1alpha1", "HyperNode", f"leaf-{name}", spec={"tier": 1, "members": members}
            )
        )

    confined = {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}
    job = gang("ring", pods, min_member=minimum, group_spec=confined)
    return [node("a"), node("b"), hypernode("a"), hypernode("b"), *job]


def one_a_node(labels):
    return {"labels": labels, "affinity": apart(labels, HOST)}
