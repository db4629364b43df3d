"""The versions of Volcano that are modelled, and the Kubernetes code that each borrows."""

from scheduler.config.resolved import Version

# From each of these versions on.
_KUBERNETES: dict[Version, Version] = {
    (1, 7, 0): (1, 25, 0),
    (1, 8, 2): (1, 27, 2),
    (1, 9, 0): (1, 29, 0),
    (1, 10, 0): (1, 30, 2),
    (1, 11, 0): (1, 31, 3),
    (1, 12, 0): (1, 32, 2),
    (1, 13, 0): (1, 33, 2),
    (1, 14, 0): (1, 34, 1),
    (1, 15, 0): (1, 35, 3),
}

VERSIONS: tuple[Version, ...] = (
    (1, 7, 0),
    (1, 8, 1),
    (1, 8, 2),
    (1, 9, 1),
    (1, 10, 2),
    (1, 11, 2),
    (1, 12, 4),
    (1, 13, 3),
    (1, 14, 4),
    (1, 15, 0),
    (1, 15, 1),
)


def kubernetes_of(version: Version) -> Version:
    return _KUBERNETES[max((each for each in _KUBERNETES if each <= version), default=min(_KUBERNETES))]
