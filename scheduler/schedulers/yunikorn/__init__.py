"""Apache YuniKorn: its config, queues and cycle.

Upstream paths are relative to `pkg` in yunikorn-core, or in yunikorn-k8shim where they say "shim".
"""
