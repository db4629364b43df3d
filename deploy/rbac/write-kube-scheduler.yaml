# Rollouts to a kube-scheduler whose config is in a ConfigMap. Change the namespace and the name to yours.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weighbridge-write-kube-scheduler
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-scheduler-config]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weighbridge-write-kube-scheduler
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weighbridge-write-kube-scheduler}
subjects:
  - {kind: ServiceAccount, name: weighbridge, namespace: weighbridge}
