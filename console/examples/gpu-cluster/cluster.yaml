# An invented cluster: its nodes, queues and scheduler.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-01
    labels: {kubernetes.io/hostname: gpu-01, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: &gpu-spec
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
  status: &gpu-status
    capacity: {cpu: "128", memory: 1024Gi, nvidia.com/gpu: "8", pods: "110"}
    allocatable: {cpu: "126", memory: 1000Gi, nvidia.com/gpu: "8", pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-02
    labels: {kubernetes.io/hostname: gpu-02, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-03
    labels: {kubernetes.io/hostname: gpu-03, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-04
    labels: {kubernetes.io/hostname: gpu-04, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-05
    labels: {kubernetes.io/hostname: gpu-05, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-06
    labels: {kubernetes.io/hostname: gpu-06, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-07
    labels: {kubernetes.io/hostname: gpu-07, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-08
    labels: {kubernetes.io/hostname: gpu-08, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-09
    labels: {kubernetes.io/hostname: gpu-09, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-10
    labels: {kubernetes.io/hostname: gpu-10, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-11
    labels: {kubernetes.io/hostname: gpu-11, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-12
    labels: {kubernetes.io/hostname: gpu-12, topology.kubernetes.io/zone: zone-a, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-13
    labels: {kubernetes.io/hostname: gpu-13, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-14
    labels: {kubernetes.io/hostname: gpu-14, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-15
    labels: {kubernetes.io/hostname: gpu-15, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-16
    labels: {kubernetes.io/hostname: gpu-16, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-17
    labels: {kubernetes.io/hostname: gpu-17, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-18
    labels: {kubernetes.io/hostname: gpu-18, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-19
    labels: {kubernetes.io/hostname: gpu-19, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-20
    labels: {kubernetes.io/hostname: gpu-20, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-21
    labels: {kubernetes.io/hostname: gpu-21, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-22
    labels: {kubernetes.io/hostname: gpu-22, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-23
    labels: {kubernetes.io/hostname: gpu-23, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-24
    labels: {kubernetes.io/hostname: gpu-24, topology.kubernetes.io/zone: zone-b, pool: gpu}
  spec: *gpu-spec
  status: *gpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-01
    labels: {kubernetes.io/hostname: cpu-01, topology.kubernetes.io/zone: zone-a, pool: cpu}
  status: &cpu-status
    capacity: {cpu: "32", memory: 128Gi, pods: "110"}
    allocatable: {cpu: "31", memory: 120Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-02
    labels: {kubernetes.io/hostname: cpu-02, topology.kubernetes.io/zone: zone-a, pool: cpu}
  status: *cpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-03
    labels: {kubernetes.io/hostname: cpu-03, topology.kubernetes.io/zone: zone-b, pool: cpu}
  status: *cpu-status
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-04
    labels: {kubernetes.io/hostname: cpu-04, topology.kubernetes.io/zone: zone-b, pool: cpu}
  status: *cpu-status
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: default}
  spec: {weight: 1}
  status: {state: Open, allocated: {cpu: "0", memory: "0"}}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: training}
  spec: {weight: 4}
  status: {state: Open, allocated: {cpu: "576", memory: 4608Gi, nvidia.com/gpu: "48", pods: "6"}}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: research}
  spec: {weight: 4, capability: {nvidia.com/gpu: "128"}}
  status: {state: Open, allocated: {cpu: "0", memory: "0"}}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: Queue
  metadata: {name: serving}
  spec: {weight: 2, reclaimable: false}
  status: {state: Open, allocated: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "12", pods: "6"}}
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata: {name: production}
  value: 1000
- apiVersion: v1
  kind: Pod
  metadata: {name: volcano-scheduler-0, namespace: volcano-system, labels: {app: volcano-scheduler}}
  spec:
    nodeName: cpu-01
    containers:
    - name: volcano-scheduler
      image: volcanosh/vc-scheduler:v1.15.1
      args: [--scheduler-conf=/volcano.scheduler/volcano-scheduler.conf]
      resources: {requests: {cpu: "2", memory: 4Gi}}
      volumeMounts: [{name: scheduler-config, mountPath: /volcano.scheduler}]
    volumes: [{name: scheduler-config, configMap: {name: volcano-scheduler-configmap}}]
  status: {phase: Running}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: volcano-scheduler-configmap
    namespace: volcano-system
  data:
    volcano-scheduler.conf: |
      actions: "enqueue, allocate, backfill"
      tiers:
      - plugins:
        - name: priority
        - name: gang
          enablePreemptable: false
        - name: conformance
      - plugins:
        - name: overcommit
        - name: drf
          enablePreemptable: false
        - name: predicates
        - name: proportion
        - name: nodeorder
        - name: binpack
