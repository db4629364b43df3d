# Jobs submitted in one second, which Volcano takes by name: four small ones, then a gang that needs eight whole nodes.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: grid-sweep, namespace: research}
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 12
  tasks:
  - name: trial
    replicas: 12
    template:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
        containers:
        - name: sweep
          image: sweep:1.0
          resources:
            requests: {cpu: "12", memory: 96Gi, nvidia.com/gpu: "1"}
            limits: {nvidia.com/gpu: "1"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: embeddings, namespace: research}
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 8
  tasks:
  - name: shard
    replicas: 8
    template:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
        containers:
        - name: embed
          image: embed:1.0
          resources:
            requests: {cpu: "8", memory: 64Gi, nvidia.com/gpu: "1"}
            limits: {nvidia.com/gpu: "1"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: image-eval, namespace: research}
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 4
  tasks:
  - name: worker
    replicas: 4
    template:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
        containers:
        - name: evaluate
          image: evaluate:1.0
          resources:
            requests: {cpu: "24", memory: 192Gi, nvidia.com/gpu: "2"}
            limits: {nvidia.com/gpu: "2"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: audio-distil, namespace: research}
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 2
  tasks:
  - name: worker
    replicas: 2
    template:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
        containers:
        - name: distil
          image: distil:1.0
          resources:
            requests: {cpu: "24", memory: 192Gi, nvidia.com/gpu: "2"}
            limits: {nvidia.com/gpu: "2"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: llm-finetune, namespace: research}
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 8
  tasks:
  - name: worker
    replicas: 8
    template:
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
        containers:
        - name: finetune
          image: finetune:1.0
          resources:
            requests: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8"}
            limits: {nvidia.com/gpu: "8"}
