"""The worst samples and open timers, as statctl shows them."""

import json
import re

from ctl_support import line_with, records, server
from support import Daemon, Puppet, PuppetThread, Sandbox, wait_until

MS = 1_000_000
ZONE = {"TZ": "<+0545>-5:45"}


def linger(thread: PuppetThread, ns: int) -> None:
    until = thread.now() + ns
    wait_until(lambda: thread.now() > until)


def test_worst_lists_the_largest_with_time_thread_and_tag(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    size = puppet.sampler("size", "bytes")
    for value, tag in (2048, 31), (5 << 20, 2**64 - 1), (100, 0):
        puppet.sample_tagged(size, value, tag)
        daemon.status()
    lines = sandbox.statctl("worst", env=ZONE).out.splitlines()
    assert len(lines) == 4 and f" {puppet.tid()} " in lines[1]
    assert re.search(rf"size +sampler +5 MiB +[-\d]+ [:.\d]+ \+0545 +{2**64 - 1}$", lines[1])
    for range_ in [], ["--since", "-1m", "--pid", puppet.pid], ["--over", "1m"]:
        rows = records(sandbox.statctl("worst", "size", "--csv", "-n", 2, *range_).out)
        assert [(row["value"], row["tag"]) for row in rows] == [
            (str(5 << 20), str(2**64 - 1)),
            ("2048", "31"),
        ]
    assert "\nFrom " in sandbox.statctl("worst", "--since", "-1m").out
    for tag, value in ("0x1f", 2048), (2**64 - 1, 5 << 20), (0, 100):
        (row,) = sandbox.statctl("worst", "--tag", tag, "--json").json()["rows"]
        assert row["value"] == value
    assert "no sample with that tag" in sandbox.statctl("explain", "size", "-t", 5, status=1).err
    assert "only 3 samples" in sandbox.statctl("explain", "size", "--rank", 4, status=1).err
    assert "only a phase has them" in sandbox.statctl("explain", "size").out
    for tag in "-1", "x", 2**64:
        sandbox.statctl("worst", "--tag", tag, status=2)


def test_explain_follows_a_request_across_threads(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    request, queue = puppet.phase("req"), puppet.phase("queue")
    worker = puppet.thread("w")
    for _ in range(9):
        worker.record(queue, (now := worker.now()) - 100, now)
    whole, queued = puppet.begin(request), puppet.begin(queue)
    linger(puppet, 100 * MS)
    waited, took = worker.end_tagged(queued, 7), puppet.end_tagged(whole, 7)

    (row,) = sandbox.statctl("explain", "req", "--json").json()["rows"]
    assert (row["value"], row["unexplained_ns"], row["complete"]) == (took, took - waited, True)
    out = sandbox.statctl("explain", "req", "-o", "req.pftrace").out
    assert "throttled" not in out
    assert re.search(rf"^phase +queue .*\({worker.tid()}\) ", out, re.M)
    if waited > 0.6 * took:  # Unless this test was itself held up.
        assert row["cause"] == {"kind": "phase", "name": "queue", "ns": waited, "median_ns": 100}
        assert re.search(r"\nMain cause: the phase queue, .* times its median of 100 ns\.\n\Z", out)
        assert "the phase queue" in line_with(sandbox.statctl("worst", "req", "-e").out, "req")
    events = json.loads((sandbox.root / "req.pftrace").read_text())["traceEvents"]
    slices = {event["name"]: event["args"]["ns"] for event in events if event["ph"] in "Xb"}
    assert (slices["req"], slices["queue"]) == (took, waited)


def test_many_brief_parts_share_a_line(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    request, row, slow = map(puppet.phase, ("req", "row", "slow"))
    linger(puppet, 10 * MS)
    start = puppet.now() - 10 * MS
    for n in range(50):
        puppet.record(row, start + n * 2000, start + n * 2000 + 1000)
    puppet.record(row, start + MS, start + 2 * MS)
    puppet.record(slow, start + 2 * MS, start + 9 * MS)
    puppet.record(request, start, start + 10 * MS)
    out = sandbox.statctl("explain", "req").out
    assert re.findall(r"^phase +(\S.*?)  +(\d+ .s) +(\d+ .s) ", out, re.M) == [
        ("row, 50 brief ones", "0 ns", "50 us"),
        ("row", "1 ms", "1 ms"),
        ("slow", "2 ms", "7 ms"),
    ]


def test_a_piece_of_a_pause_is_not_compared_with_whole_ones(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    request, pause = puppet.phase("req"), puppet.phase("gc", "pause")
    linger(puppet, 20 * MS)
    now = puppet.now()
    puppet.record(request, now - 20 * MS, now - 10 * MS)
    puppet.record(pause, now - 18 * MS, now)
    assert sandbox.statctl("explain", "req").out.endswith(
        "the pause gc, 8 ms of 10 ms, a piece of one whose median is 18 ms.\n"
    )


def test_explain_mentions_throttling(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    # The program writes the series that the daemon would read from its cgroup.
    throttled, request = puppet.counter("os.throttled", "ns"), puppet.phase("req")
    timer = puppet.begin(request)
    puppet.add(throttled, 40 * MS)
    daemon.status()
    puppet.end_tagged(timer, 2)
    assert "was throttled for 40 ms" in sandbox.statctl("explain", "req", "--tag", 2).out


def test_run_ends_with_the_worst_of_each_phase(sandbox: Sandbox) -> None:
    table = sandbox.statctl("run", server(), "stall").err.partition(" ENDED")[2]
    assert "gc.stall" in table
    saved = sandbox.statctl("run", "--json", "-o-", "-x", "*.mark", server(), 2).json()
    assert {(row["name"], row["value"]) for row in saved["worst"]["rows"]} == {("gc.pause", MS)}


def test_an_open_timer_shows_and_is_judged(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    phases = {kind: puppet.phase(kind, kind) for kind in ("concurrent", "pause", "stall")}
    for phase in phases.values():
        puppet.record(phase, (now := puppet.now()) - 1000, now)
    assert "OPEN" not in sandbox.statctl("get").out
    sandbox.statctl("check", "*:open == 0", "*:oldest < 1ns", "*:max < 2ms")

    timers = [puppet.begin(phase) for phase in phases.values()]
    linger(puppet, 3 * MS)
    assert re.search(r" OPEN +OLDEST", sandbox.statctl("get").out)
    (row,) = records(sandbox.statctl("get", "stall", "-f", "open,oldest", "--csv").out)
    assert row["open"] == "1" and int(row["oldest_open_ns"]) > 3 * MS
    for kind in phases:
        for level in [], ["--by", "thread"], ["--by", "process"]:
            sandbox.statctl("check", f"{kind}:oldest < 2ms", *level, status=2)
        sandbox.statctl("check", f"{kind}:open == 1", f"{kind}:oldest < 1h")
    # The manual lets a concurrent timer be dropped.
    sandbox.statctl("check", "concurrent:max < 2ms")
    sandbox.statctl("check", "pause:max < 2ms", "-S", "-1m", "-U", "now", status=2)
    for limit in ["pause:max < 2ms"], ["stall:max:1s < 2ms"], ["pause:p100 < 2ms", "-S", "-1m"]:
        assert "has not ended" in sandbox.statctl("check", *limit, status=2).out
    for timer in timers:
        puppet.cancel(timer)
    sandbox.statctl("check", "*:open == 0", "*:max < 2ms")
    for limit in "gc.pause:open == 0", "gc.pause:oldest < 1s":
        assert "check UNKNOWN" in sandbox.statctl("run", "--check", limit, server(), status=1).err


def test_timers_past_those_that_have_an_age_are_never_ok(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    phase = puppet.phase("job")
    for _ in range(300):
        puppet.begin(phase)
    sandbox.statctl("check", "job:open == 300")
    assert "keeps the age of" in sandbox.statctl("check", "job:oldest < 1h", status=3).out
    stall = puppet.phase("stall", "stall")
    puppet.record(stall, (now := puppet.now()) - 1000, now)
    puppet.begin(stall)
    sandbox.statctl("check", "stall:max < 1h")
    sandbox.statctl("check", "stall:max < 1h", "--by", "thread", status=3)


def test_dump_counts_untracked_timers_that_a_daemon_has_seen(
    daemon: Daemon, puppet: Puppet
) -> None:
    phase = puppet.phase("request")
    for _ in range(100):
        puppet.begin(phase)
    daemon.status()
    (row,) = json.loads(daemon.sandbox.statctl("dump", "--json").out)["rows"]
    assert (row["open"], row["oldest_open_ns"]) == (100, None)


def test_dump_shows_open_timers(sandbox: Sandbox, puppet: Puppet) -> None:
    job = puppet.phase("job")
    for thread in puppet, puppet.thread("w"):
        thread.begin(job)
        thread.end(thread.begin(job))
    linger(puppet, MS)
    (row,) = sandbox.statctl("dump", "--json").json()["rows"]
    assert row["open"] == 2 and row["oldest_open_ns"] > MS
    assert re.search(r" OPEN +OLDEST", sandbox.statctl("dump").out)
