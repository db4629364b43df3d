"""Structs for Kubernetes objects as manifests have them. Each `build` method makes the model's object."""
