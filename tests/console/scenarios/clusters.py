"""Two clusters that share no name."""

from tests.support import samples

NPU, GPU, ZONE = "huawei.com/Ascend910", "nvidia.com/gpu", "topology.kubernetes.io/zone"


def node(name, resource, labels, taint):
    made = samples.node(name)
    made["status"]["allocatable"][resource] = "8"
    made["metadata"]["labels"] |= labels
    return made | {"spec": {"taints": [{"key": taint, "effect": "PreferNoSchedule"}]}}


def named(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


ASCEND = samples.dump(
    *(node(f"npu-{n}", NPU, {"example.com/rack": f"r{n % 2}", ZONE: f"z{n % 2}"}, "npu-only") for n in range(4)),
    samples.pod("old", 1, "npu-0"),
    named("scheduling.volcano.sh/v1beta1", "Queue", "research"),
    named("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=10),
)
NVIDIA = samples.dump(*(node(f"gpu-{n}", GPU, {"example.com/pool": "a100"}, "gpu-only") for n in range(2)))
