"""MMU of real clients, through the daemon and statctl."""

import re
import signal
import time
from typing import Any

import pytest

from support import Daemon, Json, Puppet, Sandbox, wait_until

MS = 1_000_000
SECOND = 1000 * MS


def total(daemon: Daemon, **keys: Any) -> Json:
    figures: Json = daemon.row("mmu", **keys)["over"]["total"]
    return figures


def at_10ms(row: Json, horizon: str = "total") -> Json:
    entry: Json
    (entry,) = [e for e in row["over"][horizon]["mmu"] if e["window_ns"] == 10 * MS]
    return entry


def past(puppet: Puppet) -> int:
    return puppet.now() - 100 * MS


def test_a_process_with_no_pause_phase_has_no_row(daemon: Daemon, puppet: Puppet) -> None:
    puppet.end(puppet.begin(puppet.phase("gc.mark")))
    for by in "thread", "type", "group", "process", "app":
        assert daemon.rows("mmu", by=by) == []
    assert "STATD_PAUSE" in daemon.sandbox.statctl("mmu").err
    puppet.phase("gc.pause", "pause")
    row = daemon.row("mmu")
    assert list(row["over"]) == ["1s", "10s", "1m", "10m", "1h", "10h", "total"]
    assert (row["pid"], row["worst_thread"]) == (puppet.pid, None)
    assert (at_10ms(row)["value"], at_10ms(row)["worst_at"]) == (1, None)


