"""The history through kills, gaps, reboots, and a clock that is set."""

import random
import shutil
import signal
import time
from typing import Any

import pytest
from support import Daemon, Json, Puppet, Sandbox, built, wait_until

MS = 1_000_000

# This daemon's wall clock steps two minutes forward on SIGUSR1, and back on SIGUSR2.
SETTABLE_CLOCK = ["sh", "-c", 'shift; exec "$0" "$@"', built("tests/source/faulty")]


def past(daemon: Daemon, name: str, since: float = 0, **keys: Any) -> Json:
    return dict(daemon.row("get", name, since=since, **keys)["over"]["range"])


def points(daemon: Daemon, name: str) -> list[Json]:
    found = list(daemon.row("history", name, since=0, step=1)["points"])
    bounds = [bound for point in found for bound in (point["from"], point["time"])]
    assert bounds == sorted(bounds)
    return found


def set_clock(daemon: Daemon, how: int) -> None:
    before = daemon.status()["time"]
    daemon.signal(how)
    wait_until(lambda: abs(daemon.status()["time"] - before) > 100, "the clock to be set")


def test_kills_lose_nothing_and_count_nothing_twice(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon = Daemon(sandbox, prefix=SETTABLE_CLOCK).start()
    adder, sampler, draw = puppet.thread("adder"), puppet.thread("sampler"), random.Random(1)
    adder.spin("add", puppet.counter("n"), 3, gap_ns=200_000)
    sampler.spin("sample", puppet.sampler("s"), 70, gap_ns=200_000)
    for kill in range(6):
        # A new minute sends the last one to the file, in a race with the kill.
        if kill % 2:
            set_clock(daemon, signal.SIGUSR1)
        daemon.ask("get", for_=draw.uniform(0.01, 0.15))
        daemon.restart(kill=True)
    adds, samples = adder.halt(), sampler.halt()
    for _ in range(2):
        assert past(daemon, "n", until=2**32)["sum"] == 3 * adds
        figures = past(daemon, "s", until=2**32)
        assert (figures["count"], figures["sum"], figures["p99"]) == (samples, 70 * samples, 70)
        daemon.restart()


def test_a_clock_that_is_set_overwrites_nothing(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon = Daemon(sandbox, prefix=SETTABLE_CLOCK).start()
    counter, began = puppet.counter("n"), time.time()
    for amount, how in (1, signal.SIGUSR1), (20, signal.SIGUSR2), (300, signal.SIGUSR2):
        puppet.add(counter, amount)
        set_clock(daemon, how)
        daemon.status()
    assert past(daemon, "n", until=2**32)["sum"] == 321
    assert past(daemon, "n", since=began + 60, until=2**32)["sum"] == 20
    # The minutes that the clock skipped were not lived.
    assert past(daemon, "n", until=2**32)["seconds"] < 60


def test_what_was_written_with_no_daemon_is_one_step(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    busy, idle, gc = puppet.counter("busy"), puppet.counter("idle"), puppet.phase("gc", "pause")
    puppet.add(idle, 1)
    daemon.status()
    daemon.kill()
    left = int(time.time())
    wait_until(lambda: time.time() > left + 2.2)
    puppet.add(busy, 500)
    paused = time.time()
    puppet.record(gc, puppet.now() - 5 * MS, puppet.now())
    wait_until(lambda: time.time() > left + 3.3)
    daemon.start()

    (gap,) = [point for point in points(daemon, "busy") if point["sum"]]
    assert gap["sum"] == 500 and gap["from"] <= left + 1 and gap["time"] >= left + 3
    inside = past(daemon, "busy", since=left + 1, until=left + 2)
    assert (inside["sum"], inside["from"], inside["to"]) == (500, gap["from"], gap["time"])
    # Downtime is never zeros.
    assert not [
        p for p in points(daemon, "idle") if p["from"] <= left + 1 < p["time"] and not p["sum"]
    ]
    worst = daemon.row("mmu", since=0)["over"]["range"]["mmu"][0]
    assert worst["value"] == 0 and worst["worst_time"] == pytest.approx(paused, abs=0.5)


def test_the_past_outlives_a_reboot(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon = Daemon(sandbox, args=["--state-dir", sandbox.root / "state"]).start()
    puppet.add(puppet.counter("n"), 5)
    puppet.set_int(puppet.gauge("heap"), 9)
    puppet.enter(puppet.state("busy"))
    gc, start = puppet.phase("gc", "pause"), puppet.now()
    wait_until(lambda: puppet.now() > start + 5 * MS)
    puppet.record(gc, start, start + 5 * MS)
    window = daemon.row("mmu", since=0)["over"]["range"]["mmu"][2]
    assert (window["window_ns"], window["value"], window["worst_phase"]) == (10 * MS, 0.5, "gc")
    daemon.stop()
    puppet.kill()
    shutil.rmtree(sandbox.dir)
    daemon.start()
    after = Puppet.start(sandbox)
    after.add(after.counter("n"), 2)
    assert (past(daemon, "n")["sum"], past(daemon, "heap")["max"]) == (7, 9)
    assert daemon.row("get", "heap", since=0)["value"] is None
    assert daemon.row("mmu", since=0)["over"]["range"]["mmu"][2] == window
    assert daemon.row("states", since=0)["over"]["range"]["counters"]["busy"]["entries"] == 1
    assert sandbox.statctl("mmu", "--by", "app", "--details").out.count(" ago)") == 7


@pytest.mark.parametrize("how", ["expiry", "forget", "reset"])
def test_a_series_that_leaves_memory_keeps_its_past(
    sandbox: Sandbox, puppet: Puppet, how: str
) -> None:
    daemon = Daemon(sandbox, "[retention]\nseries = 100ms\n" if how == "expiry" else "").start()
    puppet.add(puppet.counter("n", "bytes", "Some help", {"k": "v"}), 5)
    puppet.exit()
    if how != "expiry":
        daemon.ask(how, "n")
    wait_until(lambda: not daemon.rows("get", "n", no_zeros=True), "the series to go")
    row = daemon.row("get", 'n{k="v"}', since=0)
    assert (row["over"]["range"]["sum"], row["unit"], row["help"]) == (5, "bytes", "Some help")


@pytest.mark.parametrize("minute", ["open", "written"])
def test_worst_samples_outlive_a_kill_a_restart_and_a_reboot(
    sandbox: Sandbox, puppet: Puppet, minute: str
) -> None:
    def worst() -> list[Json]:
        found = daemon.rows("worst", "req", "size", since=0, until=2**32, explain=True)
        return [{**row, "alive": None, "end_ns": None} for row in found]  # Both end with a boot.

    state = ["--state-dir", sandbox.root / "state"]
    daemon = Daemon(sandbox, args=state, prefix=SETTABLE_CLOCK).start()
    request, part = puppet.phase("req"), puppet.phase("parse")
    puppet.begin(puppet.phase("stuck"))
    timer = puppet.begin(request)
    part_ns = puppet.end(puppet.begin(part))
    whole_ns = puppet.end_tagged(timer, 42)
    puppet.sample_tagged(puppet.sampler("size"), 9, 7)
    rows = worst()
    assert [(row["value"], row["tag"]) for row in rows] == [(whole_ns, 42), (9, 7)]
    assert [p["ns"] for p in rows[0]["parts"] if p["name"] == "parse"] == [part_ns]
    if minute == "written":
        set_clock(daemon, signal.SIGUSR1)
        wait_until(lambda: daemon.status()["history"]["bytes"], "the minute to be written")
    for kill in True, False, True:
        daemon.restart(kill)
        assert worst() == rows and daemon.row("get", "stuck")["open"] == 1
    daemon.stop()
    puppet.kill()
    shutil.rmtree(sandbox.dir)
    daemon.start()
    assert worst() == rows and not daemon.row("get", "stuck")["open"]
