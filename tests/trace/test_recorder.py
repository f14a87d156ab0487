"""The flight recorder, and the log of long pauses."""

import time

from support import Daemon, Json, Puppet, Sandbox, wait_until
from tracing import field, is_on, parse


def past(sandbox: Sandbox, *args: str) -> list[Json]:
    return parse(sandbox.statctl("trace", "--last", "1h", *args).out)


def test_it_keeps_what_it_is_told_to_with_no_reader(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    events = {name: puppet.event(name, "n:int") for name in ("e.a", "e.b", "e.noisy")}
    sandbox.statctl("trace", "--record", "e")
    shown = sandbox.statctl("trace", "--no-record", "e.noisy").out
    assert [line.split()[:2] for line in shown.splitlines()[1:3]] == [
        ["e", "yes"],
        ["e.noisy", "no"],
    ]
    assert is_on(puppet, events["e.a"]) and not is_on(puppet, events["e.noisy"])
    for n, event in enumerate([*events.values()] * 2):
        puppet.emit(event, "i", n)
    assert field(past(sandbox), "n") == [0, 1, 3, 4]
    assert field(past(sandbox, "e.b", "--where", "n > 1"), "n") == [4]
    assert "not recording" in sandbox.statctl("trace", "--last", "1h", "e.noisy").err

    assert "is off" in sandbox.statctl("trace", "--no-record").out
    assert not is_on(puppet, events["e.a"])
    puppet.exit()
    assert field(past(sandbox), "n") == [0, 1, 3, 4]


def test_last_cuts_at_the_time_that_it_names(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nrecord = e\n").start()
    puppet = Puppet.start(sandbox)
    thread = puppet.thread("t")
    began = time.monotonic()
    thread.spin("emit", puppet.event("e", ""), "", gap_ns=200_000)
    wait_until(lambda: len(past(sandbox)) > 200, "some events")
    thread.halt()
    times = [line["time_ns"] for line in past(sandbox)]

    client = daemon.connect()
    head = client.request({"op": "trace", "last": (time.monotonic() - began) / 2})
    assert client.receive()["started"]
    lines = []
    while "ended" not in (line := client.receive()):
        lines.append(line["time_ns"])
    assert lines == [time_ns for time_ns in times if time_ns >= head["from_ns"]]
    assert len(lines) < len(times)


def test_it_is_bounded_and_says_when_it_has_let_go(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nrecord = e\nrecord_size = 256KiB\n").start()
    puppet = Puppet.start(sandbox)
    event = puppet.event("e", "n:int")
    for n in range(10):
        puppet.emit(event, "i", n, times=5000)
    result = sandbox.statctl("trace", "--last", "1h")
    numbers = field(parse(result.out), "n")
    assert 5000 < len(numbers) < 15_000 and numbers[-5000:] == [9] * 5000
    assert "holds only the last" in result.err
    assert daemon.status()["trace"]["recorded_bytes"] <= 256 << 10


def test_what_to_record_outlives_the_daemon(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.statctl("trace", "--record", "gc")
    daemon.restart(kill=True)
    puppet = Puppet.start(sandbox)
    taken = puppet.end(puppet.begin(puppet.phase("gc.pause", "pause")))
    assert field(past(sandbox), "duration_ns") == [taken]
    assert "nothing from before the daemon" in sandbox.statctl("trace", "--last", "1h").err
    (rule,) = sandbox.statctl("--json", "trace", "--recording").json()["rows"]
    assert (rule["match"], rule["on"], rule["configured"]) == ("gc", True, False)


def test_nothing_is_recorded_for_a_daemon_that_has_stopped(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nrecord = e\n").start()
    running = Puppet.start(sandbox)
    event = running.event("e", "")
    daemon.status()
    assert is_on(running, event)
    daemon.stop()
    later = Puppet.start(sandbox)
    assert not is_on(running, event) and not is_on(later, later.event("e", ""))
    daemon.start()
    wait_until(lambda: is_on(running, event), "the event to be on again")


def test_each_pause_or_stall_over_the_threshold_is_logged(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nlog_pauses_over = 5ms\n").start()
    puppet = Puppet.start(sandbox)
    now = puppet.now()
    for kind in "pause", "stall", "concurrent":
        for ms in 5, 12:
            puppet.record(puppet.phase(f"gc.{kind}", kind), now - ms * 10**6, now)
    daemon.status()
    lines = [line for line in daemon.log().splitlines() if " took " in line]
    assert len(lines) == 2
    for line, kind in zip(lines, ("pause", "stall")):
        assert f"{kind} gc.{kind} took 12" in line
        assert f"app pid {puppet.pid} tid {puppet.pid}" in line
        assert f"from {now - 12 * 10**6} ns" in line


def test_a_flood_of_pauses_is_logged_or_counted(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nlog_pauses_over = 1ns\n").start()
    puppet = Puppet.start(sandbox)
    now = puppet.now()
    puppet.call("repeat", 5000, "phase_record", puppet.phase("gc", "pause"), now - 100, now)
    skipped = daemon.status()["dropped"]["pause_log"]
    assert daemon.log().count(" took ") + skipped == 5000