def test_each_level(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    pause, stall = puppet.phase("gc.pause", "pause"), puppet.phase("alloc.wait", "stall")
    slow, quick, t = puppet.thread("slow"), puppet.thread("quick"), past(puppet)
    slow.thread_set("worker", 1, "left")
    quick.thread_set("worker", 2, "right")
    puppet.record(pause, t, t + 2 * MS)
    slow.record(stall, t + MS, t + 6 * MS)
    quick.record(stall, t + 8 * MS, t + 9 * MS)
    other = Puppet.start(sandbox)
    other.record(other.phase("gc.pause", "pause"), t + 2 * MS, t + 6 * MS)

    row = daemon.row("mmu", pid=puppet.pid)
    assert at_10ms(row) == {
        "window_ns": 10 * MS,
        "value": 0.8,
        "bmu": 0.8,
        "worst_at": t - 8 * MS,
        "worst_time": pytest.approx(time.time() - time.monotonic() + t / SECOND - 0.008, abs=1),
        "worst_phase": "gc.pause",
        "exact": True,
        "thread_value": 0.4,
        "thread_exact": True,
    }
    assert (row["worst_thread"]["tid"], row["worst_thread"]["stalled_ns"]) == (slow.tid(), 4 * MS)
    threads = {r["tid"]: at_10ms(r) for r in daemon.rows("mmu", by="thread", pid=puppet.pid)}
    assert [threads[t.tid()]["value"] for t in (puppet, slow, quick)] == [0.8, 0.4, 0.7]
    assert threads[slow.tid()]["worst_phase"] == "alloc.wait"
    assert at_10ms(daemon.row("mmu", by="type", type="worker"))["value"] == 0.4
    assert at_10ms(daemon.row("mmu", by="type", type="worker", pid=puppet.pid))["value"] == 0.4
    assert at_10ms(daemon.row("mmu", by="group", group="right"))["value"] == 0.7
    assert at_10ms(daemon.row("mmu", by="app"))["value"] == 0.6
    assert at_10ms(daemon.row("mmu", by="app", pid=puppet.pid))["value"] == 0.8
    assert total(daemon, by="app")["pauses"] == 2

    listed = daemon.row("mmu", pid=puppet.pid, pauses=True)["pause_list"]
    assert [(p["start"] - t, p["phase"], p["tid"]) for p in listed] == [
        (0, "gc.pause", None),
        (MS, "alloc.wait", slow.tid()),
        (8 * MS, "alloc.wait", quick.tid()),
    ]
    newest = daemon.row("mmu", pid=puppet.pid, pauses=True, pause_limit=1)
    assert (newest["pause_list"], newest["pauses_omitted"]) == (listed[-1:], 2)
    heading, *lines = sandbox.statctl("mmu", "--window", "10ms").out.splitlines()
    assert "MMU 10 ms" in heading and len(lines) == 3
    assert re.search(r"worst thread +40.0 % +slow", lines[1])
    assert "80.0 %" in lines[0] and f"({slow.tid()})" in lines[1]
    curve = sandbox.statctl("mmu", "--curve", "--pid", str(other.pid)).out
    assert "100 %" in curve and "60.0 %" in curve and "gc.pause" in curve


def test_a_pause_in_progress_counts_until_it_is_cancelled(daemon: Daemon, puppet: Puppet) -> None:
    timer = puppet.begin(puppet.phase("gc.pause", "pause"))
    wait_until(lambda: bool(at_10ms(daemon.row("mmu"))["value"] == 0))
    assert total(daemon)["pauses"] == 1
    puppet.thread("other").cancel(timer)
    figures = total(daemon)
    assert (figures["pauses"], figures["paused_ns"], figures["exact"]) == (0, 0, True)


def test_a_stall_belongs_to_the_thread_that_began_it(daemon: Daemon, puppet: Puppet) -> None:
    waiter = puppet.thread("waiter")
    timer = waiter.begin(puppet.phase("alloc.wait", "stall"))
    wait_until(lambda: daemon.row("mmu")["worst_thread"] is not None)
    ns = puppet.end(timer)
    paused = {r["tid"]: r["over"]["total"]["paused_ns"] for r in daemon.rows("mmu", by="thread")}
    assert paused == {waiter.tid(): pytest.approx(ns, abs=1000), puppet.tid(): 0}


def test_a_pause_ends_with_its_process(daemon: Daemon, puppet: Puppet) -> None:
    puppet.begin(puppet.phase("gc.pause", "pause"))
    wait_until(lambda: bool(total(daemon)["paused_ns"] > 20 * MS))
    total(daemon)  # This harvest finds it alive, after the one above.
    puppet.kill()
    wait_until(lambda: not daemon.row("mmu")["alive"])
    first = total(daemon)
    assert first["pauses"] == 1 and first["paused_ns"] > 10 * MS
    assert total(daemon, by="app")["paused_ns"] == first["paused_ns"]


def test_a_late_pause_keeps_its_own_time(daemon: Daemon, puppet: Puppet) -> None:
    pause = puppet.phase("gc.pause", "pause")
    assert total(daemon)["exact"]
    wait_until(lambda: puppet.now() > 2 * SECOND, "a clock with a past")
    t = puppet.now() - 1200 * MS
    puppet.record(pause, t, t + 3 * MS)
    row = daemon.row("mmu")
    assert (at_10ms(row)["value"], at_10ms(row, "1s")["value"]) == (0.7, 1)
    assert row["over"]["total"]["exact"]
    daemon.ask("disable", "gc.pause")
    assert "~ not exact" in daemon.sandbox.statctl("mmu").out


def test_switching_off_is_inexact_until_a_reset(daemon: Daemon, puppet: Puppet) -> None:
    pause, t = puppet.phase("gc.pause", "pause"), past(puppet)
    puppet.record(pause, t, t + MS)
    assert total(daemon)["exact"]
    daemon.ask("disable", "gc.pause")
    assert not total(daemon)["exact"]
    daemon.ask("enable", "gc.pause")
    assert not total(daemon)["exact"]
    daemon.ask("reset", "gc.pause")
    row = daemon.row("mmu")
    assert (at_10ms(row)["value"], row["over"]["total"]["exact"]) == (1, True)


def test_a_pause_with_timers_disabled_is_inexact(daemon: Daemon, puppet: Puppet) -> None:
    pause = puppet.phase("gc.pause", "pause")
    puppet.timers_disable()
    puppet.end(puppet.begin(pause))
    assert (total(daemon)["pauses"], total(daemon)["exact"]) == (0, False)


def test_for_measures_only_its_own_interval(daemon: Daemon, puppet: Puppet) -> None:
    pause, t = puppet.phase("gc.pause", "pause"), past(puppet)
    puppet.record(pause, t, t + 9 * MS)
    client = daemon.connect()
    client.send({"op": "mmu", "for": 600, "windows": [10 * MS]})
    daemon.status()  # A fresh reply takes a harvest, so the request above has been read.
    daemon.status()
    t = puppet.now()
    wait_until(lambda: puppet.now() > t + 2 * MS)
    puppet.record(pause, t, t + 2 * MS)
    (row,) = client.request({"op": "stop"})["rows"]
    assert list(row["over"]) == ["for"]
    assert (at_10ms(row, "for")["value"], row["over"]["for"]["pauses"]) == (0.8, 1)
    assert total(daemon)["pauses"] == 2


def test_many_pauses_are_all_taken(daemon: Daemon, puppet: Puppet) -> None:
    """Even those of a second that the daemon spent stopped."""
    pause, t = puppet.phase("gc.pause", "pause"), past(puppet)
    daemon.signal(signal.SIGSTOP)
    puppet.call("repeat", 10_000, "phase_record", pause, t, t + MS)
    daemon.signal(signal.SIGCONT)
    figures = total(daemon)
    assert (figures["pauses"], figures["paused_ns"], figures["exact"]) == (10_000, MS, True)


@pytest.mark.parametrize("kill", [False, True])
def test_a_restart_loses_nothing(daemon: Daemon, puppet: Puppet, kill: bool) -> None:
    pause, t = puppet.phase("gc.pause", "pause"), past(puppet)
    puppet.record(pause, t, t + 3 * MS)
    timer = puppet.begin(pause)
    assert total(daemon)["pauses"] == 2
    daemon.restart(kill=kill)
    puppet.cancel(timer)
    puppet.record(pause, t + 5 * MS, t + 6 * MS)
    row = daemon.row("mmu")
    assert (at_10ms(row)["value"], row["over"]["total"]["pauses"]) == (0.6, 2)
    assert row["over"]["total"]["exact"]


def test_configured_windows_are_among_the_usual(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[mmu]\nwindows = 16ms 10ms\n").start()
    Puppet.start(sandbox).phase("gc.pause", "pause")
    windows = [entry["window_ns"] // MS for entry in total(daemon)["mmu"]]
    assert windows == [2, 5, 10, 16, 20, 50, 100, 1000]


@pytest.mark.parametrize(
    "keys",
    [
        {"windows": []},
        {"windows": [0]},
        {"windows": [1.5]},
        {"windows": ["1ms"]},
        {"windows": 5},
        {"windows": [2**62]},
        {"windows": list(range(1, 300))},
        {"over": "1h", "by": "thread"},
        {"pause_limit": 0},
        {"pauses": True, "by": "app"},
    ],
    ids=lambda keys: str(keys)[:30],
)
def test_a_bad_request_names_its_key(daemon: Daemon, keys: Json) -> None:
    error = daemon.request({"op": "mmu", **keys})["error"]
    assert error["code"] == "bad_request"
    assert error["message"].startswith(next(iter(keys)))
