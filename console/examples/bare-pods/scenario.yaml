add:
- apiVersion: v1
  kind: Pod
  metadata: {name: solver-0, namespace: analysis, labels: {app: solver}}
  spec: &solver
    nodeSelector: {role: compute}
    containers: [{name: solver, image: "solver:2.4"}]
- {apiVersion: v1, kind: Pod, metadata: {name: solver-1, namespace: analysis, labels: {app: solver}}, spec: *solver}
- {apiVersion: v1, kind: Pod, metadata: {name: solver-2, namespace: analysis, labels: {app: solver}}, spec: *solver}
- {apiVersion: v1, kind: Pod, metadata: {name: solver-3, namespace: analysis, labels: {app: solver}}, spec: *solver}
- {apiVersion: v1, kind: Pod, metadata: {name: solver-4, namespace: analysis, labels: {app: solver}}, spec: *solver}
- {apiVersion: v1, kind: Pod, metadata: {name: solver-5, namespace: analysis, labels: {app: solver}}, spec: *solver}
