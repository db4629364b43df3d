import pytest

from scheduler import InputError
from scheduler.formats.misspellings import check_pod_specs
from tests.support.builders import cluster_of, deployment, live, pod_manifest, pod_spec


def container(**fields):
    return {"containers": [{"name": "main", **fields}]}


@pytest.mark.parametrize(
    "wrapped", [lambda pod_spec: pod_manifest("p", pod_spec), lambda pod_spec: deployment("d", 1, pod_spec)]
)
@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (pod_spec(nodeselector={"a": "b"}), "did you mean nodeSelector?"),
        (pod_spec(toleration=[]), "did you mean tolerations?"),
        (pod_spec(priorityClass="high"), "did you mean priorityClassName?"),
        (pod_spec(podAntiAffinity={}), "it belongs under affinity"),
        (pod_spec(affinity={"nodeAffinity": {"required": {}}}), "use requiredDuringSchedulingIgnoredDuringExecution"),
        (container(resource={"requests": {"cpu": 1}}), "did you mean resources?"),
        (container(resources={"request": {"cpu": 1}}), "did you mean requests?"),
        (container(resources={"cpu": 1}), "use requests, limits"),
        (container(limits={"cpu": 1}), "it belongs under resources"),
        (container(nodeSelector={"a": "b"}), "it belongs beside containers"),
    ],
)
def test_a_field_that_would_be_lost_is_refused(wrapped, written, advice):
    with pytest.raises(InputError) as refusal:
        cluster_of(wrapped(written))

    assert advice in refusal.value.cause


def test_the_other_fields_of_kubernetes_pass():
    of_pods = (
        "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers "
        "hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets os overhead "
        "readinessGates resourceClaims restartPolicy runtimeClassName schedulingGroup securityContext serviceAccount "
        "serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds volumes "
        "workloadRef"
    )
    of_containers = "image imagePullPolicy ports resizePolicy restartPolicy restartPolicyRules volumeMounts workingDir"
    written = container(**dict.fromkeys(of_containers.split(), 1)) | dict.fromkeys(of_pods.split(), 1)

    assert check_pod_specs(written, "spec") is None


def test_what_an_api_server_returned_is_not_doubted():
    assert len(cluster_of(live(pod_manifest("p", pod_spec(nodeSelectors={})))).pods) == 1
