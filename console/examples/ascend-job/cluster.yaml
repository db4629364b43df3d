apiVersion: v1
kind: Node
metadata:
  name: npu-1
  labels:
    kubernetes.io/hostname: npu-1
    host-arch: huawei-arm
    accelerator-type: module-910b-8
    masterselector: dls-master-node
status:
  capacity: {cpu: "192", memory: 1536Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "192", memory: 1536Gi, pods: "110", huawei.com/Ascend910: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: npu-2
  labels:
    kubernetes.io/hostname: npu-2
    host-arch: huawei-arm
    accelerator-type: module-910b-8
    workerselector: dls-worker-node
status:
  capacity: {cpu: "192", memory: 1536Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "192", memory: 1536Gi, pods: "110", huawei.com/Ascend910: "8"}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: default}
spec: {weight: 1}
