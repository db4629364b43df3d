add:
- apiVersion: batch.volcano.sh/v1alpha1
  kind: Job
  metadata: {name: dropout-sweep, namespace: research}
  spec:
    schedulerName: volcano
    queue: research
    minAvailable: 8
    tasks:
    - name: trial
      replicas: 8
      template:
        spec:
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
          - name: sweep
            image: sweep:1.0
            resources:
              requests: {cpu: "12", memory: 96Gi, nvidia.com/gpu: "1"}
              limits: {nvidia.com/gpu: "1"}
