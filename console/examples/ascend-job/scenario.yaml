until: 15m
events:
- {at: 1m, fail: npu-2}
- {at: 5m, recover: npu-2}
