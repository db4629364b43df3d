"""Ascend MindCluster's plugin, `volcano-npu_<version>`, as read from the source of v26.1.0."""
