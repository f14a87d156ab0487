"""A real Prometheus over two daemons, with the alert rules and the dashboard that we ship."""

import json
import re
from typing import Any
from urllib.parse import urlencode

from scraping import Server, fetch
from support import SOURCE, Json, Puppet, Sandbox, free_port, need, wait_until

MS = 1_000_000
RULES = SOURCE / "etc/prometheus/statd.rules.yml"
DASHBOARD = SOURCE / "etc/grafana/statd.json"


class Prometheus:
    def __init__(self, sandbox: Sandbox, targets: list[str]) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        config = sandbox.root / "prometheus.yml"
        job = {"job_name": "statd", "static_configs": [{"targets": targets}]}
        settings = {"global": {"scrape_interval": "1s"}, "rule_files": [str(RULES)]}
        config.write_text(json.dumps({**settings, "scrape_configs": [job]}))
        flags = [
            f"--config.file={config}",
            f"--storage.tsdb.path={sandbox.root}/tsdb",
            f"--web.listen-address={self.address}",
        ]
        process = sandbox.spawn([need("prometheus"), *flags])
        wait_until(lambda: "ready to receive" in process.log() or not process.alive())
        assert process.alive(), process.log()

    def api(self, path: str, parameters: Json) -> Any:
        reply = json.loads(fetch(self.address, f"/api/v1/{path}?{urlencode(parameters)}")[1])
        assert reply["status"] == "success", (parameters, reply)
        return reply["data"]

    def values(self, query: str) -> list[float]:
        return [float(entry["value"][1]) for entry in self.api("query", {"query": query})["result"]]


def start_host(sandbox: Sandbox, jobs: int, pause_ms: int) -> Server:
    server, puppet = Server(sandbox), Puppet.start(sandbox, "db")
    puppet.add(puppet.counter("jobs", labels={"le": "x", "k": 'a"\\\n'}), jobs)
    pause = puppet.phase("gc.pause", "pause")
    now = puppet.now()
    puppet.record(pause, now - pause_ms * MS, now)
    puppet.thread_set("worker", 1)
    puppet.enter(puppet.state("run"))
    puppet.add(puppet.counter("a.b"), 1)
    puppet.add(puppet.counter("a_b"), 2)
    puppet.set(puppet.gauge("gc_pause", "ns"), 1)
    return server


def expand(query: str) -> str:
    variables = {
        "instance": ".+",
        "app": ".+",
        "window": "0.01",
        "histogram": "gc_pause_seconds",
        "counter": "jobs",
        "__range": "1h",
        "__rate_interval": "1m",
    }
    return re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda match: variables[match[1] or match[2]], query)


def test_two_daemons_add_up(sandbox: Sandbox) -> None:
    need("prometheus")
    second = Sandbox()
    sandbox.cleanup.enter_context(second.cleanup)
    servers = start_host(sandbox, 5, 1), start_host(second, 7, 3)
    prometheus = Prometheus(sandbox, [server.address for server in servers])
    wait_until(lambda: len(prometheus.values("count_over_time(statd_clients[1m]) >= 2")) == 2)

    assert prometheus.values("up") == [1, 1]
    assert prometheus.values('sum(jobs_total{app="db", k="a\\"\\\\\\n"})') == [12]
    assert prometheus.values("sum(a_b_total)") == [6]
    assert prometheus.values("sum(gc_pause_seconds_count)") == [2]
    assert prometheus.values("count(count by (le) (gc_pause_seconds_bucket) != 2)") == []
    slowest = prometheus.values("histogram_quantile(0.99, sum by (le) (gc_pause_seconds_bucket))")
    assert 0.002 < slowest[0] < 0.0051

    for name in set(re.findall(r"\bstatd_\w+", RULES.read_text())):
        assert prometheus.values(name), name
    dashboard = json.loads(DASHBOARD.read_text())
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            assert prometheus.values(expand(target["expr"]).removesuffix(" > 0")), panel["title"]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = variable["query"][len("label_values(") : -1].rsplit(", ", 1)
            values = prometheus.api(f"label/{label}/values", {"match[]": expand(selector)})
            assert any(re.search(variable.get("regex", "/./")[1:-1], value) for value in values)


def test_the_alert_rules_fire_when_they_should(sandbox: Sandbox) -> None:
    sandbox.run([need("promtool"), "check", "rules", RULES])
    sandbox.run([need("promtool"), "test", "rules", SOURCE / "tests/http/rules_test.yml"])
