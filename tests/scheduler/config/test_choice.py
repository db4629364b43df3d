"""Which scheduler, version and config run when the user names none."""

import pytest

import scheduler
from tests.support.builders import cluster_of, kube_object, live, node, owned_by, pod_manifest, pod_spec

KUBE = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
SECOND = KUBE + "profiles:\n- schedulerName: hami\n"


def worker(name="a", version="v1.31.4-eks-aeac579"):
    manifest = node(name)
    manifest["status"]["nodeInfo"] = {"kubeletVersion": version}
    return manifest


def waiting(name="p", **fields):
    return live(pod_manifest(name, pod_spec({"cpu": 1}, priority=0, **fields)))


def program(name, image, *args, container="kube-scheduler", mounts=""):
    volumes = [{"name": "config", "configMap": {"name": mounts}}] if mounts else []
    containers = [{"name": container, "image": image, "command": [container, *args]}]
    meta = {"namespace": "kube-system", **owned_by("ReplicaSet" if mounts else "Node", "a")}
    return live(pod_manifest(name, {"nodeName": "a", "containers": containers, "volumes": volumes}, meta))


def config_map(name, text, key="config.yaml", namespace="kube-system"):
    return live(kube_object("v1", "ConfigMap", name, {"namespace": namespace}, data={key: text}))


HAMI = [
    program("hami", "registry.k8s.io/kube-scheduler:v1.30.2", "--config=/config/config.yaml", mounts="hami"),
    config_map("hami", SECOND),
]


def run(*objects, setup=None):
    return scheduler.simulate(cluster_of(*objects), setup or scheduler.Setup()).result


def test_a_managed_cluster_runs_the_stock_kube_scheduler_of_its_newest_kubelet():
    result = run(worker(), worker("b", "v1.9.11"), worker("c", "v1.30.14+k3s1"), worker("d", "fake"), waiting())
    assumed = [entry for entry in result.unmodelled if "kube-scheduler's" in entry.feature]

    assert (result.scheduler.name, result.scheduler.version) == ("kube-scheduler", "1.31.4")
    assert result.placements["lab/p"]
    assert ["newest kubelet" in entry.feature for entry in assumed] == [True, False]
    assert "the stock config is assumed" in assumed[1].feature
    assert not any(entry.decisive for entry in result.unmodelled)


def test_a_given_config_takes_the_kubelets_version_beside_another_scheduler():
    volcano = program("volcano", "volcanosh/vc-scheduler:v1.12.1", container="main")
    setup = scheduler.default_setup("kube-scheduler")

    assert run(worker(), volcano, setup=setup).scheduler.version == "1.31.4"


@pytest.mark.parametrize("name", ["volcano", "yunikorn"])
def test_pods_name_a_hidden_batch_scheduler(name):
    running = waiting("old", schedulerName=name, nodeName="a")

    assert run(worker(), waiting(), waiting("q", schedulerName=name)).scheduler.name == name
    assert run(worker(), waiting(), running).scheduler.name == "kube-scheduler"


def test_a_stray_config_map_does_not_choose_the_scheduler():
    stray = config_map("yunikorn-configs", "partitions: [", "queues.yaml", "guest")

    assert run(worker(), waiting(), stray).placements == {"lab/p": "a"}


@pytest.mark.parametrize(("name", "key"), [("yunikorn-configs", "queues.yaml"), ("my-scheduler-configmap", "a.conf")])
def test_a_stray_config_map_does_not_choose_where_no_pod_waits(name, key):
    result = run(worker(), waiting(nodeName="a"), config_map(name, "partitions: [", key, "guest"))

    assert result.scheduler.name == "kube-scheduler"


def test_helm_values_that_wrap_a_config_are_not_the_main_scheduler_s():
    values = "config:\n" + "".join(f"  {line}\n" for line in SECOND.splitlines())

    result = run(worker(), waiting(), config_map("values", values, "values.yaml", "kube-system"))

    assert result.placements == {"lab/p": "a"}


