apiVersion: v1
kind: Node
metadata:
  name: general
  labels: {kubernetes.io/hostname: general, pool: general}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: spark
  labels: {kubernetes.io/hostname: spark, pool: spark}
spec:
  taints: [{key: dedicated, value: spark, effect: NoSchedule}]
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
