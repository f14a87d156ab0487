"""Perfetto's JSON and CTF, each against the JSON lines of the same records."""

import json
import math
import os
import re
import signal
import time
from decimal import Decimal
from pathlib import Path

import pytest
from support import Daemon, Json, Puppet, Sandbox, need
from tracing import Tracer, parse

STATES_TID = 100_000_000


def ns(microseconds: Decimal | float) -> int:
    return round(microseconds * 1000)


def perfetto_events(path: Path, phase: str) -> list[Json]:
    # After months of uptime, a float would round a stamp's nanoseconds.
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    return [event for event in events if event["ph"] == phase]


def slices(path: Path, tid: int) -> list[tuple[str, int, int]]:
    events = [event for event in perfetto_events(path, "X") if event["tid"] == tid]
    return [
        (event["name"], ns(event["ts"]), ns(event["ts"]) + ns(event["dur"])) for event in events
    ]


def test_perfetto_has_threads_as_tracks_with_slices(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    plain, tracer = Tracer(sandbox), Tracer(sandbox, "-o", "t.pftrace")
    worker = puppet.thread("w")
    worker.thread_set("scheduler", 3)
    tid = worker.tid()
    worker.enter(worker.state("busy"))
    outer, inner, astride = (worker.begin(worker.phase(name)) for name in ("gc", "gc.mark", "io"))
    worker.end(inner)
    worker.enter(worker.state("idle"))
    worker.end(astride)
    worker.end(outer)
    worker.emit(worker.event('ma"de', "s:str f:float"), "sf", "<\n>", math.nan)
    worker.set(worker.gauge("heap", labels={"gen": "old"}), 2.5)
    worker.join()
    joined = puppet.now()
    lines = {line["name"]: line for line in plain.stop()}
    tracer.stop()
    path = sandbox.root / "t.pftrace"

    def span(name: str) -> tuple[str, int, int]:
        return name, lines[name]["fields"]["start_ns"], lines[name]["fields"]["end_ns"]

    titles = {(e["name"], e["tid"]): e["args"]["name"] for e in perfetto_events(path, "M")}
    assert titles["process_name", puppet.pid] == "app"
    assert titles["thread_name", tid].endswith("(scheduler 3)")
    assert titles["thread_name", tid + STATES_TID].endswith("(scheduler 3): states")
    assert slices(path, tid) == [span("gc.mark"), span("gc")]
    (begin,), (end,) = perfetto_events(path, "b"), perfetto_events(path, "e")
    assert (begin["name"], ns(begin["ts"]), ns(end["ts"])) == span("io")
    assert begin["id2"] == end["id2"]

    *_, busy, idle = slices(path, tid + STATES_TID)
    assert busy == ("busy", lines["busy"]["time_ns"], lines["idle"]["time_ns"])
    assert idle[:2] == ("idle", busy[2]) and lines["heap"]["time_ns"] <= idle[2] <= joined
    (instant,), (graph,) = perfetto_events(path, "i"), perfetto_events(path, "C")
    assert (instant["name"], instant["args"]) == ('ma"de', {"s": "<\n>", "f": None})
    assert (graph["name"], graph["id"], graph["args"]) == ("heap", "gen=old", {"value": 2.5})


@pytest.mark.parametrize("kind", ["concurrent", "pause", "stall"])
def test_a_timer_that_changes_threads_names_both(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet, kind: str
) -> None:
    tracer = Tracer(sandbox, "-o", "t.pftrace")
    first = puppet.thread("first")
    timer = first.begin(first.phase("job", kind))
    second = puppet.thread("second")
    second.end(timer)
    tids = first.tid(), second.tid()
    tracer.stop()
    path = sandbox.root / "t.pftrace"
    (begin,), (end,) = perfetto_events(path, "b"), perfetto_events(path, "e")
    assert (begin["tid"], end["tid"]) == tids and not perfetto_events(path, "X")
    assert (begin["args"]["begin_tid"], begin["args"]["end_tid"]) == tids


def test_perfetto_gets_as_text_what_it_would_round(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    tracer = Tracer(sandbox, "-o", "t.pftrace")
    event = puppet.event("e", "a:uint b:uint c:uint d:int")
    puppet.emit(event, "uuui", 2**63 - 1, 2**63, 2**64 - 1, -(2**63))
    tracer.stop()
    (instant,) = perfetto_events(sandbox.root / "t.pftrace", "i")
    assert list(instant["args"].values()) == [
        2**63 - 1,
        str(2**63),
        str(2**64 - 1),
        -(2**63),
    ]


def test_a_trace_has_the_host_and_the_wall_clock_and_takes_a_range(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    event, times = puppet.event("e", "n:int"), []
    sandbox.statctl("trace", "--record", "e")
    for n in range(3):
        times.append(time.time())
        daemon.ask("get", for_=0.005)
        puppet.emit(event, "i", n)
        daemon.ask("get", for_=0.005)

    def numbers(*args: str) -> list[int]:
        return [line["fields"]["n"] for line in parse(sandbox.statctl("trace", *args).out)]

    assert numbers("--since", f"@{times[1]}") == [1, 2]
    assert numbers("--until", f"@{times[2]}", "--where", "n == 0 or n == 2") == [0]
    assert numbers("--last", "1h", "--since", f"@{times[1]}", "--until", f"@{times[2]}") == [1]
    trace = sandbox.statctl("trace", "--last", "1h", "--format", "perfetto").json()
    middle = [event["ts"] for event in trace["traceEvents"] if event["name"] == "e"][1]
    assert times[1] < (ns(middle) + int(trace["metadata"]["wall_clock_offset_ns"])) / 1e9 < times[2]
    assert trace["metadata"]["host"] == os.uname().nodename
    sandbox.statctl("trace", "--last", "1h", "-o", "t.ctf")
    assert f" {os.uname().nodename} e: " in sandbox.run([need("babeltrace2"), "t.ctf"]).out


def test_an_empty_trace_is_a_whole_file(sandbox: Sandbox, daemon: Daemon) -> None:
    result = sandbox.statctl("trace", "--for", "1ms", "--format", "perfetto")
    assert result.json()["traceEvents"] == []
    for _ in range(2):
        sandbox.statctl("trace", "--for", "1ms", "-o", "t.ctf")
    assert sandbox.run([need("babeltrace2"), "t.ctf"]).out == ""


def as_babeltrace_shows(line: Json) -> str:
    def show(value: object) -> str:
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        return f"{value:g}" if isinstance(value, float) else str(value)

    def group(values: Json) -> str:
        return "{ " + "".join(f"{k} = {show(v)}, " for k, v in values.items())[:-2] + " }"

    groups = [group({key: line[key] for key in ("app", "pid", "tid")})]
    if "labels" in line:
        groups.append(group({"labels": ",".join(f'{k}="{v}"' for k, v in line["labels"].items())}))
    groups.append(group(line["fields"]) if line["fields"] else "{ }")
    return f"[{line['time_ns']:020}] {line['name']}: " + ", ".join(groups)


def test_babeltrace_reads_the_same_values(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    babeltrace = need("babeltrace2")
    plain, tracer = Tracer(sandbox, "-o", "t.json"), Tracer(sandbox, "-o", "t.ctf")
    event = puppet.event('é"\\.made', "string:str struct:int _u:uint float:float")
    puppet.emit(event, "siuf", 'é "x"\n', -(2**63), 2**64 - 1, 0.25)
    puppet.emit(event, "siuf", b"\xff" + b"y" * 2000, 1, 2, -1.5e300, times=300)
    puppet.emit(puppet.event("bare", ""), "")
    other = Puppet.start(sandbox, "other")
    other.emit(other.event("bare", "n:int"), "i", 5)
    puppet.add(puppet.counter("c", labels={"a": "1", "b": "2"}), 3)
    puppet.set(puppet.gauge("g"), 1.5)
    puppet.set_int(puppet.gauge("g"), 2**62 + 1)
    puppet.end(puppet.begin(puppet.phase("p")))
    puppet.enter(puppet.state("busy"))
    puppet.emit(event, "siuf", None, 0, 0, math.nan)
    plain.stop()
    tracer.stop()

    lines = parse((sandbox.root / "t.json").read_text())
    lines[-1]["fields"].update(string="(null)", float=math.nan)
    result = sandbox.run([babeltrace, "--clock-cycles", "--no-delta", "--fields=emf", "t.ctf"])
    assert len(lines) == 309 and result.err == ""
    assert result.out.splitlines() == [as_babeltrace_shows(line) for line in lines]


def test_babeltrace_reads_any_names(sandbox: Sandbox, daemon: Daemon) -> None:
    keywords = """align callsite const char clock double enum env event floating_point float integer
        int long short signed stream string struct trace typealias typedef unsigned variant void"""
    declarations = [
        "_x x",
        "___ __ _ long_name",
        "__x a x _x",
        "_Bool Bool Complex _Complex Imaginary __Imaginary",
        keywords,
        "int64_t uint64_t float64_t time_ns_t app _pid labels id timestamp _0 " + "n" * 64,
    ]
    names = ["e", "\\", '"', "\\x41\\0", "/'#%//", "\u202e\U0001f600;"]
    tracer = Tracer(sandbox, "-o", "t.ctf")
    puppet = Puppet.start(sandbox, 'a"\\b', env={"STATD_LABELS": "_k=1,k=2,Bool=3,struct=4"})
    for name, declaration in zip(names, declarations):
        fields = declaration.split()
        event = puppet.event(name, " ".join(f"{field}:int" for field in fields))
        puppet.emit(event, "i" * len(fields), *range(len(fields)))
    tracer.stop()
    lines = sandbox.run([need("babeltrace2"), "--fields=emf", "t.ctf"]).out.splitlines()
    assert len(lines) == len(names)
    for line, name, declaration in zip(lines, names, declarations):
        shown = dict(re.findall(r"(\w+) = (\d+)", line.rpartition("{")[2]))
        assert shown == {field: str(i) for i, field in enumerate(declaration.split())}
        assert f") {name}: " in line and 'struct=\\"4\\"' in line


def test_every_format_owns_up_to_losses(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    event = puppet.event("e", "s:str")
    tracers = [
        Tracer(sandbox, "--where", "s == kept", "-o", path) for path in ("t.ctf", "t.pftrace")
    ]
    daemon.signal(signal.SIGSTOP)
    puppet.emit(event, "s", "kept")
    puppet.emit(event, "s", "x" * 1000, times=20_000)
    daemon.signal(signal.SIGCONT)
    for tracer in tracers:
        tracer.stop()
    lost = daemon.status()["dropped"]["trace_writer"]
    kept, loss = perfetto_events(sandbox.root / "t.pftrace", "i")
    assert kept["args"] == {"s": "kept"} and loss["args"] == {"lost": lost, "cause": "writer"}
    assert f"discarded {lost} events" in sandbox.run([need("babeltrace2"), "t.ctf"]).err


def test_labels_reach_perfetto_even_with_no_field(sandbox: Sandbox, daemon: Daemon) -> None:
    tracer = Tracer(sandbox, "-o", "t.pftrace")
    puppet = Puppet.start(sandbox, env={"STATD_LABELS": "pod=a"})
    puppet.emit(puppet.event("e", ""), "", times=2)
    puppet.add(puppet.counter("c"))
    tracer.stop()
    *events, write = perfetto_events(sandbox.root / "t.pftrace", "i")
    assert [event["args"]["labels"] for event in events] == [{"pod": "a"}] * 2
    assert write["args"] == {"value": 1, "labels": {"pod": "a"}}
