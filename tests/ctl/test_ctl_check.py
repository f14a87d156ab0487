"""statctl check, as a monitoring system runs it."""

import signal
import time

from ctl_support import line_with, server, start_server
from support import Daemon, Puppet, Sandbox, wait_until


def test_levels_and_performance_data(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server()])
    p99 = "gc.pause:p99"
    cases = [
        (
            ["gc.alloc:sum < 1MiB"],
            0,
            "OK - gc.alloc:sum is 4 KiB (server) | 'gc.alloc:sum'=4096B;;1048576",
        ),
        (
            [f"{p99} < 5ms", "--warn", "500us"],
            1,
            f"WARNING - {p99} is 1 ms, not < 500us (server; the worst of 2)"
            f" | '{p99}'=0.001s;0.0005;0.005",
        ),
        (
            ["gc.alloc:sum >= 4096", "mmu:2ms > 95%"],
            2,
            "CRITICAL - mmu:2ms is 50.0 %, not > 95% (server);"
            " gc.alloc:sum is 4 KiB (server)"
            " | 'gc.alloc:sum'=4096B;;4096: 'mmu:2ms'=0.5;;0.95:",
        ),
        (
            ["--warn", "ready.pop.steal.ratio != 0.25"],
            1,
            "WARNING - ready.pop.steal.ratio is 0.25, not != 0.25 (server)"
            " | 'ready.pop.steal.ratio'=0.25;@0.25:0.25;",
        ),
        (
            ['nothing{a="|"}:sum < 1'],
            3,
            'UNKNOWN - nothing{a="/"}:sum: no series matches | \'nothing{a_"_"}:sum\'=U',
        ),
    ]
    for args, status, line in cases:
        assert sandbox.statctl("check", "--ended", *args, status=status).out == f"STATD {line}\n"


def test_the_worst_app_counts(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server(), 1], env={"STATD_APP": "calm"})
    sandbox.run([server(), 9], env={"STATD_APP": "busy"})
    expression = "gc.alloc:sum < 8KiB"
    assert "(busy; " in sandbox.statctl("check", expression, status=2).out
    sandbox.statctl("check", expression, "--app", "calm", "--ended")
    sandbox.statctl("check", expression, "--app", "absent", status=3)
    sandbox.statctl("check", "state:busy <= 100%", "mmu:1500us > 0.3", "--app", "calm", "--ended")
    result = sandbox.statctl("check", expression, "absent < 1", "--json", status=2).json()
    assert [(check["status"], check["value"]) for check in result["checks"]] == [
        ("CRITICAL", 9 * 4096),
        ("UNKNOWN", None),
    ]


def test_whatever_goes_wrong_is_unknown(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server()])
    cases = {
        ("gc.alloc:p99 < 1",): "gc.alloc is a counter and has no p99",
        ("gc.alloc:sum < 5ms",): "does not fit",
        ("gc.heap < 1GiB",): "no value",
        ("gc.alloc:sum",): "bad expression",
        ("a < 1", "b < 1", "--warn", "2"): "once for each EXPR",
    }
    for args, cause in cases.items():
        out = sandbox.statctl("check", *args, status=3).out
        assert out.startswith("STATD UNKNOWN - ") and cause in out
    sandbox.statctl("check", status=3)
    sandbox.statctl("check", "--bogus", "a < 1", status=3)
    daemon.signal(signal.SIGSTOP)
    assert "not answered" in sandbox.statctl("check", "a < 1", "-t", "50ms", status=3).out
    daemon.stop()
    assert "UNKNOWN - no daemon is running" in sandbox.statctl("check", "a < 1", status=3).out


