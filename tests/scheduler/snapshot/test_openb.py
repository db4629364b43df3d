import pytest

from scheduler.errors import InputError
from scheduler.model.quantities import count_devices
from scheduler.snapshot.loader import load
from scheduler.snapshot.openb import inflate
from tests.support.builders import objects_in

NODES = "sn,cpu_milli,memory_mib,gpu,model\nn1,32000,1024,8,T4\nn2,32000,1024,2,A10\nn3,8000,1024,0,\n"
PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time
whole,4000,10,2,1000,T4|A10,70
share,1000,10,1,250,,5
plain,500,10,0,0,,70
"""
CLUSTER = load(objects_in(NODES) + objects_in(PODS))


def test_whole_and_shared_gpus_count_alike_and_pods_come_in_order_of_arrival():
    assert [count_devices(node.allocatable) for node in CLUSTER.nodes] == [8, 2, 0]
    assert CLUSTER.nodes[1].annotations["volcano.sh/node-vgpu-register"].count(":") == 2
    assert [(pod.name, count_devices(pod.template.requests)) for pod in CLUSTER.pods] == [
        ("share", 0.25),
        ("plain", 0),
        ("whole", 2),
    ]
    assert CLUSTER.pods[2].template.node_affinity.required[0].labels[0].values == ("A10", "T4")


@pytest.mark.parametrize(
    "text",
    [
        NODES.replace(",", ";"),
        NODES.replace("\n", "\r"),
        NODES.replace("cpu_milli", "CPU Milli"),
        NODES.replace(",", "\t"),
        f"Nodes, by size\n\n{NODES}\n,,,,\n",
        NODES.replace("\n", "\r\n"),
    ],
)
def test_as_spreadsheets_save_it(text):
    assert objects_in(text) == objects_in(NODES)


@pytest.mark.parametrize(
    ("text", "message"),
    [(NODES.replace("8000", "8.000"), "line 4, cpu_milli"), (NODES.replace("gpu", "gpus"), "one column gpu")],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        objects_in(text)


def test_inflating_stops_at_the_pod_that_reaches_the_ratio():
    inflated = inflate(CLUSTER, 1.3, 7, "yunikorn")
    asked = [count_devices(pod.template.requests) for pod in inflated.pods]

    assert sum(asked[:-1]) < 1.3 * 10 <= sum(asked)
    assert list(inflated.pods) == sorted(inflated.pods, key=lambda pod: pod.key)
    assert {pod.template.scheduler for pod in inflated.pods} == {"yunikorn"}
    assert len(inflated.groups) == len(inflated.pods)
    assert inflated == inflate(CLUSTER, 1.3, 7, "yunikorn") != inflate(CLUSTER, 1.3, 8, "yunikorn")
