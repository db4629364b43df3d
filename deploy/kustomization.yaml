# The console, with read access to its own cluster. Add a write role from rbac/ to allow rollouts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac/read.yaml
  - kubernetes/settings.yaml
  - kubernetes/web.yaml
  - kubernetes/worker.yaml
  - kubernetes/ingress.yaml
images:
  # Name the image that you built and pushed.
  - {name: weighbridge, newName: weighbridge, newTag: latest}