def test_a_disabled_series_is_marked_and_never_ok(sandbox: Sandbox, daemon: Daemon) -> None:
    start_server(sandbox, daemon)
    assert sandbox.statctl("disable", "gc.alloc", "ready.pop.steal.success").err == ""
    for expression in ("gc.alloc:sum > 0", "ready.pop.steal.ratio < 1"):
        assert "disabled" in sandbox.statctl("check", expression, status=3).out
    sandbox.statctl("check", "gc.alloc:sum < 1KiB", status=2)
    sandbox.statctl("check", "gc.pause:p99 < 5ms")
    marked = [line for line in sandbox.statctl("get").out.splitlines() if "disabled" in line]
    assert len(marked) == 2 and "gc.alloc" in marked[0] and "steal" in marked[1]
    assert "a level goes on counting" in sandbox.statctl("disable", "*").err
    assert sandbox.statctl("enable", "*").err == ""
    assert "for a part of that time" in sandbox.statctl("check", "gc.alloc:sum > 0", status=3).out
    sandbox.statctl("reset", "gc.alloc")
    sandbox.statctl("check", "gc.alloc:sum >= 0")


def test_one_process_can_be_switched_off(sandbox: Sandbox, daemon: Daemon) -> None:
    off, on = (str(start_server(sandbox, daemon).pid) for _ in range(2))
    wait_until(lambda: len(daemon.rows("get", "gc.alloc", by="process")) == 2, "both servers")
    sandbox.statctl("disable", "gc", "--exclude", "gc.pause", "--pid", off)
    sandbox.statctl("check", "gc.alloc:sum >= 0", "--pid", off, status=3)
    sandbox.statctl("check", "gc.alloc:sum >= 0", "--pid", on)
    sandbox.statctl("check", "gc.pause:count >= 0", "--pid", off)


def test_an_app_that_has_ended_is_never_ok(
    sandbox: Sandbox, daemon: Daemon, puppet: Puppet
) -> None:
    sandbox.run([server()])
    limits = [
        "gc.alloc:sum < 1MiB",
        "gc.pause:p99:10s < 5ms",
        "mmu:2ms:10s > 10%",
        "state:busy > 0",
    ]
    for limit in limits:
        for by in "app", "process", "type", "group", "thread":
            sandbox.statctl("check", limit, "--by", by, status=3)
        assert "server has ended" in sandbox.statctl("check", limit, status=3).out
        sandbox.statctl("check", limit, "--ended", status=3 if ":10s" in limit else 0)
    puppet.add(puppet.counter("gc.alloc"))
    sandbox.statctl("check", "gc.alloc:sum > 0", status=3)
    sandbox.statctl("check", "gc.alloc:sum:1h > 0", "--app", "app")


def test_a_stalled_thread_fails_the_mmu_at_every_level(sandbox: Sandbox, daemon: Daemon) -> None:
    limit = "mmu:2ms > 70%"
    for by in [], *(["--by", by] for by in ("app", "process", "type", "group", "thread")):
        result = sandbox.statctl("run", *by, "--check", limit, server(), "stall", status=1)
        assert "check CRITICAL: mmu:2ms is 0.0 %" in result.err
    sandbox.run([server(), "stall"])
    for narrowing in [], ["--type", "worker"], ["--group", "pool"]:
        sandbox.statctl("check", limit, *narrowing, status=2)
    sandbox.statctl("check", limit, "--type", "other", status=3)
    assert "is for series" in sandbox.statctl("check", limit, "-x", "gc", status=3).err


