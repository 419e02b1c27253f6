rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: Overlapping keys page someone once, however many nodes report them, and do not also warn.
    interval: 1m
    input_series:
      - {series: 'seqwire_findings{job="seqwire", instance="a", kind="keys-overlap"}', values: 0x4 1x30}
      - {series: 'seqwire_findings{job="seqwire", instance="b", kind="keys-overlap"}', values: 0x4 1x30}
      - {series: 'seqwire_findings{job="seqwire", instance="a", kind="range-low"}', values: 0x4 1 0x30}
      - {series: 'seqwire_findings{job="seqwire", instance="a", kind="type-near-end"}', values: 2x35}
    alert_rule_test:
      - {eval_time: 6m, alertname: SeqwireCriticalFinding}
      - {eval_time: 6m, alertname: SeqwireFinding}
      - eval_time: 8m
        alertname: SeqwireCriticalFinding
        exp_alerts:
          - exp_labels: {job: seqwire, kind: keys-overlap, severity: critical}
            exp_annotations:
              summary: "keys-overlap: keys repeat or inserts fail, or soon will"
              description: The status page and seqwire status say where, and what to run.
    promql_expr_test:
      - expr: count by (kind, severity) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{kind="keys-overlap", severity="critical"}', value: 1}
          - {labels: '{kind="type-near-end", severity="warning"}', value: 1}

  - name: Each other rule fires for the sick node, and none for the healthy one.
    interval: 1m
    input_series:
      - {series: 'up{job="seqwire", instance="sick"}', values: 0x90}
      - {series: 'up{job="seqwire", instance="well"}', values: 1x90}
      - {series: 'seqwire_ready{instance="sick"}', values: 0x90}
      - {series: 'seqwire_ready{instance="well"}', values: 1x90}
      - {series: 'seqwire_stopped{instance="sick"}', values: 1x90}
      - {series: 'seqwire_stopped{instance="well"}', values: 0x90}
      - {series: 'seqwire_errors_total{instance="sick", sqlstate="2200H"}', values: 0+1x90}
      - {series: 'seqwire_errors_total{instance="well", sqlstate="42P01"}', values: 0+1x90}
      - {series: 'seqwire_range_rewinds_total{instance="sick"}', values: 0x70 1x20}
      - {series: 'seqwire_range_rewinds_total{instance="well"}', values: 3x90}
      - {series: 'seqwire_reservation_failures_total{instance="sick"}', values: 0+1x90}
      - {series: 'seqwire_reservation_failures_total{instance="well"}', values: 5x90}
      - {series: 'seqwire_reservation_duration_seconds_bucket{instance="sick", le="2.5"}', values: 0+1x90}
      - {series: 'seqwire_reservation_duration_seconds_bucket{instance="sick", le="+Inf"}', values: 0+1x90}
      - {series: 'seqwire_reservation_duration_seconds_bucket{instance="well", le="0.1"}', values: 0+1x90}
      - {series: 'seqwire_reservation_duration_seconds_bucket{instance="well", le="+Inf"}', values: 0+1x90}
      - {series: 'seqwire_store_quota_used_ratio{job="sick"}', values: 0.6x90}
      - {series: 'seqwire_store_quota_used_ratio{job="well"}', values: 0.4x90}
      - {series: 'seqwire_store_waits_total{instance="sick", kind="plain"}', values: 0+600x90}
      - {series: 'seqwire_store_waits_total{instance="well", kind="ordered"}', values: 0+600x90}
      - {series: 'seqwire_sequence_remaining_values{job="sick", kind="plain"}', values: 1000x90}
      - {series: 'seqwire_sequence_issued_total{job="sick", kind="plain"}', values: 0+60x90}
      - {series: 'seqwire_sequence_remaining_values{job="well", kind="daily"}', values: 1000x90}
      - {series: 'seqwire_sequence_issued_total{job="well", kind="daily"}', values: 0+60x90}
      - {series: 'seqwire_clock_drift_seconds{instance="sick"}', values: -1.5x90}
      - {series: 'seqwire_clock_drift_seconds{instance="well"}', values: 0.1x90}
      - {series: 'seqwire_snowflake_ceiling_lead_seconds{instance="sick"}', values: 900x75 300x15}
      - {series: 'seqwire_process_start_time_seconds{instance="sick"}', values: 0x90}
      - {series: 'seqwire_snowflake_ceiling_lead_seconds{instance="well"}', values: 3x75 0x15}
      - {series: 'seqwire_process_start_time_seconds{instance="well"}', values: 0x90}
      - {series: 'seqwire_range_remaining_seconds{instance="sick"}', values: 1500x90}
      - {series: 'seqwire_range_remaining_seconds{instance="well"}', values: 90000x90}
      - {series: 'seqwire_proxy_upstream_up{instance="sick"}', values: 0x90}
      - {series: 'seqwire_proxy_upstream_up{instance="well"}', values: 1x90}
      - {series: 'seqwire_panics_total{instance="sick"}', values: 0x75 1x15}
      - {series: 'seqwire_panics_total{instance="well"}', values: 1x90}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 80m
        exp_samples: [{labels: '{}', value: 15}]
      - expr: ALERTS{instance="well"} or ALERTS{job="well"}
        eval_time: 80m
