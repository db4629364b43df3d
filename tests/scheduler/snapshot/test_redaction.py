import json

import pytest

from scheduler.snapshot.installed_schedulers import installed
from scheduler.snapshot.loader import load
from scheduler.snapshot.redaction import ALLOWED, redact
from scheduler.snapshot.resources import RESOURCES
from tests.support.builders import cluster_of, deployment, kube_object, live, objects_in, pod_manifest, pod_spec

CONFIG = "actions: allocate\ntiers: []\n"


def leaky_spec():
    container = {
        "name": "main",
        "command": ["run", "hunter2"],
        "args": ["--password=hunter2"],
        "env": [{"name": "TOKEN", "value": "hunter2"}],
        "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "hunter2"}]}},
        "lifecycle": {"preStop": {"exec": {"command": ["hunter2"]}}},
    }
    return {"containers": [container], "initContainers": [container], "ephemeralContainers": [container]}


def scheduler_pod(name, image, volume="", **container):
    volumes = [{"name": "config", "configMap": {"name": volume}}] if volume else []
    return live(pod_manifest(name, {"containers": [{"name": "main", "image": image, **container}], "volumes": volumes}))


def config_map(name, **data):
    return kube_object("v1", "ConfigMap", name, {"namespace": "lab"}, data=data)


def test_no_secret_survives_and_reading_again_changes_nothing():
    copies = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "tool/copy": json.dumps(leaky_spec())}
    spark = {"type": "Scala", "arguments": ["hunter2"], "hadoopConf": {"key": "hunter2"}}
    spark["sparkConf"] = {"spark.hadoop.fs.s3a.secret.key": "hunter2", "spark.executor.memory": "2g"}
    spark["driver"] = {"envVars": {"A": "hunter2"}, "javaOptions": "-Dpassword=hunter2"}
    head = {"rayStartParams": {"redis-password": "hunter2"}, "template": {"spec": leaky_spec()}}
    ray = {"entrypoint": "run hunter2", "runtimeEnvYAML": "hunter2", "rayClusterSpec": {"headGroupSpec": head}}
    ended = {"containerStatuses": [{"name": "main", "state": {"terminated": {"message": "hunter2"}}}]}
    manifests = [
        pod_manifest(
            "a", leaky_spec(), {"annotations": copies, "managedFields": [{"manager": "hunter2"}]}, status=ended
        ),
        deployment("web", 1, leaky_spec()),
        kube_object("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", spec=spark),
        kube_object("ray.io/v1", "RayJob", "ray", spec=ray),
        kube_object("v1", "Secret", "key", stringData={"password": "hunter2"}),
        kube_object("example.com/v1", "Widget", "w", spec={"password": "hunter2", "template": leaky_spec()}),
        config_map("settings", password="hunter2"),
        config_map("second", kubeconfig="hunter2", config="kind: KubeSchedulerConfiguration"),
        scheduler_pod("vc", "volcanosh/vc-scheduler:v1.15.1", args=["--master=hunter2", "--scheduler-name", "batch"]),
    ]
    stored = json.dumps(objects_in(json.dumps(manifests)))

    assert "hunter2" not in stored
    assert "spark.executor.memory" in stored
    assert json.dumps(objects_in(stored)) == stored


def test_every_kind_that_is_read_has_its_fields():
    assert {(resource.group, resource.kind) for resource in RESOURCES} <= ALLOWED.keys()


@pytest.mark.parametrize(("group", "kind"), sorted(ALLOWED.keys() - {("", "ConfigMap")}))
def test_no_kind_keeps_a_field_or_an_annotation_that_is_not_listed(group, kind):
    annotations = {"example.com/db": "hunter2", "volcano.sh/token": "hunter2", "notvolcano.sh/a": "hunter2"}
    status = {"message": "hunter2", "conditions": [{"type": "Failed", "message": "hunter2"}]}
    meta = {"annotations": annotations, "new": "hunter2"}

    kept = redact(kube_object(f"{group}/v1".lstrip("/"), kind, "a", meta, new="hunter2", status=status))

    assert "hunter2" not in json.dumps(kept)


def test_a_volcano_job_keeps_the_names_of_its_plugins_and_not_their_keys():
    task = {"name": "w", "replicas": 1, "template": {"metadata": {"annotations": {"a": "hunter2"}}, "spec": pod_spec()}}
    written = {"plugins": {"ssh": ["--ssh-private-key=hunter2"], "svc": []}, "tasks": [task]}

    (kept,) = objects_in(json.dumps(kube_object("batch.volcano.sh/v1alpha1", "Job", "mpi", spec=written)))

    assert kept["spec"]["plugins"] == {"ssh": [], "svc": []}
    assert "hunter2" not in json.dumps(kept)


