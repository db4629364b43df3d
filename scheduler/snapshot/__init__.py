"""From files to the model: dumps, workload manifests, traces and scenarios."""
