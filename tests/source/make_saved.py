"""
Makes a folder of saved/: what a release stored, and what that release answered after opening it.

Run it as root, once for each release that gives a stored format a new version:

    STATD_BUILD=RELEASE PYTHONPATH=tests python3 tests/source/make_saved.py tests/source/saved/NAME
"""

import json
import os
import random
import shutil
import sys
import time
from pathlib import Path
from typing import Any

from harness import FILES, HISTORY, QUESTIONS, answer, health, open_saved, unshare

from support import Daemon, Puppet, Sandbox, User, wait_until

# The history compacts what is an eighth as old as this, so the file gets every kind of block.
CONFIG = "[daemon]\ncheckpoint = 1h\n[history]\nseconds = 10m\nminutes = 10m\n"


def write_every_kind(puppet: Puppet, chance: random.Random) -> None:
    puppet.thread_set("worker", 1, "pool")
    puppet.add(puppet.counter("n", "bytes", "Some help", {"key": "välue"}), 5)
    puppet.add(puppet.counter("wide"), 2**62, times=4)
    puppet.add(puppet.counter("refused"), 2**63)
    for name in "zeroed", "forgotten", "off":
        puppet.add(puppet.counter(name), 9)
    released = puppet.counter("released")
    puppet.add(released, 3)
    puppet.release(released)
    for label in "get", "put":
        sampler = puppet.sampler("s", "ns", None, {"op": label})
        for _ in range(20):
            puppet.sample(sampler, int(chance.lognormvariate(10, 2)), times=3)
    puppet.sample(puppet.sampler("extremes"), 0)
    puppet.sample(puppet.sampler("extremes"), 2**63 - 1, times=3)
    puppet.level_add(puppet.level("depth"), 4)
    puppet.set(puppet.gauge("heap"), 2.5)
    puppet.gauge_merge(puppet.gauge("peak"), "max")
    puppet.set_int(puppet.gauge("peak"), -7)
    puppet.ratio("r", "n", "wide")
    puppet.emit(puppet.event("e", "size:uint"), "u", 1)
    puppet.enter(puppet.state("work"))
    request = puppet.begin(puppet.phase("req"))
    puppet.end(puppet.begin(puppet.phase("req.parse")))
    puppet.end_tagged(request, chance.getrandbits(64))
    puppet.sample_tagged(puppet.sampler("tagged"), chance.getrandbits(20), chance.getrandbits(32))
    puppet.begin(puppet.phase("open"))
    puppet.enter(puppet.state("wait"))
    now = puppet.now()
    puppet.record(puppet.phase("gc", "pause"), now - 1000, now)
    thread = puppet.thread(f"t{chance.getrandbits(16)}")
    thread.thread_set("io", 2)
    thread.enter(puppet.state("work"))
    thread.add(puppet.counter("n", "bytes"), 11)
    thread.end(thread.begin(puppet.phase("alloc", "stall")))
    thread.join()


def run_clients(sandbox: Sandbox, daemon: Daemon, clock: list[str], chance: random.Random) -> None:
    """Of four clients, one exits, one is killed, and one has a pause open."""
    puppets = [Puppet.start(sandbox, app, prefix=clock) for app in ("app", "app", "app", "other")]
    for puppet in puppets:
        write_every_kind(puppet, chance)
    first = puppets[0]
    gc = first.phase("gc", "pause")
    for finish in first.end, first.cancel:
        timer = first.begin(gc)
        daemon.ask("states")
        finish(timer)
    first.timers_disable()
    first.end(first.begin(gc))
    first.timers_enable()
    for _ in range(30):
        first.add(first.counter("steady"), 100)
        first.level_add(first.level("depth"), chance.choice((-1, 1)))
        time.sleep(0.1)
    puppets[1].exit()
    puppets[2].kill()
    puppets[3].begin(puppets[3].phase("gc", "pause"))
    daemon.ask("states")


def save(folder: Path) -> None:
    """Of three rounds of writes, one is in the history's file, two in the snapshot, and the last
    in the journal."""
    sandbox, chance = Sandbox(), random.Random(1)
    with sandbox.cleanup:
        sandbox.share()
        # No later daemon has this clock, so that each takes the files for another boot's.
        clock = unshare("--time", "--monotonic", "123456")
        daemon = Daemon(sandbox, CONFIG, os_series=True, prefix=clock).start()
        run_clients(sandbox, daemon, clock, chance)
        # Until a minute begins, so that the rest is done within it.
        time.sleep(181 - time.time() % 60)
        run_clients(sandbox, daemon, clock, chance)
        stranger = Puppet.start(sandbox, "theirs", user=User(60001))
        stranger.add(stranger.counter("n", "bytes"), 13)
        stranger.add(stranger.counter("n", "bytes"), 2**63)
        stranger.exit()
        daemon.ask("reset", "zeroed")
        daemon.ask("disable", "off")
        daemon.ask("record", "e", on=True)
        daemon.restart()
        wait_until(lambda: bool(health(daemon)["checkpoint_age_ns"]), "the first checkpoint")
        run_clients(sandbox, daemon, clock, chance)
        daemon.ask("reset", "s{op=put}")
        daemon.ask("forget", "forgotten")
        daemon.ask("disable", "req.parse", app="other")
        daemon.ask("record", "gc", on=True)
        size = health(daemon)["journal_bytes"]
        daemon.kill()
        folder.mkdir(parents=True)
        for name in *FILES["both"], HISTORY:
            shutil.copyfile(sandbox.dir / name, folder / Path(name).name)
        os.truncate(folder / "records", size)
        (folder / "time").write_text(f"{int(time.time()) + 10}\n")


def common(a: Any, b: Any) -> Any:
    """What two replies agree on. The rest depends on when they were asked for."""
    if isinstance(a, dict):
        return {k: common(v, b[k]) for k, v in a.items() if v == b[k] or isinstance(v, dict)}
    return a


def replies(folder: Path, source: str, delay: float) -> dict[str, Any]:
    sandbox = Sandbox()
    with sandbox.cleanup:
        daemon = open_saved(sandbox, folder, source)
        time.sleep(delay)
        return {name: answer(daemon, name) for name in QUESTIONS}


def main(folder: Path) -> None:
    save(folder)
    for source in "store", "journal":
        figures = common(replies(folder, source, 0), replies(folder, source, 1.2))
        lines = [
            json.dumps([name, key, row], ensure_ascii=False, separators=(",", ":")) + "\n"
            for name, rows in figures.items()
            for key, row in rows.items()
        ]
        (folder / f"{source}.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
