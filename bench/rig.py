"""The benchmark's private directory, its processes, and a real daemon among them."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Optional, Sequence, TypeVar, Union

from figures import Figure

T = TypeVar("T")
Argv = Sequence[Union[str, int, float, Path]]
Tables = Iterator[tuple[str, list[Figure]]]  # What a section gives: titles and their rows.

CORES = len(os.sched_getaffinity(0))
PATIENCE = 300
TICK = 0.1


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Options:
    build: Path
    quick: bool
    clock: str
    threads: Sequence[int]

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full


def wait_until(condition: Callable[[], object], what: str, timeout: float = PATIENCE) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {timeout} s for {what}")
        time.sleep(0.01)


def memory(pid: int, field: str) -> int:
    """A line of smaps_rollup, in bytes."""
    for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
        if line.startswith(field + ":"):
            return int(line.split()[1]) * 1024
    raise BenchError(f"/proc/{pid}/smaps_rollup has no {field}")


def blocks(folder: Path) -> int:
    """The bytes that the files under a folder take."""
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.lstat().st_blocks * 512
    return total


def _end(process: "subprocess.Popen[str]") -> None:
    for number in signal.SIGTERM, signal.SIGKILL:
        if process.returncode is None:
            os.killpg(process.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)


class Rig(contextlib.ExitStack):
    """All that is started through a rig ends with it."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.build = options.build
        scratch = tempfile.TemporaryDirectory(prefix="statd-bench.", dir="/dev/shm")
        self.root = Path(self.enter_context(scratch))
        self.dir = self.root / "run"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("STATD_")}
        self.env["STATD_DIR"] = str(self.dir)

    def spawn(
        self, argv: Argv, env: Optional[Mapping[str, str]] = None, **popen: Any
    ) -> "subprocess.Popen[str]":
        popen = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": self.root, **popen}
        process = self.enter_context(
            subprocess.Popen(
                list(map(str, argv)),
                env={**self.env, **(env or {})},
                text=True,
                start_new_session=True,
                **popen,
            )
        )
        self.callback(_end, process)
        return process

    def run(self, argv: Argv, env: Optional[Mapping[str, str]] = None, **popen: Any) -> str:
        process = self.spawn(argv, env, stderr=subprocess.PIPE, **popen)
        out, err = process.communicate(timeout=PATIENCE)
        if process.returncode != 0:
            raise BenchError(f"{' '.join(map(str, argv))} gave {process.returncode}: {err}")
        return out


class Daemon:
    """statd with its default settings, but for these of the form "section.key=value"."""

    def __init__(self, rig: Rig, *settings: str) -> None:
        self.dir = rig.dir
        argv = [str(rig.build / "daemon/statd"), "--quiet", "--dir", str(rig.dir)]
        argv += [word for setting in settings for word in ("--set", setting)]
        self.process = rig.spawn([*argv, "--ready-fd", 1, "--exit-fd", 0])
        rig.callback(self.process.kill)  # Its last checkpoint would be of no use.
        self.pid = self.process.pid
        if not read_line(self.process):
            raise BenchError("statd did not start")
        self._socket = rig.enter_context(socket.socket(socket.AF_UNIX))
        self._socket.settimeout(PATIENCE)
        self._socket.connect(str(rig.dir / "statd.sock"))
        self._replies = rig.enter_context(self._socket.makefile("rb", buffering=1 << 20))

    def time(self, op: str, **keys: Any) -> tuple[float, dict[str, Any]]:
        """The seconds until the reply's last byte, and the reply."""
        request = json.dumps({"op": op, **keys}).encode() + b"\n"
        start = time.perf_counter()
        self._socket.sendall(request)
        line = self._replies.readline()
        seconds = time.perf_counter() - start
        reply = json.loads(line) if line else {"ok": False, "error": "no reply"}
        if not reply["ok"]:
            raise BenchError(f"{request!r} gave {reply['error']}")
        return seconds, reply

    def ask(self, op: str, **keys: Any) -> dict[str, Any]:
        return self.time(op, fresh=True, **keys)[1]

    def total(self, pattern: str, **keys: Any) -> int:
        """The sum of the counters that match, and the count of the samplers and phases."""
        rows = self.ask("get", match=pattern, over="total", **keys)["rows"]
        totals = (row["over"]["total"] for row in rows)
        return sum(total.get("count", total["sum"]) for total in totals)

    def cpu_seconds(self) -> float:
        """Of all its threads, and of the children that it has reaped."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2].split()
        children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        # What clock_getcpuclockid() gives; /proc counts only in hundredths of a second.
        return time.clock_gettime(~self.pid << 3 | 2) + children


def read_line(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    return str(process.stdout.readline())


def write_line(process: "subprocess.Popen[str]", line: str) -> None:
    assert process.stdin
    print(line, file=process.stdin, flush=True)
