# promtool test rules alerts_test.yml
# In each test, the instance "well" stays just short of the alert.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tensorhold", instance="ill"}', values: 1 0x9}
      - {series: 'up{job="tensorhold", instance="well"}', values: 1 1 0 0 1x5}
    alert_rule_test:
      - alertname: TensorholdDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tensorhold, instance: ill}
            exp_annotations: {summary: ill cannot be scraped.}
      - alertname: TensorholdDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: tensorhold}
            exp_annotations: {summary: tensorhold cannot be scraped.}

  - interval: 1m
    input_series:
      - {series: 'tensorhold_snapshot_failures_total{instance="ill"}', values: 0 0 1x20}
      - {series: 'tensorhold_snapshot_failures_total{instance="well"}', values: 3x20}
    alert_rule_test:
      - alertname: TensorholdSnapshotsFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations: {summary: A snapshot of ill has failed. Its log says why.}
      - {alertname: TensorholdSnapshotsFailing, eval_time: 15m}

  - interval: 1m
    input_series:
      - {series: 'tensorhold_snapshot_age_seconds{instance="ill"}', values: 0+60x20}
      - {series: 'tensorhold_snapshot_interval_seconds{instance="ill"}', values: 60x20}
      - {series: 'tensorhold_snapshot_age_seconds{instance="well"}', values: 0+60x20}
      - {series: 'tensorhold_snapshot_interval_seconds{instance="well"}', values: 0x20}
      - {series: 'tensorhold_snapshot_duration_seconds{instance="ill"}', values: 30x20}
      - {series: 'tensorhold_snapshot_duration_seconds{instance="well"}', values: 30x20}
    alert_rule_test:
      - {alertname: TensorholdSnapshotOld, eval_time: 13m}
      - alertname: TensorholdSnapshotOld
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: A crash of ill would lose 14m 0s of writes.}

  - interval: 1m
    input_series:
      - {series: 'tensorhold_calls_total{instance="ill", code="DATA_LOSS"}', values: 0 0 1x20}
      - {series: 'tensorhold_calls_total{instance="ill", code="RESOURCE_EXHAUSTED"}', values: 0+1x20}
      - {series: 'tensorhold_calls_total{instance="well", code="NOT_FOUND"}', values: 0+9x20}
      - {series: 'tensorhold_calls_total{instance="well", code="RESOURCE_EXHAUSTED"}', values: 0 9x20}
    alert_rule_test:
      - alertname: TensorholdServerErrors
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill, code: DATA_LOSS}
            exp_annotations: {summary: ill has answered calls with DATA_LOSS.}
      - alertname: TensorholdRefusingWork
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: ill keeps refusing calls at a limit. Its log names it.}

  - interval: 1m
    input_series:
      - {series: 'tensorhold_memory_used_bytes{instance="ill", device="cpu"}', values: 85x20}
      - {series: 'tensorhold_memory_limit_bytes{instance="ill", device="cpu"}', values: 100x20}
      - {series: 'tensorhold_memory_used_bytes{instance="well", device="cuda:0"}', values: 99x20}
      - {series: 'tensorhold_memory_limit_bytes{instance="well", device="cuda:0"}', values: 100x20}
    alert_rule_test:
      - alertname: TensorholdHostMemoryFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, device: cpu}
            exp_annotations: {summary: The host memory of ill is 85% full.}

  - interval: 1m
    input_series:
      - {series: 'tensorhold_recalled_bytes_total{instance="ill"}', values: 0+70e9x30}
      - {series: 'tensorhold_recalled_bytes_total{instance="well"}', values: 0+50e9x30}
    alert_rule_test:
      - alertname: TensorholdGpuThrashing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations: {summary: The working set of ill does not fit on its GPUs.}

  - interval: 1m
    input_series:
      - {series: 'tensorhold_link_info{instance="ill", device="cuda:0", peer="cuda:1", state="faulty"}', values: 1x2}
      - {series: 'tensorhold_link_info{instance="well", device="cuda:0", peer="cuda:1", state="absent"}', values: 1x2}
    alert_rule_test:
      - alertname: TensorholdLinkFaulty
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, device: "cuda:0", peer: "cuda:1", state: faulty}
            exp_annotations: {summary: "On ill, the link from cuda:0 to cuda:1 loses data, and is not used."}
