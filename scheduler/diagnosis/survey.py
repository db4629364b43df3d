"""What every check looks at: a run that has ended, with its pods sorted once for all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from scheduler.config.resolved import Resolved
from scheduler.config.setup import Setup
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Cure, Finding, Result, Severity
from scheduler.model.state import State
from scheduler.placement.engine import Engine

MOST_OF_A_CODE = 20
_MOST_OBJECTS = 50
_NAMED = 3


@dataclass(frozen=True)
class Survey:
    engine: Engine
    setup: Setup
    config: Resolved
    result: Result

    @property
    def state(self) -> State:
        return self.engine.state

    @cached_property
    def everyone(self) -> dict[Template, list[Pod]]:
        """Every scheduler's pods that run or wait to, those that await their job's admission too."""
        found = defaultdict(list)
        unborn = (pod for group in self.state.groups.values() for pod in group.unborn)
        for pods in (self.state.pods.values(), unborn):
            for pod in pods:
                if not pod.finished:
                    found[pod.template].append(pod)
        return {template: pods for template, pods in found.items() if not template.terminating}

    @cached_property
    def served(self) -> dict[Template, list[Pod]]:
        """Those of the scheduler under test."""
        return {template: pods for template, pods in self.everyone.items() if self.engine.serves(pods[0])}

    def is_new(self, pods: Iterable[Pod]) -> bool:
        """Whether the run had any of them to place."""
        return any(pod.key in self.result.placements for pod in pods)

    def waits(self, pods: Iterable[Pod]) -> bool:
        return any(pod.key in self.result.pending for pod in pods)


def finding(code: str, severity: Severity, message: str, objects: Iterable[str], cure: Cure | str) -> Finding:
    return Finding(
        code=code,
        severity=severity,
        message=message,
        objects=list(dict.fromkeys(objects))[:_MOST_OBJECTS],
        cure=Cure(summary=cure) if isinstance(cure, str) else cure,
    )


def listed(names: Sequence[str]) -> str:
    """`a, b, c and 4 more`."""
    shown = [*names[:_NAMED], f"{len(names) - _NAMED:,} more"] if len(names) > _NAMED + 1 else [*names]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def stem(names: Iterable[str]) -> str:
    """What the names all begin with."""
    return "".join(letters[0] for letters in takewhile(lambda each: len(set(each)) == 1, zip(*names, strict=False)))
