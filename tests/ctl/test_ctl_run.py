"""statctl run."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from ctl_support import line_with, server, statctl
from support import SANITIZED, Daemon, Sandbox, built, wait_until
from support.sandbox import Process

# Says which signals it gets, until SIGUSR2.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (info := signal.sigwaitinfo(wanted)).si_signo != signal.SIGUSR2:
    print(info.si_signo, "passed" if info.si_pid == os.getppid() else "direct", flush=True)
"""


def start_waiting(sandbox: Sandbox) -> tuple[Process, Path, int]:
    """A run whose program has written and waits; its directory; and its daemon's pid."""
    script = f"{server()}; {statctl()} status --json; exec sleep 600 >/dev/null"
    process = sandbox.spawn([statctl(), "run", "sh", "-c", script])
    status = json.loads(process.readline())
    return process, Path(status["dir"]), status["pid"]


def test_the_report_has_figures_states_and_mmu(sandbox: Sandbox) -> None:
    result = sandbox.statctl("run", "--", server(), 1000)
    assert result.out == "" and f"Statistics for '{server()} 1000'" in result.err
    assert line_with(result.err, "gc.alloc").startswith("server gc.alloc 3.91 MiB")
    assert line_with(result.err, "gc.heap").startswith("server gc.heap 3 MiB")
    assert line_with(result.err, "queue.depth").startswith("server queue.depth 2,000")
    assert "2,000 of 8,000 (25.0 %), 4.0 tries each" in result.err
    assert "PER ENTRY" in result.err and "MMU" in result.err and " elapsed, " in result.err
    assert not sandbox.dir.exists()


def test_json_has_the_replies(sandbox: Sandbox, daemon: Daemon) -> None:
    script = f"{server()} 2; {server()} 3"
    report = json.loads(sandbox.statctl("--json", "run", "sh", "-c", script).err)
    assert set(report) == {"get", "states", "mmu", "worst"}
    assert all(r["ok"] for r in report.values())
    rows = {row["name"]: row for row in report["get"]["rows"]}
    assert rows["gc.alloc"]["over"]["total"]["sum"] == 5 * 4096
    assert len(report["states"]["rows"]) == len(report["mmu"]["rows"]) == 2
    assert daemon.rows("get") == []


def test_output_goes_where_it_is_sent(sandbox: Sandbox) -> None:
    report = sandbox.root / "report"
    report.write_text("an earlier report\n" * 1000)
    sandbox.statctl("run", "-o", report, "--", "/absent", status=127)
    assert report.read_text().startswith("an earlier")
    assert sandbox.statctl("run", "-o", report, "--match", "gc.alloc", server()).err == ""
    text = report.read_text()
    assert "gc.alloc" in text and "gc.heap" not in text and "earlier" not in text
    assert sandbox.statctl("run", "--json", "-o", "-", server()).json()["get"]["rows"]
    assert "No space left" in sandbox.statctl("run", "-o", "/dev/full", "true", status=1).err
    for option in "-o", "--html":
        result = sandbox.statctl("run", option, "/absent/file", "echo", "ran", status=1)
        assert "cannot write /absent/file" in result.err and result.out == ""


def test_input_output_and_options_are_the_programs(sandbox: Sandbox) -> None:
    script = 'cat; echo "$@"; echo oops >&2; exit 42'
    args = ["run", "-o", "/dev/null", "sh", "-c", script, "sh", "--help", "-o"]
    result = sandbox.statctl(*args, stdin=b"in\n", status=42)
    assert (result.out, result.err) == ("in\n--help -o\n", "oops\n")


def test_the_program_inherits_nothing_of_ours(sandbox: Sandbox) -> None:
    def unusual_signals() -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

    # Signals 1 to 32: glibc keeps the next for itself, and lets no program set it.
    signals = ["sed", "-n", r"s/^\(Sig[BI].*\s\).\{8\}/\1/p", "/proc/self/status"]
    for argv in signals, ["ls", "/proc/self/fd"]:
        alone = sandbox.run(argv, preexec_fn=unusual_signals).out
        options = ["--trace", "*", "--trace-output", "trace.json"]
        assert sandbox.statctl("run", *options, *argv, preexec_fn=unusual_signals).out == alone


def test_a_closed_descriptor_stays_closed(sandbox: Sandbox) -> None:
    script = f"{server()}; test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/1"
    result = sandbox.statctl("run", "sh", "-c", script, preexec_fn=lambda: os.closerange(0, 2))
    assert "gc.alloc" in result.err


def test_a_program_that_cannot_start(sandbox: Sandbox) -> None:
    (sandbox.root / "data").touch()
    (sandbox.root / "local").symlink_to(server())
    assert (
        sandbox.statctl("run", "absent", status=127).err == "statctl: absent: command not found\n"
    )
    assert "did you mean './local'" in sandbox.statctl("run", "local", status=127).err
    assert "Permission denied" in sandbox.statctl("run", "./data", status=126).err


def test_a_killed_program_still_gets_its_report(sandbox: Sandbox) -> None:
    result = sandbox.statctl("run", "sh", "-c", f"{server()}; kill -9 $$", status=128 + 9)
    assert "gc.alloc" in result.err and "ended by signal 9" in result.err


