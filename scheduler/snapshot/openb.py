"""The openb trace: a CSV of nodes and a CSV of pods, read as a Volcano cluster whose GPUs are shared by deviceshare."""

import csv
import io
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, partial
from itertools import islice

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.objects.metadata import synthetic_uid
from scheduler.formats.objects.selectors import REQUIRED
from scheduler.formats.objects.templates import replace_template
from scheduler.formats.validation import errors_at
from scheduler.model.cluster import Cluster, Manifest, PodGroup
from scheduler.model.nodes import HOSTNAME
from scheduler.model.pods import GROUP_ANNOTATION, Pod, group_key
from scheduler.model.quantities import VGPU_CORES, count_devices
from scheduler.snapshot.draft import ClusterDraft

NAMESPACE = "openb"
MODEL = "alibabacloud.com/gpu-card-model"

_NUMBER, _MEMORY = "volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"
# A card's memory is counted in thousandths of the card, and it has a slot for each hundredth.
_CARD_MEMORY, _CARD_SLOTS, _CARD_CORES = 1000, 100, 100
_MOST_CARDS = 64
_NODE_PODS = 1001
# Explicit zeros, so that scorers which default an absent request count nothing for these containers.
_NOTHING = {"cpu": "0", "memory": "0"}
_START = datetime(2023, 1, 1, tzinfo=UTC).timestamp()

_HEADER = re.compile(r"""^[\w "',;\t|]*?\bcpu[_ ]milli\b[ "']*([,;\t|])[\w "',;\t|]*$""", re.MULTILINE | re.IGNORECASE)

_SUMS = re.compile(r"(?:grand |sub)?totals?:?|sum:?", re.IGNORECASE)

Row = dict[str, str]


def is_openb_trace(data: bytes | bytearray) -> bool:
    return _HEADER.search(data[:4096].decode(errors="replace").replace("\r", "\n")) is not None


def read_openb_trace(text: str) -> Iterator[Manifest]:
    """The objects in a CSV of nodes or of pods. Pods are all pending, in order of creation time and then name."""
    text = io.StringIO(text, newline=None).read()
    header = _HEADER.search(text[:4096])
    assert header
    above = text.count("\n", 0, header.start())
    reader = csv.reader(io.StringIO(text[header.start() :], newline=""), delimiter=header[1], skipinitialspace=True)
    try:
        columns = [column.strip().lower().replace(" ", "_") for column in next(reader)]
        filled = ((above + reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))
        rows = list(islice(filled, limits.REPLICAS.most + 1))
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}", place=f"line {above + reader.line_num}") from error
    limits.REPLICAS.check(len(rows))
    key = "sn" if "sn" in columns else "name"
    for column in (key, "cpu_milli", "memory_mib", *(("gpu",) if key == "sn" else ("num_gpu", "gpu_milli"))):
        if columns.count(column) != 1:
            raise InputError(f"an openb trace needs one column {column}", place=f"line {above + 1}")
    if not rows:
        raise InputError("it has a header and no rows")
    objects = []
    for line, cells in rows:
        with errors_at(f"line {line}"):
            if len(cells) < len(columns) or any(cells[len(columns) :]):
                raise InputError(f"it has {len(cells)} cells, and the header {len(columns)}")
            row = dict(zip(columns, map(str.strip, cells), strict=False))
            if not row[key]:
                raise InputError("it is empty", place=key)
            if _SUMS.fullmatch(row[key]):
                raise InputError(f"{row[key]!r} looks like a row of sums; remove it", place=key)
            objects.append(_node(row) if key == "sn" else _pod(row))
    if key == "sn":
        yield from objects
        return
    for pod in sorted(objects, key=lambda pod: (pod["metadata"]["creationTimestamp"], pod["metadata"]["name"])):
        # With no minResources a group is always admitted, so that only the nodes refuse pods.
        meta = {field: pod["metadata"][field] for field in ("name", "namespace", "creationTimestamp")}
        spec = {"minMember": 1}
        yield {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "metadata": meta, "spec": spec}
        yield pod


def check_ratio(ratio: float) -> None:
    if not 0 < ratio <= 100:
        raise InputError("the ratio must be above 0 and at most 100, such as 1.3", place="inflate")


