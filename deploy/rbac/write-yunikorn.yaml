# Rollouts to YuniKorn.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weighbridge-write-yunikorn
  namespace: yunikorn
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [yunikorn-configs, yunikorn-defaults]
    verbs: [patch]
  # The scheduler's REST API gives the checksum of the config that it has loaded.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["yunikorn-service:9080"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weighbridge-write-yunikorn
  namespace: yunikorn
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weighbridge-write-yunikorn}
subjects:
  - {kind: ServiceAccount, name: weighbridge, namespace: weighbridge}
