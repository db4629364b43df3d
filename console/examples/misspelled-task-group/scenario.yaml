until: 30m
events:
  - at: 0s
    submit:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: sleep, namespace: lab}
        spec:
          parallelism: 5
          completions: 5
          template:
            metadata:
              labels: {applicationId: sleep, queue: root.sandbox}
              annotations:
                yunikorn.apache.org/task-group-name: sleep-groupxxx
                yunikorn.apache.org/task-groups: >-
                  [{"name": "sleep-group", "minMember": 5, "minResource": {"cpu": "100m", "memory": "2000M"}}]
            spec:
              schedulerName: yunikorn
              restartPolicy: Never
              containers:
                - name: sleep
                  image: alpine:3.20
                  resources:
                    requests: {cpu: 100m, memory: 2000M}
  - {at: 2m, restart: scheduler}
