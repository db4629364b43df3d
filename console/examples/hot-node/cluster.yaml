apiVersion: v1
kind: Node
metadata:
  name: web-1
  labels: {kubernetes.io/hostname: web-1}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: metrics.k8s.io/v1beta1
kind: NodeMetrics
metadata: {name: web-1}
usage: {cpu: "4", memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: web-2
  labels: {kubernetes.io/hostname: web-2}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: metrics.k8s.io/v1beta1
kind: NodeMetrics
metadata: {name: web-2}
usage: {cpu: "800m", memory: 4Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: web-3
  labels: {kubernetes.io/hostname: web-3}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: metrics.k8s.io/v1beta1
kind: NodeMetrics
metadata: {name: web-3}
usage: {cpu: "3500m", memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: web-4
  labels: {kubernetes.io/hostname: web-4}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: metrics.k8s.io/v1beta1
kind: NodeMetrics
metadata: {name: web-4}
usage: {cpu: "4200m", memory: 15Gi}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: default}
spec: {weight: 1}
