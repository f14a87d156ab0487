"""What /metrics says."""

import gzip
import http.client
import json
import math
import random
import signal

import pytest
from scraping import Metrics, Server, fetch
from support import Puppet, Sandbox, User, need, needs_root, wait_until

MS = 1_000_000


@pytest.fixture
def server(sandbox: Sandbox) -> Server:
    return Server(sandbox)


def lint(sandbox: Sandbox, metrics: Metrics) -> None:
    sandbox.run([need("promtool"), "check", "metrics"], stdin=metrics.text.encode())


def test_each_kind_has_its_type_and_base_unit(
    sandbox: Sandbox, server: Server, puppet: Puppet
) -> None:
    puppet.add(puppet.counter("gc.alloc", "bytes", "Allocated.", {"space": "old"}), 2**62 + 1)
    puppet.add(puppet.counter("io.wait", "ns"), 1500 * MS)
    puppet.counter("idle")
    puppet.level_add(puppet.level("queue.depth"), -3)
    puppet.set(puppet.gauge("heap.fill", "%"), 12.5)
    puppet.gauge("never.set")
    puppet.set(puppet.gauge("not.finite"), math.nan)
    puppet.add(puppet.counter("steal.attempt"), 8)
    puppet.add(puppet.counter("steal.success"), 2)
    pause = puppet.phase("gc.pause", "pause")
    now = puppet.now()
    puppet.record(pause, now - MS, now)
    puppet.thread_set("worker", 1)
    puppet.enter(puppet.state("run"))

    metrics = server.scrape()
    labels = {"app": "app", "user": server.row("get", "idle")["user"], "space": "old"}
    assert metrics.find("gc_alloc_bytes_total") == [("gc_alloc_bytes_total", labels, 2**62 + 1)]
    assert "# HELP gc_alloc_bytes_total Allocated.\n" in metrics.text
    assert metrics.value("io_wait_seconds_total") == 1.5
    assert metrics.value("idle_total") == 0
    assert metrics.value("queue_depth") == -3
    assert metrics.value("heap_fill_ratio") == 0.125
    assert metrics.value("steal_ratio") == 0.25
    assert metrics.value("gc_pause_seconds_sum") == 0.001
    assert metrics.value("gc_pause_seconds_count") == 1
    assert not {"never_set", "not_finite"} & metrics.types.keys()
    families = "gc_alloc_bytes_total", "queue_depth", "gc_pause_seconds"
    assert [metrics.types[name] for name in families] == ["counter", "gauge", "histogram"]

    assert metrics.value("statd_state_seconds_total", type="worker", state="run") > 0
    assert metrics.value("statd_state_entries_total", type="worker", state="run") == 1
    mmu = server.row("mmu", by="app", over="1m")["over"]["1m"]["mmu"]
    at_10_ms = next(entry["value"] for entry in mmu if entry["window_ns"] == 10 * MS)
    assert metrics.value("statd_mmu_ratio", horizon="1m", window="0.01") == at_10_ms < 1
    assert metrics.value("statd_mmu_exact", horizon="1m", window="0.01") == 1
    assert metrics.value("statd_app_processes", app="app") == 1
    assert metrics.value("statd_clients") == 1
    assert metrics.value("statd_build_info", version=server.status()["version"]) == 1
    assert not any({"pid", "tid"} & labels.keys() for _, labels, _ in metrics.samples)
    lint(sandbox, metrics)


def test_drops_are_counted_from_zero(server: Server, puppet: Puppet) -> None:
    sampler = puppet.sampler("size")
    cause = "value_out_of_range"
    assert server.scrape().value("statd_app_dropped_total", app="app", cause=cause) == 0
    assert server.scrape().value("statd_dropped_total", cause=cause) == 0
    puppet.sample(sampler, 2**63)
    metrics = server.scrape()
    assert metrics.value("statd_app_dropped_total", app="app", cause=cause) == 1
    assert metrics.value("statd_dropped_total", cause=cause) == 1


