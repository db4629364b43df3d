import pytest

import scheduler
from scheduler import InputError, compare
from scheduler.snapshot.openb import inflate
from tests.scheduler.analysis.cases import STOCK
from tests.support.builders import objects_in


def test_inflating_takes_every_pod_once_before_any_twice():
    rows = "".join(f"p{n},1,1,1,1000\n" for n in range(10))
    trace = objects_in("sn,cpu_milli,memory_mib,gpu\nn,1000,1000,10\n")
    trace += objects_in(f"name,cpu_milli,memory_mib,num_gpu,gpu_milli\n{rows}")

    names = [pod.name.partition("-")[2] for pod in inflate(scheduler.load(trace), 1.3, 0, "volcano").pods]

    assert (len(names), len(set(names[:10]))) == (13, 10)


def test_a_row_of_sums_is_no_node():
    with pytest.raises(InputError, match="line 3, sn: 'Total' looks like a row of sums"):
        objects_in("sn,cpu_milli,memory_mib,gpu\nn,1000,1000,2\nTotal,1000,1000,2\n")


def test_shares_are_fitted_card_by_card_only_through_deviceshare():
    """Two cards hold three shares of 60% by their total, but only one each."""
    trace = objects_in("sn,cpu_milli,memory_mib,gpu\nn,1000,1000,2\n")
    trace += objects_in("name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,1,600\n")
    sharing = scheduler.edit(STOCK, {"plugins.deviceshare": True, "deviceshare.VGPUEnable": True})

    found = compare(scheduler.load(trace), STOCK, sharing, inflate=1.3, seeds=2)

    assert (found.metrics["gpu_allocated"].a, found.metrics["gpu_allocated"].b) == (3 * 600 / 2000, 2 * 600 / 2000)
    assert [feature for feature in found.unmodelled if "card by card" in feature]
