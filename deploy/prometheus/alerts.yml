groups:
  - name: tensorhold
    rules:
      - alert: TensorholdDown
        expr: up{job="tensorhold"} == 0 or absent(up{job="tensorhold"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.instance $labels.job }} cannot be scraped."

      - alert: TensorholdSnapshotsFailing
        expr: increase(tensorhold_snapshot_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A snapshot of {{ $labels.instance }} has failed. Its log says why."

      - alert: TensorholdSnapshotOld
        expr: >-
          tensorhold_snapshot_age_seconds >
          2 * (tensorhold_snapshot_interval_seconds + tensorhold_snapshot_duration_seconds) + 600
          and tensorhold_snapshot_interval_seconds > 0
        labels: {severity: warning}
        annotations:
          summary: "A crash of {{ $labels.instance }} would lose {{ $value | humanizeDuration }} of writes."

      - alert: TensorholdServerErrors
        expr: >-
          sum by (instance, code) (increase(tensorhold_calls_total{code=~"INTERNAL|DATA_LOSS"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has answered calls with {{ $labels.code }}."

      - alert: TensorholdRefusingWork
        expr: sum by (instance) (rate(tensorhold_calls_total{code="RESOURCE_EXHAUSTED"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing calls at a limit. Its log names it."

      # A full GPU only spills. With a GPU, an eighth of the host's limit is kept for staging.
      - alert: TensorholdHostMemoryFull
        expr: tensorhold_memory_used_bytes{device="cpu"} / tensorhold_memory_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The host memory of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

      - alert: TensorholdGpuThrashing
        expr: rate(tensorhold_recalled_bytes_total[5m]) > 1e9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The working set of {{ $labels.instance }} does not fit on its GPUs."

      - alert: TensorholdLinkFaulty
        expr: tensorhold_link_info{state="faulty"}
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, the link from {{ $labels.device }} to {{ $labels.peer }} loses data, and is not used."
