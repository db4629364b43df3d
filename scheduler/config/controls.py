"""The controls, presets and effective settings that the tuning page shows."""

from typing import Any, Literal

from msgspec import Struct

from scheduler.errors import InputError

Value = bool | int | float | str | list[str] | None


class Slider(Struct, frozen=True):
    """Marks a filter's or scorer's field as tunable. A config may hold values outside the slider's range."""

    label: str
    low: int
    high: int


class Control(Struct, frozen=True, kw_only=True):
    id: str
    kind: Literal["slider", "switch", "choice", "number", "text", "order"]
    label: str
    section: str
    """`Weights`, `Actions`, `Plugins`, `Sampling` or `Queues`."""
    group: str = ""
    """The plugin, profile or queue that it belongs to."""
    value: Value = None
    """What the scheduler will use, which is the default if the text has nothing usable."""
    default: Value = None
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    scorer: str = ""
    """The name under which the score that it weighs is reported."""
    advanced: bool = False
    note: str = ""
    """Why the text's value is ignored, or what the control does."""
    line: int | None = None


class ControlError(InputError):
    """A value that cannot be set. `control` is the id that it was given for."""

    def __init__(self, cause: str, file: str = "", place: str = "", control: str = "") -> None:
        super().__init__(cause, file, place)
        self.control = control


class Preset(Struct, frozen=True, kw_only=True):
    id: str
    label: str
    when: str


class Setting(Struct, frozen=True, kw_only=True):
    """One row of the effective config."""

    key: str
    used: Any
    """None where the scheduler does not read the key at all."""
    written: Any = None
    origin: Literal["default", "written", "ignored"]
    file: str = ""
    line: int | None = None
    note: str = ""
