"""File formats: from bytes, JSON and YAML to validated Kubernetes objects, and back."""
