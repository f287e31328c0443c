# Load these with `rule_files`. Every web process gives the same figures, hence each `max`.
groups:
  - name: routeproof
    rules:
      - alert: RouteproofDown
        expr: max(up{job="routeproof"}) == 0 or absent(up{job="routeproof"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Routeproof or its database is not answering. Gateways keep their last chain.
      - alert: RouteproofChainEmpty
        expr: max by (chain) (routeproof_chain_status{status="empty"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.chain }} has no route to serve."
      - alert: RouteproofChainDegraded
        expr: max by (chain) (routeproof_chain_status{status="degraded"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chain }} is degraded."
      - alert: RouteproofFirstHopPoor
        expr: max by (chain) (routeproof_chain_quality) < 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The first hop of {{ $labels.chain }} scores {{ $value | humanizePercentage }}."
      - alert: RouteproofRouteBlocked
        expr: max by (route) (routeproof_route_blocked > routeproof_route_blocked offset 30m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} was blocked."
      - alert: RouteproofCannotSee
        expr: max by (kind, subject) (routeproof_problem{kind=~"stalled|blind|bad_key|quota|spend_cap"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Rankings rest on old evidence: {{ $labels.kind }} {{ $labels.subject }}"
      - alert: RouteproofReportsPilingUp
        expr: max(routeproof_uncounted_report_batches) > 2000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Reports arrive faster than they are counted.
      - alert: RouteproofAlertsFailing
        expr: max(routeproof_failing_alert_channels) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Routeproof cannot deliver its own alerts.
