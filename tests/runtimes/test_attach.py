"""statctl attach and run --attach on any process: its threads' states, from /proc."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bridges import bridge, stop, tell
from support import Daemon, Json, Process, Puppet, Sandbox, built, need, wait_until

MS = 1_000_000
# For each line of input, a new thread of that name uses 60 ms of CPU. It ends if its name says so.
WORKERS = """
import sys, threading, time
def work(name, done):
    open(f"/proc/self/task/{threading.get_native_id()}/comm", "w").write(name)
    while time.thread_time() < 0.06:
        pass
    done.set()
    if name != "brief":
        time.sleep(1000)
for line in sys.stdin:
    done = threading.Event()
    thread = threading.Thread(target=work, args=(line.strip(), done), daemon=True)
    thread.start()
    done.wait()
    print(thread.native_id, flush=True)
"""


def start_workers(sandbox: Sandbox) -> Process:
    return sandbox.spawn([sys.executable, "-c", WORKERS], stdin=subprocess.PIPE)


def times(row: Json) -> dict[str, int]:
    return {name: state["ns"] for name, state in row["over"]["total"]["counters"].items()}


def test_a_threads_times_are_the_kernels(sandbox: Sandbox, daemon: Daemon) -> None:
    program = start_workers(sandbox)
    early = int(tell(program, "early"))
    statctl = bridge(sandbox, "attach", program.pid, "--app", "workers")
    wait_until(lambda: daemon.rows("states"))
    tid = int(tell(program, "worker-7"))

    def agrees() -> bool:
        rows = {row["tid"]: row for row in daemon.rows("states", by="thread")}
        kernels = Path(f"/proc/{program.pid}/task/{tid}/schedstat").read_text().split()
        ours = times(rows[tid]) if tid in rows else {}
        return [ours.get("running"), ours.get("runnable", 0)] == [int(n) for n in kernels[:2]]

    wait_until(agrees)
    rows = {row["tid"]: row for row in daemon.rows("states", by="thread")}
    worker = rows[tid]
    assert (worker["app"], worker["pid"]) == ("workers", program.pid)
    assert (worker["thread"], worker["type"], worker["id"]) == ("worker-7", "worker", 7)
    assert rows[program.pid]["type"] == "main" and statctl.pid not in rows
    # What it did before the attach does not count.
    assert times(rows[early]).get("running", 0) < 10 * MS < times(rows[early])["sleeping"]
    assert stop(statctl).out == ""


def test_a_thread_that_is_never_seen_still_counts(sandbox: Sandbox, daemon: Daemon) -> None:
    program = start_workers(sandbox)
    tell(program, "early")
    statctl = bridge(sandbox, "attach", program.pid)
    wait_until(lambda: daemon.rows("states"))
    statctl.signal(signal.SIGSTOP)
    tid = int(tell(program, "brief"))
    wait_until(lambda: not Path(f"/proc/{program.pid}/task/{tid}").exists())
    statctl.signal(signal.SIGCONT)
    stop(statctl)
    row = daemon.row("states", by="type", type="ended threads")
    assert times(row)["running"] >= 59 * MS


def test_it_ends_with_the_process_and_with_no_daemon_reports(sandbox: Sandbox) -> None:
    program = start_workers(sandbox)
    tell(program, "early")
    statctl = bridge(sandbox, "attach", program.pid, "--json", "--dir", sandbox.root)
    wait_until(lambda: "no daemon" in statctl.log())
    (private,) = sandbox.root.glob("statctl-run.*")
    states = "states", "--json", "--dir", private
    wait_until(lambda: sandbox.statctl(*states).json()["rows"], "its first reading")
    tell(program, "worker")
    program.wait()
    result = statctl.wait()
    assert result.status == 0
    assert {row["app"] for row in result.json()["states"]["rows"]} == {Path(sys.executable).name}


def test_a_client_keeps_its_own_states(sandbox: Sandbox, daemon: Daemon) -> None:
    client = Puppet.start(sandbox)
    client.enter(client.state("work"))
    for options in [], ["--app", "app"]:
        assert "is a client" in sandbox.statctl("attach", client.pid, *options, status=1).err
    sandbox.statctl("attach", client.pid, "--app", "kernel", "--for", "150ms")
    assert set(times(daemon.row("states", by="thread", app="app"))) == {"work", "other"}
    assert "sleeping" in times(daemon.row("states", by="thread", app="kernel"))


def test_our_states_end_when_it_becomes_a_client(sandbox: Sandbox, daemon: Daemon) -> None:
    client = Puppet.start(sandbox, app=None)
    statctl = bridge(sandbox, "attach", client.pid)
    wait_until(lambda: daemon.rows("states"))
    client.enter(client.state("work"))
    wait_until(lambda: "is a client" in statctl.log())
    rows = daemon.rows("states", by="thread")
    assert [times(row).get("work", 0) > 0 for row in rows if row["alive"]] == [True]
    stop(statctl)


def test_run_counts_a_clients_threads_once(sandbox: Sandbox) -> None:
    sandbox.statctl("run", "--attach", "--json", "-o", "r", "--", built("examples/pool"), "0.3")
    rows = json.loads((sandbox.root / "r").read_text())["states"]["rows"]
    workers = [row["tid"] for row in rows if row["type"] == "worker"]
    assert workers and len([row for row in rows if row["tid"] in workers]) == len(workers)


def test_one_app_gets_a_process_once(sandbox: Sandbox, daemon: Daemon) -> None:
    pid = sandbox.spawn([need("sleep"), "1000"]).pid
    first = bridge(sandbox, "attach", pid)
    wait_until(lambda: daemon.rows("states"))
    assert "another statctl" in sandbox.statctl("attach", pid, status=1).err
    sandbox.statctl("attach", pid, "--app", "apart", "--for", "1ms")
    first.signal(signal.SIGKILL)
    first.wait()
    sandbox.statctl("attach", pid, "--for", "1ms")


def test_a_process_that_only_looks_like_a_jvm_gets_no_signal(sandbox: Sandbox) -> None:
    java = sandbox.root / "java"
    java.symlink_to(sys.executable)
    program = sandbox.spawn([java, "-c", WORKERS], stdin=subprocess.PIPE)
    for name in "VM Thread", "Signal Dispatch", "Service Thread":
        tell(program, name)
    assert "sleeping" in sandbox.statctl("attach", str(program.pid), "--for", "150ms").out
    assert program.wait().status == 0


def test_run_measures_the_children_too(sandbox: Sandbox) -> None:
    # The child waits until it has a row, however slow the machine is.
    statctl = built("ctl/statctl")
    script = (
        f"sleep 1000 & until {statctl} states --csv | grep -q ^sleep; do :; done; kill $!; exit 3"
    )
    args = ["run", "--attach", "--json", "-o", "r", "--", need("sh"), "-c", script]
    assert sandbox.statctl(*args, status=3).out == ""
    rows = json.loads((sandbox.root / "r").read_text())["states"]["rows"]
    assert {"sh", "sleep"} <= {row["app"] for row in rows}


def test_run_has_all_of_a_short_programs_time(sandbox: Sandbox) -> None:
    program = [sys.executable, "-c", "import time; print(time.process_time_ns())"]
    result = sandbox.statctl("run", "--attach", "--json", "-o", "r", "--", *program)
    rows = json.loads((sandbox.root / "r").read_text())["states"]["rows"]
    assert sum(times(row)["running"] for row in rows) >= int(result.out)
    sandbox.statctl("run", "--attach", "--", "./absent", status=127)


@pytest.mark.parametrize(
    "args, status, cause",
    [
        (["java"], 2, "number of a process"),
        (["2147483647"], 1, "no process 2147483647"),
        (["PID", "--no-safepoints"], 2, "for a JVM"),
        (["PID", "--node", "a@127.0.0.1"], 1, "no Erlang node"),
        (["PID", "--json"], 2, "a daemon is running"),
    ],
)
def test_what_cannot_be_done_is_refused(
    sandbox: Sandbox, daemon: Daemon, args: list[str], status: int, cause: str
) -> None:
    pid = str(sandbox.spawn([need("sleep"), "1000"]).pid)
    result = sandbox.statctl("attach", *[pid if a == "PID" else a for a in args], status=status)
    assert cause in result.err
