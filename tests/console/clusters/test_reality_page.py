import pytest
from django.urls import reverse

from tests.support import samples
from tests.support.builders import gang, node, pod, queue

TOO_LARGE = {"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available: 1 Insufficient cpu."}
QUEUE = [queue("default", status={"allocated": {"cpu": "2", "pods": "2"}}), *gang("g", 2, on=["a", "a"])]
TRIED = pod("large", 9) | {"status": {"phase": "Pending", "conditions": [TOO_LARGE | {"reason": "Unschedulable"}]}}


@pytest.mark.parametrize(("objects", "agrees"), [(QUEUE, False), ([pod("untried")], False), ([*QUEUE, TRIED], True)])
def test_the_reality_check_agrees_only_if_it_checked_a_pod(site, admin, objects, agrees):
    snapshot = samples.read_snapshot(admin, samples.dump(node("a"), *objects))

    text = site.get(reverse("snapshot-reality", args=[snapshot.pk])).text

    assert ("agrees with the cluster" in text, "no pod checked" in text) == (agrees, not agrees)