def test_bucket_counts_are_exact(server: Server, puppet: Puppet) -> None:
    sampler = puppet.sampler("wait", "ns")
    bounds = [round(le * 1e9) for le in server.scrape().buckets("wait_seconds") if le < math.inf]
    assert 20 < len(bounds) < 30
    draw = random.Random(1)
    values = [bound + offset for bound in bounds for offset in (0, 1)]
    values += [0, MS, *(int(10 ** draw.uniform(0, 12)) for _ in range(100))]
    for value in values:
        puppet.sample(sampler, value)
    expected = {b / 1e9: sum(value <= b for value in values) for b in bounds}
    assert server.scrape().buckets("wait_seconds") == {**expected, math.inf: len(values)}


def test_the_config_overrides_bounds_by_pattern(sandbox: Sandbox, puppet: Puppet) -> None:
    server = Server(sandbox, "[http]\nbuckets = rpc.slow 1s\nbuckets = rpc 1ms 5ms\n")
    for name in "rpc.fast", "rpc.slow", "other":
        sampler = puppet.sampler(name, "ns")
        for value in MS, 2 * MS, 6 * MS:
            puppet.sample(sampler, value)
    metrics = server.scrape()
    assert metrics.buckets("rpc_fast_seconds") == {0.001: 1, 0.005: 2, math.inf: 3}
    assert metrics.buckets("rpc_slow_seconds") == {1: 3, math.inf: 3}
    assert len(metrics.buckets("other_seconds")) > 20

    for selection, query in ((), "?exclude=statd"), (("rpc.fast",), "?match=rpc.fast"):
        printed = sandbox.statctl("get", "--format=prometheus", "--exclude=statd", *selection)
        assert printed.out == server.scrape(query).text != ""
    assert Metrics(sandbox.statctl("get", "--format=prometheus").out).types == metrics.types


def test_reset_never_lowers_a_total(sandbox: Sandbox, server: Server, puppet: Puppet) -> None:
    counter, sampler = puppet.counter("jobs"), puppet.sampler("size")
    puppet.add(counter, 5)
    puppet.sample(sampler, 10)
    puppet.enter(puppet.state("run"))
    before = server.scrape()
    puppet.add(counter, 2)
    server.ask("reset", "*")
    puppet.add(counter, 1)
    puppet.sample(sampler, 1000)
    assert server.total("jobs")["sum"] == 1
    puppet.exit()
    server.restart()

    after = server.scrape()
    assert after.value("jobs_total") == 8
    assert (after.value("size_count"), after.value("size_sum")) == (2, 1010)
    assert after.buckets("size")[10] == 1
    for name in "statd_state_seconds_total", "statd_state_entries_total":
        assert after.value(name, state="run") >= before.value(name, state="run") > 0
    assert after.value("statd_app_processes") == 0


def test_the_query_selects(sandbox: Sandbox, server: Server) -> None:
    for app in "a b", "db":
        puppet = Puppet.start(sandbox, app)
        for name, shard in ("gc.runs", "1"), ("gc.runs", "2"), ("io.reads", "1"):
            puppet.add(puppet.counter(name, labels={"shard": shard}))

    def selected(query: str) -> set[tuple[str, str]]:
        return {(name, labels.get("app", "")) for name, labels, _ in server.scrape(query).samples}

    assert selected("?match=gc") == {("gc_runs_total", "a b"), ("gc_runs_total", "db")}
    assert selected("?match=gc&match%5B%5D=io.*&app=a+b") == {
        ("gc_runs_total", "a b"),
        ("io_reads_total", "a b"),
    }
    assert {app for _, app in selected("?app=db")} == {"db"}
    assert selected("?match=statd.clients") == {("statd_clients", "")}
    assert selected("?match=nothing") == selected("?user=60009") == set()
    assert server.scrape("?without=shard&app=db").value("gc_runs_total") == 2
    assert len(server.scrape("?match=gc%7Bshard%3D%222%22%7D").samples) == 2


@pytest.mark.parametrize(
    "query, words",
    [
        ("match=gc%7B", "match"),
        ("mach=gc", "mach is no parameter"),
        ("app=a&app=b", "only once"),
        ("app=%ff", "not UTF-8"),
        ("match", "KEY=VALUE"),
        ("app=a%00b", "KEY=VALUE"),
        ("without=", "has no value"),
    ],
)
@pytest.mark.parametrize("path", ["/metrics", "/"])
def test_a_bad_query_is_explained(server: Server, path: str, query: str, words: str) -> None:
    response, text = fetch(server.address, f"{path}?{query}")
    assert response.status == 400 and words in text


