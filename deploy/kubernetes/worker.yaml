apiVersion: apps/v1
kind: Deployment
metadata:
  name: weighbridge-worker
  namespace: weighbridge
spec:
  replicas: 2
  # A new release migrates the database as it starts, so the old one stops first.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: weighbridge, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weighbridge, app.kubernetes.io/component: worker}
    spec:
      serviceAccountName: weighbridge
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: worker
          image: weighbridge
          args: [serve, --role, worker]
          envFrom:
            - configMapRef: {name: weighbridge}
            - secretRef: {name: weighbridge}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 6Gi}
