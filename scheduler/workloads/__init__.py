"""The workload kinds. Each module holds a kind's manifest, the plan of its pods, and its controller."""
