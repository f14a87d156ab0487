# Alerts for statd. List this file under rule_files in prometheus.yml.
# The thresholds of the second group are a start: set them to what your programs promise.
groups:
  - name: statd
    rules:
      - alert: StatdDown
        # Whatever the job is called: any target that has been statd in the last day.
        expr: up == 0 and on (job, instance) last_over_time(statd_build_info[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: statd on {{ $labels.instance }} cannot be scraped
          description: Its clients keep their totals meanwhile. See systemctl status statd.

      - alert: StatdRestarting
        expr: resets(statd_uptime_seconds[15m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: statd on {{ $labels.instance }} keeps restarting
          description: It has restarted {{ $value }} times in 15 minutes. See journalctl -u statd.

      - alert: StatdDropping
        expr: increase(statd_dropped_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: statd on {{ $labels.instance }} has dropped data ({{ $labels.cause }})
          description: statd_app_dropped_total and statctl status name the app.

      - alert: StatdUnhealthy
        expr: statd_warnings > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: statd on {{ $labels.instance }} has warnings
          description: statctl status lists them.

  - name: statd-apps
    rules:
      - alert: StatdLongPauses
        expr: statd_mmu_ratio{horizon="1m", window="0.1"} < 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.app }} on {{ $labels.instance }} keeps pausing"
          description: In its worst 100 ms it ran {{ $value | humanizePercentage }} of the time. See statctl mmu.

      # While an app runs: 1 once it has run for an hour without a break, and 0 before.
      - record: statd:app_has_run_an_hour
        expr: |
          (statd_app_processes > 0) * 0 + 1
            and min_over_time(statd_app_processes[1h]) > 0
            and statd_app_processes offset 1h > 0
          or (statd_app_processes > 0) * 0

      - alert: StatdAppGone
        # Only if its last run took an hour, so that short jobs raise nothing; and not if it goes
        # on with other STATD_LABELS, as in a new pod.
        expr: |
          statd_app_processes == 0
            and last_over_time(statd:app_has_run_an_hour[1d]) == 1
            unless on (job, instance, app, user, systemd_unit) statd_app_processes > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.app }} on {{ $labels.instance }} has no live process"
          description: It had been running for an hour or more.
