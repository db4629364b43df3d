import pytest

from console.pages import units
from console.pages.palette import scorer_colour


@pytest.mark.parametrize(
    ("amount", "resource", "expected"),
    [
        (0.25, "cpu", "250m"),
        (1.5, "cpu", "1500m"),
        (4, "cpu", "4"),
        (1200.5, "cpu", "1,200.5"),
        (0, "memory", "0"),
        (512 * 2**20, "memory", "512Mi"),
        (1000 * 2**30, "memory", "1000Gi"),
        (1.5 * 2**40, "ephemeral-storage", "1.5Ti"),
        (2**21, "hugepages-2Mi", "2Mi"),
        (80, "nvidia.com/gpu", "80"),
    ],
)
def test_quantities_are_written_as_kubernetes_writes_them(amount, resource, expected):
    assert units.quantity(amount, resource) == expected


@pytest.mark.parametrize(
    ("share", "expected"),
    [(0, "0%"), (1e-5, "<0.1%"), (0.375, "37.5%"), (0.9999, ">99.9%"), (1, "100%"), (1.2, "120%")],
)
def test_only_all_and_none_read_as_all_and_none(share, expected):
    assert units.percent(share) == expected


def test_the_scorers_of_a_stock_volcano_have_colours_of_their_own():
    scorers = ["binpack", "leastrequested", "mostrequested", "balancedresource", "nodeaffinity", "podaffinity"]
    assert len({scorer_colour(scorer) for scorer in scorers}) == len(scorers)
