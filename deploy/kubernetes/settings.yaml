# DATABASE_URL, REDIS_URL, SECRET_KEY and OIDC_CLIENT_SECRET go in a Secret of the same name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weighbridge
  namespace: weighbridge
data:
  WEIGHBRIDGE_URL: https://weighbridge.example.com
  # The NetworkPolicy lets only the ingress controller reach the port.
  WEIGHBRIDGE_PROXY: "*"
  WEIGHBRIDGE_IN_CLUSTER: "true"
