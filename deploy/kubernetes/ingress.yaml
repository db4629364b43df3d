apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: weighbridge
  namespace: weighbridge
  annotations:
    # For ingress-nginx: take large dumps, and never write one to the proxy's disk.
    nginx.ingress.kubernetes.io/proxy-body-size: 2049m
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
spec:
  tls:
    - hosts: [weighbridge.example.com]
      secretName: weighbridge-tls
  rules:
    - host: weighbridge.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: weighbridge, port: {name: http}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weighbridge
  namespace: weighbridge
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: weighbridge}
  policyTypes: [Ingress]
  ingress:
    - from:
        # The namespace of your ingress controller.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ingress-nginx}
      ports:
        - port: http
