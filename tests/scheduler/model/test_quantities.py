from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.errors import InputError
from scheduler.model.durations import format_duration, parse_duration
from scheduler.model.quantities import (
    count_devices,
    format_quantity,
    is_accelerator,
    parse_resources,
    parse_thousandths,
    to_amounts,
)

seeded = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *[("1", 1000), ("100m", 100), ("5.", 5000), (".5", 500), ("+2", 2000), ("-1.5", -1500), ("0", 0)],
        *[("0.0001", 1), ("1n", 1), ("1500u", 2), ("1k", 10**6), ("1E", 10**21), ("1E3", 10**6), ("12e-3", 12)],
        *[("1.5Gi", 3 * 2**29 * 1000), ("0.1Ki", 102_400), (2, 2000), (0.1, 100), (1e-7, 1), ("1e-999999999", 1)],
        ("Gi", 0),
        ("1e999999999", (2**63 - 1) * 1000),
    ],
)
def test_quantity(written, expected):
    assert parse_thousandths(written) == expected


@pytest.mark.parametrize("written", ["1K", "1GB", "1 Gi", "1gi", "", "1,5", "1e", "1e1.5", "٣", True, None, [1]])
def test_what_is_no_quantity(written):
    with pytest.raises(InputError, match="quantity"):
        parse_thousandths(written)


def test_resources_round_up_to_millicores_and_whole_units():
    resources = parse_resources({"cpu": "1.5", "memory": "100m", "pods": 0})

    assert resources == {"cpu": 1500, "memory": 1, "pods": 0}
    assert to_amounts(resources) == {"cpu": 1.5, "memory": 1, "pods": 0}


@pytest.mark.parametrize(
    ("resource", "amount", "expected"),
    [("cpu", 1500, "1500m"), ("cpu", 2000, "2"), ("memory", 3 * 2**29, "1536Mi"), ("memory", 5 * 10**8, "500M")],
)
def test_format(resource, amount, expected):
    assert format_quantity(resource, amount) == expected


@seeded
@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**53))
def test_a_formatted_quantity_reads_back(resource, amount):
    assert parse_resources({resource: format_quantity(resource, amount)}) == {resource: amount}


def test_accelerators_are_devices_and_not_their_parts():
    devices = ["nvidia.com/gpu", "amd.com/gpu", "huawei.com/Ascend910", "google.com/tpu", "nvidia.com/mig-1g.5gb"]
    others = ["cpu", "rdma/hca", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-number", "nvidia.com/gpumem"]

    assert list(filter(is_accelerator, devices + others)) == devices
    assert count_devices({"cpu": 4000, "nvidia.com/gpu": 2, "volcano.sh/vgpu-cores": 50}) == 2.5


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("0", 0), (0, 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("-2m", -120), (".5ms", 5e-4)],
)
def test_duration(written, seconds):
    assert parse_duration(written) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("written", ["30", 30, "1d", "5 m", "5M", "", "m", "9999999h", None, False])
def test_what_is_no_duration(written):
    with pytest.raises(InputError, match="duration"):
        parse_duration(written)


@seeded
@given(st.text("0123456789.+-eEKMGimnush ", max_size=30) | st.text() | st.floats() | st.integers())
def test_any_input_gives_a_number_or_a_clear_error(written):
    with suppress(InputError):
        assert isinstance(parse_thousandths(written), int)
    with suppress(InputError):
        assert isinstance(parse_duration(written), float)