def test_without_adds_up_the_daemons_own_metrics_too(server: Server, puppet: Puppet) -> None:
    state = puppet.state("run")
    for kind in "io", "worker":
        puppet.thread(kind).thread_set(kind)
        puppet.thread(kind).enter(state)
    assert len(server.scrape().find("statd_state_entries_total", state="run")) == 2
    assert server.scrape("?without=type").value("statd_state_entries_total", state="run") == 2


def test_a_rule_that_disables_series_shows(server: Server, puppet: Puppet) -> None:
    for name, shard in ("gc.runs", "1"), ("gc.runs", "2"), ("io.reads", "1"):
        puppet.add(puppet.counter(name, labels={"shard": shard}))
    metrics = server.scrape()
    assert (metrics.value("statd_disabling_rules"), metrics.find("statd_disabled")) == (0, [])
    server.ask("disable", "gc")
    server.restart()
    metrics = server.scrape()
    assert metrics.value("statd_disabling_rules") == 1
    assert metrics.value("statd_disabled") == metrics.value("statd_disabled", name="gc.runs") == 1


def test_recent_gauges_leave_a_clients_name_alone(server: Server, puppet: Puppet) -> None:
    puppet.sample(puppet.sampler("size"), 5)
    puppet.sampler("idle")
    puppet.set(puppet.gauge("size.recent.max"), 6)
    metrics = server.scrape()
    assert (metrics.value("size_recent_p50"), metrics.value("size_recent_max")) == (5, 6)
    assert not metrics.find("idle_recent_p50")


PROTOBUF = (
    "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"
)


def get(server: Server, path: str, headers: dict[str, str]) -> tuple[dict[str, str], bytes]:
    connection = http.client.HTTPConnection(server.address)
    server.sandbox.cleanup.callback(connection.close)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    assert response.status == 200
    return dict(response.headers), response.read()


def test_the_scraper_chooses_the_format(server: Server) -> None:
    for accept, is_protobuf in [
        ("*/*", False),
        ("application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5", False),
        (f"{PROTOBUF},text/plain;version=0.0.4;q=0.5,*/*;q=0.1", True),
        (f"text/plain;q=0.4, {PROTOBUF.replace(';', '; ').upper()}; q=0.5", True),
        (f"{PROTOBUF};q=0.3,text/plain;q=0.5", False),
        (f"{PROTOBUF};q=0", False),
        (PROTOBUF.replace("delimited", "text"), False),
    ]:
        headers, body = get(server, "/metrics", {"Accept": accept})
        assert ("protobuf" in headers["Content-Type"]) == is_protobuf, accept
        assert body.startswith(b"# HELP") != is_protobuf and b"statd_clients" in body


def test_gzip_is_sent_to_those_who_take_it(server: Server, puppet: Puppet) -> None:
    for n in range(300):
        puppet.sample(puppet.sampler("size", labels={"n": str(n)}), n)
    plain = get(server, "/metrics?match=size", {"Accept-Encoding": "br, gzip;q=0"})[1]
    headers, packed = get(server, "/metrics?match=size", {"Accept-Encoding": "br, gzip"})
    assert headers["Content-Encoding"] == "gzip" and gzip.decompress(packed) == plain
    assert len(packed) < len(plain) / 10
    assert b"</html>" in gzip.decompress(get(server, "/", {"Accept-Encoding": "gzip"})[1])


def test_healthz_answers(server: Server) -> None:
    response, text = fetch(server.address, "/healthz")
    assert (response.status, text) == (200, "ok\n")
    assert fetch(server.address, "/healthz?match=x")[0].status == 400


