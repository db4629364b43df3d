import pytest

import scheduler
from tests.support.builders import cluster, gang, group, node, queue, volcano

NPU = "huawei.com/Ascend910"
PLUGIN = "volcano-npu_v26.1.0_linux-x86_64"


def stale_findings(*tiers, force_enqueue, npus=8):
    """The queue may hold 8 NPUs. The podless `ghost` reserves 6 of them, and `next` needs 4."""
    setup = volcano(*tiers, configurations=[{"name": "init-params", "arguments": {"forceEnqueue": force_enqueue}}])
    objects = cluster(
        node("n", 32, **{NPU: npus}),
        queue("team", capability={NPU: "8"}),
        group("ghost", 1, "team", "Inqueue", minResources={NPU: "6"}),
        gang("next", 1, 1, queue="team", at=9, group_spec={"minResources": {NPU: "4"}}),
    )
    findings = scheduler.simulate(objects, setup).result.findings
    return [(finding.severity, finding.objects) for finding in findings if finding.code == "stale-podgroup"]


@pytest.mark.parametrize(
    ("tiers", "force_enqueue", "is_in_the_way"),
    [
        pytest.param([["gang", PLUGIN], ["proportion"]], False, True, id="the-npu-plugin-abstains"),
        pytest.param([["gang"], ["proportion", PLUGIN]], True, True, id="the-quota-rejects-in-the-same-tier"),
        pytest.param([["gang", PLUGIN], ["proportion"]], True, False, id="the-npu-plugin-admits-before-the-quota"),
    ],
)
def test_a_stale_group_is_judged_with_the_npu_plugins_settings(tiers, force_enqueue, is_in_the_way):
    findings = stale_findings(*tiers, force_enqueue=force_enqueue)

    assert findings == [("warning", ["lab/ghost", "lab/next"])] * is_in_the_way


def test_a_stale_group_is_not_blamed_if_the_cluster_lacks_the_npus():
    assert stale_findings(["gang", PLUGIN], ["proportion"], force_enqueue=False, npus=2) == []
