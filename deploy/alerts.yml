# Example Prometheus rules. They take the scrape job to be called "seqwire".
# Test them with: promtool test rules alerts_test.yml
groups:
  - name: seqwire
    rules:
      - alert: SeqwireDown
        expr: up{job="seqwire"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: SeqwireNotReady
        expr: seqwire_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready"
          description: /readyz and the status page say why.

      - alert: SeqwireStoreLostWrites
        expr: seqwire_stopped == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} issues nothing, because the store has lost writes"
          description: Start every node on its own data directory, and then run seqwire recover.

      - alert: SeqwireDrawsFailing
        expr: increase(seqwire_errors_total{sqlstate=~"2200H|57P03|XX001"}[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Clients of {{ $labels.instance }} get SQLSTATE {{ $labels.sqlstate }}"
          description: 2200H is a sequence at its end, 57P03 an unavailable store or node, and XX001 a store that lost data.

      - alert: SeqwireCriticalFinding
        expr: |
          max by (job, kind) (seqwire_findings{
            kind=~"sick-node|unreadable|wrong-store|store-behind|ranges-overlap|rewound|keys-overlap|callback|worker-low|range-low|bounds-lifted"
          }) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }}: keys repeat or inserts fail, or soon will"
          description: The status page and seqwire status say where, and what to run.

      - alert: SeqwireFinding
        expr: max by (job, kind) (seqwire_findings) > 0 unless on (job, kind) ALERTS{alertname="SeqwireCriticalFinding"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}: something needs attention"
          description: The status page and seqwire status say where, and what to run.

      - alert: SeqwireSequenceWasRewound
        expr: increase(seqwire_range_rewinds_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A sequence in {{ $labels.database }} was set back, and the manager has moved it on"
          description: It may have issued keys twice in between. The node's log names it.

      - alert: SeqwireStoreFailing
        expr: rate(seqwire_reservation_failures_total[2m]) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reserve ranges"
          description: It serves what it holds, and then fails.

      - alert: SeqwireStoreSlow
        expr: histogram_quantile(0.99, rate(seqwire_reservation_duration_seconds_bucket[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Reservations on {{ $labels.instance }} take {{ $value | humanizeDuration }}"

      - alert: SeqwireStoreFilling
        expr: max by (job) (seqwire_store_quota_used_ratio) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "etcd has used {{ $value | humanizePercentage }} of its quota"
          description: A full etcd refuses every write. Compact and defragment it, and run it with --auto-compaction-retention.

      - alert: SeqwireDrawsWaiting
        expr: rate(seqwire_store_waits_total{kind!="ordered"}[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Draws on {{ $labels.instance }} outrun both buffers"
          description: Raise --max-step, or look at the store's latency.

      - alert: SeqwireSequenceRunningOut
        expr: |
          min by (job, schema, sequence) (seqwire_sequence_remaining_values{kind!="daily"})
            / sum by (job, schema, sequence) (rate(seqwire_sequence_issued_total[6h])) < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.schema }}.{{ $labels.sequence }} runs out in {{ $value | humanizeDuration }}"

      - alert: SeqwireClockDrift
        expr: abs(seqwire_clock_drift_seconds) > 1 or seqwire_clock_drifted == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is out"
          description: Past --max-clock-drift the node issues no snowflakes and takes no new clients.

      # The lead is always short on the embedded store, and for a while after a start.
      - alert: SeqwireCeilingFalling
        expr: |
          seqwire_snowflake_ceiling_lead_seconds < 0.5 * (max_over_time(seqwire_snowflake_ceiling_lead_seconds[20m]) > 60)
            and time() - seqwire_process_start_time_seconds > 20 * 60
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} stops issuing snowflakes in {{ $value | humanizeDuration }}"
          description: It cannot raise its ceiling in the store.

      - alert: SeqwireRangeRunningOut
        expr: seqwire_range_remaining_seconds < 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The range of {{ $labels.schema }}.{{ $labels.sequence }} in {{ $labels.database }} is running out"
          description: Inserts fail with 2200H when it ends. Look for a long transaction there, and run seqwire status.

      - alert: SeqwireUpstreamDown
        expr: seqwire_proxy_upstream_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its upstream database"
          description: Its clients get 57P03. Its log names each host and the cause.

      - alert: SeqwirePanic
        expr: increase(seqwire_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A bug ended a connection on {{ $labels.instance }}"
          description: The node's log has the stack.
