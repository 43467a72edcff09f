# For `promtool test rules`. Each series has a sample a minute. Beside those that must fire an alert
# stand some that must not.
rule_files:
  - ../../deploy/prometheus/alerts.yml

tests:
  - name: a job is overdue, as two nodes say
    interval: 1m
    input_series:
      - series: fencepost_resource_overdue{job="fencepost-project", instance="a", resource="nightly"}
        values: 0 1 1 0
      - series: fencepost_resource_overdue{job="fencepost-project", instance="b", resource="nightly"}
        values: 0 1 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FencepostJobOverdue, exp_alerts: []}
      - eval_time: 1m
        alertname: FencepostJobOverdue
        exp_alerts:
          - exp_labels: {severity: critical, job: fencepost-project, resource: nightly}
            exp_annotations:
              summary: "nightly has not completed within its expected interval"
      - {eval_time: 3m, alertname: FencepostJobOverdue, exp_alerts: []}

  - name: one job fails, and another's retry succeeds
    interval: 1m
    input_series:
      - series: fencepost_resource_last_outcome{job="fencepost-project", instance="a", resource="nightly", outcome="failed"}
        values: 1x9
      - series: fencepost_resource_last_outcome{job="fencepost-project", instance="a", resource="retried", outcome="failed"}
        values: 1 1 stale
      - series: fencepost_resource_last_outcome{job="fencepost-project", instance="a", resource="retried", outcome="completed"}
        values: _ _ 1x7
    alert_rule_test:
      - {eval_time: 4m, alertname: FencepostJobFailed, exp_alerts: []}
      - eval_time: 8m
        alertname: FencepostJobFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-project, resource: nightly, outcome: failed}
            exp_annotations:
              summary: "The last run of nightly failed"

  - name: a project outgrows its plan and its scrape
    interval: 1m
    input_series:
      - series: fencepost_project_units_used{job="fencepost-project", instance="a"}
        values: 89 90
      - series: fencepost_project_units_limit{job="fencepost-project", instance="a"}
        values: 100 100
      - series: fencepost_project_resources_truncated{job="fencepost-project", instance="a"}
        values: 0 1
    alert_rule_test:
      - {eval_time: 0m, alertname: FencepostQuotaNearlySpent, exp_alerts: []}
      - {eval_time: 0m, alertname: FencepostResourcesLeftOut, exp_alerts: []}
      - eval_time: 1m
        alertname: FencepostQuotaNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-project}
            exp_annotations:
              summary: "The project has used 90% of this month's units"
      - eval_time: 1m
        alertname: FencepostResourcesLeftOut
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-project}
            exp_annotations:
              summary: "Some jobs are not watched, as one scrape has too many names. Scrape by prefix"

  - name: one node of four serves, and a project's scrape fails
    interval: 1m
    input_series:
      - series: up{job="fencepost-project", instance="a"}
        values: 0x5
      - series: up{job="mail", instance="other"}
        values: 0x5
      - series: up{job="fencepost-nodes", instance="serving"}
        values: 1x5
      - series: fencepost_database_up{job="fencepost-nodes", instance="serving"}
        values: 1x5
      - series: fencepost_stuck_commits{job="fencepost-nodes", instance="serving"}
        values: 0x5
      - series: up{job="fencepost-nodes", instance="cut-off"}
        values: 1x5
      - series: fencepost_database_up{job="fencepost-nodes", instance="cut-off"}
        values: 1 0x4
      - series: up{job="fencepost-nodes", instance="dead"}
        values: 0x5
      - series: up{job="fencepost-nodes", instance="restarting"}
        values: 1 0 1 0 1 0
    alert_rule_test:
      - {eval_time: 2m, alertname: FencepostScrapeFailing, exp_alerts: []}
      - {eval_time: 2m, alertname: FencepostNodeDown, exp_alerts: []}
      - {eval_time: 1m, alertname: FencepostDatabaseUnreachable, exp_alerts: []}
      - {eval_time: 5m, alertname: FencepostNoNodeReady, exp_alerts: []}
      - eval_time: 3m
        alertname: FencepostScrapeFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: fencepost-project, instance: a}
            exp_annotations:
              summary: "Prometheus cannot scrape fencepost-project at a"
      - eval_time: 3m
        alertname: FencepostNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: dead}
            exp_annotations:
              summary: "dead is down, or cannot finish starting"
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: restarting}
            exp_annotations:
              summary: "restarting is down, or cannot finish starting"
      - eval_time: 2m
        alertname: FencepostDatabaseUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: cut-off}
            exp_annotations:
              summary: "cut-off cannot reach the database"

  - name: a quick failover, and then a long outage
    interval: 1m
    input_series:
      - series: up{job="fencepost-nodes", instance="a"}
        values: 1x5
      - series: fencepost_database_up{job="fencepost-nodes", instance="a"}
        values: 1 0 1 0 0 1
      - series: fencepost_stuck_commits{job="fencepost-nodes", instance="a"}
        values: 0x5
    alert_rule_test:
      - {eval_time: 1m, alertname: FencepostNoNodeReady, exp_alerts: []}
      - eval_time: 4m
        alertname: FencepostNoNodeReady
        exp_alerts:
          - exp_labels: {severity: critical, job: fencepost-nodes}
            exp_annotations:
              summary: "No node of fencepost-nodes is ready, so leases are neither granted nor renewed"
      - {eval_time: 5m, alertname: FencepostNoNodeReady, exp_alerts: []}

  - name: one service's targets vanish, and another's commits are stuck
    interval: 1m
    input_series:
      - series: up{job="fencepost-nodes-eu", instance="c"}
        values: 1 stale
      - series: fencepost_database_up{job="fencepost-nodes-eu", instance="c"}
        values: 1 stale
      - series: fencepost_stuck_commits{job="fencepost-nodes-eu", instance="c"}
        values: 0 stale
      - series: up{job="fencepost-nodes", instance="a"}
        values: 1x20
      - series: fencepost_database_up{job="fencepost-nodes", instance="a"}
        values: 1x20
      - series: fencepost_stuck_commits{job="fencepost-nodes", instance="a"}
        values: 0 3x19
      - series: up{job="fencepost-nodes", instance="b"}
        values: 1x20
      - series: fencepost_database_up{job="fencepost-nodes", instance="b"}
        values: 1x20
      - series: fencepost_stuck_commits{job="fencepost-nodes", instance="b"}
        values: 0 3x19
    alert_rule_test:
      - {eval_time: 1m, alertname: FencepostCommitsStuck, exp_alerts: []}
      - eval_time: 2m
        alertname: FencepostCommitsStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: fencepost-nodes}
            exp_annotations:
              summary: "Commits are waiting for a synchronous standby"
      - eval_time: 20m
        alertname: FencepostNoNodeReady
        exp_alerts:
          - exp_labels: {severity: critical, job: fencepost-nodes}
            exp_annotations:
              summary: "No node of fencepost-nodes is ready, so leases are neither granted nor renewed"
          - exp_labels: {severity: critical, job: fencepost-nodes-eu}
            exp_annotations:
              summary: "No node of fencepost-nodes-eu is ready, so leases are neither granted nor renewed"

  - name: leases expire, but in a busy and an idle service too few
    interval: 1m
    input_series:
      - series: fencepost_leases_ended_total{job="fencepost-nodes", instance="a", reason="expired"}
        values: 0+1x15
      - series: fencepost_leases_ended_total{job="fencepost-nodes", instance="b", reason="expired"}
        values: 0+1x15
      - series: fencepost_leases_ended_total{job="fencepost-nodes", instance="a", reason="released"}
        values: 0+10x15
      - series: fencepost_leases_ended_total{job="fencepost-nodes-busy", instance="c", reason="expired"}
        values: 0+5x15
      - series: fencepost_leases_ended_total{job="fencepost-nodes-busy", instance="c", reason="released"}
        values: 0+100x15
      - series: fencepost_leases_ended_total{job="fencepost-nodes-idle", instance="d", reason="expired"}
        values: 0x7 3x7
    alert_rule_test:
      - {eval_time: 4m, alertname: FencepostLeasesExpiring, exp_alerts: []}
      - eval_time: 15m
        alertname: FencepostLeasesExpiring
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes}
            exp_annotations:
              summary: "Over a tenth of leases end by expiry, so holders are dying or cannot renew"

  - name: renewals are slow on one node, and acquires queue on another
    interval: 1m
    input_series:
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="a", route="/v1/leases/{lease_id}/renew", le="1"}
        values: 0+95x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="a", route="/v1/leases/{lease_id}/renew", le="5"}
        values: 0+100x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="a", route="/v1/leases/{lease_id}/renew", le="+Inf"}
        values: 0+100x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="b", route="/v1/leases/renew", le="1"}
        values: 0+100x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="b", route="/v1/leases/renew", le="5"}
        values: 0+100x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="b", route="/v1/leases/renew", le="+Inf"}
        values: 0+100x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="b", route="/v1/leases", le="1"}
        values: 0+0x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="b", route="/v1/leases", le="5"}
        values: 0+100x15
      - series: fencepost_request_seconds_bucket{job="fencepost-nodes", instance="b", route="/v1/leases", le="+Inf"}
        values: 0+100x15
    alert_rule_test:
      - {eval_time: 9m, alertname: FencepostRenewalsSlow, exp_alerts: []}
      - eval_time: 15m
        alertname: FencepostRenewalsSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: a}
            exp_annotations:
              summary: "a takes over a second for more than 1% of renewals"

  - name: failures go on at one node, and pass at another
    interval: 1m
    input_series:
      - series: fencepost_unavailable_total{job="fencepost-nodes", instance="a", fault="overload"}
        values: 0+7x40
      - series: fencepost_unavailable_total{job="fencepost-nodes", instance="b", fault="database"}
        values: 0+5x40
      - series: fencepost_connections_shed_total{job="fencepost-nodes", instance="a"}
        values: 0+1x40
      - series: fencepost_connections_shed_total{job="fencepost-nodes", instance="b"}
        values: 0x34 9x5
      - series: fencepost_sweep_failures_total{job="fencepost-nodes", instance="a", kind="audit"}
        values: 0+1x40
      - series: fencepost_sweep_failures_total{job="fencepost-nodes", instance="b", kind="receipts"}
        values: 0x34 9x5
      - series: fencepost_mails_total{job="fencepost-nodes", instance="a", outcome="postponed"}
        values: 0+1x40
      - series: fencepost_mails_total{job="fencepost-nodes", instance="b", outcome="postponed"}
        values: 0 1x39
      - series: fencepost_mails_total{job="fencepost-nodes", instance="b", outcome="sent"}
        values: 0+1x40
    alert_rule_test:
      - {eval_time: 5m, alertname: FencepostCallsUnavailable, exp_alerts: []}
      - {eval_time: 9m, alertname: FencepostConnectionsShed, exp_alerts: []}
      - {eval_time: 29m, alertname: FencepostSweepFailing, exp_alerts: []}
      - {eval_time: 29m, alertname: FencepostMailFailing, exp_alerts: []}
      - eval_time: 38m
        alertname: FencepostCallsUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: a, fault: overload}
            exp_annotations:
              summary: "a answers calls with 503. The cause is: overload"
      - eval_time: 38m
        alertname: FencepostConnectionsShed
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: a}
            exp_annotations:
              summary: "a is at its limit of connections"
      - eval_time: 38m
        alertname: FencepostSweepFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, kind: audit}
            exp_annotations:
              summary: "The clean-up of audit keeps failing"
      - eval_time: 38m
        alertname: FencepostMailFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes, instance: a, outcome: postponed}
            exp_annotations:
              summary: "a cannot hand its mail to the SMTP server"

  - name: a roll call passes, and lost commits pause grants
    interval: 1m
    input_series:
      - series: fencepost_pause_seconds{job="fencepost-nodes", instance="a", cause="new_server"}
        values: 4 0 0
      - series: fencepost_pause_seconds{job="fencepost-nodes", instance="a", cause="lost_commits"}
        values: 0 90 0
      - series: fencepost_pause_seconds{job="fencepost-nodes", instance="b", cause="lost_commits"}
        values: 0 89 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FencepostGrantsPaused, exp_alerts: []}
      - eval_time: 1m
        alertname: FencepostGrantsPaused
        exp_alerts:
          - exp_labels: {severity: critical, job: fencepost-nodes, cause: lost_commits}
            exp_annotations:
              summary: "Grants are paused for up to 1m 30s more: lost_commits"
      - {eval_time: 2m, alertname: FencepostGrantsPaused, exp_alerts: []}

  - name: a short dump passes, and a forgotten transaction does not
    interval: 5m
    input_series:
      - series: fencepost_oldest_snapshot_age{job="fencepost-nodes", instance="a"}
        values: 200000 300000 5 200000+100000x3 5
      - series: fencepost_oldest_snapshot_age{job="fencepost-nodes", instance="b"}
        values: 200000 300000 5 200000+100000x3 5
    alert_rule_test:
      - {eval_time: 20m, alertname: FencepostOldSnapshot, exp_alerts: []}
      - eval_time: 31m
        alertname: FencepostOldSnapshot
        exp_alerts:
          - exp_labels: {severity: warning, job: fencepost-nodes}
            exp_annotations:
              summary: "A dump, an open transaction or a standby keeps Postgres from clearing old rows, so busy names get slower"
      - {eval_time: 36m, alertname: FencepostOldSnapshot, exp_alerts: []}