def test_odd_text_comes_through(sandbox: Sandbox, server: Server) -> None:
    odd = 'a"b\\c\nd\t{e},f="\u00e9"\\'
    puppet = Puppet.start(sandbox, 'my "app"')
    reserved = {"app": "x", "user": "y", "le": "1", "job": "j", "__name__": "n", "k": odd}
    puppet.sample(puppet.sampler("size", help=odd, labels=reserved), 1)
    for byte in b"\xfe", b"\xff":
        puppet.add(puppet.counter("raw", labels={"k": byte}))
    puppet.set(puppet.gauge("statd.clients"), 99)

    metrics = server.scrape()
    renamed = {"exported_app": "x", "exported_user": "y", "exported_le": "1", "exported_job": "j"}
    assert metrics.value("size_count", app='my "app"', k=odd, name="n", **renamed) == 1
    assert {labels["k"] for _, labels, _ in metrics.find("raw_total")} == {"\\xfe", "\\xff"}
    assert (metrics.value("statd_clients"), metrics.value("exported_statd_clients")) == (1, 99)
    lint(sandbox, metrics)


def test_names_that_collide_stay_apart(sandbox: Sandbox, server: Server, puppet: Puppet) -> None:
    other = Puppet.start(sandbox, "other")
    other.add(other.counter("x.y"), 9)
    other.set(other.gauge("size"), 9)
    alone = server.scrape("?app=other")

    puppet.add(puppet.counter("x.y"), 1)
    puppet.add(puppet.counter("x_y"), 2)
    alike: list[dict[str, str]] = [{}, {"k": ""}, {"x.y": "1"}, {"x_y": "1"}]
    for n, labels in enumerate(alike):
        puppet.add(puppet.counter("keys", labels=labels), n)
    puppet.sample(puppet.sampler("size"), 5)
    puppet.set(puppet.gauge("size.count"), 6)
    puppet.set(puppet.gauge("x.y.total"), 7)

    metrics = server.scrape()
    assert metrics.value("x_y_total", statd_name="x.y") == 1
    assert metrics.value("x_y_total", statd_name="x_y") == 2
    assert sorted(value for _, _, value in metrics.find("keys_total")) == [0, 1, 2, 3]
    assert (metrics.value("size_sum"), metrics.value("size_count")) == (5, 1)
    assert (metrics.value("size_count_value"), metrics.value("x_y_total_value")) == (6, 7)
    for name in "x_y_total", "size":
        assert metrics.find(name, app="other") == alone.find(name) != []
    lint(sandbox, metrics)


@pytest.mark.parametrize(
    "shared, users, words",
    [
        (False, "", None),
        (True, "", "set users in [http]"),
        (True, "all", None),
        (False, "0 no-such-user", 'there is no user "no-such-user"'),
    ],
)
def test_users_who_are_left_out_are_warned_of(
    sandbox: Sandbox, shared: bool, users: str, words: str | None
) -> None:
    if shared:
        sandbox.share()
    server = Server(sandbox, f"[http]\nusers = {users}\n")
    warnings = [text for text in server.status()["warnings"] if "[http]" in text]
    assert [words in text for text in warnings] == ([True] if words else [])
    for text in warnings:
        assert text in server.log() and json.dumps(text) in fetch(server.address, "/api/status")[1]


@needs_root
def test_the_config_says_whose_series_show(sandbox: Sandbox) -> None:
    sandbox.share()
    server = Server(sandbox)
    for app, user in ("ours", None), ("first", User(60001)), ("second", User(60002)):
        puppet = Puppet.start(sandbox, f"app-{app}", user=user)
        puppet.add(puppet.counter("jobs"))
        puppet.enter(puppet.state("run"))
        puppet.end(puppet.begin(puppet.phase("stop", "pause")))

    def shown(path: str) -> list[str]:
        text = fetch(server.address, path)[1]
        return [app for app in ("ours", "first", "second") if f"app-{app}" in text]

    assert shown("/metrics") == shown("/api/get") == ["ours"]
    assert shown("/metrics?user=60001") == shown("/api/get?app=app-first") == []
    for users, apps in [
        ("60001, 60002", ["first", "second"]),
        ("root 60002", ["ours", "second"]),
        ("all", ["ours", "first", "second"]),
    ]:
        server.configure(f"[http]\nusers = {users}\n")
        server.signal(signal.SIGHUP)
        wait_until(lambda: shown("/metrics") == apps, f"users = {users}")
        assert shown("/api/status") == apps

    reply = server.ask("prometheus", uids=[0, 60001, 60002], caller=User(60001))
    samples = Metrics("".join(row["text"] for row in reply["rows"])).samples
    assert {labels["app"] for _, labels, _ in samples if "app" in labels} == {"app-first"}
