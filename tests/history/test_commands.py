"""statctl's commands, given a range of the past."""

import csv
import re
import time

from support import Daemon, Puppet, Sandbox, wait_until

MS = 1_000_000
ENV = {"TZ": "<+0545>-5:45", "LC_ALL": "C"}
CLOCK = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d \+0545"


def test_every_reader_takes_a_time(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    def show(line: str, *more: str) -> str:
        return sandbox.statctl(*line.split(), *more, env=ENV).out

    def records(line: str) -> list[dict[str, str]]:
        return list(csv.DictReader(show(line + " --csv").splitlines(), strict=True))

    puppet.add(puppet.counter("n"), 5)
    puppet.sample(puppet.sampler("s", "ns"), 1000, times=3)
    puppet.thread_set("worker")
    puppet.enter(puppet.state("busy"))
    gc, start = puppet.phase("gc", "pause"), puppet.now()
    wait_until(lambda: puppet.now() > start + 5 * MS)
    puppet.record(gc, start, start + 5 * MS)
    daemon.status()
    puppet.kill()

    table = show("get n --since -1m")
    bounds = re.search(rf"From ({CLOCK}) to ({CLOCK}) ", table)
    assert bounds and re.search(r"app +n +5 ", table)
    assert (
        show("get n", "--since", bounds[1], "--until", bounds[2]).split()[:8] == table.split()[:8]
    )
    (row,) = records("get s --since -1m")
    assert row["count"] == "3" and float(row["from"]) <= time.time() < float(row["to"]) + 60
    assert sum(int(point["sum"]) for point in records("history n --since -1m")) == 5
    assert re.search(r"\n *1 us \+.*\*", show("history s --since -1m --plot"))
    assert re.search(r"\n *1 us \+.*[.:*#]", show("history s --since -1m --heatmap"))
    assert sum(int(point["entries"]) for point in records("history busy --since -1m")) == 1
    assert sum(int(point["crashed"]) for point in records("history --apps --since -1m")) == 1

    assert re.search(rf"worker +{CLOCK} .* busy ", show("states --since -1m"))
    assert re.search(rf"worker +{CLOCK} .* %", show("states --step 1s"))
    assert re.search(r"10 ms +50\.0 % .*\+0545 \(.* ago\) +gc", show("mmu --since -1m"))
    assert min(row["value"] for row in records("mmu --step 1s --window 10ms")) == "0.5"

    for command in "get", "states", "mmu", "history n":
        nothing = sandbox.statctl(*command.split(), "--until", "yesterday")
        assert nothing.out == "" and "the history has nothing" in nothing.err
