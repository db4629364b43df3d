"""What kube-scheduler checks before it looks at any plugin: the file's version, its keys and their types."""

from scheduler import limits
from scheduler.config.reading import Mend, Place, together
from scheduler.config.shapes import check_shape, check_size, repeated_keys
from scheduler.errors import InputError
from scheduler.kube.versions import API_GROUP, API_VERSION, KIND
from scheduler.model.durations import parse_duration

MULTI_POINT = "multiPoint"
POINTS = (
    *("preEnqueue", "queueSort", "preFilter", "filter", "postFilter", "preScore", "score"),
    *("reserve", "permit", "preBind", "bind", "postBind"),
)

_BETAS = (f"{API_GROUP}/v1beta2", f"{API_GROUP}/v1beta3")
_BETA_KEYS = ("healthzBindAddress", "metricsBindAddress")
_LEASE_SECONDS = {"leaseDuration": 15, "renewDeadline": 10, "retryPeriod": 2}
_PLUGIN_SET = {"enabled": [{"name": str, "weight": int}], "disabled": [{"name": str, "weight": int}]}
_PROFILE = {
    "schedulerName": str,
    "percentageOfNodesToScore": int,
    "plugins": dict.fromkeys((MULTI_POINT, *POINTS), _PLUGIN_SET),
    "pluginConfig": [{"name": str, "args": object}],
}
_EXTENDER = {
    **dict.fromkeys(("urlPrefix", "filterVerb", "preemptVerb", "prioritizeVerb", "bindVerb", "httpTimeout"), str),
    **dict.fromkeys(("enableHTTPS", "nodeCacheCapable", "ignorable"), bool),
    "weight": int,
    "tlsConfig": {
        "insecure": bool,
        **dict.fromkeys(("serverName", "certFile", "keyFile", "caFile", "certData", "keyData", "caData"), str),
    },
    "managedResources": [{"name": str, "ignoredByScheduler": bool}],
}
_CONFIG = {
    **dict.fromkeys(("apiVersion", "kind"), str),
    **dict.fromkeys(("parallelism", "percentageOfNodesToScore", "podInitialBackoffSeconds"), int),
    "podMaxBackoffSeconds": int,
    **dict.fromkeys(("enableProfiling", "enableContentionProfiling", "delayCacheUntilActive"), bool),
    "leaderElection": {
        "leaderElect": bool,
        **dict.fromkeys((*_LEASE_SECONDS, "resourceLock", "resourceName", "resourceNamespace"), str),
    },
    "clientConnection": {
        **dict.fromkeys(("kubeconfig", "acceptContentTypes", "contentType"), str),
        "qps": float,
        "burst": int,
    },
    "profiles": [_PROFILE],
    "extenders": [_EXTENDER],
}


def check_schema(root: Place) -> None:
    check_size(root)
    limits.PROFILES.check(len(root["profiles"].items()), root.found.layer.file)
    is_beta = root["apiVersion"].text in _BETAS
    check_shape(root, _CONFIG | dict.fromkeys(_BETA_KEYS if is_beta else (), str), whole_floats=True)
    for place in repeated_keys(root):
        place.fatal(f"`{place.path[-1]}` is written twice, which {root.reading.who} refuses.", place.keep_last())
    if is_beta:
        _offer_as_v1(root)
    for key, wanted in (("kind", KIND), *([] if is_beta else [("apiVersion", API_VERSION)])):
        if root[key].text != wanted:
            root[key].fatal(f"`{key}` must be {wanted}.", Mend(f"Write `{key}: {wanted}`.", root[key].put(wanted)))
    _check_process(root)


def whole(place: Place, default: int, low: int = -(2**31), high: int = 2**31 - 1) -> int:
    """A whole number whose type has been checked already. One outside its bounds is fatal."""
    if not (place.holds(int) or (place.holds(float) and place.value.is_integer())):
        return default
    if low <= place.value <= high:
        return int(place.value)
    bound, word = (low, "least") if place.value < low else (high, "most")
    cause = f"`{place.label:.200}` is {place.shown}, but must be at {word} {bound}."
    place.fatal(cause, Mend(f"Write {bound}.", place.put(bound)))
    return default


def _offer_as_v1(root: Place) -> None:
    versions = [root["apiVersion"]]
    versions += [
        item["args"]["apiVersion"] for each in root["profiles"].items() for item in each["pluginConfig"].items()
    ]
    change = together(
        *(each.put(API_VERSION) for each in versions if each.written), *(root[key].drop() for key in _BETA_KEYS)
    )
    cause = f"{root.reading.who} no longer reads {root['apiVersion'].text}, and would not start. It is read here as v1"
    if root["apiVersion"].text.endswith("2"):
        cause += ", whose default weights for TaintToleration, NodeAffinity and InterPodAffinity are higher"
    root["apiVersion"].fatal(f"{cause}.", Mend("Convert it to v1.", change), runs_anyway=True)
    root.reading.assumed.append(f"{root['apiVersion'].text}, which is read as v1")


def _check_process(root: Place) -> None:
    """Settings that decide no placement, but can stop the start."""
    whole(root["parallelism"], 16, 1)
    whole(root["clientConnection"]["burst"], 100, 0)
    first = whole(root["podInitialBackoffSeconds"], 1, 1)
    if whole(root["podMaxBackoffSeconds"], 10) < first:
        most, cause = (
            root["podMaxBackoffSeconds"],
            "`podMaxBackoffSeconds` must be at least `podInitialBackoffSeconds`.",
        )
        most.fatal(cause, Mend(f"Write {first}.", most.put(first)))
    for extender in root["extenders"].items():
        _seconds(extender["httpTimeout"], 0)
    election = root["leaderElection"]
    lease, renewal, retry = (_seconds(election[key], default) for key, default in _LEASE_SECONDS.items())
    if election["leaderElect"].value is not False:
        if not lease > renewal > 0 or retry <= 0:
            election.fatal("`leaseDuration` must be longer than `renewDeadline`, and all three times above 0.")
        if (lock := election["resourceLock"]).text not in ("", "leases"):
            lock.fatal("`resourceLock` must be leases.", Mend("Write leases.", lock.put("leases")))


def _seconds(place: Place, default: float) -> float:
    try:
        return (place.holds(str) and parse_duration(place.text)) or default
    except InputError as error:
        place.fatal(f"`{place.label}`: {error.cause}.")
        return default
