"""Each alert that we ship fires, stays and resolves when it should, by promtool."""

import json
import re
from dataclasses import dataclass

from support import SOURCE, Json, Sandbox, need

RULES = SOURCE / "etc/prometheus/statd.rules.yml"


@dataclass
class Case:
    """Series have a value each minute. The one with instance="a" raises the alert."""

    alert: str
    series: dict[str, str]
    firing: list[int]  # Minutes.
    silent: list[int]
    labels: dict[str, str]
    summary: str
    description: str
    severity: str = "warning"

    def as_test(self) -> Json:
        alert = {
            "exp_labels": {"severity": self.severity, "instance": "a", **self.labels},
            "exp_annotations": {"summary": self.summary, "description": self.description},
        }
        return {
            "interval": "1m",
            "input_series": [{"series": s, "values": v} for s, v in self.series.items()],
            "alert_rule_test": [
                {"eval_time": f"{m}m", "alertname": self.alert, "exp_alerts": [alert] * fires}
                for fires, minutes in enumerate([self.silent, self.firing])
                for m in minutes
            ],
        }


def app_gone(ran: int) -> Case:
    """Beside it: a short job, a long run that short ones have followed, and a replaced pod."""
    series = {
        'app="db"': f"2x{ran} 0x100 1x10",
        'app="cron"': "_x5 1x55 0x400",
        'app="batch"': "1x70 0 0 1x5 0x400",
        'app="web", pod="old"': "1x70 0x400",
        'app="web", pod="new"': "_x70 1x400",
    }
    return Case(
        "StatdAppGone",
        {f'statd_app_processes{{instance="a", {labels}}}': v for labels, v in series.items()},
        [ran + 6, ran + 40, ran + 100],
        [ran, ran + 5, ran + 103],
        {"app": "db"},
        "db on a has no live process",
        "It had been running for an hour or more.",
    )


CASES = [
    Case(
        "StatdDown",
        {
            'up{job="j", instance="a"}': "1 1 0x100 1x5",
            'statd_build_info{job="j", instance="a", version="1"}': "1 1 stale _x100 1x5",
            'up{job="node", instance="a"}': "0x110",
        },
        [4, 100],
        [3, 104],
        {"job": "j"},
        "statd on a cannot be scraped",
        "Its clients keep their totals meanwhile. See systemctl status statd.",
        "critical",
    ),
    Case(
        "StatdRestarting",
        {
            'statd_uptime_seconds{instance="a"}': "90 5 65 5 65 5+60x30",
            'statd_uptime_seconds{instance="b"}': "90 5+60x30",
        },
        [5, 14],
        [4, 17],
        {},
        "statd on a keeps restarting",
        "It has restarted 3 times in 15 minutes. See journalctl -u statd.",
    ),
    Case(
        "StatdDropping",
        {
            'statd_dropped_total{instance="a", cause="segment_full"}': "0 0 4x20",
            'statd_dropped_total{instance="b", cause="segment_full"}': "7x22",
        },
        [2, 10],
        [1, 13],
        {"cause": "segment_full"},
        "statd on a has dropped data (segment_full)",
        "statd_app_dropped_total and statctl status name the app.",
    ),
    Case(
        "StatdUnhealthy",
        {'statd_warnings{instance="a"}': "1x60 0x5", 'statd_warnings{instance="b"}': "1 1 0x60"},
        [15, 60],
        [14, 61],
        {},
        "statd on a has warnings",
        "statctl status lists them.",
    ),
    Case(
        "StatdLongPauses",
        {
            'statd_mmu_ratio{instance="a", app="db", horizon="1m", window="0.1"}': "0.25x30 1x5",
            'statd_mmu_ratio{instance="a", app="db", horizon="1m", window="0.002"}': "0x35",
            'statd_mmu_ratio{instance="a", app="web", horizon="1m", window="0.1"}': "1 0.2 1x33",
        },
        [5, 30],
        [4, 31],
        {"app": "db", "horizon": "1m", "window": "0.1"},
        "db on a keeps pausing",
        "In its worst 100 ms it ran 25% of the time. See statctl mmu.",
    ),
    *(app_gone(minutes) for minutes in (62, 70, 300)),
]


def test_each_alert_fires_stays_and_resolves(sandbox: Sandbox) -> None:
    assert {case.alert for case in CASES} == set(re.findall(r"alert: (\w+)", RULES.read_text()))
    path = sandbox.root / "alerts.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [c.as_test() for c in CASES]}))
    sandbox.run([need("promtool"), "check", "rules", RULES])
    sandbox.run([need("promtool"), "test", "rules", path])