def test_yunikorn_reads_no_other_namespace_s_config():
    stray = config_map("yunikorn-configs", "partitions: []", "queues.yaml", "guest")
    own = program("yunikorn", "apache/yunikorn:scheduler-1.9.0", container="main")

    assert [found.config for found in scheduler.installed(cluster_of(own, stray))] == [None]


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("rancher/hardened-kubernetes:v1.32.5-rke2r1-build20250515", "1.32.5"),
        ("quay.io/openshift-release-dev/ocp-v4.0-art-dev@sha256:00", "1.31.4"),
        ("registry.example/kube-scheduler:4.18", "1.31.4"),
    ],
)
def test_a_distribution_s_own_image(image, version):
    (found,) = scheduler.installed(cluster_of(worker(), program("own", image)))

    assert (found.pod, found.version, found.uses_defaults) == ("kube-system/own", version, True)


@pytest.mark.parametrize(
    ("main", "version"),
    [
        pytest.param([], "1.31.4", id="hidden"),
        pytest.param([program("own", "kube-scheduler:v1.32.1")], "1.32.1", id="on-defaults"),
        pytest.param([program("own", "kube-scheduler:v1.32.1", "--config=/etc/a.yaml")], "1.32.1", id="file-on-host"),
    ],
)
@pytest.mark.parametrize("second", [HAMI, HAMI[:1], HAMI[1:]], ids=["whole", "pod", "config"])
def test_a_second_kube_scheduler_is_not_the_main_one(second, main, version):
    result = run(worker(), *second, *main, waiting())

    assert (result.scheduler.version, result.placements) == (version, {"lab/p": "a"})
    assert any("second kube-scheduler in kube-system/hami" in entry.feature for entry in result.unmodelled)


def test_a_second_kube_scheduler_is_meant_by_its_profile_or_by_having_all_the_pods():
    objects = [worker(), *HAMI, waiting("q", schedulerName="hami")]
    setup = scheduler.Setup(documents=(scheduler.Document("mine.yaml", SECOND),))

    for result in (run(*objects, waiting(), setup=setup), run(*objects)):
        assert (result.scheduler.version, result.placements["lab/q"]) == ("1.30.2", "a")


@pytest.mark.parametrize("with_pod", [True, False])
def test_openshift_s_numbered_copies_are_one_scheduler(with_pod):
    copies = [config_map(name, f"{KUBE}# {name}\n") for name in ("config-9", "config", "config-10", "config-11")]
    path = "--config=/etc/kubernetes/static-pod-resources/configmaps/config/config.yaml"
    own = [program("own", "quay.io/openshift-release-dev/ocp-v4.0-art-dev@sha256:00", path)] * with_pod

    (found,) = scheduler.installed(cluster_of(worker(), *copies, *own))

    assert (found.config_map, found.version, bool(found.pod)) == ("kube-system/config", "1.31.4", with_pod)


def test_a_config_that_is_known_to_be_missing_is_decisive_until_it_is_given():
    objects = [worker(), program("own", "kube-scheduler:v1.32.1", "--config=/etc/a.yaml")]

    assert ["/etc/a.yaml" in entry.feature for entry in run(*objects).unmodelled if entry.decisive] == [True]
    assert not any(
        entry.decisive for entry in run(*objects, setup=scheduler.default_setup("kube-scheduler")).unmodelled
    )


@pytest.mark.parametrize("text", [KUBE.replace("/v1", "/v1beta1"), KUBE + "percentageOfNodesToScore: 7\n"])
def test_a_guest_s_config_is_not_the_hidden_scheduler_s(text):
    result = run(worker(), waiting(), config_map("notes", text, namespace="guest"))

    assert result.placements == {"lab/p": "a"}
    assert any("the stock config is assumed" in entry.feature for entry in result.unmodelled)


def test_a_hosted_control_plane_s_scheduler_is_not_the_main_one():
    hosted = program("hosted", "kube-scheduler:v1.34.0", "--config=/config/config.yaml", mounts="hosted")
    own = program("own", "kube-scheduler:v1.32.1")

    assert run(worker(), hosted, config_map("hosted", KUBE), own, waiting()).scheduler.version == "1.32.1"