def test_each_signal_arrives_once(sandbox: Sandbox) -> None:
    process = sandbox.spawn([statctl(), "run", sys.executable, "-c", LISTENER])
    assert process.readline() == "ready\n"
    process.signal(signal.SIGTERM)
    assert process.readline() == "15 passed\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.readline() == "2 direct\n"
    process.signal(signal.SIGHUP)
    assert process.readline() == "1 passed\n"
    process.signal(signal.SIGUSR2)
    result = process.wait()
    assert (result.status, result.out) == (0, "")


def test_ctrl_c_reports_and_cleans_up(sandbox: Sandbox) -> None:
    process, directory, daemon_pid = start_waiting(sandbox)
    assert directory.stat().st_mode & 0o777 == 0o700
    os.killpg(process.pid, signal.SIGINT)
    result = process.wait()
    assert result.status == -signal.SIGINT and "gc.alloc" in result.err
    assert not directory.exists() and not Path(f"/proc/{daemon_pid}").exists()


def test_nothing_is_left_after_kill_9(sandbox: Sandbox) -> None:
    process, directory, daemon_pid = start_waiting(sandbox)
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not directory.exists(), "the directory to go")
    assert not Path(f"/proc/{daemon_pid}").exists()


def test_a_lost_daemon_is_reported(sandbox: Sandbox) -> None:
    process, directory, daemon_pid = start_waiting(sandbox)
    os.kill(daemon_pid, signal.SIGKILL)
    wait_until(lambda: not directory.exists(), "the directory to go")
    process.signal(signal.SIGTERM)
    result = process.wait()
    assert result.status == 128 + 15 and "there is no report" in result.err


def test_a_relative_dir_survives_a_change_of_directory(sandbox: Sandbox) -> None:
    script = f'cd /; {server()}; echo "$STATD_DIR"'
    result = sandbox.statctl("run", "--dir", "here", "sh", "-c", script)
    assert result.out.startswith(f"{sandbox.root}/here/") and "gc.alloc" in result.err
    assert list((sandbox.root / "here").iterdir()) == []


def test_an_installed_copy_uses_the_daemon_beside_it(sandbox: Sandbox) -> None:
    program = sandbox.public(statctl())
    statd = program.with_name("statd")
    shutil.copy(built("daemon/statd"), statd)
    assert "gc.alloc" in sandbox.run([program, "run", server()]).err
    statd.write_text("#!/bin/sh\nexit 1\n")
    result = sandbox.run([program, "run", "--dir", "here", "echo", "ran"], status=1)
    assert "did not start" in result.err and result.out == ""
    assert list((sandbox.root / "here").iterdir()) == []


def test_a_program_that_writes_nothing(sandbox: Sandbox) -> None:
    assert "wrote no metrics. Link it" in sandbox.statctl("run", "true").err
    disabled = sandbox.statctl("run", server(), env={"STATD_DISABLE": "1"})
    assert "STATD_DISABLE is set" in disabled.err


def test_drops_are_shown(sandbox: Sandbox) -> None:
    program = built("tests/support/puppet")
    process = sandbox.spawn([statctl(), "run", program], stdin=-1)
    assert process.popen.stdin
    process.popen.stdin.write(b"main sampler_new s %null %null\n")
    handle = process.readline().split()[1]
    result = process.wait(f"main sample {handle} {2**63}\n".encode())
    assert "Dropped, and so missing above: 1 value_out_of_range." in result.err


def test_checks_fail_a_job(sandbox: Sandbox) -> None:
    good = ["--check", "gc.pause:max <= 1ms", "--check", "gc.heap == 3MiB"]
    assert sandbox.statctl("run", *good, server()).err.count("check OK") == 2
    bad = ["--check", "mmu:2ms > 0.6", "--json", "-o", "report"]
    assert (
        "check CRITICAL: mmu:2ms is 50.0 %" in sandbox.statctl("run", *bad, server(), status=1).err
    )
    assert json.loads((sandbox.root / "report").read_text())["checks"][0]["value"] == 0.5
    assert "UNKNOWN" in sandbox.statctl("run", "--check", "typo < 1", server(), status=1).err
    sandbox.statctl("run", *bad, server(), 1, 7, status=7)


def test_trace_and_page(sandbox: Sandbox) -> None:
    options = ["--trace", "carrier", "--trace-output", "trace.json", "--html", "page.html"]
    sandbox.statctl("run", *options, "--trace-format", "json", server(), 3)
    events = map(json.loads, (sandbox.root / "trace.json").read_text().splitlines())
    assert [event["fields"] for event in events] == [{"size": 8192}] * 3
    assert "gc.pause.mark" in (sandbox.root / "page.html").read_text()


@pytest.mark.skipif(SANITIZED, reason="a sanitized library cannot be preloaded")
def test_preload_is_for_the_program_alone(sandbox: Sandbox) -> None:
    report = json.loads(sandbox.statctl("run", "--preload", "--json", "sleep", "0.01").err)
    assert {row["app"] for row in report["states"]["rows"]} == {"sleep"}


def test_a_process_that_outlives_the_program_is_named(sandbox: Sandbox) -> None:
    read_end, write_end = os.pipe()
    sandbox.cleanup.callback(os.close, write_end)
    script = f"""
        exec 3<&0; {server()} stay <&3 >/dev/null &
        until {statctl()} list --names | grep -q carrier; do :; done"""
    result = sandbox.spawn([statctl(), "run", "sh", "-c", script], stdin=read_end).wait()
    os.close(read_end)
    assert "1 process is still running" in result.err and "gc.alloc" in result.err
