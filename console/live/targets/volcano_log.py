"""What Volcano's log says of a config. It quotes whole configs, credentials and all, so we pass none of that on."""

import re
from collections import defaultdict

from console.live.targets import restarts
from console.live.targets.statuses import Load, Sign

_HEADER = r"[IWEF]\d{4} (?:[\d:.]+ +\d+ )?(?P<source>\S+:\d+)\] ?"
"""klog's. It comes before the first line of a message, and is absent under `--skip_headers`."""
_RECORD = re.compile(rf"^(?:{_HEADER})?(?P<text>.*)", re.MULTILINE)
_LOAD = re.compile(
    rf"^(?:{_HEADER})?(?:"
    r"(?P<invalid>[Ss]cheduler config )"
    r"|(?P<fatal>Invalid scheduler configuration and default configuration fallback is disabled)"
    r"|(?P<unread>Failed to read (?:the )?[Ss]cheduler config)"
    r"|(?P<whole>Successfully loaded Scheduler conf as follows:\n)"
    r"|(?:Successfully loaded [Ss]cheduler conf, |Finished loading scheduler config\. Final state: )"
    r"actions[:=] ?\[(?P<actions>[^\]\n]*)\], plugins[:=] ?\[(?P<plugins>[^\]\n]*)\])",
    re.MULTILINE,
)
_QUOTABLE_CAUSE = re.compile(
    r"failed to find Action [\w-]{0,60}|proportion and drf with hierarchy enabled conflicts|yaml: line \d+"
    r"|yaml: unmarshal errors"
)
"""The rest of a YAML error can quote a value."""


def read_volcano_log(log: str, config: str) -> Sign | None:
    """What its last load came to. Before 1.16, Volcano logs its line of success after a failure too."""
    sign, failed = None, False
    loads = list(_LOAD.finditer(log))
    for load, end in zip(loads, [*(following.start() for following in loads[1:]), len(log)], strict=False):
        if load["invalid"]:
            sign, failed = _refusal(log[load.end() : end], config), True
        elif load["fatal"]:
            sign = Sign(Load.REFUSED, "logged that its config is invalid, and ended.")
        elif load["unread"]:
            sign, failed = Sign(Load.WRITTEN, "could not read its config file, and keeps the previous config."), True
        elif load["whole"]:
            sign = _compare_text(log[load.end() : end], config)
        elif failed:
            failed = False
        else:
            sign = _compare_names(load["actions"].split(), load["plugins"].split(), config)
    return sign


def _refusal(message: str, config: str) -> Sign:
    """The message is the refused text, then ` is invalid: ` and the cause."""
    ours = re.match(rf"\s*{re.escape(config.strip())}\s* is invalid: ", message)
    if not ours:
        return Sign(Load.WRITTEN, "refused another config than this one, and has logged no load since.")
    cause = _QUOTABLE_CAUSE.match(message, ours.end())
    return Sign(
        Load.REFUSED, f"logged that this config is invalid{f' ({cause[0]})' if cause else ''}, and does not run it."
    )


def _compare_text(following: str, config: str) -> Sign:
    """From 1.16 each line of the config is a message. They share a source line, and other messages may come between."""
    by_source = defaultdict(list)
    for record in _RECORD.finditer(following.removesuffix("\n")):
        by_source[record["source"]].append(record["text"].rstrip())
    if [line.rstrip() for line in config.strip().split("\n")] in by_source.values():
        return Sign(Load.LOADED, "logged a load of this very text after the write, weights and all.")
    return Sign(Load.WRITTEN, "logged a load of another text than this config.")


def _compare_names(actions: list[str], plugins: list[str], config: str) -> Sign:
    values = restarts.plain(config)
    listed = [name.strip() for name in str(values.get("actions", "")).split(",")]
    names = f"the actions [{' '.join(actions)}] and plugins [{' '.join(plugins)}]"
    if (actions, plugins) != (listed, [str(plugin.get("name")) for plugin in restarts.volcano_plugins(values)]):
        return Sign(Load.WRITTEN, f"logged a load with {names}, which are not this config's.")
    return Sign(
        Load.RELOADED,
        f"logged a load after the write, with no error, listing {names}. Before 1.16 it never reports weights.",
    )
