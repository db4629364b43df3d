apiVersion: apps/v1
kind: Deployment
metadata:
  name: weighbridge-web
  namespace: weighbridge
spec:
  replicas: 2
  # A new release migrates the database as it starts, so the old one stops first.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: weighbridge, app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weighbridge, app.kubernetes.io/component: web}
    spec:
      serviceAccountName: weighbridge
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: web
          image: weighbridge
          args: [serve, --role, web, --host, 0.0.0.0]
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
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 10
          # Not /healthz, which fails while Redis or the workers are away, though pages still work.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  name: weighbridge
  namespace: weighbridge
spec:
  selector: {app.kubernetes.io/name: weighbridge, app.kubernetes.io/component: web}
  ports:
    - {name: http, port: 80, targetPort: http}
