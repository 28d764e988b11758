# For promtool test rules. Each test lists all alerts that fire, so it also shows that the others stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'tfsystem_drift_interval_seconds{job="drift",instance="d"}', values: 300x120}
      - {series: 'tfsystem_drift_last_round_timestamp_seconds{job="drift",instance="d"}', values: 0+60x120}
      - {series: 'tfsystem_drift_last_contact_timestamp_seconds{job="drift",instance="d",host="web1",pool="default"}', values: 0+60x120}
      - {series: 'tfsystem_drift_things{job="drift",instance="d",host="web1",pool="default"}', values: 0x109 1x5 0x4} # repaired at once
      - {series: 'tfsystem_drift_failed_things{job="drift",instance="d",host="web1",pool="default"}', values: 0x120}
      - {series: 'tfsystem_partitions{job="worker",instance="w1",pool="default"}', values: 32x60 stale} # one of two has left
      - {series: 'tfsystem_partitions{job="worker",instance="w2",pool="default"}', values: 32x60 64x59}
      - {series: 'tfsystem_failed_changes_total{job="worker",instance="w2",pool="default"}', values: 3x120} # long ago
      - {series: 'process_start_time_seconds{job="worker",instance="w2"}', values: 0x120}
      - {series: 'tfsystem_queue_depth{job="broker",instance="b",pool="default"}', values: 500x120}
      - {series: 'tfsystem_queue_max_jobs{job="broker",instance="b"}', values: 1000x120}
      - {series: 'tfsystem_store_disk_free_bytes{job="broker",instance="b"}', values: 400x120}
      - {series: 'tfsystem_store_disk_size_bytes{job="broker",instance="b"}', values: 1000x120}
    promql_expr_test:
      - {eval_time: 116m, expr: &firing 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 120m, expr: *firing, exp_samples: []}

  - name: one host has drifted, one is silent, and one refuses sudo
    interval: 1m
    input_series:
      - {series: 'tfsystem_drift_interval_seconds{job="drift",instance="d"}', values: 300x90}
      - {series: 'tfsystem_drift_last_round_timestamp_seconds{job="drift",instance="d"}', values: 0+60x90}
      - {series: 'tfsystem_drift_things{job="drift",instance="d",host="edited",pool="default"}', values: 2x90}
      - {series: 'tfsystem_drift_last_contact_timestamp_seconds{job="drift",instance="d",host="edited",pool="default"}', values: 0+60x90}
      - {series: 'tfsystem_drift_failed_things{job="drift",instance="d",host="dead",pool="default"}', values: 20x90}
      - {series: 'tfsystem_drift_last_contact_timestamp_seconds{job="drift",instance="d",host="dead",pool="default"}', values: 0x90}
      - {series: 'tfsystem_drift_failed_things{job="drift",instance="d",host="locked",pool="default"}', values: 20x90}
      - {series: 'tfsystem_drift_last_contact_timestamp_seconds{job="drift",instance="d",host="locked",pool="default"}', values: 0+60x90}
      - {series: 'tfsystem_partitions{job="worker",instance="w",pool="default"}', values: 64x90}
    promql_expr_test:
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="TfsystemDrift",alertstate="firing",severity="warning",host="edited",pool="default"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemHostSilent",alertstate="firing",severity="warning",host="dead",pool="default"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemDriftCheckFailing",alertstate="firing",severity="warning",host="locked",pool="default"}'}
    alert_rule_test:
      - eval_time: 90m
        alertname: TfsystemHostSilent
        exp_alerts:
          - exp_labels: {severity: warning, host: dead, pool: default}
            exp_annotations:
              summary: dead has not been heard from
              description: No job has reached it for 1h 30m 0s. tfsystem drift dead says why.

  - name: one process finishes no more rounds, and another has gone
    interval: 1m
    input_series:
      - {series: 'tfsystem_drift_interval_seconds{job="stuck",instance="d1"}', values: 300x90}
      - {series: 'tfsystem_drift_last_round_timestamp_seconds{job="stuck",instance="d1"}', values: 60x90}
      - {series: 'tfsystem_drift_last_contact_timestamp_seconds{job="stuck",instance="d1",host="web1",pool="default"}', values: 60x90}
      - {series: 'tfsystem_drift_interval_seconds{job="gone",instance="d2"}', values: 300x10 stale}
      - {series: 'tfsystem_drift_last_round_timestamp_seconds{job="gone",instance="d2"}', values: 0+60x10 stale}
    promql_expr_test:
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="TfsystemDriftChecksStopped",alertstate="firing",severity="warning",job="stuck"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemDriftChecksStopped",alertstate="firing",severity="warning",job="gone"}'}

  - name: a change fails on an old worker, and on one that has not been scraped yet
    interval: 1m
    input_series:
      - {series: 'tfsystem_failed_changes_total{job="worker",instance="w1",pool="old"}', values: 0x59 1x40}
      - {series: 'process_start_time_seconds{job="worker",instance="w1"}', values: 0x100}
      - {series: 'tfsystem_failed_changes_total{job="worker",instance="w2",pool="new"}', values: _x60 1x40}
      - {series: 'process_start_time_seconds{job="worker",instance="w2"}', values: _x60 3590x40}
    promql_expr_test:
      - eval_time: 62m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="TfsystemJobsFailing",alertstate="firing",severity="warning",pool="old"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemJobsFailing",alertstate="firing",severity="warning",pool="new"}'}
      - {eval_time: 90m, expr: *firing, exp_samples: []}

  - name: pools whose workers have gone, are cut off, or never came
    interval: 1m
    input_series:
      - {series: 'tfsystem_partitions{job="worker",instance="w1",pool="gone"}', values: 64x5 stale}
      - {series: 'tfsystem_partitions{job="worker",instance="w2",pool="cut"}', values: 64x5 0x30}
      - {series: 'tfsystem_queue_depth{job="broker",instance="b",pool="waiting"}', values: 1x30}
      - {series: 'tfsystem_queue_depth{job="broker",instance="b",pool="default"}', values: 0x30} # unused
      - {series: 'tfsystem_drift_things{job="drift",instance="d",host="db1",pool="managed"}', values: 0x30}
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="TfsystemPoolWithoutWorker",alertstate="firing",severity="critical",pool="gone"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemPoolWithoutWorker",alertstate="firing",severity="critical",pool="cut"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemPoolWithoutWorker",alertstate="firing",severity="critical",pool="waiting"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemPoolWithoutWorker",alertstate="firing",severity="critical",pool="managed"}'}

  - name: two pools fill the queue, and three disks fill
    interval: 1m
    input_series:
      - {series: 'tfsystem_queue_depth{job="broker",instance="b",pool="a"}', values: 450x60}
      - {series: 'tfsystem_queue_depth{job="broker",instance="b",pool="b"}', values: 450x60}
      - {series: 'tfsystem_queue_max_jobs{job="broker",instance="b"}', values: 1000x60}
      - {series: 'tfsystem_partitions{job="worker",instance="w1",pool="a"}', values: 64x60}
      - {series: 'tfsystem_partitions{job="worker",instance="w2",pool="b"}', values: 64x60}
      - {series: 'tfsystem_store_disk_free_bytes{job="broker",instance="low"}', values: 100x60}
      - {series: 'tfsystem_store_disk_size_bytes{job="broker",instance="low"}', values: 1000x60}
      - {series: 'tfsystem_store_disk_free_bytes{job="broker",instance="fast"}', values: 450-1x60}
      - {series: 'tfsystem_store_disk_size_bytes{job="broker",instance="fast"}', values: 1000x60}
      - {series: 'tfsystem_store_disk_free_bytes{job="broker",instance="sudden"}', values: 900x55 10x5}
      - {series: 'tfsystem_store_disk_size_bytes{job="broker",instance="sudden"}', values: 1000x60}
    promql_expr_test:
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {value: 1, labels: 'ALERTS{alertname="TfsystemQueueFilling",alertstate="firing",severity="warning",job="broker",instance="b"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemStoreFilling",alertstate="firing",severity="warning",job="broker",instance="low"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemStoreFilling",alertstate="firing",severity="warning",job="broker",instance="fast"}'}
          - {value: 1, labels: 'ALERTS{alertname="TfsystemStoreAlmostFull",alertstate="firing",severity="critical",job="broker",instance="sudden"}'}
