"""The filters and scorers written plainly: one node at a time, from the manifests, with nothing kept between decisions.

`placed` is a list of (pod, node) manifests. Amounts are whole cores and GiB.
"""

import math

from tests.support.builders import GPU, HOST

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def labels(manifest):
    return manifest["metadata"]["labels"]


def asked(pod, resource):
    return int(pod["spec"]["containers"][0]["resources"]["requests"].get(resource, "0").removesuffix("Gi"))


def room(node, resource):
    return int(node["status"]["allocatable"].get(resource, "0").removesuffix("Gi"))


def after(pod, node, placed, resource):
    return asked(pod, resource) + sum(asked(other, resource) for other, home in placed if home is node)


def picks(rule, pod):
    return rule["labelSelector"]["matchLabels"].items() <= labels(pod).items()


def together(rule, node, other):
    return labels(node)[rule["topologyKey"]] == labels(other)[rule["topologyKey"]]


def selects(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= labels(node).items()


def untolerated(pod, node, effect):
    tolerated = {toleration["key"] for toleration in pod["spec"].get("tolerations", ())}
    return sum(taint["effect"] == effect and taint["key"] not in tolerated for taint in node["spec"]["taints"])


def terms(pod, kind, strength):
    return pod["spec"].get("affinity", {}).get(kind, {}).get(strength, ())


def constraints(pod, when):
    return [
        constraint
        for constraint in pod["spec"].get("topologySpreadConstraints", ())
        if constraint["whenUnsatisfiable"] == when
    ]


def peers(rule, pod, node, placed):
    return sum(picks(rule, other) and selects(pod, home) and together(rule, node, home) for other, home in placed)


def admits(pod, node, nodes, placed):
    if any(after(pod, node, placed, name) > room(node, name) for name in ("cpu", "memory", GPU)):
        return False
    if untolerated(pod, node, "NoSchedule") or not selects(pod, node):
        return False
    for other, home in placed:
        for holder, target in ((pod, other), (other, pod)):
            if any(picks(t, target) and together(t, node, home) for t in terms(holder, "podAntiAffinity", REQUIRED)):
                return False
    for rule in constraints(pod, "DoNotSchedule"):
        fewest = min(peers(rule, pod, other, placed) for other in nodes if selects(pod, other))
        if peers(rule, pod, node, placed) + picks(rule, pod) - fewest > rule["maxSkew"]:
            return False
    return True


# Each scorer gives a score for each of the feasible nodes.


def least_allocated(pod, nodes, placed):
    def free(node, name):
        return (room(node, name) - after(pod, node, placed, name)) * 100 // room(node, name)

    return [(free(node, "cpu") + free(node, "memory")) // 2 for node in nodes]


def fills(pod, node, placed):
    return [after(pod, node, placed, name) / room(node, name) for name in ("cpu", "memory")]


def balanced(pod, nodes, placed):
    return [int((1 - abs(cpu - memory) / 2) * 100) for cpu, memory in (fills(pod, node, placed) for node in nodes)]


def binpack(pod, nodes, placed):
    return [sum(fills(pod, node, placed)) / 2 * 100 for node in nodes]


def share_of_best(raw):
    return [score * 100 // (max(raw) or 1) for score in raw]


def taints(pod, nodes, placed):
    return [100 - score for score in share_of_best([untolerated(pod, node, "PreferNoSchedule") for node in nodes])]


def node_affinity(pod, nodes, placed):
    def met(term, node):
        return all(
            labels(node)[expression["key"]] in expression["values"]
            for expression in term["preference"]["matchExpressions"]
        )

    wishes = terms(pod, "nodeAffinity", PREFERRED)
    return share_of_best([sum(term["weight"] for term in wishes if met(term, node)) for node in nodes])


def pod_affinity(pod, nodes, placed):
    raw = [
        sum(
            sign * term["weight"]
            for other, home in placed
            for holder, target in ((pod, other), (other, pod))
            for sign, kind in ((1, "podAffinity"), (-1, "podAntiAffinity"))
            for term in terms(holder, kind, PREFERRED)
            if picks(term["podAffinityTerm"], target) and together(term["podAffinityTerm"], node, home)
        )
        for node in nodes
    ]
    return [int(100 * ((score - min(raw)) / (max(raw) - min(raw) or 1))) for score in raw]


def spread(pod, nodes, placed):
    def cost(rule, node):
        domains = len({labels(node)[rule["topologyKey"]] for node in nodes})
        return peers(rule, pod, node, placed) * math.log(domains + 2) + rule["maxSkew"] - 1

    if not (rules := constraints(pod, "ScheduleAnyway")):
        return [0] * len(nodes)
    raw = [int(sum(cost(rule, node) for rule in rules) + 0.5) for node in nodes]
    return [100 * (max(raw) + min(raw) - score) // max(raw) if max(raw) else 100 for score in raw]


def totals(weights, pod, nodes, placed):
    """By the name of each feasible node."""
    feasible = [node for node in nodes if admits(pod, node, nodes, placed)]
    columns = [
        [weight * score for score in rule(pod, feasible, placed)] for rule, weight in weights.items() if feasible
    ]
    return {labels(node)[HOST]: sum(column[at] for column in columns) for at, node in enumerate(feasible)}
