"""The commands that ask a running daemon."""

import json
import re
import signal
import time

from ctl_support import Terminal, line_with, records, server, start_server
from support import Daemon, Puppet, Sandbox, wait_until


def test_status_names_apps_drops_and_problems(sandbox: Sandbox, daemon: Daemon) -> None:
    assert line_with(sandbox.statctl("status").out, "dropped") == "dropped nothing"
    puppet = Puppet.start(sandbox, "db")
    puppet.sample(puppet.sampler("s"), 2**63, times=1200)
    (sandbox.dir / "clients" / "junk").write_text("not a segment")
    wait_until(lambda: bool(daemon.status()["problems"]), "the daemon to see the file")
    out = sandbox.statctl("status", "--limits").out
    assert f"pid {daemon.pid}" in out and line_with(out, "clients") == "clients 1"
    assert line_with(out, "db").endswith("1,200 value_out_of_range")
    assert "junk" in line_with(out, "problem")
    assert re.fullmatch(r"request_size [\d.]+ [KM]iB", line_with(out, "request_size"))


def test_list(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server()])
    daemon.ask("disable", "gc.heap")
    out = sandbox.statctl("list").out
    assert line_with(out, "gc.alloc") == "server gc.alloc counter bytes Allocated"
    assert line_with(out, "gc.heap") == "server gc.heap gauge bytes disabled Heap size"
    assert line_with(out, "carrier.create") == "server carrier.create event size:uint"
    assert sandbox.statctl("list", "gc.pause", "--names").out == "gc.pause\ngc.pause.mark\n"
    assert sandbox.statctl("list", "--apps").out == "server\n"
    (row,) = records(sandbox.statctl("list", "gc.heap", "--csv").out)
    assert (row["kind"], row["enabled"], row["help"]) == ("gauge", "false", "Heap size")


