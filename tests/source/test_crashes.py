"""Whichever side is killed, each write is counted once. STATD_KILLS=1000 is the full run."""

import random
import re
import signal
import sys
import time

import pytest
from harness import (
    RESTLESS,
    SLEEPY,
    assert_storm_is_counted,
    faulty,
    files,
    setting,
    start_storm,
    sum_of,
    writer,
)

from support import SOURCE, Daemon, Puppet, Sandbox, built, wait_until

STEPS = sorted(
    {
        step
        for source in (SOURCE / "daemon").glob("**/*.c")
        for step in re.findall(r'fault_point\("(.+?)"\)', source.read_text())
    }
)
AT_EXIT = "journal-removing"


class Load:
    """Threads that write all the time, beside processes that come and go."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.puppet = Puppet.start(sandbox)
        self.adder, self.sampler = self.puppet.thread("adder"), self.puppet.thread("sampler")
        self.adder.spin("add", self.puppet.counter("n"), 3, gap_ns=20_000)
        self.sampler.spin("sample", self.puppet.sampler("s"), 1000, gap_ns=20_000)
        self.leveler = self.puppet.thread("leveler")
        self.leveler.spin("level_add", self.puppet.level("depth"), 2, gap_ns=100_000)
        self.storm = start_storm(sandbox, 10**9, 10_000)

    def assert_is_counted(self, daemon: Daemon) -> None:
        adds, samples = self.adder.halt(), self.sampler.halt()
        assert_storm_is_counted(daemon, int(self.storm.wait(b"\n").out))
        assert sum_of(daemon) == 3 * adds
        depth = 2 * self.leveler.halt()
        assert daemon.row("get", "depth")["value"] == depth
        total = daemon.total("s")
        assert (total["count"], total["sum"]) == (samples, 1000 * samples)
        assert daemon.row("get", "n", by="process")["alive"]
        status = daemon.status()
        assert status["clients"] == len(files(daemon.sandbox)) == 1
        assert status["lost"] is None
        assert not status["problems"] and not any(status["dropped"].values())
        assert "damaged" not in daemon.log()


def die_at(daemon: Daemon, step: str, after: int) -> None:
    daemon.start(wait=step == AT_EXIT, **faulty(step=step, after=after))
    if step == AT_EXIT:
        daemon.signal(signal.SIGTERM)
    assert daemon.wait() == -signal.SIGKILL, daemon.process.log()


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_at_each_step(sandbox: Sandbox, step: str) -> None:
    load = Load(sandbox)
    daemon = Daemon(sandbox, RESTLESS)
    # The first passes come while it starts, and the later ones while it runs.
    for after in (4, 3, 1, 2) if step in ("file-renamed", AT_EXIT) else (2, 1):
        die_at(daemon, step, after)
    load.assert_is_counted(daemon.start())


def test_kills_at_random_under_load(sandbox: Sandbox) -> None:
    chance = random.Random(1)
    load = Load(sandbox)
    daemon = Daemon(sandbox, RESTLESS + "[retention]\nended = 200ms\n")
    for _ in range(setting("STATD_KILLS", 12)):
        # Some kills come at a step, or as it starts. The rest come at any instruction of a daemon
        # that has caught up, so that dead segments never pile up to the clients' cap.
        step = chance.choice(STEPS) if chance.random() < 0.4 else "none"
        daemon.start(wait=step == "none", **faulty(step=step, after=chance.randint(1, 30)))
        if step == "none":
            daemon.status()
        time.sleep(chance.uniform(0, 0.15))
        daemon.kill()
        assert "damaged" not in daemon.process.log()
    load.assert_is_counted(daemon.start())


def test_clients_that_are_killed_at_random(sandbox: Sandbox) -> None:
    chance = random.Random(2)
    daemon = Daemon(sandbox, RESTLESS + "[retention]\nended = 200ms\n").start()
    progress = sandbox.root / "rounds"
    adds = samples = 0

    def rounds() -> int:
        return int.from_bytes(progress.read_bytes(), sys.byteorder)

    for i in range(setting("STATD_KILLS", 8)):
        progress.write_bytes(bytes(8))
        victim = sandbox.spawn([built("tests/source/victim"), progress])
        wait_until(rounds, "the first round")
        time.sleep(chance.uniform(0, 0.02))
        if i % 2:
            daemon.restart(kill=True)
        victim.signal(signal.SIGKILL)
        victim.wait()
        total = daemon.total("victim.sevens")
        more = sum_of(daemon, "victim.adds") - adds, total["count"] - samples
        # The kill came after neither write of a round, after the first, or after both.
        assert (more[0] - rounds(), more[1] - rounds()) in ((0, 0), (1, 0), (1, 1))
        assert total["sum"] == 7 * total["count"]
        adds, samples = adds + more[0], samples + more[1]


def test_a_committed_batch_is_known_through_further_kills(sandbox: Sandbox) -> None:
    puppet, counter = writer(sandbox, 5)
    daemon = Daemon(sandbox)
    for step in "batch-committed", "harvest-begun", "names-read":
        die_at(daemon, step, 1)
    puppet.add(counter, 2)
    assert sum_of(daemon.start()) == 7


def test_levels_gauges_and_drops_of_a_live_client_survive(daemon: Daemon, puppet: Puppet) -> None:
    puppet.level_add(puppet.level("depth"), 4)
    puppet.set(puppet.gauge("heap"), 2.5)
    puppet.add(puppet.counter("n"), 2**63, times=3)
    for kill in True, False, True:
        assert daemon.status()["dropped"]["value_out_of_range"] == 3
        daemon.restart(kill)
        assert [row["value"] for row in daemon.rows("get", "depth", "heap")] == [4, 2.5]
    assert daemon.status()["dropped"]["value_out_of_range"] == 3


def test_commands_survive_a_kill(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet, counter = writer(sandbox, 5)
    other = puppet.counter("off")
    daemon.ask("reset", "n")
    daemon.ask("disable", "off")
    daemon.restart(kill=True)
    puppet.add(counter, 2)
    puppet.add(other, 1)
    assert (sum_of(daemon), sum_of(daemon, "off")) == (2, 0)
    assert daemon.row("enable", "off")["was"] is False


def test_a_client_that_vanished_meanwhile_has_ended(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet, _ = writer(sandbox, 5)
    assert sum_of(daemon) == 5
    daemon.kill()
    puppet.kill()
    files(sandbox)[0].unlink()
    daemon.start()
    assert daemon.row("get", "n", by="process")["alive"] is False
    assert (sum_of(daemon), daemon.status()["clients"]) == (5, 0)


@pytest.mark.parametrize("how", ["killed", "killed twice", "stopped", "late"])
def test_downtime_is_no_spike_and_no_zero(sandbox: Sandbox, how: str) -> None:
    daemon = Daemon(sandbox)
    if how != "late":
        daemon.start()
    began = time.monotonic()
    puppet, counter = writer(sandbox, 0)
    if how.startswith("killed"):
        daemon.status()
        daemon.kill()
    elif how == "stopped":
        daemon.status()
        daemon.signal(signal.SIGSTOP)
    puppet.add(counter, 1000)
    down = time.monotonic()
    time.sleep(0.6)
    down = time.monotonic() - down
    if how == "killed twice":
        die_at(daemon, "harvest-begun", 1)
    if how == "stopped":
        daemon.signal(signal.SIGCONT)
    else:
        daemon.start()
    total = daemon.total("n")
    assert total["sum"] == 1000
    # Were it all put in one tick, that would be 10,000 a second.
    assert 1000 / (time.monotonic() - began) * 0.9 <= total["rate_max"] <= 1000 / down * 1.1
    times = [point["time"] for point in daemon.row("history", "n", over="10s")["points"]]
    assert times == sorted(set(times))


def test_short_lived_writers_make_no_spike_after_an_outage(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    daemon.stop()
    began = time.monotonic()
    assert int(start_storm(sandbox, 300, 1000).readline()) == 300
    down = time.monotonic() - began
    total = daemon.start().total("storm.runs")
    assert total["sum"] == 300 and total["rate_max"] <= 300 / down * 1.1


def test_snapshots_go_on_without_fork(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, RESTLESS, **faulty(deny="fork")).start()
    snapshot = sandbox.dir / "journal/snapshot"
    first = snapshot.read_bytes()
    writer(sandbox, 5)
    assert sum_of(daemon) == 5
    wait_until(lambda: snapshot.read_bytes() != first, "a second snapshot")
    daemon.restart(kill=True)
    assert sum_of(daemon) == 5
