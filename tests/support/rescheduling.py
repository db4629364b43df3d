"""Small clusters with running pods, and the short way to a run over time."""

import json

import scheduler
from scheduler.config.setup import Document, Setup
from tests.support.builders import VOLCANO, cluster_of, kube_object, live, node, owned_by, pod_manifest, pod_spec

NPU = "huawei.com/Ascend910"
QUEUE = kube_object(VOLCANO, "Queue", "default", spec={"weight": 1})
KUBE = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def inputs(manifests, config, version="", **scenario):
    setup = Setup(documents=(Document("config.json", json.dumps(config)),), version=version)
    return cluster_of(QUEUE, *manifests), setup, scheduler.read_scenario(json.dumps(scenario))


def rehearse(manifests, config, version="", seed=0, **scenario):
    cluster, setup, read = inputs(manifests, config, version, **scenario)
    return scheduler.simulate(cluster, setup, scenario=read, seed=seed).result


def volcano(*plugins, actions="enqueue, allocate, backfill", **top):
    named = [{"name": plugin} if isinstance(plugin, str) else plugin for plugin in ("gang", "predicates", *plugins)]
    return {"actions": actions, "tiers": [{"plugins": named}], **top}


def host(name, labels=None, npus=0, **fields):
    made = node(name, cpu=10, memory="100Gi", **fields)
    made["metadata"]["labels"] |= labels or {}
    made["status"]["allocatable"] |= {NPU: npus} if npus else {}
    return made


def replica(name, on, cpu=1, *, app="web", meta=None, **fields):
    meta = {"labels": {"app": app}, **owned_by("ReplicaSet", app), **(meta or {})}
    return live(
        pod_manifest(
            name, pod_spec({"cpu": cpu}, nodeName=on, **{"priority": 0, **fields}), meta, status={"phase": "Running"}
        )
    )


def replicas(count, on, cpu=1, **fields):
    return [replica(f"{on}-{number}", on, cpu, **fields) for number in range(count)]


def load(name, cpu, memory="1Gi"):
    return kube_object("metrics.k8s.io/v1beta1", "NodeMetrics", name, usage={"cpu": str(cpu), "memory": memory})


def pod_load(name, cpu):
    containers = [{"name": "main", "usage": {"cpu": str(cpu), "memory": "0"}}]
    return kube_object("metrics.k8s.io/v1beta1", "PodMetrics", name, {"namespace": "lab"}, containers=containers)


def codes(result):
    return {finding.code for finding in result.findings}


def times(result, kind, pod):
    return [event.at for event in result.events if (event.kind, event.pod) == (kind, pod)]
