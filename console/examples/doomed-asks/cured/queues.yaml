partitions:
  - name: default
    placementrules:
      - name: provided
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: services
          - name: spark
            properties:
              application.unschedasks.backoff: "1"
