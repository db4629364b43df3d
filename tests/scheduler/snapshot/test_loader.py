import pytest

from scheduler.errors import InputError
from scheduler.model.nodes import Usage
from scheduler.model.requests import Port
from scheduler.model.selectors import Requirement
from scheduler.snapshot.loader import load
from scheduler.snapshot.summary import summarise
from tests.support.builders import (
    CREATED_SECONDS,
    GI,
    GPU,
    VOLCANO,
    cluster_of,
    kube_object,
    live,
    node,
    owned_by,
    pod,
    pod_manifest,
    pod_spec,
    priority_class,
)
from tests.support.runs import assumed


def template_of(written, *others, meta=None):
    return cluster_of(pod_manifest("a", written, meta), *others).pods[0].template


def test_pods_of_one_workload_share_a_template_whatever_else_differs():
    def replica(name):
        volumes = [{"name": f"kube-api-access-{name}", "projected": {}}]
        meta = owned_by("ReplicaSet", "web") | {"annotations": {"ip": name}}
        return pod(name, on=f"node-{name}", meta=meta, hostname=name, volumes=volumes)

    first, second = cluster_of(replica("a"), replica("b")).pods

    assert first.template is second.template
    assert template_of(pod_spec({"cpu": 1, "memory": "1Gi"})) is template_of(pod_spec({"memory": GI, "cpu": "1000m"}))


def test_order_is_kept_and_the_later_of_two_wins():
    cluster = cluster_of(
        node("z"),
        node("a", 8),
        node("z", cpu=2),
        pod_manifest("z"),
        pod_manifest("a"),
        pod_manifest("z", pod_spec({"cpu": 3})),
    )

    assert [(loaded.name, loaded.allocatable["cpu"]) for loaded in cluster.nodes] == [("z", 2000), ("a", 8000)]
    assert [(pod.name, pod.template.requests) for pod in cluster.pods] == [("z", {"cpu": 3000}), ("a", {})]


@pytest.mark.parametrize(
    ("written", "requests", "qos"),
    [
        (pod_spec(), {}, "BestEffort"),
        (pod_spec(limits={GPU: 1}), {GPU: 1}, "BestEffort"),
        (pod_spec(limits={"cpu": 2, "memory": "1Gi"}), {"cpu": 2000, "memory": GI}, "Guaranteed"),
        (pod_spec({"cpu": 0}, {"cpu": 2, "memory": "1Gi"}), {"memory": GI}, "Burstable"),
        (
            pod_spec({"cpu": 1}, resources={"limits": {"cpu": 4, "memory": "1Gi"}}),
            {"cpu": 1000, "memory": GI},
            "Burstable",
        ),
    ],
)
def test_limits_fill_requests(written, requests, qos):
    template = template_of(written)

    assert (template.requests, template.qos) == (requests, qos)


def test_the_hosts_network_takes_its_ports():
    container = {"name": "main", "ports": [{"containerPort": 80}]}

    assert template_of({"containers": [container], "hostNetwork": True}).containers[0].host_ports == (Port(80),)
    assert template_of({"containers": [container]}).containers[0].host_ports == ()


def test_priority_comes_from_the_named_class_or_the_default():
    classes = [priority_class("usual", 5, globalDefault=True), priority_class("high", 9, preemptionPolicy="Never")]
    named = template_of(pod_spec(priorityClassName="high"), *classes)

    assert (named.priority, named.preempts) == (9, False)
    assert template_of(pod_spec(), *classes).priority == 5
    assert cluster_of(pod("old", on="n"), *classes).pods[0].template.priority == 0
    with pytest.raises(InputError, match=r"Pod lab/a, priorityClassName: .* did you mean high"):
        template_of(pod_spec(priorityClassName="hihg"), *classes)


def test_without_priority_classes_live_pods_tell_their_values():
    old = live(pod_manifest("old", pod_spec(priorityClassName="high", priority=9)))
    cluster = cluster_of(
        old,
        pod_manifest("a", pod_spec(priorityClassName="high")),
        pod_manifest("b", pod_spec(priorityClassName="other")),
    )

    assert [pod.template.priority for pod in cluster.pods] == [9, 9, 0]
    assert assumed(cluster, "other is taken as priority 0") == ["lab/b"]