def test_get_shows_every_kind(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    sandbox.run([server(), 300])
    puppet.level_add(puppet.level("open"), -1500)
    puppet.gauge("unset")
    out = sandbox.statctl("get").out
    assert line_with(out, "gc.alloc").startswith("server gc.alloc 1.17 MiB ")
    assert line_with(out, "open").startswith("app open -1,500 ")
    assert line_with(out, "unset") == "app unset - - - -"
    assert line_with(out, 'request.size{verb="get"}').endswith("100 B 100 B 100 B 29.3 KiB")
    assert re.fullmatch(r"server └─ gc.pause.mark 300 .* 75 ms 25.0 %", line_with(out, "└─"))
    assert "ready.pop.steal  600 of 2,400 (25.0 %), 4.0 tries each" in out
    assert "percentiles are kept" in sandbox.statctl("get", "gc.pause", "--by", "group").err
    assert "`- gc.pause.mark" in sandbox.statctl("get", env={"LC_ALL": "C"}).out


def test_get_selects_and_groups(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    other = Puppet.start(sandbox, "other")
    other.add(other.counter("io.read"), 1000)
    for number, (kind, group) in enumerate([("reader", "a"), ("reader", "b"), ("writer", "b")]):
        thread = puppet.thread(f"t{number}")
        thread.thread_set(kind, number, group)
        thread.add(thread.counter("io.read", labels={"disk": f"sd{number}"}), 10**number)
    puppet.counter("io.idle")

    def sums(*args: str) -> list[int]:
        out = sandbox.statctl("get", "--csv", *args).out
        return sorted(int(row["sum"]) for row in records(out))

    assert sums() == [0, 1, 10, 100, 1000]
    assert sums("--no-zeros", "--app", "app") == [1, 10, 100]
    assert sums("--exclude", "io.read") == [0]
    assert sums('io.read{disk="sd1"}', "io.idle") == [0, 10]
    assert sums("io.read", "--without", "disk") == [111, 1000]
    assert sums("io.read", "--without", "disk", "--type", "reader") == [11]
    assert sums("io.read", "--without", "disk", "--group", "b") == [110]
    assert sums("io.read", "--pid", str(other.pid)) == [1000]
    assert sums("io.read", "--without", "disk", "--app", "app", "--by", "type") == [11, 100]
    horizons = records(sandbox.statctl("get", "io.idle", "--csv", "--over", "1m,1s").out)
    assert [row["over"] for row in horizons] == ["1m", "1s"]
    assert len(records(sandbox.statctl("get", "io.idle", "--csv", "--over", "all").out)) == 7


def test_get_sorts_and_limits(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    for name, n in ("a", 2**53), ("b", 2**53 + 1), ("c", 5):
        puppet.add(puppet.counter(name), n)
    puppet.sampler("d")

    def names(*args: str) -> str:
        as_json = [row["name"] for row in sandbox.statctl("get", "--json", *args).json()["rows"]]
        as_csv = [row["name"] for row in records(sandbox.statctl("get", "--csv", *args).out)]
        assert as_json == as_csv
        return "".join(as_csv)

    assert names("--sort", "sum") == "bacd"
    assert names("--sort", "rate_max", "--reverse")[-1] == "d"
    assert names("--sort", "name", "--reverse", "--limit", "2") == "dc"
    result = sandbox.statctl("get", "--sort", "sum", "--limit", "1")
    assert "9,007,199,254,740,993" in result.out and "3 more rows" in result.err


def test_get_shows_chosen_fields(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    sampler = puppet.sampler("s")
    for value in range(1, 101):
        puppet.sample(sampler, value)
    puppet.counter("c")
    chosen = "get", "--fields", "p95,count,P95"
    assert sandbox.statctl(*chosen).out.split() == "APP SAMPLER COUNT P95 app s 100 95".split()
    (row,) = records(sandbox.statctl(*chosen, "s", "--csv", "--sort", "p95").out)
    assert (row["count"], row["p95"]) == ("100", "95") and "max" not in row
    (row,) = sandbox.statctl(*chosen, "s", "--json").json()["rows"]
    assert set(row["over"]["total"]) == {"seconds", "count", "p95"}
    assert "any of those fields" in sandbox.statctl(*chosen, "c").err


def test_json_is_the_daemons_reply(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    puppet.sample(puppet.sampler("s"), 2**63 - 1)
    out = sandbox.statctl("get", "--json", "--buckets").out
    (row,) = json.loads(out)["rows"]
    assert out.count("\n") == 1 and row.keys() == daemon.row("get").keys()
    assert row["over"]["total"]["sum"] == 2**63 - 1 and len(row["over"]["total"]["buckets"]) == 1
    assert len(row["over"]) == 7


def test_prometheus_text(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server(), 2])
    out = sandbox.statctl("get", "gc.alloc", "--format", "prometheus").out
    assert re.search(r'^gc_alloc_bytes_total{app="server",user="[^"]+"} 8192$', out, re.M)
    assert "gc_heap" not in out


def test_a_clients_text_stays_text(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    odd = 'a"b\\c,\nd\x1b[2J\u202e'
    puppet.add(puppet.counter("=cmd", unit="\x1b]0;x", help="\x07", labels={"k": odd}))
    (row,) = records(sandbox.statctl("get", "--csv").out)
    assert row["label.k"] == odd and json.loads(row["labels"]) == {"k": odd}
    assert row["name"] == "'=cmd"
    for args in ["get"], ["list"], ["get", "--csv"], ["get", "--format", "prometheus"]:
        shown = Terminal(sandbox, *args, NO_COLOR="1").finish()
        assert "\\x1b[2J\\u202e" in shown and not re.search("[\x07\x1b\u202e]", shown)


def test_a_shown_series_can_be_typed_back(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c", labels={"k": 'a"b\\c\nd\te', "l": "x,y}"}), 7)
    puppet.add(puppet.counter("c", labels={"k": "other"}), 1)
    shown = re.findall(r"c{.*}", sandbox.statctl("get").out)[0]
    assert [row["sum"] for row in records(sandbox.statctl("get", shown, "--csv").out)] == ["7"]


def test_no_match_gets_a_hint(sandbox: Sandbox, daemon: Daemon) -> None:
    assert "no series yet" in sandbox.statctl("get").err
    sandbox.run([server()])
    hints = {
        ("gc.puase",): "did you mean 'gc.pause'?",
        ("mark",): "did you mean 'gc.pause.mark'?",
        ("carrier.create",): "is an event",
        ("busy",): "is a state",
        ("--app", "sever"): "did you mean 'server'?",
        ("gc.alloc", "--type", "none"): "the other options leave it out",
        ("zzz",): "'statctl list' shows",
    }
    for args, hint in hints.items():
        result = sandbox.statctl("get", *args)
        assert hint in result.err and result.out == ""


def test_for_leaves_out_the_past(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"), 5)
    (row,) = records(sandbox.statctl("get", "--for", "200ms", "--csv").out)
    assert (row["over"], row["sum"]) == ("for", "0") and float(row["seconds"]) > 0.1
    assert daemon.total("c")["sum"] == 5


def test_ctrl_c_gives_the_result_so_far(sandbox: Sandbox, daemon: Daemon) -> None:
    start_server(sandbox, daemon)
    for command, expected in ("get", "gc.alloc"), ("states", "PER ENTRY"):
        terminal = Terminal(sandbox, command, "--for", "1h")
        terminal.expect("measuring for 1h 00m")
        terminal.process.signal(signal.SIGINT)
        after_progress = terminal.finish().rpartition("\r\x1b[K")[2]
        assert expected in after_progress and "measuring" not in after_progress


def test_a_daemon_that_ends_during_a_wait(sandbox: Sandbox, daemon: Daemon) -> None:
    terminal = Terminal(sandbox, "get", "--for", "1h")
    terminal.expect("measuring")
    daemon.kill()
    terminal.expect("the daemon closed the connection")
    assert terminal.process.wait().status == 1


def test_states(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    assert "statd_enter()" in sandbox.statctl("states").err
    puppet.state("unused")
    threads = [puppet.thread("w0"), puppet.thread("w1")]
    for number, thread in enumerate(threads):
        thread.thread_set("worker", number)
        for name in "busy", "idle", "busy", "sleep":
            thread.enter(thread.state(name))
    grid, by_type = sandbox.statctl("states", "--type", "worker").out.split("\n\n")
    assert {"busy", "idle", "sleep", "WALL", "WAIT"} <= set(grid.splitlines()[0].split())
    assert "unused" not in grid + by_type
    assert all("%" in line_with(grid, str(thread.tid())) for thread in threads)
    assert re.match(r"app worker busy [\d.]+ \w+ 4 ", line_with(by_type, "busy"))
    rows = records(sandbox.statctl("states", "--csv", "--type", "worker").out)
    own = [row for row in rows if row["tid"] == str(threads[0].tid())]
    assert {row["state"]: row["entries"] for row in own}["busy"] == "2"
    assert abs(sum(float(row["share"]) for row in own) - 1) < 1e-6
    interval = sandbox.statctl("states", "--for", "100ms", "--by", "app", "--type", "worker").out
    assert "100.0 %" in line_with(interval, "sleep")


def test_history(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("c", "bytes")
    for _ in range(2):
        puppet.add(counter, 1024)
        daemon.ask("get", for_=0.15)
    points = records(sandbox.statctl("history", "c", "--csv").out)
    times = [float(point["time"]) for point in points]
    assert sum(int(point["sum"]) for point in points) == 2048
    assert times == sorted(set(times)) and abs(times[-1] - time.time()) < 3600
    lines = sandbox.statctl("history", "c", "--limit", "1").out.splitlines()
    assert lines[0] == "c (counter) of app" and len(lines) == 3
    assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d ", lines[2])


def test_switches_say_what_they_were(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    counter = puppet.counter("c")
    assert line_with(sandbox.statctl("disable", "c").out, "c").endswith("enabled disabled")
    puppet.add(counter, 1)
    assert line_with(sandbox.statctl("enable", "c").out, "c").endswith("disabled enabled")
    puppet.add(counter, 2)
    assert daemon.total("c")["sum"] == 2
    assert "match later will be disabled" in sandbox.statctl("disable", "later").err


def test_reset_and_forget(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server()])
    sandbox.run([server()], env={"STATD_APP": "kept"})
    out = sandbox.statctl("reset", "gc.alloc", "--app", "server").out
    assert line_with(out, "gc.alloc") == "server gc.alloc counter reset"
    assert [row["over"]["total"]["sum"] for row in daemon.rows("get", "gc.alloc")] == [4096, 0]
    assert "forgotten" in sandbox.statctl("forget", "*", "--app", "server").out
    assert {row["app"] for row in daemon.rows("get")} == {"kept"}
