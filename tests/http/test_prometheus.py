"""A real Prometheus over two daemons, with the alert rules and the dashboard that we ship."""

import json
import random
import re
from typing import Any
from urllib.parse import urlencode

import pytest
from scraping import Server, fetch
from support import SOURCE, Json, Puppet, Sandbox, free_port, need, wait_until

MS = 1_000_000
RULES = SOURCE / "etc/prometheus/statd.rules.yml"
DASHBOARD = SOURCE / "etc/grafana/statd.json"
MANUAL = SOURCE / "docs/prometheus.md"
SHAPES = {"steady": 0.1, "wide": 1.5, "constant": 0.0}  # The sigma of lognormal latency.
QUANTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999}


class Prometheus:
    def __init__(self, sandbox: Sandbox, targets: list[str], native: bool) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        config = sandbox.root / "prometheus.yml"
        job = {"job_name": "statd", "static_configs": [{"targets": targets}]}
        settings = {"global": {"scrape_interval": "500ms"}, "rule_files": [str(RULES)]}
        config.write_text(json.dumps({**settings, "scrape_configs": [job]}))
        flags = [
            f"--config.file={config}",
            f"--storage.tsdb.path={sandbox.root}/tsdb",
            f"--web.listen-address={self.address}",
            "--scrape.discovery-reload-interval=100ms",
            *(["--enable-feature=native-histograms,exemplar-storage"] if native else []),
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


def start_host(sandbox: Sandbox, jobs: int, pause_ms: int) -> tuple[Server, Puppet]:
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
    for name in SHAPES:
        puppet.sampler(name, "ns")
    return server, puppet


def expand(query: str) -> str:
    variables = {
        "instance": ".+",
        "app": ".+",
        "window": "0.01",
        "histogram": "steady_seconds",
        "counter": "jobs",
        "__range": "1h",
        "__rate_interval": "1m",
    }
    return re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda match: variables[match[1] or match[2]], query)


def write_latency(puppet: Puppet, name: str, median_ms: int) -> list[float]:
    """Returns the samples, in seconds."""
    draw, sampler = random.Random(median_ms), puppet.sampler(name, "ns")
    values = [int(median_ms * MS * draw.lognormvariate(0, SHAPES[name])) for _ in range(1000)]
    for value in 0, *values:
        puppet.sample(sampler, value)
    return [0, *(value / 1e9 for value in values)]


def true_quantile(values: list[float], quantile: float) -> float:
    return sorted(values)[-(-len(values) * round(quantile * 1000) // 1000) - 1]


def check_series(prometheus: Prometheus) -> None:
    """What is the same in both formats."""
    assert prometheus.values("up") == [1, 1]
    assert prometheus.values('sum(jobs_total{app="db", k="a\\"\\\\\\n"})') == [12]
    assert prometheus.values("sum(a_b_total)") == [6]
    # A gauge has this histogram's name, so it keeps its classic series.
    assert prometheus.values("sum(gc_pause_seconds)") == [2e-9]
    assert prometheus.values("sum(gc_pause_seconds_count)") == [2]
    assert prometheus.values('sum(gc_pause_seconds_bucket{le="0.001007615"})') == [1]
    assert sorted(prometheus.values("gc_pause_seconds_recent_p99")) == [0.001, 0.003]
    for name in set(re.findall(r"\bstatd_\w+", RULES.read_text())):
        assert prometheus.values(name), name
    for variable in json.loads(DASHBOARD.read_text())["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = variable["query"][len("label_values(") : -1].rsplit(", ", 1)
            values = prometheus.api(f"label/{label}/values", {"match[]": expand(selector)})
            assert any(re.search(variable.get("regex", "/./")[1:-1], value) for value in values)


def check_exemplars(prometheus: Prometheus, puppet: Puppet, host: str, largest: float) -> None:
    def exemplars() -> dict[float, Json]:
        query = f"histogram_quantile(0.99, rate(wide_seconds{host}[1m]))"
        found = prometheus.api("query_exemplars", {"query": query})
        return {float(e["value"]): e["labels"] for series in found for e in series["exemplars"]}

    where = {"pid": str(puppet.pid), "tid": str(puppet.pid)}
    assert exemplars()[largest] == where
    puppet.sample_tagged(puppet.sampler("wide", "ns"), 500_000 * MS, 7)  # Past the last bound.
    wait_until(lambda: 500 in exemplars())
    assert exemplars()[500] == {**where, "tag": "7"}


def test_two_daemons_add_up(sandbox: Sandbox) -> None:
    need("prometheus")
    second = Sandbox()
    sandbox.cleanup.enter_context(second.cleanup)
    hosts = start_host(sandbox, 5, 1), start_host(second, 7, 3)
    targets = [server.address for server, _ in hosts]
    both = native, text = Prometheus(sandbox, targets, True), Prometheus(second, targets, False)
    wait_until(lambda: all(len(p.values("statd_clients")) == 2 for p in both))
    samples = {
        name: [write_latency(puppet, name, ms) for (_, puppet), ms in zip(hosts, (18, 21))]
        for name in SHAPES
    }
    wait_until(lambda: native.values("histogram_count(sum(constant_seconds))") == [2002])
    wait_until(lambda: text.values("sum(constant_seconds_count)") == [2002])

    host = f'{{instance="{targets[0]}"}}'
    for name, (first, other) in samples.items():
        for field, q in QUANTILES.items():
            # Not by rate(), which weighs hosts unevenly while they have had few scrapes.
            fleet = native.values(f"histogram_quantile({q}, sum({name}_seconds))")
            assert fleet == [pytest.approx(true_quantile(first + other, q), rel=0.025)], name
            own = native.values(f"histogram_quantile({q}, rate({name}_seconds{host}[1m]))")
            assert own == [pytest.approx(true_quantile(first, q), rel=0.025)], name
            own = text.values(f"{name}_seconds_recent_{field}{host}")
            assert own == [pytest.approx(true_quantile(first, q), rel=0.01)], name
        total = native.values(f"histogram_sum(sum({name}_seconds))")
        assert total == [pytest.approx(sum(first + other))]
        for prometheus in both:
            assert prometheus.values(f"max({name}_seconds_recent_max)") == [max(first + other)]

    check_exemplars(native, hosts[0][1], host, max(samples["wide"][0]))
    for prometheus in both:
        check_series(prometheus)
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel.get("targets", []):
            query = expand(target["expr"]).removesuffix(" > 0")
            assert "_recent_p" in query or native.values(query), query
            assert "histogram_quantile" in query or text.values(query), query
    for block in re.findall(r"```promql\n(.*?)```", MANUAL.read_text(), re.S):
        for query in re.findall(r"^[^#\n].*", block.replace("gc_pause", "steady"), re.M):
            assert native.values(query) or text.values(query), query
