apiVersion: v1
kind: Node
metadata:
  name: compute-1
  labels: {kubernetes.io/hostname: compute-1, role: compute}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute-2
  labels: {kubernetes.io/hostname: compute-2, role: compute}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: compute-3
  labels: {kubernetes.io/hostname: compute-3, role: compute}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: gateway
  labels: {kubernetes.io/hostname: gateway, role: edge}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata: {name: exporter, namespace: tools}
spec:
  nodeName: compute-2
  containers:
  - name: main
    image: exporter:1.0
    resources:
      requests: {cpu: 200m, memory: 400Mi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: database, namespace: tools, labels: {app: database}}
spec:
  nodeName: compute-3
  containers:
  - name: main
    image: database:1.0
    resources:
      requests: {cpu: "2", memory: 4Gi}
status: {phase: Running}
---
apiVersion: v1
kind: Service
metadata: {name: database, namespace: tools}
spec:
  selector: {app: database}
  ports: [{port: 5432}]
