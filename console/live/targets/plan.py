"""The writes of a change, and the state of the scheduler that they were planned for. Plans are stored as JSON."""

from msgspec import Struct

from console.live.targets.edits import Edit, Side


class Program(Struct, frozen=True):
    """What a scheduler's container runs."""

    image: str
    """Without its registry and path, so that switching to a mirror does not count as a change."""
    version: str
    flags: dict[str, str]
    """The flags that affect placement or name the config file."""


class Installation(Struct, frozen=True):
    programs: tuple[Program, ...]
    """Identical replicas count once. Empty if the cluster shows no pod of the scheduler."""
    settings: dict[str, str]
    """The ConfigMap keys beside the config that act as flags, as YuniKorn's do."""

    @property
    def images(self) -> str:
        return " and ".join(sorted({program.image for program in self.programs}))

    def change_since(self, earlier: "Installation") -> str:
        """A sentence on what has changed. Empty if nothing has, or if there is no pod to compare."""
        if self.programs and not earlier.programs:
            return f"The scheduler runs {self.images}, and showed no pod when the change was requested."
        if self.programs and self.images != earlier.images:
            return f"The scheduler runs {self.images}, and ran {earlier.images} when the change was requested."
        names = set(_differing(earlier.settings, self.settings))
        for ours, theirs in ((self, earlier), (earlier, self)) if self.programs else ():
            for program in ours.programs:
                nearest = min((_differing(program.flags, other.flags) for other in theirs.programs), key=len)
                names.update(nearest)
        return f"The scheduler's {', '.join(sorted(names))} changed after the change was requested." if names else ""


class Plan(Struct, frozen=True, kw_only=True):
    format: int = 1
    scheduler: str
    flavour: str
    scheduler_names: tuple[str, ...]
    """The `schedulerName`s that the scheduler serves before or after the change."""
    config: Edit
    """The ConfigMap that holds the config."""
    others: tuple[Edit, ...] = ()
    """Volcano's Queues, parents first; or the ConfigMap that would override YuniKorn's."""
    restart: dict[Side, list[str]] = {}
    """Why the scheduler must restart to load each side; empty if a reload is enough."""
    version: str = ""
    """The scheduler's version, from the cluster or else from the revision. Empty if neither has one."""
    installation: Installation | None = None
    """The version and flags that the change was reviewed against."""

    @property
    def edits(self) -> tuple[Edit, ...]:
        """In the order of writing. The config goes last, so that the queues that it needs already exist."""
        return (*self.others, self.config)

    @property
    def written(self) -> list[Edit]:
        return [edit for edit in self.edits if edit.writes]

    @property
    def managed(self) -> list[Edit]:
        return [edit for edit in self.written if edit.manager]


def _differing(first: dict[str, str], second: dict[str, str]) -> list[str]:
    return [name for name in first.keys() | second.keys() if first.get(name) != second.get(name)]
