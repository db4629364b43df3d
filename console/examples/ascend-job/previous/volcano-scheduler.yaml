actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
  - name: conformance
  - name: volcano-npu_v26.1.0_linux-aarch64
- plugins:
  - name: drf
  - name: predicates
  - name: proportion
  - name: nodeorder
configurations:
- name: init-params
  arguments:
    grace-over-time: "900"
    prefer-previous-node: "true"
