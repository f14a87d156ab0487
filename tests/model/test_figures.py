"""The figures of real clients, from a real daemon."""

import signal
import time
from typing import Any

import pytest
from support import Daemon, Json, Puppet, Sandbox, wait_until


def sums(rows: list[Json], key: str) -> dict[Any, int]:
    return {row[key]: row["over"]["total"]["sum"] for row in rows}


def test_every_level_is_the_sum_of_its_threads(sandbox: Sandbox, daemon: Daemon) -> None:
    puppets = [Puppet.start(sandbox), Puppet.start(sandbox)]
    amount = 1
    for puppet in puppets:
        counter = puppet.counter("tasks")
        for name, group in (("a", "east"), ("b", "west"), ("c", None)):
            thread = puppet.thread(name)
            thread.thread_set("worker" if group else "io", 0, group)
            thread.add(counter, amount)
            amount *= 10
    puppets[0].thread("a").join()
    puppets[1].kill()

    assert daemon.total("tasks")["sum"] == 111111
    assert sums(daemon.rows("get", by="process"), "pid") == {
        puppets[0].pid: 111,
        puppets[1].pid: 111000,
    }
    assert sums(daemon.rows("get", by="type"), "type") == {"worker": 11011, "io": 100100}
    assert sums(daemon.rows("get", by="group"), "group") == {
        "east": 1001,
        "west": 10010,
        None: 100100,
    }
    threads = {row["over"]["total"]["sum"]: row["alive"] for row in daemon.rows("get", by="thread")}
    assert threads == {1: False, 10: True, 100: True, 1000: False, 10000: False, 100000: False}


def test_percentiles_merge_across_labels_and_processes(sandbox: Sandbox, daemon: Daemon) -> None:
    for value, times in ((1000, 50), (1_000_000, 49), (2**63 - 1, 1)):
        puppet = Puppet.start(sandbox)
        puppet.sample(puppet.sampler("size", labels={"class": str(times)}), value, times)

    total = daemon.total("size", without=["class"], buckets=True)
    assert (total["count"], total["min"], total["max"]) == (100, 1000, 2**63 - 1)
    assert total["p50"] == pytest.approx(1000, rel=1 / 128)
    assert total["p99"] == pytest.approx(1_000_000, rel=1 / 128)
    assert total["p999"] == 2**63 - 1
    assert isinstance(total["sum"], float)
    assert [count for _, _, count in total["buckets"]] == [50, 49, 1]


def test_levels_and_gauges_count_live_processes(sandbox: Sandbox, daemon: Daemon) -> None:
    puppets = [Puppet.start(sandbox), Puppet.start(sandbox)]
    for i, puppet in enumerate(puppets):
        level, gauge = puppet.level("queue"), puppet.gauge("lag")
        puppet.gauge_merge(gauge, "max")
        puppet.thread("producer").level_add(level, 10)
        puppet.thread("consumer").level_add(level, -3)
        puppet.set_int(gauge, 2**53 + i)

    def values(**keys: Any) -> list[int]:
        return [row["value"] for row in daemon.rows("get", **keys)]

    assert values() == [2**53 + 1, 14]
    puppets[1].exit()
    assert values() == [2**53, 7]
    assert values(by="process", pid=puppets[1].pid) == [2**53 + 1, 7]


def test_a_level_has_only_values_that_it_really_had(daemon: Daemon, puppet: Puppet) -> None:
    level = puppet.level("queue")
    for n in range(20):
        puppet.thread(f"producer{n % 4}").level_add(level, 1, 100)
        puppet.thread(f"consumer{n % 3}").level_add(level, -1, 100)
    for figures in daemon.total("queue"), daemon.row("get", since=0)["over"]["range"]:
        assert (figures["min"], figures["max"]) == (0, 100)
        assert figures["avg"] is None or 0 <= figures["avg"] <= 100


def test_a_peak_that_no_tick_saw_is_kept_but_makes_no_mean(sandbox: Sandbox) -> None:
    daemon, puppet = Daemon(sandbox, args=["--tick", "10ms"]).start(), Puppet.start(sandbox)
    level, gauge = puppet.level("level"), puppet.gauge("gauge")
    puppet.level_add(level, 1)
    puppet.set_int(gauge, 1)
    daemon.status()
    daemon.signal(signal.SIGSTOP)
    for change in 4999, -4999:
        puppet.level_add(level, change)
        puppet.set_int(gauge, max(change, 0) + 1)
        time.sleep(0.2)
    daemon.signal(signal.SIGCONT)
    for name in "level", "gauge":
        for figures in daemon.total(name), daemon.row("get", name, since=0)["over"]["range"]:
            assert (figures["max"], figures["avg"]) == (5000, None)
    sandbox.statctl("check", "level:max < 100", status=2)


