"""A pytest plugin that marks each test with the services of its fixtures, and groups the tests for pytest-xdist.

A test that starts a service without one of these fixtures carries the marker itself.
"""

import pytest

MARKERS_OF_FIXTURE = {
    "browser": ["browser"],
    "console": ["served"],
    "start_console": ["served", "slow"],
    "plane": ["control_plane"],
    "postgres": ["database_server"],
    "redis_server": ["database_server"],
}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    position = {item: index for index, item in enumerate(items)}
    for item in items:
        for fixture in item.fixturenames:
            for marker in MARKERS_OF_FIXTURE.get(fixture, ()):
                item.add_marker(marker)
        # A file's tests share fixtures, so one worker runs them. Only one API server runs on a machine at a time.
        group = "control_plane" if item.get_closest_marker("control_plane") else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    yield
    # pytest-django sorts tests by their use of the database, which would start a file's servers up to three times.
    # The slow groups go first, so that the workers end together.
    items.sort(key=lambda item: (_rank(item), position[item]))


def _rank(item):
    slowest_first = ("control_plane", "browser", "served")
    return next((rank for rank, marker in enumerate(slowest_first) if item.get_closest_marker(marker)), 3)
