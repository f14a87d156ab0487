"""Stalls and open pauses in the tables of statctl mmu."""

import re

from support import Daemon, Puppet, Sandbox, wait_until

MS = 1_000_000


def test_a_stalled_thread_shows_beside_its_process(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    worker = puppet.thread("worker")
    stall, start = worker.phase("alloc.wait", "stall"), worker.now()
    wait_until(lambda: worker.now() > start + 20 * MS)
    worker.record(stall, start, start + 20 * MS)
    named = rf"\({worker.tid()}\)"
    for by in "process", "app":
        alone = sandbox.statctl("mmu", "--by", by).out
        assert re.search(r"(?m)^ *10 ms +100\.0 % +0\.0 % ", alone) and re.search(named, alone)
        lines = sandbox.statctl("mmu", "--by", by, "--over", "10s,total").out.splitlines()
        assert len(lines) == 5 and lines[3].count("100.0 %") == 7
        assert re.search(rf"total +worst thread( +0\.0 %){{4}} +60\.0 % .*{named}$", lines[4])


def test_an_open_pause_is_named(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    worker = puppet.thread("worker")
    timer = worker.begin(worker.phase("gc", "pause"))
    puppet.add(puppet.counter("c"))
    note = rf"The pause gc has been open for [\d.]+ \w+, in pid {puppet.pid}, .*\({worker.tid()}\)"
    for args in [], ["--by", "thread"], ["--by", "app", "--over", "all"]:
        assert len(re.findall(note, sandbox.statctl("mmu", *args).out)) == 1
    worker.end(timer)
    assert "open" not in sandbox.statctl("mmu").out
