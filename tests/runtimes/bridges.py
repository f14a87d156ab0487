"""What the tests of attach and follow share: programs to measure, and bridges beside them."""

import re
import signal
import subprocess
from pathlib import Path
from typing import Any

from support import Daemon, Json, Process, Result, Sandbox, built, need, wait_until

TARGETS = Path(__file__).parent / "targets"
# These make a JVM start sooner, and collect often.
JAVA_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UnlockExperimentalVMOptions", "-Xmx48m"]


def bridge(sandbox: Sandbox, *args: object, **spawn: Any) -> Process:
    env = {"XDG_STATE_HOME": str(sandbox.root / "state"), **spawn.pop("env", {})}
    return sandbox.spawn([built("ctl/statctl"), *map(str, args)], env=env, **spawn)


def stop(process: Process) -> Result:
    process.signal(signal.SIGINT)
    result = process.wait()
    assert result.status == 0, result.err
    return result


def tell(process: Process, line: object) -> str:
    """Gives a target one line, and returns its answer."""
    assert process.popen.stdin
    process.popen.stdin.write(f"{line}\n".encode())
    return process.readline()


def figures(daemon: Daemon, name: str) -> Json:
    """The totals of a series, which may not be there yet."""
    rows = [row for row in daemon.rows("get", name) if row["name"] == name.split("{")[0]]
    return dict(rows[0]["over"]["total"]) if rows else {"count": 0}


def wait_for_series(daemon: Daemon, name: str) -> None:
    wait_until(lambda: daemon.rows("get", name), name)


def mmu(daemon: Daemon, **keys: Any) -> Json:
    return dict(daemon.row("mmu", by="app", **keys)["over"]["total"])


def java_command(classes: Path, *options: str) -> list[str]:
    return [need("java"), *JAVA_OPTIONS, *options, "-cp", str(classes), "Churn"]


def start_java(sandbox: Sandbox, classes: Path, *options: str, **spawn: Any) -> Process:
    java = sandbox.spawn(java_command(classes, *options), stdin=subprocess.PIPE, **spawn)
    assert tell(java, 0), java.log()
    return java


def logged_pauses(text: str) -> list[int]:
    """Their lengths in ns, from a JVM's own log."""
    found = re.findall(r"GC\(\d+\) (?:.: )?Pause .* (\d+)\.(\d+)ms$", text, re.M)
    return [int(whole + fraction) * 1000 for whole, fraction in found]


def logged_safepoints(text: str) -> list[int]:
    found = re.findall(r"Total: (\d+) ns|were stopped: ([\d.]+) seconds", text)
    return [int(ns) if ns else round(float(seconds) * 1e9) for ns, seconds in found]
