"""The tick, fresh replies, long harvests, and what the daemon gives back to clients."""

import signal
import time
from pathlib import Path
from typing import Optional

import pytest
from harness import (
    SLEEPY,
    assert_storm_is_counted,
    await_ticks,
    faulty,
    files,
    health,
    start_storm,
    sum_of,
    unshare,
    word,
    writer,
)

from support import Daemon, Puppet, PuppetError, Sandbox, wait_until

CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"


def test_the_tick_harvests_unasked(daemon: Daemon, sandbox: Sandbox) -> None:
    writer(sandbox, 5)
    assert wait_until(lambda: sum_of(daemon, fresh=False), "the write") == 5


def test_a_fresh_reply_has_every_earlier_write(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet, counter = writer(sandbox, 0)
    for i in range(1, 11):
        puppet.add(counter)
        writer(sandbox, 100)[0].exit()
        assert sum_of(daemon) == 101 * i


def test_requests_that_overlap_share_their_harvests(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet, counter = writer(sandbox, 0)
    clients = [daemon.connect() for _ in range(40)]
    for client in clients:
        client.request({"op": "status"})
    before = health(daemon)["count"]
    daemon.signal(signal.SIGSTOP)
    puppet.add(counter, 5)
    for client in clients:
        client.send({"op": "get", "match": "n", "fresh": True})
    daemon.signal(signal.SIGCONT)
    assert {client.receive()["rows"][0]["over"]["total"]["sum"] for client in clients} == {5}
    assert health(daemon)["count"] - before <= len(clients) / 2


@pytest.mark.parametrize("then", ["ask", "kill", "stop"])
def test_a_long_harvest_lets_requests_in(sandbox: Sandbox, then: str) -> None:
    assert int(start_storm(sandbox, 300, 0).readline()) == 300
    daemon = Daemon(sandbox, SLEEPY).start(**faulty(slow="segment-drained"))
    wait_until(lambda: daemon.request({"op": "get"})["stale"] < 300, "the first segment")
    harvests, unread = health(daemon)["count"], daemon.request({"op": "get"})["stale"]
    if then != "kill":
        daemon.signal(signal.SIGURG)
    if then != "ask":
        daemon.restart(kill=then == "kill")
    assert_storm_is_counted(daemon, 300)
    assert harvests == 0 and 0 < unread < 300


def test_a_stopped_writer_shows_whole_samples(daemon: Daemon, puppet: Puppet) -> None:
    thread = puppet.thread("w")
    thread.spin("sample", puppet.sampler("s"), 9)
    for _ in range(5):
        puppet.signal(signal.SIGSTOP)
        total = daemon.total("s")
        assert total["sum"] == 9 * total["count"] > 0
        puppet.signal(signal.SIGCONT)
    count = thread.halt()
    assert daemon.total("s")["count"] == count


def test_no_membarrier_is_needed(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[daemon]\ntick = 1ms\n", **faulty(deny="membarrier")).start()
    puppet = Puppet.start(sandbox)
    thread = puppet.thread("w")
    thread.spin("sample", puppet.sampler("s"), 9)
    for _ in range(30):
        total = daemon.total("s")
        assert total["sum"] == 9 * total["count"]
    count = thread.halt()
    assert daemon.total("s")["count"] == count
    assert not daemon.status()["warnings"] and health(daemon)["fencing"] is False


def test_a_step_of_the_wall_clock_changes_nothing(sandbox: Sandbox) -> None:
    began = time.monotonic()
    daemon = Daemon(sandbox, **faulty()).start()
    puppet, counter = writer(sandbox, 0)
    for i, step in enumerate([signal.SIGUSR1, signal.SIGUSR2, signal.SIGUSR2], 1):
        daemon.signal(step)
        puppet.add(counter)
        row = daemon.row("get", "n", by="process")
        assert row["alive"] and row["over"]["total"]["sum"] == i
        assert 0 < row["over"]["total"]["seconds"] <= time.monotonic() - began
    status = daemon.status()
    assert status["time"] < time.time() - 100
    assert 0 < status["uptime"] <= time.monotonic() - began


def test_clients_hear_when_the_kernel_gives_up_the_counter(sandbox: Sandbox) -> None:
    if not Path(CLOCK_SOURCE).exists():
        pytest.skip("needs /sys")
    source = sandbox.root / "clocksource"
    source.write_text("tsc\n")
    mount = ["sh", "-c", f'mount --bind {source} {CLOCK_SOURCE} && exec "$@"', "sh"]
    daemon = Daemon(sandbox, prefix=[*unshare("--mount"), *mount]).start()
    puppet, _ = writer(sandbox, 1)
    daemon.status()
    (segment,) = files(sandbox)
    assert word(segment, "clock") == 1
    source.write_text("hpet\n")
    wait_until(lambda: word(segment, "clock") == 2, "the clock to be distrusted")
    daemon.status()
    puppet.end(puppet.begin(puppet.phase("p")))
    assert time.monotonic_ns() - 1000 <= puppet.now() <= time.monotonic_ns()


def reading(puppet: Puppet, counter: int) -> Optional[dict[str, float]]:
    try:
        return puppet.read(counter)
    except PuppetError:
        return None


def test_a_small_process_can_read_its_counters_at_once(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet, counter = writer(sandbox, 5)
    silent = puppet.counter("silent")
    daemon.status()
    puppet.add(counter, 2)
    daemon.status()
    assert (puppet.read(counter)["sum"], puppet.read(silent)["sum"]) == (7, 0)


def test_a_reading_falls_when_the_writes_stop(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet, counter = writer(sandbox, 1000)
    daemon.status()
    wait_until(lambda: puppet.read(counter)["avg"] == 0, "the average to fall")
    assert puppet.read(counter)["sum"] == 1000


def test_a_large_process_gets_the_readings_that_it_asks_for(sandbox: Sandbox) -> None:
    puppet = Puppet.start(sandbox)
    counters = [puppet.counter(f"c.{i}") for i in range(300)]
    puppet.add(counters[0], 5)
    daemon = Daemon(sandbox).start()
    daemon.status()
    assert reading(puppet, counters[0]) is None
    daemon.status()
    assert puppet.read(counters[0])["sum"] == 5
    daemon.restart(kill=True)
    puppet.add(counters[0], 1)
    daemon.status()
    assert puppet.read(counters[0])["sum"] == 6


def test_only_so_many_counters_are_published_unasked(daemon: Daemon, sandbox: Sandbox) -> None:
    puppets, last = [], []
    for _ in range(3):
        puppets.append(Puppet.start(sandbox))
        last.append([puppets[-1].counter(f"c.{i}") for i in range(250)][-1])
        puppets[-1].add(last[-1], 5)
        daemon.status()
    daemon.restart(kill=True)
    daemon.status()
    assert [bool(reading(*pair)) for pair in zip(puppets, last)] == [True, True, False]
    daemon.status()
    assert puppets[2].read(last[2])["sum"] == 5


def test_a_process_that_has_grown_large_gets_no_old_reading(
    daemon: Daemon, sandbox: Sandbox
) -> None:
    puppet, counter = writer(sandbox, 5)
    daemon.status()
    for i in range(300):
        puppet.counter(f"c.{i}")
    daemon.restart(kill=True)
    puppet.add(counter, 2)
    daemon.status()
    assert puppet.read(counter)["sum"] == 7


def test_a_reload_shortens_the_tick_at_once(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    daemon.configure("[daemon]\ntick = 1ms\n")
    daemon.signal(signal.SIGHUP)
    await_ticks(daemon, 50)


def test_the_last_harvest_is_at_exit(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    writer(sandbox, 5)[0].kill()
    daemon.stop()
    assert not files(sandbox)
    assert sum_of(daemon.start()) == 5
