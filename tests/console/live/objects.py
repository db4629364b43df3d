"""What the tests' cluster holds: the two nodes and three pods of `samples`, Volcano, and a second kube-scheduler."""

import json

from console.clusters.connections import seal
from tests.support.programs import wait_until
from tests.support.samples import SPREAD, TWO_NODES, pod

SECRET = "hunter2"
VOLCANO = """\
# Ours.
actions: "enqueue, allocate"
tiers:
- plugins:
  - name: gang
  - name: predicates
  - name: binpack
"""


def named(kind, name, namespace=None, api_version="v1", **fields):
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def populate(plane):
    plane.serve("Queue", "PodGroup")
    scheduler = pod("volcano-scheduler-0", 0, "a", env=[{"name": "KEY", "value": SECRET}])
    scheduler["metadata"]["namespace"] = "volcano-system"
    scheduler["spec"]["containers"][0] |= {
        "image": "volcanosh/vc-scheduler:v1.12.1",
        "args": ["--scheduler-conf=/etc/volcano-scheduler.conf", f"--password={SECRET}"],
    }
    objects = json.loads(TWO_NODES)["items"]
    for manifest in (*objects, scheduler):
        manifest["metadata"].pop("creationTimestamp", None)
    plane.apply(
        named("Namespace", "lab"),
        named("Namespace", "volcano-system"),
        *objects,
        scheduler,
        named("ConfigMap", "volcano-scheduler-configmap", "volcano-system", data={"volcano-scheduler.conf": VOLCANO}),
        named("ConfigMap", "kube-scheduler-config", "kube-system", data={"config.yaml": SPREAD}),
        named("ConfigMap", "application", "lab", data={"password": SECRET}),
        named("Secret", "key", "lab", stringData={"key": SECRET}),
        named("Queue", "default", api_version="scheduling.volcano.sh/v1beta1", spec={"weight": 1}),
    )


def revoke_stored_token(plane, cluster, account):
    """Give a cluster a token that is then revoked. It is a new one, since the server caches a used one for 10 s."""
    token = plane.token(account)
    cluster.sealed_token = seal(cluster, token)
    cluster.save(update_fields=["sealed_token"])
    plane.revoke(token, account)
    return token


def narrow_token(plane, name, **lists):
    """A token that may list only these resources, given by API group (`core` for none), and read the identity."""
    rbac = "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}] + [
        {"apiGroups": [group.removeprefix("core")], "resources": resources, "verbs": ["list"]}
        for group, resources in lists.items()
    ]
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "weighbridge"}],
    }
    plane.apply(
        named("ServiceAccount", name, "weighbridge"),
        named("ClusterRole", name, api_version=f"{rbac}/v1", rules=rules),
        named("ClusterRoleBinding", name, api_version=f"{rbac}/v1", **binding),
    )
    token = plane.token(name)
    wait_until(lambda: plane.request("GET", "/api/v1/namespaces/kube-system", token).ok, "the role to count")
    return token
