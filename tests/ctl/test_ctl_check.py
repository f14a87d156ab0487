"""statctl check, as a monitoring system runs it."""

import signal

from ctl_support import server, start_server
from support import Daemon, Sandbox, wait_until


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
            ["gc.alloc:sum:1h >= 4096", "mmu:10ms:1h > 95%"],
            2,
            "CRITICAL - mmu:10ms:1h is 90.0 %, not > 95% (server);"
            " gc.alloc:sum:1h is 4 KiB (server)"
            " | 'gc.alloc:sum:1h'=4096B;;4096: 'mmu:10ms:1h'=0.9;;0.95:",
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
        assert sandbox.statctl("check", *args, status=status).out == f"STATD {line}\n"


def test_the_worst_app_counts(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run([server(), 1], env={"STATD_APP": "calm"})
    sandbox.run([server(), 9], env={"STATD_APP": "busy"})
    expression = "gc.alloc:sum < 8KiB"
    assert "(busy; " in sandbox.statctl("check", expression, status=2).out
    sandbox.statctl("check", expression, "--app", "calm")
    sandbox.statctl("check", expression, "--app", "absent", status=3)
    sandbox.statctl("check", "state:busy <= 100%", "mmu:3ms > 0.5", "--app", "calm")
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
    sandbox.run([server()])
    assert sandbox.statctl("disable", "gc.alloc", "ready.pop.steal.success").err == ""
    for expression in ("gc.alloc:sum < 1MiB", "ready.pop.steal.ratio < 1"):
        assert "disabled" in sandbox.statctl("check", expression, status=3).out
    sandbox.statctl("check", "gc.alloc:sum < 1KiB", status=2)
    sandbox.statctl("check", "gc.pause:p99 < 5ms")
    marked = [line for line in sandbox.statctl("get").out.splitlines() if "disabled" in line]
    assert len(marked) == 2 and "gc.alloc" in marked[0] and "steal" in marked[1]
    assert "a level goes on counting" in sandbox.statctl("disable", "*").err
    assert sandbox.statctl("enable", "*").err == ""
    sandbox.statctl("check", "gc.alloc:sum < 1MiB")


def test_one_process_can_be_switched_off(sandbox: Sandbox, daemon: Daemon) -> None:
    off, on = (str(start_server(sandbox, daemon).pid) for _ in range(2))
    wait_until(lambda: len(daemon.rows("get", "gc.alloc", by="process")) == 2, "both servers")
    sandbox.statctl("disable", "gc", "--exclude", "gc.pause", "--pid", off)
    sandbox.statctl("check", "gc.alloc:sum >= 0", "--pid", off, status=3)
    sandbox.statctl("check", "gc.alloc:sum >= 0", "--pid", on)
    sandbox.statctl("check", "gc.pause:count >= 0", "--pid", off)
