"""statctl attach and run --attach on a real JVM, whose own log gives the right figures."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from bridges import bridge, figures, java_command, logged_pauses, logged_safepoints, mmu
from bridges import TARGETS, start_java, stop, tell, wait_for_series
from support import SANITIZED, Daemon, Process, Sandbox, built, need, wait_until

OWN_LOG = "-Xlog:gc*,safepoint:file=own.log:uptimenanos,tags:filecount=0"
# Left to itself, ZGC also collects while nothing happens, as when the test attaches.
QUIET_ZGC = ["-XX:+UseZGC", "-XX:-ZProactive"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("classes")
    quick = "-J-XX:TieredStopAtLevel=1"
    subprocess.run([need("javac"), quick, "-d", folder, TARGETS / "Churn.java"], check=True)
    return folder


def attach(sandbox: Sandbox, daemon: Daemon, pid: int, *options: str) -> Process:
    process = bridge(sandbox, "attach", pid, *options)
    wait_for_series(daemon, "jvm.pause")
    return process


def our_logs(pid: int) -> list[str]:
    """Those that the JVM has open."""
    paths = [os.path.realpath(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    return [path for path in paths if "statctl-jvm" in path]


def test_the_figures_are_those_of_the_jvms_own_log(
    sandbox: Sandbox, daemon: Daemon, classes: Path
) -> None:
    java = start_java(sandbox, classes, "-XX:+UseG1GC", "-Xmn8m", OWN_LOG)
    statctl = attach(sandbox, daemon, java.pid)
    (folder,) = [Path(log).parent for log in our_logs(java.pid)]
    allocated = [int(tell(java, line)) for line in (100, "dump", "gc")][-1]
    used = int(re.findall(r"M->(\d+)M", (sandbox.root / "own.log").read_text())[-1]) << 20
    wait_until(lambda: [row["value"] for row in daemon.rows("get", "jvm.heap.used")] == [used])
    assert stop(statctl).err == ""
    assert our_logs(java.pid) == [] and not folder.exists()
    own = (sandbox.root / "own.log").read_text()
    tell(java, "gc")
    assert (sandbox.root / "own.log").read_text().count("Pause Full") > own.count("Pause Full")
    assert java.wait().out == ""

    pauses, safepoints = logged_pauses(own), logged_safepoints(own)
    pause, safepoint = figures(daemon, "jvm.pause"), figures(daemon, "jvm.safepoint")
    assert (pause["count"], pause["sum"]) == (len(pauses), sum(pauses)) and len(pauses) > 5
    # A JVM also stops now and then while nobody is attached.
    assert any(
        sum(safepoints[first : first + safepoint["count"]]) == safepoint["sum"]
        for first in range(len(safepoints))
    )
    total = mmu(daemon)
    assert (total["pauses"], total["exact"]) == (safepoint["count"], True)
    assert total["paused_ns"] == pytest.approx(safepoint["sum"], rel=1e-3)
    assert 0 < figures(daemon, "jvm.safepoint.reach")["sum"] < safepoint["sum"]
    assert figures(daemon, "jvm.safepoint.operation{name=ThreadDump}")["count"] == 1
    evacuations = re.findall(r"  Evacuate Collection Set: ([\d.]+)ms", own)
    part = figures(daemon, "jvm.pause.young.evacuate_collection_set")
    assert part["count"] == len(evacuations)
    assert figures(daemon, "jvm.allocated")["sum"] == pytest.approx(allocated, rel=0.1)
    assert {(row["app"], row["pid"]) for row in daemon.rows("get", by="process")} == {
        ("java", java.pid)
    }


def test_zgcs_mmu_and_stalls(sandbox: Sandbox, daemon: Daemon, classes: Path) -> None:
    java = start_java(sandbox, classes, *QUIET_ZGC, OWN_LOG.replace("nanos,", "nanos,tid,"))
    statctl = attach(sandbox, daemon, java.pid, "--no-safepoints")
    assert not logged_pauses((sandbox.root / "own.log").read_text())
    tell(java, 300)
    allocated = int(tell(java, "gc"))
    stalled = daemon.rows("get", "jvm.stall", by="thread")
    java.wait()
    assert statctl.wait().status == 0
    own = (sandbox.root / "own.log").read_text()
    percents = re.findall(r"/([\d.]+)%", re.findall(r"MMU: .*", own)[-1])
    assert figures(daemon, "jvm.pause")["count"] == len(logged_pauses(own))
    (row,) = daemon.rows("mmu", by="process")
    ours = [window["value"] * 100 for window in row["over"]["total"]["mmu"]]
    assert ours[:6] == pytest.approx([float(percent) for percent in percents], abs=0.2)
    assert not daemon.rows("get", "jvm.safepoint")
    stalls = re.findall(r"\[(\d+) *\].*ion Stall \(.*\) [\d.]+ms", own)
    assert figures(daemon, "jvm.stall")["count"] == len(stalls) > 0
    assert {row["tid"] for row in stalled} <= {int(tid) for tid in stalls}
    # Each collection leaves a few pages of 2 MiB partly empty.
    unused = len(re.findall(r"MMU: ", own)) * (8 << 20)
    assert 0.95 * allocated <= figures(daemon, "jvm.allocated")["sum"] <= allocated + unused


def test_in_a_large_heap_zgcs_pages_are_nearly_all_objects(
    sandbox: Sandbox, daemon: Daemon, classes: Path
) -> None:
    java = start_java(sandbox, classes, *QUIET_ZGC, "-Xmx512m")
    statctl = attach(sandbox, daemon, java.pid)
    again = sandbox.statctl("follow", "-", "--pid", java.pid, stdin=b"", status=1)
    assert "another statctl gives its pauses" in again.err
    tell(java, 300)
    allocated = int(tell(java, "gc"))
    stop(statctl)
    assert figures(daemon, "jvm.allocated")["sum"] == pytest.approx(allocated, rel=0.05)


def test_a_killed_statctl_leaves_one_log_that_the_next_reuses(
    sandbox: Sandbox, daemon: Daemon, classes: Path
) -> None:
    java = start_java(sandbox, classes, "-XX:+UseSerialGC", "-XX:-UsePerfData")
    java.signal(signal.SIGSTOP)
    assert "is stopped" in sandbox.statctl("attach", java.pid, "--for", "1ms", status=1).err
    java.signal(signal.SIGCONT)
    first = attach(sandbox, daemon, java.pid)
    logs = our_logs(java.pid)
    assert "another statctl" in sandbox.statctl("attach", str(java.pid), status=1).err
    first.signal(signal.SIGKILL)
    first.wait()
    tell(java, "gc")
    second = bridge(sandbox, "attach", java.pid, "--app", "second")
    wait_until(lambda: daemon.rows("get", "jvm.pause", app="second"))
    assert our_logs(java.pid) == logs and len(logs) == 1
    tell(java, "gc")
    stop(second)
    assert daemon.total("jvm.pause", app="second")["count"] == 1
    assert our_logs(java.pid) == [] and java.wait().out == ""


@pytest.mark.parametrize("counters", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_a_jvm_that_forbids_attaching_gets_no_signal(
    sandbox: Sandbox, classes: Path, counters: str
) -> None:
    (sandbox.root / "options").write_text("-XX:+DisableAttachMechanism")
    java = start_java(sandbox, classes, counters, "@options")
    result = sandbox.statctl("attach", str(java.pid), "--for", "100ms")
    assert "no pauses" in result.err and "sleeping" in result.out
    assert tell(java, 0).strip().isdigit() and java.wait().out == ""


def test_a_jvm_in_a_container(sandbox: Sandbox, daemon: Daemon, classes: Path) -> None:
    script = 'for at in /tmp /dev/shm; do mount -t tmpfs x $at; done; cp * /tmp; cd /; exec "$@"'
    unshare = [need("unshare"), "--map-root-user", "--pid", "--mount-proc", "--kill-child"]
    if sandbox.run([*unshare, "true"], status=None).status:
        pytest.skip("needs user namespaces")
    command = java_command(Path("/tmp"), "-XX:+UseSerialGC")
    outer = sandbox.spawn(
        [*unshare, "sh", "-c", script, "sh", *command], stdin=subprocess.PIPE, cwd=classes
    )
    assert tell(outer, 0), outer.log()
    pid = int(sandbox.run([need("pgrep"), "-P", str(outer.pid)]).out)
    statctl = attach(sandbox, daemon, pid)
    tell(outer, "gc")
    stop(statctl)
    row = daemon.rows("get", "jvm.pause", by="process")[0]
    assert (row["pid"], row["over"]["total"]["count"]) == (pid, 1)


def test_run_measures_from_the_start(sandbox: Sandbox, classes: Path) -> None:
    command = java_command(classes, "-XX:+UseParallelGC", "-Xmn1m", OWN_LOG)
    result = sandbox.statctl("run", "--attach", "--json", "-o", "r", "--", *command, stdin=b"20\n")
    assert result.out.strip().isdigit() and result.err == ""
    own = (sandbox.root / "own.log").read_text()
    rows = json.loads((sandbox.root / "r").read_text())["get"]["rows"]
    totals = {row["name"]: row["over"]["total"] for row in rows}
    for name, lengths in ("pause", logged_pauses(own)), ("safepoint", logged_safepoints(own)):
        assert totals[f"jvm.{name}"]["count"] == len(lengths) > 0
        assert totals[f"jvm.{name}"]["sum"] == sum(lengths)


def test_run_leaves_out_safepoints(sandbox: Sandbox, classes: Path) -> None:
    args = "run", "--attach", "--no-safepoints", "--", *java_command(classes, "-XX:+UseSerialGC")
    report = sandbox.statctl(*args, stdin=b"gc\n").err
    assert "jvm.pause" in report and "jvm.safepoint" not in report


def test_a_jvm_that_is_a_client_gives_pauses_and_no_more_states(
    sandbox: Sandbox, daemon: Daemon, classes: Path
) -> None:
    if SANITIZED:
        pytest.skip("a sanitized library cannot be preloaded")
    env = {"LD_PRELOAD": str(built("preload/.libs/libstatd-preload.so"))}
    java = start_java(sandbox, classes, "-XX:+UseSerialGC", env=env)
    statctl = attach(sandbox, daemon, java.pid)
    tell(java, "gc")
    assert "is a client" in stop(statctl).err
    assert figures(daemon, "jvm.pause")["count"] == 1
    assert "sleeping" not in daemon.row("states", by="app")["over"]["total"]["counters"]


def test_a_log_that_is_turned_off_is_not_taken_for_a_quiet_jvm(
    sandbox: Sandbox, daemon: Daemon, classes: Path
) -> None:
    java = start_java(sandbox, classes, "-XX:+UseSerialGC")
    statctl = attach(sandbox, daemon, java.pid)
    with socket.socket(socket.AF_UNIX) as jcmd:
        jcmd.connect(f"/tmp/.java_pid{java.pid}")
        jcmd.sendall(b"1\0jcmd\0VM.log disable\0\0\0")
        assert jcmd.makefile().read() == "0\n"
    statctl.signal(signal.SIGINT)
    result = statctl.wait()
    assert result.status == 1 and "turned off" in result.err and not mmu(daemon)["exact"]
    java.wait()
