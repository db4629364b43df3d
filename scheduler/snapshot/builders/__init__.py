"""Kubernetes objects as they are written (the `*Object` structs), and the model that is built from each."""
