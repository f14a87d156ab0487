"""What a large client costs the daemon, in bytes."""

import subprocess
from pathlib import Path

import pytest
from harness import end_minute, faulty, files, health, sum_of

from support import SANITIZED, Daemon, Process, Sandbox, built, wait_until

MIB = 1 << 20


def crowd(sandbox: Sandbox, how: str, series: int, count: int) -> Process:
    client = sandbox.spawn([built("tests/source/crowd"), how, series, count], stdin=subprocess.PIPE)
    assert client.readline() == "done\n"
    return client


def test_a_forked_child_costs_what_it_writes(sandbox: Sandbox) -> None:
    def cost(children: int) -> tuple[int, int]:
        before = daemon.status()
        parent = crowd(sandbox, "forks", 2000, children)
        after = daemon.status()
        parent.wait()
        return (
            after["harvest"]["journal_bytes"] - before["harvest"]["journal_bytes"],
            after["reserved_bytes"] - before["reserved_bytes"],
        )

    daemon = Daemon(sandbox).start()
    cost(1)
    for few, many in zip(cost(1), cost(101)):
        assert (many - few) / 100 < 10_000  # Five bytes for each series that it inherits.
    assert sum_of(daemon, "c.1999") == 103


@pytest.mark.skipif(SANITIZED, reason="ASan keeps what is freed")
def test_memory_returns_when_series_are_forgotten(sandbox: Sandbox) -> None:
    def heap() -> int:
        text = Path(f"/proc/{daemon.pid}/status").read_text()
        return int(text.partition("RssAnon:")[2].split()[0]) * 1024

    daemon = Daemon(sandbox, **faulty()).start()
    empty = heap()
    crowd(sandbox, "churn", 30_000, 1)
    assert daemon.status()["series"] == 30_000
    full = heap()
    daemon.ask("forget", "c.*")
    for _ in range(2):
        end_minute(daemon)  # Their history is in memory until then.
    wait_until(lambda: heap() - empty < (full - empty) / 2, "the memory to return")


def test_an_outage_costs_no_more_for_more_samples(sandbox: Sandbox) -> None:
    sizes = []
    for total, count in (10_000, 10_000), (110_000, 100_000):
        client = crowd(sandbox, "samples", 100, count)
        (segment,) = files(sandbox)
        taken = segment.stat().st_blocks * 512
        daemon = Daemon(sandbox).start()
        assert daemon.total("c.99")["count"] == total
        assert daemon.row("mmu", pid=client.pid)["over"]["total"]["pauses"] == 1
        sizes.append((taken, health(daemon)["journal_bytes"]))
        client.wait()
        daemon.stop()
    for few, many in zip(*sizes):
        assert many < 2 * few < 32 * MIB
