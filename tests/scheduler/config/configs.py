"""Short ways to write a config, and to ask about one."""

import difflib
import textwrap

import yaml
from msgspec import structs

import scheduler
from tests.support.builders import GPU, cluster, node, queue

KUBE_HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
GPUS = cluster(node("a", gpu=8), node("b", gpu=8, labels={"pool": "x"}), queue("default"), queue("lab", 3))


def setup_of(*texts, **fields):
    documents = (scheduler.Document(f"config-{number}.yaml", text) for number, text in enumerate(texts))
    return scheduler.Setup(documents=tuple(documents), **fields)


def volcano(*plugins, actions="enqueue, allocate, backfill", first="priority, gang", more="", **fields):
    """Each plugin is a name, or the rest of a flow mapping: `binpack, arguments: {...}`."""
    tiers = (first.split(", "), ["predicates", *plugins])
    lines = [line for tier in tiers for line in ("- plugins:", *(f"  - {{name: {plugin}}}" for plugin in tier))]
    return setup_of("\n".join([f"actions: {actions}", "tiers:", *lines, more]), **fields)


def kube(profile="", more="", version="1.34.3", **fields):
    body = textwrap.indent(textwrap.dedent(profile).strip(), "  ")
    text = f"{KUBE_HEAD}profiles:\n- schedulerName: default-scheduler\n{body}\n{more}"
    return setup_of(text, version=version, **fields)


def args(plugin, written, **fields):
    return kube(f"pluginConfig:\n- name: {plugin}\n  args: {{{written}}}", **fields)


def fit(strategy, **fields):
    return args("NodeResourcesFit", f"scoringStrategy: {{{strategy}}}", **fields)


def points(written, **fields):
    return kube(f"plugins: {{{written}}}", **fields)


def with_queue(setup, spec, name="lab"):
    text = f"apiVersion: scheduling.volcano.sh/v1beta1\nkind: Queue\nmetadata:\n  name: {name}\nspec: {{{spec}}}\n"
    return structs.replace(setup, documents=(*setup.documents, scheduler.Document("queues.yaml", text)))


def text_of(setup):
    return setup.documents[0].text


def parsed(setup):
    return yaml.safe_load(text_of(setup))


def values(setup, on=None):
    return {control.id: control.value for control in scheduler.controls(setup, on)}


def codes(setup, on=None):
    return [finding.code for finding in scheduler.lint_config(setup, on)]


def faults(setup, on=None):
    return [finding.message for finding in scheduler.lint_config(setup, on) if finding.severity != "note"]


def unmodelled(setup, on=None):
    return " ".join(entry.feature for entry in scheduler.resolve(setup, on).unmodelled)


def cured(setup, finding):
    texts = {document.name: document.text for document in setup.documents} | finding.cure.documents
    return structs.replace(setup, documents=tuple(scheduler.Document(*item) for item in texts.items()))


def changed_lines(before, after):
    lines = difflib.ndiff(text_of(before).splitlines(), text_of(after).splitlines())
    return [line[0] + line[2:].strip() for line in lines if line[0] in "+-"]


def plugins_of(setup, on=None):
    return {plugin.name: plugin for tier in scheduler.resolve(setup, on).tiers for plugin in tier}


def profile_of(setup):
    return scheduler.resolve(setup).profiles["default-scheduler"]


METRICS = "metrics: {type: prometheus_adaptor}\n"
FULL_VOLCANO = """\
# Ours
actions: "enqueue, allocate, preempt, reclaim, backfill, shuffle"
tiers:
- plugins:
  - name: sla
    arguments:
      sla-waiting-time: 1h
- plugins:
  - name: priority
  - name: gang  # all or nothing
    enablePreemptable: false
  - name: conformance
  - {name: pdb, enabledVictim: false}
  - name: capacity
    enableHierarchy: true
- plugins:
  - name: overcommit
    arguments: {overcommit-factor: 1.5}
  - name: drf
    enablePreemptable: false
  - name: predicates
  - name: nodeorder
    arguments:
      leastrequested.weight: 0
  - name: binpack
    arguments:
      binpack.weight: 7
      binpack.resources: nvidia.com/gpu
      binpack.resources.nvidia.com/gpu: 4
  - name: usage
    arguments:
      thresholds:
        cpu: 70
  - name: numa-aware
  - name: deviceshare
    arguments:
      deviceshare.VGPUEnable: true
  - name: resource-strategy-fit
    arguments:
      resources:
        cpu: {type: MostAllocated, weight: 2}
      sra: {enable: true, resources: nvidia.com/gpu, weight: 3}
  - name: nodegroup
  - name: network-topology-aware
  - name: rescheduling
    arguments:
      metricsPeriod: 10m
      strategies:
      - name: lowNodeUtilization
        params:
          thresholds: {cpu: 20, memory: 20}
configurations:
- name: allocate
  arguments:
    predicateErrorCacheEnable: false
metrics:
  type: prometheus_adaptor
"""
FULL_KUBE = f"""\
{KUBE_HEAD}percentageOfNodesToScore: 40
profiles:
- schedulerName: default-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: NodeAffinity
        weight: 4  # ours
    score:
      disabled:
      - name: ImageLocality
  pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions: [{{key: pool, operator: In, values: [x]}}]
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints:
      - {{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}}
- schedulerName: packer
  plugins:
    score:
      disabled: [{{name: "*"}}]
      enabled: [{{name: NodeResourcesFit, weight: 5}}]
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: RequestedToCapacityRatio
        resources:
        - {{name: cpu, weight: 1}}
        - {{name: {GPU}, weight: 5}}
        requestedToCapacityRatio:
          shape:
          - {{utilization: 0, score: 1}}
          - {{utilization: 100, score: 10}}
"""
