"""
The files in saved/ were written by earlier releases, and must always open. Never change them.

When a stored format gets a new version, add a folder:

    PYTHONPATH=tests python3 tests/source/test_saved.py tests/source/saved/N
"""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import SLEEPY, health, sum_of, unshare

from support import SOURCE, Daemon, Puppet, Sandbox, wait_until

SAVED = SOURCE / "tests/source/saved"


def write_everything(sandbox: Sandbox, daemon: Daemon, clock: list[str]) -> Puppet:
    """Makes every kind of record and of series."""
    puppet = Puppet.start(sandbox, prefix=clock)
    puppet.thread_set("worker", 1, "pool")
    puppet.add(puppet.counter("n", "bytes", "Some help", {"key": "välue"}), 5)
    puppet.add(puppet.counter("wide"), 2**62, times=4)
    puppet.add(puppet.counter("refused"), 2**63)
    puppet.add(puppet.counter("zeroed"), 9)
    puppet.sample(puppet.sampler("s"), 100, times=3)
    puppet.level_add(puppet.level("depth"), 4)
    puppet.set(puppet.gauge("heap"), 2.5)
    puppet.ratio("r", "n", "wide")
    puppet.event("e", "size:uint")
    puppet.enter(puppet.state("work"))
    now = puppet.now()
    puppet.record(puppet.phase("gc", "pause"), now - 1000, now)
    puppet.phase("off")
    daemon.ask("states")
    daemon.ask("reset", "zeroed")
    daemon.ask("disable", "off")
    return puppet


def save(folder: Path) -> None:
    """The snapshot and the store get two clients' writes, and the journal two more."""
    sandbox = Sandbox()
    with sandbox.cleanup:
        # No later daemon has this clock, so that each takes the files for another boot's.
        clock = unshare("--time", "--monotonic", "123456")
        daemon = Daemon(sandbox, SLEEPY, prefix=clock)
        for _ in range(2):
            daemon.start()
            write_everything(sandbox, daemon, clock).exit()
            write_everything(sandbox, daemon, clock)
            size = health(daemon)["journal_bytes"]
            if (sandbox.dir / "state/statd.db").exists():
                break
            daemon.stop()
        wait_until(lambda: bool(health(daemon)["checkpoint_age_ns"]), "the first checkpoint")
        daemon.kill()
        folder.mkdir(parents=True)
        for name in "state/statd.db", "journal/snapshot", "journal/records":
            shutil.copyfile(sandbox.dir / name, folder / Path(name).name)
        os.truncate(folder / "records", size)


@pytest.mark.parametrize("version", sorted(path.name for path in SAVED.glob("*")))
@pytest.mark.parametrize("source", ["store", "journal"])
def test_an_earlier_release_state_opens(sandbox: Sandbox, version: str, source: str) -> None:
    names = ["state/statd.db"] if source == "store" else ["journal/snapshot", "journal/records"]
    clients = 2 if source == "store" else 4
    for name in names:
        (sandbox.dir / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SAVED / version / Path(name).name, sandbox.dir / name)
    daemon = Daemon(sandbox, "[retention]\nseries = forever\n").start()
    status = daemon.status()
    assert (status["problems"], status["clients"]) == ([], 0)
    # The files are root's, whoever runs this; a daemon's own user sees all.
    assert status["dropped"]["value_out_of_range"] == clients
    row = daemon.row("get", "n")
    assert (row["unit"], row["help"], row["labels"]) == ("bytes", "Some help", {"key": "välue"})
    assert (sum_of(daemon), sum_of(daemon, "zeroed")) == (5 * clients, 0)
    assert sum_of(daemon, "wide") == 2.0**64 * clients
    samples = daemon.total("s")
    assert (samples["count"], samples["sum"], samples["p50"]) == (3 * clients, 300 * clients, 100)
    states = daemon.row("states", by="type")
    assert states["type"] == "worker"
    assert states["over"]["total"]["counters"]["work"]["entries"] == clients
    pauses = daemon.row("mmu", by="app")["over"]["total"]
    assert (pauses["pauses"], pauses["paused_ns"]) == (clients, 1000 * clients)
    assert daemon.row("list", "off")["enabled"] is False


if __name__ == "__main__":
    save(Path(sys.argv[1]))
