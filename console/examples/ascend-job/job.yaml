apiVersion: mindxdl.gitee.com/v1
kind: AscendJob
metadata:
  name: pretrain
  namespace: training
  labels:
    framework: pytorch
    fault-scheduling: grace
    pod-rescheduling: "on"
spec:
  schedulerName: volcano
  runPolicy:
    schedulingPolicy: {minAvailable: 2, queue: default}
  replicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template:
        metadata:
          labels: {app: pretrain}
        spec:
          terminationGracePeriodSeconds: 10
          nodeSelector:
            accelerator-type: module-910b-8
            masterselector: dls-master-node
          containers:
          - name: ascend
            image: pretrain:1.0
            resources:
              requests: {cpu: "96", memory: 768Gi, huawei.com/Ascend910: "8"}
              limits: {huawei.com/Ascend910: "8"}
    Worker:
      replicas: 1
      restartPolicy: Never
      template:
        metadata:
          labels: {app: pretrain}
        spec:
          terminationGracePeriodSeconds: 10
          nodeSelector:
            accelerator-type: module-910b-8
            host-arch: huawei-arm
          containers:
          - name: ascend
            image: pretrain:1.0
            resources:
              requests: {cpu: "96", memory: 768Gi, huawei.com/Ascend910: "8"}
              limits: {huawei.com/Ascend910: "8"}