def test_lost_writes_are_never_ok(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    sampler = puppet.sampler("size")
    puppet.sample(sampler, 1)
    sandbox.statctl("check", "size:max < 10")
    puppet.sample(sampler, 2**63)
    assert "value_out_of_range" in sandbox.statctl("check", "size:max < 10", status=3).out


def test_a_runs_checks_take_its_options(sandbox: Sandbox) -> None:
    def level(limit: str, *options: str) -> str:
        result = sandbox.statctl("run", *options, "--check", limit, server(), status=None)
        return result.err.partition("check ")[2].partition(":")[0]

    assert level("gc.pause:max > 500us") == "CRITICAL"
    assert level("gc.pause:max > 500us", "--exclude", "gc.pause.mark") == "OK"
    assert level("gc.pause:max > 500us", "--match", "queue") == "CRITICAL"
    assert level("gc.alloc:sum:1h > 0") == "OK"
    assert level("gc.alloc:sum:1h > 0", "--by", "thread") == "UNKNOWN"
    assert level("mmu:1h > 99%") == "UNKNOWN"


def test_status_and_empty_tables_say_what_is_switched_off(sandbox: Sandbox, daemon: Daemon) -> None:
    assert "RULE" not in sandbox.statctl("status").out
    sandbox.statctl("disable", "gc", "--exclude", "gc.heap", "--app", "db")
    daemon.restart()
    assert line_with(sandbox.statctl("status").out, "disable").startswith("disable gc gc.heap db")
    assert "some series are disabled" in sandbox.statctl("get", "gc").err


def test_no_field_is_ok_without_evidence(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    puppet.add(puppet.counter("c"), 5)
    puppet.level_add(puppet.level("l"), 5)
    puppet.set(puppet.gauge("g"), 5)
    puppet.ratio("r", "c", "c")
    puppet.end(puppet.begin(puppet.phase("p", "pause")))
    puppet.enter(puppet.state("busy"))
    fields = {
        "c": "sum rate rate_max",
        "l": "min avg max",
        "g": "min avg max",
        "r": "value numerator denominator",
        "p": "count sum rate min avg max p50 p90 p99 p999 p99.99",
    }
    lasting = [f"{name}:{field}" for name, some in fields.items() for field in some.split()]
    lasting += ["mmu:2ms", "state:busy"]
    present = ["c:predicted", "l:value", "g:value", "p:open", "p:oldest"]

    def findings(figures: list[str], *options: str) -> list[tuple[str, str]]:
        limits = [f"{figure} >= 0" for figure in figures]
        checks = sandbox.statctl("check", "--json", *limits, *options, status=None).json()["checks"]
        assert len(checks) == len(figures)
        return [(check["status"], " ".join([check["text"], *options])) for check in checks]

    def each_way(figures: list[str]) -> list[tuple[str, str]]:
        recent = [f"{figure}:{over}" for figure in figures for over in ("1m", "10h")]
        return findings(figures + recent) + findings(figures, "--since", "-1m")

    def others(level: str, found: list[tuple[str, str]]) -> list[str]:
        return [text for status, text in found if status != level]

    wait_until(lambda: not others("OK", each_way(lasting) + findings(present)), "evidence for all")
    assert not others("UNKNOWN", findings(present, "--since", "-1m"))
    assert not others("UNKNOWN", findings([f"{figure}:10s" for figure in present]))
    assert not others("UNKNOWN", findings(lasting, "--until", "-1h"))

    sandbox.statctl("disable", "*")
    silenced = [figure for figure in lasting if not figure.startswith("l:")]
    assert not others("UNKNOWN", each_way(silenced) + findings(present[:1] + present[2:]))
    puppet.exit()
    wait_until(lambda: not daemon.status()["clients"], "its end")
    assert not others("UNKNOWN", each_way(lasting) + findings(present))


def test_a_range_is_ok_only_if_the_app_ran_to_its_end(sandbox: Sandbox, daemon: Daemon) -> None:
    began = time.time()
    sandbox.run([server()])
    end = daemon.row("get", "gc.alloc", since=0)["over"]["range"]["to"]
    check = ["check", "gc.alloc:sum < 1MiB", "--since", f"@{began - 60}"]
    wait_until(lambda: time.time() > end + 1.1)
    assert " UTC)" in sandbox.statctl(*check, "--until", f"@{end}", env={"TZ": "UTC"}).out
    for until in [], ["--until", "now"], ["--until", "+1h"]:
        assert "server has ended" in sandbox.statctl(*check, *until, status=3).out
        sandbox.statctl(*check, *until, "--ended")
