"""Size limits on input. Each is well above what real clusters need."""

from typing import NamedTuple

from scheduler.errors import InputError


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: float, file: str = "", place: str = "") -> None:
        if amount > self.most:
            raise self.error(file, place)

    def error(self, file: str = "", place: str = "") -> InputError:
        return InputError(f"this is past the limit of {self.most:,} {self.unit}", file, place)


FILE_BYTES = Limit(2 * 2**30, "bytes in a file")
UNPACKED_BYTES = Limit(4 * 2**30, "bytes in a snapshot's gzipped files once they are unpacked")
FILLER_BYTES = Limit(32 * 2**20, "unpacked bytes that hold no object, or only repeat themselves")
CONFIG_MAP_BYTES = Limit(128 * 2**20, "bytes in the gzipped keys of a snapshot's ConfigMaps once they are unpacked")
GZIP_MEMBERS = Limit(100_000, "members in a gzip file")
DOCUMENT_BYTES = Limit(32 * 2**20, "bytes in one object, config or scenario")
NESTING = Limit(100, "levels of nesting")
ALIAS_VALUES = Limit(1_000_000, "values that YAML aliases repeat in a document")
CONFIG_VALUES = Limit(200_000, "values in a config, with aliases counted in full")
PLUGIN_CONFIG_VALUES = Limit(5_000, "values in a config of Volcano or kube-scheduler")
PROFILES = Limit(100, "profiles in a config of kube-scheduler")
LISTED_NAMES = Limit(200, "names in a comma-separated list")
REPLICAS = Limit(200_000, "pods made from manifests")
ADDED_NODES = Limit(20_000, "added nodes")
EVENTS = Limit(10_000, "events in a scenario")
TRACE_JOBS = Limit(50_000, "jobs in a trace")
SUITE_SCENARIOS = Limit(100, "scenarios in a suite")
SEEDS = Limit(1_000, "seeds")
TRIALS = Limit(10_000, "trials")