def test_ratios(daemon: Daemon, puppet: Puppet) -> None:
    for name, amount in (("steal.attempt", 8), ("steal.success", 2), ("slow", 1), ("fast", 3)):
        puppet.add(puppet.counter(name), amount)
    puppet.ratio("per_wait", "steal.attempt", "slow+fast")

    assert daemon.total("steal.ratio")["value"] == 0.25
    assert daemon.total("per_wait", by="thread")["value"] == 2


def test_an_open_stay_counts_and_states_add_up(daemon: Daemon, puppet: Puppet) -> None:
    worker = puppet.thread("worker")
    worker.thread_set("worker", 3)
    worker.enter(puppet.state("asleep"))

    row = daemon.row("states", type="worker", for_=0.3)
    interval = row["over"]["for"]
    assert (row["tid"], row["id"], row["state"]) == (worker.tid(), 3, "asleep")
    assert interval["counters"]["asleep"]["share"] == 1
    assert interval["counters"]["asleep"]["ns"] == pytest.approx(interval["seconds"] * 1e9)

    total = daemon.row("states", type="worker")["over"]["total"]
    assert total["thread_seconds"] == pytest.approx(total["seconds"], rel=0.001)
    assert total["counters"]["asleep"]["entries"] == 1


def test_reset_spoils_neither_an_interval_nor_the_lifetime(daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("work")
    puppet.add(counter, 100)
    client = daemon.connect()
    client.send({"op": "get", "for": 3600, "fresh": True})
    # The first fresh reply may share its harvest with the start of the interval.
    for _ in range(2):
        daemon.total("work")
    puppet.add(counter, 20)
    daemon.ask("reset", "work")
    puppet.add(counter, 3)
    client.send({"op": "stop"})

    assert client.receive()["rows"][0]["over"]["for"]["sum"] == 23
    assert daemon.total("work")["sum"] == 3
    assert daemon.total("work", lifetime=True)["sum"] == 123


def test_reset_and_forget_survive_a_killed_daemon(daemon: Daemon, puppet: Puppet) -> None:
    kept, dropped = puppet.counter("kept"), puppet.counter("dropped")
    puppet.add(kept, 100)
    puppet.add(dropped, 100)
    daemon.ask("reset", "kept")
    daemon.ask("forget", "dropped")
    puppet.add(kept, 5)
    daemon.restart(kill=True)

    assert sums(daemon.rows("get"), "name") == {"kept": 5}


@pytest.mark.parametrize("absence", ["stopped", "killed", "late"])
def test_an_absent_daemon_divides_by_the_time_it_missed(sandbox: Sandbox, absence: str) -> None:
    daemon, puppet = Daemon(sandbox), Puppet.start(sandbox)
    counter = puppet.counter("work")
    if absence != "late":
        daemon.start().total("work")
    if absence == "stopped":
        daemon.signal(signal.SIGSTOP)
    if absence == "killed":
        daemon.kill()
    began = time.monotonic()
    wait_until(lambda: time.monotonic() > began + 0.5, "a gap")
    puppet.add(counter, 1000)
    missed = time.monotonic() - began
    if absence == "stopped":
        daemon.signal(signal.SIGCONT)
    else:
        daemon.start()

    row = daemon.row("get", "work")
    assert row["over"]["total"]["sum"] == 1000
    assert 0 < row["over"]["total"]["rate_max"] <= 1000 / missed
    points = daemon.row("history", "work")["points"]
    assert sum(point["sum"] for point in points) == 1000
    assert len({point["time"] for point in points}) == len(points)


def test_a_program_reads_its_own_figures(daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("allocated")
    puppet.add(counter, 4096)
    daemon.total("allocated")

    assert puppet.read(counter)["sum"] == 4096


def test_ended_rows_go_and_their_totals_stay(sandbox: Sandbox, puppet: Puppet) -> None:
    daemon = Daemon(sandbox, "[retention]\nended = 100ms\n").start()
    puppet.thread_set("main")
    puppet.add(puppet.counter("work"), 7)
    puppet.exit()

    wait_until(lambda: not daemon.rows("get", by="process"), "the row to expire")
    assert sums(daemon.rows("get", by="type"), "type") == {"main": 7}
    assert daemon.total("work")["sum"] == 7
