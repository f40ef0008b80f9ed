# Prometheus rules. Every process of a namespace reports the same store, so they are taken together with max().
groups:
  - name: stream-recs
    rules:
      - alert: StreamRecsStoreDown
        expr: stream_recs_store_up == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot reach Redis."}
      - alert: StreamRecsKafkaDown
        expr: stream_recs_kafka_up == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot reach Kafka."}
      - alert: StreamRecsLagging
        expr: max by (job) (min_over_time(stream_recs_lag_records[10m])) > 10000
        labels: {severity: page}
        annotations: {summary: "A partition has been over 10,000 records behind for ten minutes: add workers, or see why they stopped."}
      # Servers report these too, so it fires when every worker is gone, however few events arrive.
      - alert: StreamRecsPartitionStalled
        expr: >
          max by (job, partition) (min_over_time(stream_recs_lag_records[5m])) > 0
          and max by (job, partition) (changes(stream_recs_applied_offset[5m])) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "Records are waiting in partition {{ $labels.partition }}, and no worker applies them."}
      - alert: StreamRecsNoWorker
        expr: count by (job) (last_over_time(stream_recs_worker_ready[1d])) unless count by (job) (stream_recs_worker_ready == 1)
        for: 3m
        labels: {severity: page}
        annotations: {summary: "No worker is running and ready. Their logs and /readyz say why."}
      - alert: StreamRecsPartitionOffline
        expr: max by (job) (stream_recs_offline_partitions) > 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "A partition of the topic has no leader, so its users' events wait."}
      - alert: StreamRecsRedisHasNoLimit
        expr: max by (job) (stream_recs_redis_max_memory_bytes) == 0
        for: 15m
        labels: {severity: warn}
        annotations: {summary: "Redis has no maxmemory, so it can be killed for its size with no warning. Set one."}
      - alert: StreamRecsRedisNearlyFull
        expr: stream_recs_redis_memory_bytes / (stream_recs_redis_max_memory_bytes > 0) > 0.85
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "Redis is over 85% full. Once it is full, events are refused."}
      - alert: StreamRecsRefusingCalls
        expr: sum by (job) (rate(stream_recs_refusals_total{status="503"}[5m])) > 0.1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Calls are being answered with 503."}
      - alert: StreamRecsSlowLists
        expr: histogram_quantile(0.99, sum by (job, le) (rate(stream_recs_request_seconds_bucket{call="GET /v1/recommend"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warn}
        annotations: {summary: "The 99th percentile of lists is over 250 ms."}
      - alert: StreamRecsRejectingEvents
        expr: max by (job) (rate(stream_recs_events_total{outcome="rejected"}[15m])) > 0.05 * max by (job) (rate(stream_recs_events_total{outcome="accepted"}[15m]))
        for: 15m
        labels: {severity: warn}
        annotations: {summary: "Over one event in twenty is rejected."}
      - alert: StreamRecsRejectingNearlyAll
        expr: >
          max by (job) (rate(stream_recs_events_total{outcome="rejected"}[5m]))
          > 0.9 * max by (job) (sum without (outcome) (rate(stream_recs_events_total[5m])))
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over nine events in ten are rejected: check their format and the mapping."}
      - alert: StreamRecsHitRateFell
        expr: >
          max by (job) (increase(stream_recs_hits_total[1h]) / (increase(stream_recs_lessons_total[1h]) > 200))
          < 0.5 * max by (job) (increase(stream_recs_hits_total[7d]) / increase(stream_recs_lessons_total[7d]))
        for: 1h
        labels: {severity: warn}
        annotations: {summary: "The live hit rate is under half of its weekly level."}
