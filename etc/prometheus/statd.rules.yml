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

      - alert: StatdAppGone
        # Only an app that ran for the hour before, so that short jobs raise nothing.
        expr: |
          statd_app_processes == 0
            and min_over_time(statd_app_processes[1h] offset 30m) > 0
            and statd_app_processes offset 90m > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.app }} on {{ $labels.instance }} has no live process"
          description: It had been running for an hour or more.
