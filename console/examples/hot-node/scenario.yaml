until: 45m
events:
- {at: 5m, usage: {web-2: {cpu: 0.95, memory: 0.4}}}
