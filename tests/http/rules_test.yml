# For promtool test rules. Each alert has a target that raises it, and one that must not.
rule_files:
  - ../../etc/prometheus/statd.rules.yml
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="j", instance="a"}', values: 1 1 0x20}
      - {series: 'statd_build_info{job="j", instance="a", version="1"}', values: 1 1 stale}
      - {series: 'up{job="j", instance="b"}', values: 1x22}
      - {series: 'statd_build_info{job="j", instance="b", version="1"}', values: 1x22}
      - {series: 'up{job="node", instance="a"}', values: 0x22}
    alert_rule_test:
      - {eval_time: 3m, alertname: StatdDown}
      - eval_time: 20m
        alertname: StatdDown
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a}
            exp_annotations:
              summary: statd on a cannot be scraped
              description: Its clients keep their totals meanwhile. See systemctl status statd.

  - interval: 1m
    input_series:
      - {series: 'statd_uptime_seconds{instance="a"}', values: 90 5 65 5 65 5 65}
      - {series: 'statd_uptime_seconds{instance="b"}', values: 90 5+60x5}
    alert_rule_test:
      - eval_time: 6m
        alertname: StatdRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: statd on a keeps restarting
              description: It has restarted 3 times in 15 minutes. See journalctl -u statd.

  - interval: 1m
    input_series:
      - {series: 'statd_dropped_total{instance="a", cause="segment_full"}', values: 0 0 4x20}
      - {series: 'statd_dropped_total{instance="b", cause="segment_full"}', values: 7x22}
      - {series: 'statd_warnings{instance="a"}', values: 1x22}
      - {series: 'statd_warnings{instance="b"}', values: 1 1 0x20}
    alert_rule_test:
      - eval_time: 4m
        alertname: StatdDropping
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: segment_full}
            exp_annotations:
              summary: statd on a has dropped data (segment_full)
              description: statd_app_dropped_total and statctl status name the app.
      - {eval_time: 20m, alertname: StatdDropping}
      - eval_time: 20m
        alertname: StatdUnhealthy
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: statd on a has warnings
              description: statctl status lists them.

  - interval: 1m
    input_series:
      - {series: 'statd_mmu_ratio{instance="a", app="db", horizon="1m", window="0.1"}', values: 0.25x10}
      - {series: 'statd_mmu_ratio{instance="a", app="db", horizon="1m", window="0.002"}', values: 0x10}
      - {series: 'statd_mmu_ratio{instance="a", app="web", horizon="1m", window="0.1"}', values: 1 0.2 1x8}
    alert_rule_test:
      - eval_time: 6m
        alertname: StatdLongPauses
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, app: db, horizon: 1m, window: "0.1"}
            exp_annotations:
              summary: db on a keeps pausing
              description: In its worst 100 ms it ran 25% of the time. See statctl mmu.

  - interval: 1m
    input_series:
      - {series: 'statd_app_processes{instance="a", app="db"}', values: 2x120 0x60}
      - {series: 'statd_app_processes{instance="a", app="cron"}', values: _x95 1x25 0x60}
    alert_rule_test:
      - eval_time: 130m
        alertname: StatdAppGone
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, app: db}
            exp_annotations:
              summary: db on a has no live process
              description: It had been running for an hour or more.
      - {eval_time: 170m, alertname: StatdAppGone}
