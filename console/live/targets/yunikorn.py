"""Rollouts to YuniKorn: `queues.yaml` in `yunikorn-defaults`, or in `yunikorn-configs`, which overrides that."""

import base64
import gzip
import hashlib
import re
from collections.abc import Iterable

import scheduler
from console.live.connection import Connection
from console.live.targets.base import Target
from console.live.targets.edits import Edit, config_map_edit
from console.live.targets.export_formats import ExportFormat, helm_format
from console.live.targets.load_status import LoadStatus, Observation, Write
from console.live.targets.plan import Plan
from console.live.targets.yunikorn_reload import unapplied_changes
from scheduler.config.setup import Setup
from scheduler.config.wrappers import Located
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.scheduler_names import YUNIKORN
from scheduler.schedulers.yunikorn.spark import SPARK_AT_ONCE
from scheduler.snapshot.installed_schedulers import Installed

REASONS_SHOWN = 10
_OVERRIDES = "yunikorn-configs"
_KEYS = _PLAIN_KEY, _GZIP_KEY = "data/queues.yaml", "binaryData/queues.yaml.gz"
_CHECKSUM = re.compile(r'(?:"Checksum": ?"|^checksum: "?)([0-9A-F]{64})', re.MULTILINE)


class YuniKornTarget(Target):
    name = YUNIKORN
    flags_in_config_map = True
    reload_settings = ("service.enableConfigHotRefresh", "service.policyGroup")
    no_config_map_hint = f"Create an empty {_OVERRIDES} beside it."

    def plan(self, cluster: Cluster, setup: Setup, running: Installed, text: str) -> tuple[Edit, tuple[Edit, ...]]:
        """The config is written to the ConfigMap that holds it now, and gzipped if it is now."""
        if (group := running.settings.get("service.policyGroup", "queues")) != "queues":
            raise InputError(f"This YuniKorn reads {group:.60}.yaml. Only queues.yaml can be rolled out.")
        overriding = f"{running.config_map.partition('/')[0]}/{_OVERRIDES}"
        overrides = config_map_edit(cluster, overriding, _KEYS, {})
        config_map = overriding if overrides.before else running.config_map
        unchanged, changed = config_map_edit(cluster, config_map, _KEYS, {}), {_PLAIN_KEY: text}
        if _GZIP_KEY in (unchanged.before or {}):
            changed = {_GZIP_KEY: base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()}
        config = unchanged if unchanged.text("before") == text else config_map_edit(cluster, config_map, _KEYS, changed)
        return config, () if config_map == overriding else (overrides,)

    def confirm(self, connection: Connection, write: Write) -> Observation:
        """Compare the checksum from the REST API (`getClusterConfig` in yunikorn-core's webservice/handlers.go)."""
        body = connection.service_proxy(write.plan.config.namespace, "yunikorn-service", 9080, "ws/v1/config")
        if not (match := _CHECKSUM.search(body.decode(errors="replace"))):
            return Observation(LoadStatus.WRITTEN, "YuniKorn's /ws/v1/config gave no checksum.")
        if write.text and match[1] == checksum(write.text):
            return Observation(LoadStatus.LOADED, f"YuniKorn reports the checksum of this very text: {match[1]}.")
        reported = f"YuniKorn reports the checksum {match[1]}"
        if not write.text:
            return Observation(LoadStatus.WRITTEN, f"{reported}. That of its built-in config is not known.")
        return Observation(LoadStatus.WRITTEN, f"{reported}, and this text's is {checksum(write.text)}.")

    def restart_reasons(
        self, running: Installed, pods: list[Manifest], old: str, new: str, *, is_rollback: bool
    ) -> list[str]:
        if running.settings.get("service.enableConfigHotRefresh") in ("0", "f", "F", "false", "False", "FALSE"):
            return ["YuniKorn's service.enableConfigHotRefresh is false."]
        reasons = unapplied_changes(old, new, running.version, is_rollback=is_rollback)
        rest = len(reasons) - REASONS_SHOWN
        return reasons[:REASONS_SHOWN] + ([f"There are {rest} more reasons like these."] if rest > 0 else [])

    def exports(self, plan: Plan) -> dict[str, ExportFormat]:
        note = "The chart writes yunikorn-defaults. Remove queues.yaml from yunikorn-configs, which overrides it."
        return helm_format(plan, "yunikornDefaults", "queues.yaml", since=(1, 2), note="" if plan.others else note)

    def watched_edits(self, plan: Plan) -> Iterable[Edit]:
        """`yunikorn-configs` counts even if it is not written, since a config added to it would override this one."""
        return plan.edits

    def unwritten_keys(self, found: Located, running: Installed) -> list[str]:
        beside = found.holder.node.value.items() if found.holder else ()
        return [key for key, node in beside if key != found.key and running.settings.get(key) != node.text]

    def deployable_setup(self, setup: Setup) -> Setup:
        findings = scheduler.lint_config(setup)
        if not any(finding.code == "what-if" and SPARK_AT_ONCE in finding.message for finding in findings):
            return setup
        try:
            return scheduler.apply_preset(setup, "spark-backoff")
        except InputError as error:
            raise InputError(f"No YuniKorn has this revision's what-if, and it has no real form: {error}") from error


def checksum(config: str) -> str:
    """The hash leaves out the config's own checksum, as `SetChecksum` in yunikorn-core's configs/config.go does."""
    key = "checksum: "
    if key in config:
        config = config.replace((key + config.split(key)[1]).rstrip("\n")[: len(key) + 64], "")
    return hashlib.sha256(config.encode()).hexdigest().upper()
