"""`statctl trace` and the op behind it, as JSON lines."""

import math
import signal
import time
from typing import Union

import pytest
from support import Daemon, Json, Puppet, Sandbox, User, built, needs_root, wait_until
from tracing import Tracer, accounted, field, is_on, parse


def test_values_arrive_exactly_and_bad_strings_are_marked(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    event = puppet.event("made", "s:str i:int u:uint f:float")
    given: list[tuple[Union[str, bytes, None], int, int, float]] = [
        ("ets", -(2**63), 2**64 - 1, 0.1),
        (None, 2**63 - 1, 0, math.nan),
        (b"a\xffb", 0, 2**53 + 1, -math.inf),
        ('"\\\n\x1b\u009bé', -1, 1, 1e300),
        ("x" + "é" * 1000, 1, 2, 1 / 3),
        ("", 2, 3, 4.0),
    ]
    tracer = Tracer(sandbox, "made", "-o", "out")
    before = time.monotonic_ns()
    for values in given:
        puppet.emit(event, "siuf", *values)
    after = time.monotonic_ns()
    tracer.stop()

    text = (sandbox.root / "out").read_text()
    lines = parse(text)
    assert "\x1b" not in text and "\u009b" not in text
    cut = "x" + "é" * 511 + "...[truncated]"
    assert field(lines, "s") == ["ets", None, "a\\xffb", given[3][0], cut, ""]
    assert field(lines, "i") == [values[1] for values in given]
    assert field(lines, "u") == [values[2] for values in given]
    assert field(lines, "f") == [0.1, None, None, 1e300, 1 / 3, 4.0]
    for line in lines:
        assert before - 10**6 < line["time_ns"] < after + 10**6
        who = line["app"], line["pid"], line["tid"], line["name"], line["kind"]
        assert who == ("app", puppet.pid, puppet.pid, "made", "event")


def test_phases_states_and_single_writes(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    tracer = Tracer(sandbox)
    puppet.add(puppet.counter("c", labels={"k": 'a"b'}), 3)
    puppet.level_add(puppet.level("l"), -2)
    puppet.set(puppet.gauge("g"), 1.5)
    puppet.set_int(puppet.gauge("g"), 2**62 + 1)
    puppet.sample(puppet.sampler("s"), 9)
    taken = puppet.end(puppet.begin(puppet.phase("p")))
    puppet.enter(puppet.state("busy"))
    puppet.enter(0)
    *writes, phase, entered, left = tracer.stop()

    assert [(line["kind"], line["name"], line["fields"]["value"]) for line in writes] == [
        ("counter", "c", 3),
        ("level", "l", -2),
        ("gauge", "g", 1.5),
        ("gauge", "g", 2**62 + 1),
        ("sampler", "s", 9),
    ]
    assert writes[0]["labels"] == {"k": 'a"b'}
    times = phase["fields"]
    assert times["duration_ns"] == times["end_ns"] - times["start_ns"] == taken
    assert (entered["name"], entered["fields"]["from"]) == ("busy", "other")
    stay = left["time_ns"] - entered["time_ns"]
    assert left["fields"] == {"from": "busy", "to": "other", "from_duration_ns": stay}
    assert daemon.total("c")["sum"] == 3 and daemon.total("s")["count"] == 1


def test_a_state_is_traced_as_it_is_entered_and_left(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    states = {name: puppet.state(name) for name in "abc"}
    everything, only_b = Tracer(sandbox), Tracer(sandbox, "b")
    for name in "abca":
        puppet.enter(states[name])
    assert field(only_b.stop(), "to") == ["b", "c"]
    assert field(everything.stop(), "to") == list("abca")


def test_events_are_on_only_while_someone_reads(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    event, other = puppet.event("e", "n:int"), puppet.event("other", "")
    assert not is_on(puppet, event)
    first, second = Tracer(sandbox, "e"), Tracer(sandbox, "e*")
    assert is_on(puppet, event) and not is_on(puppet, other)
    first.stop()
    daemon.status()
    puppet.emit(event, "i", 1)
    assert second.next()["fields"] == {"n": 1}
    second.process.signal(signal.SIGKILL)
    wait_until(lambda: not is_on(puppet, event), "the event to go off")
    later = Puppet.start(sandbox)
    assert not is_on(later, later.event("e", "n:int"))
    assert daemon.status()["trace"]["readers"] == 0


@pytest.mark.parametrize("kill", [False, True])
def test_the_daemons_end_completes_the_output_and_is_a_failure(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet, kill: bool
) -> None:
    event = puppet.event("e", "n:int")
    tracer = Tracer(sandbox, "e")
    puppet.emit(event, "i", 1)
    assert tracer.next()["fields"] == {"n": 1}
    puppet.emit(event, "i", 2)
    daemon.restart(kill)
    result = tracer.process.wait()
    assert result.status == 1 and "the daemon" in result.err
    assert kill or field(parse(result.out), "n") == [2]
    wait_until(lambda: not is_on(puppet, event), "the event to go off")


def test_a_later_client_is_traced_from_its_first_event_to_its_crash(
    sandbox: Sandbox, daemon: Daemon
) -> None:
    tracer = Tracer(sandbox, "e")
    assert 'nothing matches "e" yet' in tracer.process.log()
    daemon.signal(signal.SIGSTOP)
    puppet = Puppet.start(sandbox)
    event = puppet.event("e", "n:int")
    for n in range(5):
        puppet.emit(event, "i", n)
    puppet.kill()
    daemon.signal(signal.SIGCONT)
    assert field(tracer.stop(), "n") == list(range(5))


def test_each_reader_gets_its_own_selection(sandbox: Sandbox, daemon: Daemon) -> None:
    db, web = Puppet.start(sandbox, "db"), Puppet.start(sandbox, "web")
    worker = db.thread("w")
    worker.thread_set("worker", 1, "left")
    selections: list[tuple[list[str], list[int]]] = [
        ([], [1, 4096, 4097, 5000, 6000]),
        (["c.put"], [5000]),
        (["c", "--exclude", "c.put", "--app", "db"], [1, 4096, 4097]),
        (["--where", "size > 4096"], [4097, 5000, 6000]),
        (["--where", "size>=4KiB && name != c.put && app ~ d*"], [4096, 4097]),
        (["--pid", str(web.pid)], [6000]),
        (["--type", "worker", "--group", "left"], [4097]),
    ]
    tracers = [Tracer(sandbox, *args) for args, _ in selections]
    for thread, name, size in [
        (db, "c.get", 1),
        (db, "c.get", 4096),
        (worker, "c.get", 4097),
        (db, "c.put", 5000),
        (web, "c.get", 6000),
    ]:
        thread.emit(thread.event(name, "size:uint"), "u", size)
    for tracer, (args, sizes) in zip(tracers, selections):
        assert field(tracer.stop(), "size") == sizes, args


def test_order_holds_across_threads_and_processes(sandbox: Sandbox, daemon: Daemon) -> None:
    tracer = Tracer(sandbox, "e", "-o", "out")
    threads = [puppet.thread(name) for puppet in map(Puppet.start, [sandbox] * 2) for name in "ab"]
    for number, thread in enumerate(threads):
        thread.spin("emit", thread.event("e", "n:int"), "i", number, gap_ns=50_000)
    wait_until(lambda: (sandbox.root / "out").stat().st_size > 1_000_000, "some harvests")
    written = [thread.halt() for thread in threads]
    tracer.stop()
    numbers = field(parse((sandbox.root / "out").read_text()), "n")
    assert [numbers.count(number) for number in range(4)] == written


def test_a_full_writer_counts_its_losses_for_each_reader(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    big, small = puppet.event("big", "s:str"), puppet.event("small", "s:str")
    tracers = Tracer(sandbox, "big"), Tracer(sandbox, "small")
    daemon.signal(signal.SIGSTOP)
    puppet.emit(big, "s", "x" * 1000, times=20_000)
    puppet.emit(small, "s", "x" * 1000, times=77)
    daemon.signal(signal.SIGCONT)
    bigs, smalls = (tracer.stop() for tracer in tracers)
    assert (accounted(bigs), accounted(smalls)) == (20_000, 77)
    assert (bigs[-1]["cause"], bigs[-1]["of"], bigs[-1]["pid"]) == ("writer", "big", puppet.pid)
    lost = bigs[-1]["lost"] + smalls[-1]["lost"]
    assert daemon.status()["dropped"]["trace_writer"] == lost
    assert "records were lost" in tracers[0].process.log()


def test_a_slow_reader_is_told_what_it_lost_and_holds_up_nobody(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nreader_buffer = 3MiB\n").start()
    puppet = Puppet.start(sandbox)
    event = puppet.event("e", "s:str")
    slow, quick = Tracer(sandbox, "e"), Tracer(sandbox, "e", "-o", "out")
    script = daemon.connect()
    assert script.request({"op": "trace"})["ok"] and script.receive()["started"]
    for step in range(1, 11):
        puppet.emit(event, "s", "x" * 1000, times=2000)
        wait_until(lambda: (sandbox.root / "out").read_bytes().count(b"\n") >= step * 2000)
    quick.stop()
    assert field(parse((sandbox.root / "out").read_text()), "s") == ["x" * 1000] * 20_000

    lines = slow.stop()
    assert accounted(lines) == 20_000 > len(lines)
    assert {line["cause"] for line in lines if "lost" in line} == {"reader"}
    script.send({"op": "stop"})
    lines = []
    while "ended" not in (line := script.receive()):
        lines.append(line)
    assert accounted(lines) == line["total_delivered"] + line["total_lost"] == 20_000
    assert daemon.status()["dropped"]["trace_reader"] > line["total_lost"] > 0


def test_a_record_that_is_lost_twice_over_counts_once(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[trace]\nreader_buffer = 4KiB\n").start()
    puppet = Puppet.start(sandbox)
    event = puppet.event("e", "s:str")
    tracer = Tracer(sandbox, "e")
    daemon.signal(signal.SIGSTOP)
    puppet.emit(event, "s", "x" * 1000, times=20_000)
    daemon.signal(signal.SIGCONT)
    lines = tracer.stop()
    dropped = daemon.status()["dropped"]
    assert accounted(lines) == 20_000 and dropped["trace_writer"] and dropped["trace_reader"]
    lost = sum(line.get("lost", 0) for line in lines)
    assert dropped["trace_writer"] + dropped["trace_reader"] == lost


def test_writers_that_are_stopped_and_killed_keep_their_order(
    sandbox: Sandbox, daemon: Daemon
) -> None:
    tracer = Tracer(sandbox, "n", "-o", "out")
    puppets = [Puppet.start(sandbox) for _ in range(2)]
    for puppet in puppets:
        puppet.thread("t").spin("add", puppet.counter("n"), 1, gap_ns=20_000)
    for _ in range(3):
        puppets[0].signal(signal.SIGSTOP)
        daemon.status()
        puppets[0].signal(signal.SIGCONT)
    for puppet in puppets:
        puppet.kill()
    tracer.stop()
    # A kill may fall between a write and its record.
    difference = accounted(parse((sandbox.root / "out").read_text())) - daemon.total("n")["sum"]
    assert abs(difference) <= len(puppets)


def test_for_ends_the_trace_by_itself(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    event = puppet.event("e", "")
    client = daemon.connect()
    assert client.request({"op": "trace", "match": "e", "for": 0.05})["warnings"] == []
    started, ended = client.receive(), client.receive()
    assert ended["ended"] and ended["time_ns"] - started["time_ns"] >= 50_000_000
    with pytest.raises(EOFError):
        client.receive()
    wait_until(lambda: not is_on(puppet, event), "the event to go off")
    result = sandbox.statctl("trace", "e", "--for", "10ms", "--quiet")
    assert (result.out, result.err) == ("", "")


def test_a_closed_pipe_ends_it_quietly(sandbox: Sandbox, daemon: Daemon) -> None:
    tracer = Tracer(sandbox)
    assert tracer.process.popen.stdout
    tracer.process.popen.stdout.close()
    wait_until(lambda: not tracer.process.alive(), "statctl to notice")
    assert "cannot" not in tracer.process.log()


def test_a_mismatch_is_counted_and_named_and_never_delivered(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    event = puppet.event("made", "size:uint type:str")
    assert daemon.row("list")["fields"] == [
        {"name": "size", "type": "uint"},
        {"name": "type", "type": "str"},
    ]
    tracer = Tracer(sandbox, "made")
    puppet.emit(event, "su", "ets", 1)
    puppet.emit(event, "u", 2)
    puppet.emit(event, "us", 3, "ets")
    assert field(tracer.stop(), "size") == [3]
    status = daemon.status()
    assert status["dropped"]["event_mismatch"] == 2
    (problem,) = status["problems"]
    assert problem["what"] == "event made of app" and "size:uint type:str" in problem["why"]


def test_the_reader_hears_why_it_may_see_nothing(daemon: Daemon, puppet: Puppet) -> None:
    puppet.event("e.on", "size:uint")
    puppet.event("e.off", "")
    daemon.ask("disable", "e.off")
    warnings = daemon.ask("trace", "e", "typo")["warnings"]
    assert len(warnings) == 2
    assert '"typo"' in warnings[0] and "1 of the 2" in warnings[1]


def test_where_refuses_a_name_that_nothing_has(
    sandbox: Sandbox, puppet: Puppet, daemon: Daemon
) -> None:
    puppet.phase("gc", "pause")
    result = sandbox.statctl("trace", "--where", "pid > 0 or duration > 10ms", status=None)
    assert result.status != 0 and '"duration"; did you mean duration_ns?' in result.err


@pytest.mark.parametrize("name, is_known", [("size", True), ("szie", False)])
def test_a_trace_that_starts_before_its_series_checks_names_at_its_end(
    puppet: Puppet, daemon: Daemon, name: str, is_known: bool
) -> None:
    client = daemon.connect()
    assert client.request({"op": "trace", "where": f"{name} > 1"})["ok"]
    assert client.receive()["started"]
    puppet.event("e", "size:uint")
    client.send({"op": "stop"})
    error = 'where: nothing that matches has a field or label "szie"; did you mean size?'
    assert client.receive().get("error") == (None if is_known else error)


def test_where_filters_by_time(sandbox: Sandbox, puppet: Puppet, daemon: Daemon) -> None:
    event = puppet.event("e", "n:int")
    sandbox.statctl("trace", "--record")
    for n in range(3):
        puppet.emit(event, "i", n)
    first = parse(sandbox.statctl("trace", "--last", "1h").out)[0]["time_ns"]
    later = sandbox.statctl("trace", "--last", "1h", "--where", f"time_ns > {first}")
    assert field(parse(later.out), "n") == [1, 2]


@pytest.mark.parametrize(
    "args, status, message",
    [
        (["--where", "size >"], 2, "expected a number"),
        (["e{"], 2, "no }"),
        (["--format", "xml"], 2, "perfetto"),
        (["--format", "ctf"], 2, "--output"),
        (["--last", "1s", "--for", "1s"], 2, "--last"),
        (["--record", "--where", "a < 1"], 2, "does not go with --where"),
        (["--last", "1s", "-o", "kept"], 1, "--record"),
        (["-o", "absent/out"], 1, "absent/out: No such file"),
        (["-o", "/dev/full", "--format", "perfetto"], 1, "No space left"),
        (["-o", ".", "--format", "ctf"], 1, "other files"),
    ],
)
def test_mistakes_are_explained(
    sandbox: Sandbox, daemon: Daemon, args: list[str], status: int, message: str
) -> None:
    (sandbox.root / "kept").write_text("as it was")
    assert message in sandbox.statctl("trace", *args, status=status).err
    assert (sandbox.root / "kept").read_text() == "as it was"


def test_the_number_of_readers_is_limited(daemon: Daemon) -> None:
    clients = [daemon.connect() for _ in range(32)]
    for client in clients:
        client.send({"op": "trace"})
    assert all(client.receive()["ok"] for client in clients)
    assert daemon.request({"op": "trace"})["error"]["code"] == "busy"


@needs_root
def test_a_user_traces_and_records_only_their_own(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = Daemon(sandbox, "[trace]\nrecord = kept\n").start()
    users = User(60001), User(60002)
    alices, bobs = (Puppet.start(sandbox, user=user) for user in users)
    event = bobs.event("e", "n:int")
    tracer = Tracer(sandbox, user=users[0])
    assert not is_on(bobs, event)
    roots = Tracer(sandbox)
    for number, puppet in enumerate((alices, bobs)):
        puppet.emit(puppet.event("kept", "n:int"), "i", number)
    assert field(tracer.stop(), "n") == [0]
    assert field(roots.stop(), "n") == [0, 1]
    assert field(parse(sandbox.statctl("trace", "--last", "1h", user=users[1]).out), "n") == [1]
    assert daemon.request({"op": "trace", "user": "60002"}, users[0])["error"]["code"] == "denied"


def test_run_catches_the_allocator_from_its_first_event(sandbox: Sandbox) -> None:
    options = "--trace", "carrier", "--trace", "scheduler.poll", "--trace-output", "out"
    sandbox.statctl("run", *options, "--", built("examples/allocator"), 0)
    lines = parse((sandbox.root / "out").read_text())
    threads: dict[int, list[Json]] = {}
    for line in lines:
        threads.setdefault(line["tid"], []).append(line)
    assert len(threads) == 2
    for poll, *carriers in threads.values():
        assert poll["name"] == "scheduler.poll"
        assert carriers[0]["fields"]["fill"] is None
        held = 0
        for line in carriers:
            fields, gains = line["fields"], line["name"] in ("carrier.create", "carrier.pool.get")
            assert fields["carriers"] == held - (not gains)
            assert fields["fill"] == (
                fields["block_bytes"] / fields["carrier_bytes"] if fields["carriers"] else None
            )
            held += 1 if gains else -1
        assert held == 0
    assert len({line["name"] for line in lines}) == 5


def test_run_refuses_a_trace_option_without_a_trace(sandbox: Sandbox) -> None:
    result = sandbox.statctl("run", "--trace-output", "out", "--", "true", status=2)
    assert "needs --trace" in result.err
