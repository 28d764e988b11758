# Alert rules for Prometheus. docs/guides/monitoring.md says what to do about each.
groups:
  - name: tfsystem-drift
    rules:
      - alert: TfsystemDrift
        expr: max by (host, pool) (tfsystem_drift_things) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} differs from what was applied"
          description: "Things that differ: {{ $value }}. tfsystem drift {{ $labels.host }} lists them."

      # It goes by the last round and not by the clock, so that checks which stop are one alert, and not one for each host.
      - alert: TfsystemHostSilent
        expr: |
          min by (host, pool) (
            tfsystem_drift_last_round_timestamp_seconds - on (job, instance) group_right tfsystem_drift_last_contact_timestamp_seconds
          ) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has not been heard from"
          description: "No job has reached it for {{ $value | humanizeDuration }}. tfsystem drift {{ $labels.host }} says why."

      # For a host that answers, so that one which does not is only the alert above.
      - alert: TfsystemDriftCheckFailing
        expr: |
          max by (host, pool) (
            tfsystem_drift_failed_things > 0
            and
            tfsystem_drift_last_round_timestamp_seconds - on (job, instance) group_right tfsystem_drift_last_contact_timestamp_seconds < 1800
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} answers, and cannot be checked"
          description: "Things whose check fails: {{ $value }}. tfsystem drift {{ $labels.host }} says why."

      # The second part is for a process that has gone, and its metrics with it.
      - alert: TfsystemDriftChecksStopped
        expr: |
          group by (job) (time() - tfsystem_drift_last_round_timestamp_seconds > 3 * tfsystem_drift_interval_seconds)
          or
          (group by (job) (max_over_time(tfsystem_drift_interval_seconds[7d])) unless group by (job) (tfsystem_drift_interval_seconds))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nothing watches for drift"
          description: "tfsystem drift has stopped, or finishes no round. Its /readyz and its log say why."

  - name: tfsystem-queue
    rules:
      # A failure before a worker's first scrape is no increase, but all of a young process's are recent.
      - alert: TfsystemJobsFailing
        expr: |
          group by (pool) (
            increase(tfsystem_failed_changes_total[15m]) > 0
            or
            (tfsystem_failed_changes_total > 0 and on (job, instance) time() - process_start_time_seconds < 900)
          )
        labels: {severity: warning}
        annotations:
          summary: "Changes fail in the pool {{ $labels.pool }}"
          description: "tfsystem jobs --status failed --since 15m lists them."

      # Workers that have gone report nothing. So a pool is expected to have one if it had in the last day, or has jobs or managed hosts.
      - alert: TfsystemPoolWithoutWorker
        expr: |
          (
            group by (pool) (max_over_time(tfsystem_partitions[1d]))
            or group by (pool) (tfsystem_queue_depth > 0)
            or group by (pool) (tfsystem_drift_things)
          )
          unless group by (pool) (tfsystem_partitions > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The pool {{ $labels.pool }} has no worker"
          description: "No plan or apply can reach its hosts. tfsystem workers lists those that run."

      - alert: TfsystemQueueFilling
        expr: sum by (job, instance) (tfsystem_queue_depth) / on (job, instance) tfsystem_queue_max_jobs > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue is nearly full"
          description: "It holds {{ $value | humanizePercentage }} of --max-jobs, at which new jobs are refused."

      - alert: TfsystemStoreFilling
        expr: |
          tfsystem_store_disk_free_bytes / tfsystem_store_disk_size_bytes < 0.15
          or
          (
            tfsystem_store_disk_free_bytes / tfsystem_store_disk_size_bytes < 0.5
            and predict_linear(tfsystem_store_disk_free_bytes[6h], 24 * 3600) < 0
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of the broker {{ $labels.instance }} is filling"
          description: "{{ $value | humanizePercentage }} of it is free. Prune the history, or add room."

      - alert: TfsystemStoreAlmostFull
        expr: tfsystem_store_disk_free_bytes / tfsystem_store_disk_size_bytes < 0.05
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of the broker {{ $labels.instance }} is almost full"
          description: "{{ $value | humanizePercentage }} of it is free, and a broker stops on a full disk."
