# Rollouts to Volcano. On CCE, change the namespace to kube-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weighbridge-write-volcano
  namespace: volcano-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-scheduler-configmap]
    verbs: [patch]
  # The scheduler's log is the only sign that it has loaded a config.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weighbridge-write-volcano
  namespace: volcano-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weighbridge-write-volcano}
subjects:
  - {kind: ServiceAccount, name: weighbridge, namespace: weighbridge}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weighbridge-write-queues
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    # Only a change that adds a Queue needs create, and only its rollback needs delete.
    verbs: [patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weighbridge-write-queues
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weighbridge-write-queues}
subjects:
  - {kind: ServiceAccount, name: weighbridge, namespace: weighbridge}
