add_nodes:
  - {like: general, count: 19}
  - {like: spark, count: 1}
until: 5m
events:
  # The two Spark nodes have room for 8 of the 48 executors.
  - at: 0s
    submit:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: etl-exec, namespace: data}
        spec:
          parallelism: 48
          template:
            metadata:
              labels: {spark-app-selector: etl, spark-role: executor, queue: root.spark}
            spec:
              restartPolicy: Never
              nodeSelector: {pool: spark}
              tolerations: [{key: dedicated, value: spark, effect: NoSchedule}]
              containers:
                - name: executor
                  image: spark:3.5.1
                  resources:
                    requests: {cpu: "4", memory: 12Gi}
  # This pod of the same application would fit on any general node, but its ask comes after the executors'.
  - at: 20s
    submit:
      - apiVersion: v1
        kind: Pod
        metadata:
          name: etl-exec-small
          namespace: data
          labels: {spark-app-selector: etl, spark-role: executor, queue: root.spark}
        spec:
          restartPolicy: Never
          containers:
            - name: executor
              image: spark:3.5.1
              resources:
                requests: {cpu: "1", memory: 2Gi}
  - at: 40s
    submit:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: api, namespace: shop}
        spec:
          replicas: 60
          selector:
            matchLabels: {app: api}
          template:
            metadata:
              labels: {app: api, applicationId: api, queue: root.services}
            spec:
              containers:
                - name: api
                  image: shop/api:2.4
                  resources:
                    requests: {cpu: "1", memory: 1Gi}
