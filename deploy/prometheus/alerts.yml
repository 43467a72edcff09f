groups:
  # From a project's /v1/metrics. Every node gives the same answer, so each alert fires once.
  - name: fencepost-project
    rules:
      # No "for": the policy's interval already says how long to wait.
      - alert: FencepostJobOverdue
        expr: max without (instance) (fencepost_resource_overdue) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.resource }} has not completed within its expected interval"

      - alert: FencepostJobFailed
        expr: max without (instance) (fencepost_resource_last_outcome{outcome="failed"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The last run of {{ $labels.resource }} failed"

      - alert: FencepostQuotaNearlySpent
        expr: max without (instance) (fencepost_project_units_used / fencepost_project_units_limit) >= 0.9
        labels:
          severity: warning
        annotations:
          summary: "The project has used {{ $value | humanizePercentage }} of this month's units"

      - alert: FencepostResourcesLeftOut
        expr: max without (instance) (fencepost_project_resources_truncated) == 1
        labels:
          severity: warning
        annotations:
          summary: Some jobs are not watched, as one scrape has too many names. Scrape by prefix

      # While this lasts, none of the alerts above can fire.
      - alert: FencepostScrapeFailing
        expr: up{job=~"fencepost.*", job!~"fencepost-nodes.*"} == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.job }} at {{ $labels.instance }}"

  # From each node's --metrics-listen. A job whose name starts with fencepost-nodes is one service.
  - name: fencepost-service
    rules:
      # It looks back a day, since service discovery drops the targets of nodes that are gone.
      - alert: FencepostNoNodeReady
        expr: >-
          group by (job) (last_over_time(up{job=~"fencepost-nodes.*"}[1d]))
          unless on (job) (fencepost_database_up == 1 and fencepost_stuck_commits == 0)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "No node of {{ $labels.job }} is ready, so leases are neither granted nor renewed"

      # Every node sees the same commits.
      - alert: FencepostCommitsStuck
        expr: max by (job) (fencepost_stuck_commits) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Commits are waiting for a synchronous standby

      # A roll call ends within seconds, and has the cause new_server.
      - alert: FencepostGrantsPaused
        expr: max by (job, cause) (fencepost_pause_seconds{cause!="new_server"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "Grants are paused for up to {{ $value | humanizeDuration }} more: {{ $labels.cause }}"

      # Raise these numbers if your clients let leases run out on purpose.
      - alert: FencepostLeasesExpiring
        expr: >-
          sum by (job) (increase(fencepost_leases_ended_total{reason="expired"}[10m])) > 10
          > 0.1 * sum by (job) (increase(fencepost_leases_ended_total[10m]))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Over a tenth of leases end by expiry, so holders are dying or cannot renew

      # Any node may sweep.
      - alert: FencepostSweepFailing
        expr: sum by (job, kind) (rate(fencepost_sweep_failures_total[5m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The clean-up of {{ $labels.kind }} keeps failing"

  # These are warnings, since the other nodes carry on.
  - name: fencepost-node
    rules:
      # A starting node answers scrapes, but has this gauge only after its first heartbeat.
      - alert: FencepostNodeDown
        expr: up{job=~"fencepost-nodes.*"} unless fencepost_database_up
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot finish starting"

      - alert: FencepostDatabaseUnreachable
        expr: fencepost_database_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database"

      - alert: FencepostCallsUnavailable
        expr: rate(fencepost_unavailable_total[5m]) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} answers calls with 503. The cause is: {{ $labels.fault }}"

      # Renewals never queue for a resource, so their time is the service's own.
      - alert: FencepostRenewalsSlow
        expr: >-
          histogram_quantile(0.99, sum without (method, route)
          (rate(fencepost_request_seconds_bucket{route=~"/v1/leases/(.+/)?renew"}[5m]))) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} takes over a second for more than 1% of renewals"

      - alert: FencepostConnectionsShed
        expr: rate(fencepost_connections_shed_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is at its limit of connections"

      - alert: FencepostMailFailing
        expr: rate(fencepost_mails_total{outcome="postponed"}[20m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot hand its mail to the SMTP server"

      - alert: FencepostOldSnapshot
        expr: max without (instance) (fencepost_oldest_snapshot_age) > 100000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A dump, an open transaction or a standby keeps Postgres from clearing old rows, so busy names get slower"
