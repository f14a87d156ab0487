"""Rows say what they are worth: whether their owner lives, and whether they may lack writes."""

import random
import signal
import time

import pytest
from support import Daemon, Json, Puppet, Sandbox, wait_until


def missing(daemon: Daemon, name: str, **keys: object) -> dict[str, object]:
    row = daemon.row("get", name, **keys)
    return {horizon: figures.get("missing") for horizon, figures in row["over"].items()}


def test_every_level_says_whether_it_is_alive(daemon: Daemon, puppet: Puppet) -> None:
    jobs = puppet.counter("jobs")
    for name in "gone", "stays":
        thread = puppet.thread(name)
        thread.thread_set(name, 0, name)
        thread.add(jobs)
    puppet.thread("gone").join()
    for by in "type", "group":
        alive = {row[by]: row["alive"] for row in daemon.rows("get", by=by)}
        assert alive == {"gone": False, "stays": True}
    assert daemon.row("get")["alive"]
    puppet.exit()
    assert not any(row["alive"] for by in ("app", "type") for row in daemon.rows("get", by=by))


def test_a_time_of_being_disabled_shows_until_it_is_past(daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("errors"))
    puppet.add(puppet.counter("requests"))
    puppet.ratio("failing", "errors", "requests")
    assert set(missing(daemon, "errors").values()) == {None}
    daemon.ask("disable", "errors")
    daemon.ask("enable", "errors")

    assert daemon.row("get", "errors")["enabled"]
    for name in "errors", "failing":
        assert missing(daemon, name)["total"] == "disabled"
    assert missing(daemon, "requests")["total"] is None
    wait_until(lambda: missing(daemon, "errors")["1s"] is None)
    assert missing(daemon, "errors")["total"] == "disabled"
    daemon.ask("reset", "errors")
    assert missing(daemon, "errors")["total"] is None


def test_disabling_in_one_process_leaves_the_others_sound(sandbox: Sandbox, daemon: Daemon) -> None:
    off, on = Puppet.start(sandbox), Puppet.start(sandbox)
    for puppet in off, on:
        puppet.add(puppet.counter("jobs"))
    daemon.ask("disable", "jobs", pid=off.pid)
    assert missing(daemon, "jobs", pid=on.pid)["total"] is None
    assert missing(daemon, "jobs", pid=off.pid)["total"] == "disabled"
    assert missing(daemon, "jobs")["total"] == "disabled"


def test_percentiles_are_kept_by_thread_type(sandbox: Sandbox, daemon: Daemon) -> None:
    for extra in 0, 1:
        puppet = Puppet.start(sandbox)
        for kind, value in ("fast", 10), ("slow", 100):
            puppet.thread(kind).thread_set(kind)
            puppet.thread(kind).sample(puppet.sampler("size"), value + extra, 5)
    totals = {
        r["type"]: r["over"]["total"] for r in daemon.rows("get", by="type", percentiles=[51])
    }
    assert {kind: (t["p50"], t["p51"]) for kind, t in totals.items()} == {
        "fast": (10, 11),
        "slow": (100, 101),
    }


def test_a_dropped_write_shows_in_its_own_app(sandbox: Sandbox, daemon: Daemon) -> None:
    for app, value in ("lossy", 2**63), ("sound", 1):
        puppet = Puppet.start(sandbox, app)
        sampler = puppet.sampler("size")
        puppet.sample(sampler, 1)
        puppet.enter(puppet.state("run"))
        puppet.sample(sampler, value)
    assert missing(daemon, "size", app="lossy")["total"] == "value_out_of_range"
    assert missing(daemon, "size", app="sound")["total"] is None
    states = {row["app"]: row["over"]["total"].get("missing") for row in daemon.rows("states")}
    assert states == {"lossy": "value_out_of_range", "sound": None}


def test_a_stopped_daemon_leaves_a_gap(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon = Daemon(sandbox, args=["--tick", "10ms"]).start()
    jobs, size = puppet.counter("jobs"), puppet.sampler("size")
    puppet.add(jobs)
    daemon.status()
    daemon.signal(signal.SIGSTOP)
    puppet.add(jobs)
    puppet.sample(size, 1)
    time.sleep(1.1)
    daemon.signal(signal.SIGCONT)
    assert daemon.total("jobs")["gap"] and "gap" not in daemon.total("size")


def test_any_percentile_is_within_one_percent(daemon: Daemon, puppet: Puppet) -> None:
    draw, sampler = random.Random(1), puppet.sampler("size")
    values: list[int] = []
    for _ in range(200):
        value, times = int(draw.lognormvariate(12, 2)), draw.choice([1, 10, 1000])
        puppet.sample(sampler, value, times)
        values += [value] * times
    values.sort()
    asked = {"p0.1": 1000, "p50": 500000, "p95": 950000, "p99.99": 999900, "p100": 1000000}
    percents = [parts / 10000 for parts in asked.values()]

    def check(figures: Json) -> None:
        for name, parts in asked.items():
            rank = -(-len(values) * parts // 1000000)
            assert figures[name] == pytest.approx(values[rank - 1], rel=0.01), name

    check(daemon.total("size", percentiles=[*percents, 95]))
    assert daemon.total("size", percentiles=[100])["p100"] == values[-1]
    assert "p95" in daemon.row("history", "size", percentiles=[95])["points"][-1]
    assert daemon.total("size", percentiles=[95], by="thread")["p95"] is None


def test_buckets_can_be_asked_of_one_horizon(daemon: Daemon, puppet: Puppet) -> None:
    puppet.sample(puppet.sampler("size"), 5, 2)
    over = daemon.row("get", buckets="total")["over"]
    assert {name: h["buckets"] for name, h in over.items() if "buckets" in h} == {
        "total": [[5, 5, 2]]
    }