@pytest.mark.parametrize("tail", ["", ","], ids=["valid", "malformed"])
def test_the_annotations_within_yunikorns_task_groups_are_filtered_too(tail):
    groups = json.dumps([{"name": "w", "minMember": 2, "annotations": {"db": "hunter2", "volcano.sh/a": "b"}}]) + tail

    kept = redact(pod_manifest("a", meta={"annotations": {"yunikorn.apache.org/task-groups": groups}}))

    (text,) = kept["metadata"]["annotations"].values()
    assert "hunter2" not in text
    assert tail or json.loads(text) == [{"name": "w", "minMember": 2, "annotations": {"volcano.sh/a": "b"}}]


def test_what_bears_on_scheduling_is_kept_though_it_is_not_modelled():
    annotations = {
        "kueue.x-k8s.io/podset-required-topology": "rack",
        "karpenter.sh/do-not-disrupt": "true",
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    }
    claim = {"spec": {"storageClassName": "fast", "resources": {"requests": {"storage": "1Gi"}}}}
    written = pod_spec(
        resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one"}],
        schedulingGroup={"podGroupName": "gang"},
        runtimeClassName="kata",
        volumes=[{"name": "a", "ephemeral": {"volumeClaimTemplate": claim}}, {"name": "b", "csi": {"driver": "d"}}],
    )
    devices = {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}
    manifests = [
        pod_manifest("a", written, {"annotations": annotations}),
        kube_object(
            "v1", "ResourceQuota", "q", spec={"hard": {"pods": "1"}, "scopes": ["BestEffort"]}, status={"used": {}}
        ),
        kube_object("storage.k8s.io/v1", "StorageClass", "fast", provisioner="d", allowedTopologies=[{"a": "b"}]),
        kube_object("resource.k8s.io/v1", "ResourceClaim", "c", spec={"devices": devices}),
        kube_object("kueue.x-k8s.io/v1beta2", "ClusterQueue", "q", spec={"cohortName": "all"}),
    ]

    assert list(map(redact, json.loads(json.dumps(manifests)))) == manifests


def test_labels_may_be_named_like_secret_fields():
    labels = {"env": "prod", "command": "x"}
    template = cluster_of(pod_manifest("a", pod_spec(nodeSelector=labels), {"labels": labels})).pods[0].template

    assert template.labels == labels
    assert len(template.node_selector.requirements) == 2


def test_volcano_is_found_with_its_version_flags_and_mounted_config():
    line = "umask 027; /vc-scheduler --scheduler-conf=/conf/volcano-scheduler.conf --percentage-nodes-to-find 30 -v=3"
    image = "registry:5000/volcanosh/vc-scheduler:v1.12.2@sha256:00"
    replicas = [scheduler_pod(name, image, "used", command=["sh", "-c", line]) for name in "ab"]
    configs = [config_map(name, **{"volcano-scheduler.conf": f"# {name}\n{CONFIG}"}) for name in ("backup", "used")]

    (found,) = installed(cluster_of(*replicas, *configs))

    assert (found.name, found.version, found.config_map) == ("volcano", "1.12.2", "lab/used")
    assert found.config == f"# used\n{CONFIG}"
    assert found.flags == {"scheduler-conf": "/conf/volcano-scheduler.conf", "percentage-nodes-to-find": "30"}


def test_a_kube_scheduler_without_a_config_flag_runs_on_defaults():
    def found(*args):
        return installed(cluster_of(scheduler_pod("ks", "registry.k8s.io/kube-scheduler:v1.33.4", args=args)))[0]

    assert found("--leader-elect=true").uses_defaults
    assert not found("--config=/etc/kubernetes/scheduler.yaml").uses_defaults


def test_yunikorns_configs_lie_over_its_defaults():
    maps = [
        config_map("yunikorn-configs", **{"log.level": "DEBUG"}),
        config_map("yunikorn-defaults", **{"log.level": "INFO", "queues.yaml": "partitions: []"}),
    ]

    (found,) = installed(load(objects_in(json.dumps([*maps, scheduler_pod("yk", "apache/yunikorn:scheduler-1.9.0")]))))

    assert (found.version, found.config, found.config_map) == ("1.9.0", "partitions: []", "lab/yunikorn-defaults")
    assert found.settings == {"log.level": "DEBUG"}


def test_kueue_s_config_is_kept_but_not_the_values_that_wrap_it():
    config = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"
    data = {"config.yaml": config, "values.yaml": f"licence: abc123\nmanagerConfig: |\n  {config}"}

    kept = redact({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kueue"}, "data": data})

    assert kept["data"] == {"config.yaml": config}
