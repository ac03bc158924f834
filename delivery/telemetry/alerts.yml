# Prometheus alerts for Outhook. Each reports a fault on the sending side: no single
# customer can trigger one by failing, hanging, pausing or sending much. The
# README beside this file says what to do about each.
groups:
  - name: outhook
    rules:
      - alert: OuthookLate
        expr: outhook_lateness_seconds > 60
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Webhooks are {{ $value | humanizeDuration }} late on {{ $labels.instance }}.
          description: The store is slow or failing, or the node has no free worker.

      - alert: OuthookStopped
        expr: |
          max by (job) (outhook_healthy) == 0
            unless on (job)
          sum by (job) (rate(outhook_attempt_duration_seconds_count{outhook_result="succeeded"}[5m])) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No node of {{ $labels.job }} is healthy, and no webhook is arriving.
          description: The nodes have stopped, or their store, network, proxy or signer is down. "outhook status" and their logs give the cause.

      - alert: OuthookAbsent
        expr: absent(outhook_healthy)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No node that sends webhooks is reporting.
          description: The nodes are down, are not scraped, or do not call Telemetry.Observe.

      - alert: OuthookReceiversUnreachable
        expr: |
          sum without (outhook_reachable) (outhook_tenants_active{outhook_reachable="false"}) >= 10
            and
          sum without (outhook_reachable) (outhook_tenants_active{outhook_reachable="false"})
            >= 0.9 * sum without (outhook_reachable) (outhook_tenants_active)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} gets no response from the receivers of {{ $value }} tenants."
          description: Check the node's proxy, DNS and firewall.

      - alert: OuthookEnqueueFailing
        expr: |
          sum by (job) (rate(outhook_enqueue_duration_seconds_count{error_type="_OTHER"}[5m]))
            > 0.05 * sum by (job) (rate(outhook_enqueue_duration_seconds_count{error_type=~"|_OTHER"}[5m]))
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The store is refusing more than 5% of the events of {{ $labels.job }}.
          description: Events that the application does not enqueue again are lost. Check the database.

      - alert: OuthookNodeUnhealthy
        expr: outhook_healthy == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is not delivering all that it should."
          description: It may lack a contract, a plan or a key, or a signer may be down. "outhook status" and its log give the cause.