def inflate(cluster: Cluster, ratio: float, seed: int, scheduler_name: str) -> Cluster:
    """Replace the pending pods with draws from them, until all pods ask for `ratio` times the cluster's GPUs.

    As in the trace's published experiment, every pod comes once, in a random order, before any comes again.
    """
    check_ratio(ratio)
    pool = [pod for pod in cluster.pods if not pod.node and not pod.finished]
    devices = {template: count_devices(template.requests) for template in {pod.template for pod in cluster.pods}}
    goal = ratio * sum(count_devices(node.allocatable) for node in cluster.nodes)
    if not goal or not any(devices[pod.template] for pod in pool):
        raise InputError("it needs nodes with GPUs, and pending pods that ask for them", place="inflate")

    draft = ClusterDraft(cluster)
    for pod in pool:
        del draft.pods[pod.key]
    for key in {group_key(pod) for pod in pool} - draft.pods_by_group().keys():
        draft.groups.pop(key, None)
    queues = {group.key: group.queue for group in cluster.groups}
    renamed = cache(partial(replace_template, scheduler=scheduler_name))
    requested = sum(devices[pod.template] for pod in draft.pods.values() if not pod.finished)
    rng, number = random.Random(seed), 0
    rng.shuffle(pool)
    while requested < goal:
        draft.count_new_pods(1)
        drawn = pool[number] if number < len(pool) else rng.choice(pool)
        requested += devices[drawn.template]
        number += 1
        # Schedulers order by creation time or by name, so both follow the order of the draws.
        name = f"{number:06}-{drawn.name}"
        key, created = f"{drawn.template.namespace}/{name}", cluster.now + number
        uid, annotations = synthetic_uid("Pod", key), {**drawn.annotations, GROUP_ANNOTATION: name}
        template = renamed(drawn.template)
        draft.pods[key] = Pod(key=key, name=name, template=template, uid=uid, created=created, annotations=annotations)
        queue = queues.get(group_key(drawn), "default")
        draft.groups[key] = PodGroup(key=key, uid=uid, created=created, queue=queue, min_member=1)
    draft.now += number
    return draft.freeze()


def _node(row: Row) -> Manifest:
    name, model, cards = row["sn"], row.get("model", ""), _number(row, "gpu", _MOST_CARDS)
    size = _size(row) | {"pods": str(_NODE_PODS)}
    meta = {"name": name, "labels": {HOSTNAME: name} | ({MODEL: model} if model else {})}
    if cards:
        per_card = {_NUMBER: _CARD_SLOTS, _MEMORY: _CARD_MEMORY, VGPU_CORES: _CARD_CORES}
        size |= {resource: str(cards * amount) for resource, amount in per_card.items()}
        kind = re.sub(r"[,:]", "", model)
        register = "".join(f"GPU-{i},{_CARD_SLOTS},{_CARD_MEMORY},NVIDIA-{kind},true,hami-core:" for i in range(cards))
        meta["annotations"] = {"volcano.sh/node-vgpu-register": register}
    return {"apiVersion": "v1", "kind": "Node", "metadata": meta, "status": {"allocatable": size, "capacity": size}}


def _pod(row: Row) -> Manifest:
    cards, share = _number(row, "num_gpu", _MOST_CARDS), _number(row, "gpu_milli", _CARD_MEMORY)
    if cards and not share:
        raise InputError("a pod with GPUs needs a share above 0", place="gpu_milli")
    # One container per card: vgpu-memory and vgpu-cores are per card, but a node's totals add up containers.
    card = {_NUMBER: "1", _MEMORY: str(share), VGPU_CORES: str(-(-share * _CARD_CORES // _CARD_MEMORY))}
    containers = [{"name": "main", "resources": {"requests": _size(row)}}]
    for index in range(cards):
        containers.append({"name": f"gpu-{index}", "resources": {"requests": _NOTHING, "limits": card}})
    spec: Manifest = {"schedulerName": "volcano", "containers": containers}
    if models := sorted(set(filter(None, row.get("gpu_spec", "").split("|")))):
        terms = [{"matchExpressions": [{"key": MODEL, "operator": "In", "values": models}]}]
        spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    seconds = _number(row, "creation_time", 2**32) if row.get("creation_time") else 0
    meta = {
        "name": row["name"],
        "namespace": NAMESPACE,
        "creationTimestamp": datetime.fromtimestamp(_START + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "annotations": {GROUP_ANNOTATION: row["name"]},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec}


def _size(row: Row) -> dict[str, str]:
    return {"cpu": f"{_number(row, 'cpu_milli', 10**9)}m", "memory": f"{_number(row, 'memory_mib', 10**9)}Mi"}


def _number(row: Row, column: str, most: int) -> int:
    # One zero after the point is how data frames write whole numbers. Three would be a thousands separator.
    found = re.fullmatch(r"([0-9]{1,12})(?:\.0)?", row[column])
    if not found or int(found[1]) > most:
        raise InputError(f"{row[column]!r:.60} is not a whole number from 0 to {most}, in digits alone", place=column)
    return int(found[1])
