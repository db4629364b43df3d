# What runs already: a training job on six whole nodes, and a model server.
apiVersion: v1
kind: List
items:
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: PodGroup
  metadata: {name: llm-pretrain, namespace: training, creationTimestamp: "2026-03-01T18:00:00Z"}
  spec: {queue: training, minMember: 6}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-pretrain-0
    namespace: training
    creationTimestamp: "2026-03-01T18:00:00Z"
    annotations: {scheduling.k8s.io/group-name: llm-pretrain}
    ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: llm-pretrain, controller: true}]
  spec:
    nodeName: gpu-01
    schedulerName: volcano
    tolerations: &gpu-nodes
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    containers: &llm-pretrain
    - name: pretrain
      image: pretrain:1.0
      resources:
        requests: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
        limits: {nvidia.com/gpu: "8"}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-pretrain-1
    namespace: training
    creationTimestamp: "2026-03-01T18:00:00Z"
    annotations: {scheduling.k8s.io/group-name: llm-pretrain}
    ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: llm-pretrain, controller: true}]
  spec:
    nodeName: gpu-02
    schedulerName: volcano
    tolerations: *gpu-nodes
    containers: *llm-pretrain
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-pretrain-2
    namespace: training
    creationTimestamp: "2026-03-01T18:00:00Z"
    annotations: {scheduling.k8s.io/group-name: llm-pretrain}
    ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: llm-pretrain, controller: true}]
  spec:
    nodeName: gpu-03
    schedulerName: volcano
    tolerations: *gpu-nodes
    containers: *llm-pretrain
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-pretrain-3
    namespace: training
    creationTimestamp: "2026-03-01T18:00:00Z"
    annotations: {scheduling.k8s.io/group-name: llm-pretrain}
    ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: llm-pretrain, controller: true}]
  spec:
    nodeName: gpu-04
    schedulerName: volcano
    tolerations: *gpu-nodes
    containers: *llm-pretrain
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-pretrain-4
    namespace: training
    creationTimestamp: "2026-03-01T18:00:00Z"
    annotations: {scheduling.k8s.io/group-name: llm-pretrain}
    ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: llm-pretrain, controller: true}]
  spec:
    nodeName: gpu-05
    schedulerName: volcano
    tolerations: *gpu-nodes
    containers: *llm-pretrain
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-pretrain-5
    namespace: training
    creationTimestamp: "2026-03-01T18:00:00Z"
    annotations: {scheduling.k8s.io/group-name: llm-pretrain}
    ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: llm-pretrain, controller: true}]
  spec:
    nodeName: gpu-06
    schedulerName: volcano
    tolerations: *gpu-nodes
    containers: *llm-pretrain
  status: {phase: Running}
- apiVersion: scheduling.volcano.sh/v1beta1
  kind: PodGroup
  metadata: {name: chat-api, namespace: serving, creationTimestamp: "2026-03-01T18:00:00Z"}
  spec: {queue: serving, minMember: 1, priorityClassName: production}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-api-0
    namespace: serving
    creationTimestamp: "2026-03-01T18:00:00Z"
    labels: {app: chat-api}
    annotations: {scheduling.k8s.io/group-name: chat-api}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat-api, controller: true}]
  spec:
    nodeName: gpu-12
    schedulerName: volcano
    priorityClassName: production
    priority: 1000
    tolerations: *gpu-nodes
    containers: &chat-api
    - name: chat-api
      image: chat-api:1.0
      resources:
        requests: {cpu: "16", memory: 128Gi, nvidia.com/gpu: "2"}
        limits: {nvidia.com/gpu: "2"}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-api-1
    namespace: serving
    creationTimestamp: "2026-03-01T18:00:00Z"
    labels: {app: chat-api}
    annotations: {scheduling.k8s.io/group-name: chat-api}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat-api, controller: true}]
  spec:
    nodeName: gpu-12
    schedulerName: volcano
    priorityClassName: production
    priority: 1000
    tolerations: *gpu-nodes
    containers: *chat-api
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-api-2
    namespace: serving
    creationTimestamp: "2026-03-01T18:00:00Z"
    labels: {app: chat-api}
    annotations: {scheduling.k8s.io/group-name: chat-api}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat-api, controller: true}]
  spec:
    nodeName: gpu-12
    schedulerName: volcano
    priorityClassName: production
    priority: 1000
    tolerations: *gpu-nodes
    containers: *chat-api
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-api-3
    namespace: serving
    creationTimestamp: "2026-03-01T18:00:00Z"
    labels: {app: chat-api}
    annotations: {scheduling.k8s.io/group-name: chat-api}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat-api, controller: true}]
  spec:
    nodeName: gpu-24
    schedulerName: volcano
    priorityClassName: production
    priority: 1000
    tolerations: *gpu-nodes
    containers: *chat-api
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-api-4
    namespace: serving
    creationTimestamp: "2026-03-01T18:00:00Z"
    labels: {app: chat-api}
    annotations: {scheduling.k8s.io/group-name: chat-api}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat-api, controller: true}]
  spec:
    nodeName: gpu-24
    schedulerName: volcano
    priorityClassName: production
    priority: 1000
    tolerations: *gpu-nodes
    containers: *chat-api
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: chat-api-5
    namespace: serving
    creationTimestamp: "2026-03-01T18:00:00Z"
    labels: {app: chat-api}
    annotations: {scheduling.k8s.io/group-name: chat-api}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: chat-api, controller: true}]
  spec:
    nodeName: gpu-24
    schedulerName: volcano
    priorityClassName: production
    priority: 1000
    tolerations: *gpu-nodes
    containers: *chat-api
  status: {phase: Running}
- apiVersion: v1
  kind: Service
  metadata: {name: chat-api, namespace: serving}
  spec:
    selector: {app: chat-api}
    ports: [{port: 443}]
