# Scenarios for promtool. Each lists every alert that is firing, so a rule that
# fires where it should not fails too.
rule_files: [../../../../telemetry/alerts.yml]
evaluation_interval: 1m
tests:
  - name: one customer fails, pauses and sends refused events, and is all the traffic
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x60}
      - {series: 'outhook_lateness_seconds{job="app",instance="a"}', values: 0x60}
      - {series: 'outhook_backlog_age_seconds{job="app",instance="a"}', values: 0+60x60}
      - {series: 'outhook_backlog_size{job="app",instance="a",outhook_status="pending"}', values: 0+100000x60}
      - {series: 'outhook_deliveries_finished_total{job="app",instance="a",outhook_status="dead"}', values: 0+100000x60}
      - {series: 'outhook_attempt_duration_seconds_count{job="app",instance="a",outhook_result="failed",outhook_response="none"}', values: 0+100000x60}
      - {series: 'outhook_tenants_active{job="app",instance="a",outhook_reachable="false"}', values: 1x60}
      - {series: 'outhook_tenants_active{job="app",instance="a",outhook_reachable="true"}', values: 0x60}
      - {series: 'outhook_enqueue_duration_seconds_count{job="app",instance="a",error_type="invalid"}', values: 0+1000x60}
      - {series: 'outhook_enqueue_duration_seconds_count{job="app",instance="a",error_type="conflict"}', values: 0+1000x60}
      - {series: 'outhook_enqueue_duration_seconds_count{job="app",instance="a",error_type="timeout"}', values: 0+1000x60}
    promql_expr_test:
      - {expr: 'count by (alertname) (count_over_time(ALERTS[1h]))', eval_time: 60m, exp_samples: []}

  - name: a restart, a failover and one refused event pass in silence
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x10 0x2 stale _x2 1x40}
      - {series: 'outhook_lateness_seconds{job="app",instance="a"}', values: 0x10 60 120 180 stale _x2 0x40}
      - {series: 'outhook_enqueue_duration_seconds_count{job="app",instance="a",error_type="_OTHER"}', values: 0x10 1x45}
    promql_expr_test:
      - {expr: 'count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))', eval_time: 55m, exp_samples: []}

  - name: one node of two is late
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x20}
      - {series: 'outhook_lateness_seconds{job="app",instance="a"}', values: 0+60x20}
      - {series: 'outhook_lateness_seconds{job="app",instance="b"}', values: 0x20}
    alert_rule_test:
      - alertname: OuthookLate
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: app, instance: a, severity: critical}
            exp_annotations:
              summary: Webhooks are 10m 0s late on a.
              description: The store is slow or failing, or the node has no free worker.

  - name: Run has stopped on every node
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x5 0x20}
      - {series: 'outhook_healthy{job="app",instance="b"}', values: 1x5 0x20}
      - {series: 'outhook_attempt_duration_seconds_count{job="app",instance="a",outhook_result="succeeded"}', values: 0+10x5 50x20}
    promql_expr_test:
      - expr: &firing count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{alertname="OuthookStopped",severity="critical"}', value: 1}]

  - name: one endpoint is held up while the others are served
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 0x30}
      - {series: 'outhook_attempt_duration_seconds_count{job="app",instance="a",outhook_result="succeeded"}', values: 0+10x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: [{labels: '{alertname="OuthookNodeUnhealthy",severity="warning"}', value: 1}]

  - name: the sender's outage logs no attempts, except failures that are a customer's own
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x5 0x20}
      - {series: 'outhook_attempt_duration_seconds_count{job="app",instance="a",outhook_result="succeeded"}', values: 0+10x5 50x20}
      - {series: 'outhook_attempt_duration_seconds_count{job="app",instance="a",outhook_result="failed"}', values: 0+1x26}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples: [{labels: '{alertname="OuthookStopped",severity="critical"}', value: 1}]

  - name: every node is gone
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x5 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="OuthookAbsent",severity="critical"}', value: 1}]

  - name: one node loses its way out, while a platform that some tenants share is down for the other
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x20}
      - {series: 'outhook_tenants_active{job="app",instance="a",outhook_reachable="false"}', values: 40x20}
      - {series: 'outhook_tenants_active{job="app",instance="a",outhook_reachable="true"}', values: 1x20}
      - {series: 'outhook_tenants_active{job="app",instance="b",outhook_reachable="false"}', values: 500x20}
      - {series: 'outhook_tenants_active{job="app",instance="b",outhook_reachable="true"}', values: 300x20}
    alert_rule_test:
      - alertname: OuthookReceiversUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: app, instance: a, severity: critical}
            exp_annotations:
              summary: a gets no response from the receivers of 40 tenants.
              description: Check the node's proxy, DNS and firewall.

  - name: the store refuses events, and a flood of invalid ones does not hide that
    interval: 1m
    input_series:
      - {series: 'outhook_healthy{job="app",instance="a"}', values: 1x30}
      - {series: 'outhook_enqueue_duration_seconds_count{job="web",instance="w"}', values: 0+100x30}
      - {series: 'outhook_enqueue_duration_seconds_count{job="web",instance="w",error_type="_OTHER"}', values: 0+20x30}
      - {series: 'outhook_enqueue_duration_seconds_count{job="web",instance="w",error_type="invalid"}', values: 0+100000x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: [{labels: '{alertname="OuthookEnqueueFailing",severity="critical"}', value: 1}]