def test_label_keys_narrow_selectors():
    term = {"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["rev", "absent"]}
    anti = {"requiredDuringSchedulingIgnoredDuringExecution": [term | {"mismatchLabelKeys": ["team"]}]}
    spread = [term | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    written = pod_spec(affinity={"podAntiAffinity": anti}, topologySpreadConstraints=spread)
    template = template_of(written, meta={"labels": {"rev": "2", "team": "red"}})

    same, other = Requirement("rev", "In", ("2",)), Requirement("team", "NotIn", ("red",))
    assert template.anti_affinity[0].selector.requirements == (same, other)
    assert template.anti_affinity[0].namespaces == ("lab",)
    assert template.spread[0].selector.requirements == (same,)


def test_a_new_pod_gets_tolerations_a_namespace_a_uid_and_a_time():
    cluster = cluster_of(node("n"), pod_manifest("a"))
    (made,) = cluster.pods

    assert [toleration.seconds for toleration in made.template.tolerations] == [300, 300]
    assert cluster.namespaces == {"lab": {"kubernetes.io/metadata.name": "lab"}}
    assert made.created == cluster.now == CREATED_SECONDS + 1
    assert made.uid == cluster_of(pod_manifest("a")).pods[0].uid != cluster_of(pod_manifest("b")).pods[0].uid


@pytest.mark.parametrize(
    ("asked", "reason", "holds"), [(1, "Deferred", 2000), (3, "Deferred", 3000), (3, "Infeasible", 2000)]
)
def test_a_pod_being_resized_holds_the_most_that_it_may_have(asked, reason, holds):
    status = {
        "conditions": [{"type": "PodResizePending", "reason": reason}],
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": 2}}}],
    }

    assert cluster_of(pod_manifest("a", pod_spec({"cpu": asked}), status=status)).pods[0].template.requests == {
        "cpu": holds
    }


def test_metrics_and_attachments_reach_their_nodes_and_pods():
    metrics = "metrics.k8s.io/v1beta1"
    drivers = [{"name": "disk", "allocatable": {"count": 3}}, {"name": "nfs"}]
    cluster = cluster_of(
        kube_object(metrics, "NodeMetrics", "a", usage={"cpu": "2000000000n", "memory": "16Gi"}),
        kube_object(
            metrics, "PodMetrics", "p", {"namespace": "lab"}, containers=[{"usage": {"cpu": "5m", "memory": 7}}] * 2
        ),
        kube_object("storage.k8s.io/v1", "CSINode", "a", spec={"drivers": drivers}),
        *(node("a", 8, "32Gi"), node("b"), pod("p", on="a")),
    )

    assert [loaded.usage for loaded in cluster.nodes] == [Usage(2 / 8, 16 / 32), None]
    assert [loaded.attachments for loaded in cluster.nodes] == [{"disk": 3, "nfs": None}, None]
    assert cluster.pods[0].usage == {"cpu": 10, "memory": 14}


def test_quota_names_are_not_resources_to_volcano():
    written = {"cpu": 2, "requests.cpu": 2, "count/pods": 2, "pods": 2, GPU: 1, f"requests.{GPU}": 1}

    (group,) = cluster_of(kube_object(VOLCANO, "PodGroup", "g", spec={"minResources": written})).groups

    assert group.min_resources == {"cpu": 2000, "pods": 2, GPU: 1}


def test_a_new_budget_gets_the_status_that_its_controller_would_give():
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": True}
    pods = [
        pod_manifest(name, pod_spec(nodeName="n"), {"labels": {"app": "db"}, "ownerReferences": [owner]})
        for name in "abcde"
    ]
    rule = {"minAvailable": "50%", "selector": {"matchLabels": {"app": "db"}}}

    (budget,) = cluster_of(
        *pods, kube_object("policy/v1", "PodDisruptionBudget", "db", {"namespace": "lab"}, spec=rule)
    ).budgets

    assert budget.allowed == 5 - 3


def test_load_alone_names_the_object_at_fault():
    with pytest.raises(InputError, match=r"^Node n, spec\.taints\[0\]: it lacks effect"):
        load([node("n", spec={"taints": [{"key": "a"}]})])


def test_summary():
    meta = owned_by("ReplicaSet", "web-abc") | {"labels": {"pod-template-hash": "abc"}}
    done = live(pod_manifest("done", pod_spec({"cpu": 5}, nodeName="n"), status={"phase": "Succeeded"}))

    summary = summarise(
        cluster_of(node("n", 8), pod("a", on="n", meta=meta), pod_manifest("b", pod_spec({"cpu": 2}), meta), done)
    )

    assert (summary.running, summary.pending, summary.finished) == (1, 1, 1)
    assert (summary.requested, summary.allocatable["cpu"]) == ({"cpu": 1, "pods": 1}, 8)
    assert [(workload.name, workload.kind, workload.requests["cpu"]) for workload in summary.workloads] == [
        ("lab/web", "Deployment", 3)
    ]
    assert {"Service", "Node", "CSINode"} & {missing.kind for missing in summary.missing} == {"Service"}


@pytest.mark.parametrize(("condition", "ready"), [("PodScheduled", True), ("Ready", False)])
def test_a_running_pod_is_ready_unless_it_says_otherwise(condition, ready):
    status = {"phase": "Running", "conditions": [{"type": condition, "status": str(ready)}]}

    assert cluster_of(node("a"), pod("p", on="a") | {"status": status}).pods[0].ready == ready
