"""Reads Volcano's log for the messages of `loadSchedulerConf` in pkg/scheduler/scheduler.go.

Those messages quote whole configs, credentials included, so no observation may quote them.
"""

import re
from collections import defaultdict

from console.live.connection import Connection
from console.live.targets.load_status import LoadStatus, Observation, SchedulerContainer, Write
from console.live.targets.volcano_reload import config_values, plugins_of

LOG_BYTES = 2**25
_HEADER = r"[IWEF]\d{4} (?:[\d:.]+ +\d+ )?(?P<source>\S+:\d+)\] ?"
"""The klog header before the first line of a message. It is absent under `--skip_headers`."""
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
"""The causes that are safe to show. The rest of a YAML error may quote a value."""


def observe_pod(connection: Connection, write: Write, container: SchedulerContainer) -> Observation:
    query = {"container": container.name, "sinceTime": f"{write.time:%Y-%m-%dT%H:%M:%SZ}", "limitBytes": LOG_BYTES}
    log = connection.pod_log(write.plan.config.namespace, container.pod, **query)
    where = f"in the first {LOG_BYTES >> 20} MiB " if len(log.encode()) >= LOG_BYTES else ""
    hint = "A load takes up to two minutes, and is logged only at verbosity 2 or more."
    silence = Observation(LoadStatus.WRITTEN, f"has logged no load {where}since the write. {hint}")
    load, evidence = read_volcano_log(log, write.text) or silence
    return Observation(load, f"Pod {container.pod} {evidence}")


def read_volcano_log(log: str, config: str) -> Observation | None:
    """The outcome of the last load in the log. Before 1.16, Volcano logs its success message after a failure too."""
    observed, failed = None, False
    loads = list(_LOAD.finditer(log))
    for load, end in zip(loads, [*(following.start() for following in loads[1:]), len(log)], strict=False):
        if load["invalid"]:
            observed, failed = _read_invalid_config(log[load.end() : end], config), True
        elif load["fatal"]:
            observed = Observation(LoadStatus.REFUSED, "logged that its config is invalid, and ended.")
        elif load["unread"]:
            evidence = "could not read its config file, and keeps the previous config."
            observed, failed = Observation(LoadStatus.WRITTEN, evidence), True
        elif load["whole"]:
            observed = _compare_text(log[load.end() : end], config)
        elif failed:
            failed = False
        else:
            observed = _compare_names(load["actions"].split(), load["plugins"].split(), config)
    return observed


def _read_invalid_config(message: str, config: str) -> Observation:
    """The message is the refused text, then ` is invalid: ` and the cause."""
    match = re.match(rf"\s*{re.escape(config.strip())}\s* is invalid: ", message)
    if not match:
        return Observation(LoadStatus.WRITTEN, "refused another config than this one, and has logged no load since.")
    cause = f" ({quotable[0]})" if (quotable := _QUOTABLE_CAUSE.match(message, match.end())) else ""
    return Observation(LoadStatus.REFUSED, f"logged that this config is invalid{cause}, and does not run it.")


def _compare_text(following: str, config: str) -> Observation:
    """From 1.16, `logLoadedSchedulerConf` logs each line from one source line, and other messages may come between."""
    by_source = defaultdict(list)
    for record in _RECORD.finditer(following.removesuffix("\n")):
        by_source[record["source"]].append(record["text"].rstrip())
    if [line.rstrip() for line in config.strip().split("\n")] in by_source.values():
        return Observation(LoadStatus.LOADED, "logged a load of this very text after the write, weights and all.")
    return Observation(LoadStatus.WRITTEN, "logged a load of another text than this config.")


def _compare_names(actions: list[str], plugins: list[str], config: str) -> Observation:
    values = config_values(config)
    listed = [name.strip() for name in str(values.get("actions", "")).split(",")]
    names = f"the actions [{' '.join(actions)}] and plugins [{' '.join(plugins)}]"
    if (actions, plugins) != (listed, [str(plugin.get("name")) for plugin in plugins_of(values)]):
        return Observation(LoadStatus.WRITTEN, f"logged a load with {names}, which are not this config's.")
    evidence = f"logged a load after the write, with no error, listing {names}. Before 1.16 it never reports weights."
    return Observation(LoadStatus.RELOADED, evidence)
