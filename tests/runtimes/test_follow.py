"""statctl follow: each pause of a growing log is counted once, and at its time."""

import bz2
import gzip
import lzma
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

import pytest

from bridges import TARGETS, bridge, figures, mmu, stop, tell
from pauses import read, total
from support import BUILD, Daemon, Process, Sandbox, need, wait_until

US = 1000


class Log:
    """A JVM's log, whose pause n lasts n + 1 µs, so that their sum tells which were counted."""

    def __init__(self, sandbox: Sandbox, daemon: Daemon) -> None:
        self.sandbox, self.daemon = sandbox, daemon
        self.path = sandbox.root / "gc.log"
        self.path.touch()
        self.n = 0

    def line(self, age: float = 0) -> str:
        stamp = datetime.fromtimestamp(time.time() - age, timezone.utc).isoformat()
        self.n += 1
        return f"[{stamp}][gc] GC({self.n - 1}) Pause Young 9M->2M(64M) {self.n / 1000:.3f}ms\n"

    def write(self, count: int = 1, path: Path | None = None, age: float = 0) -> None:
        with (path or self.path).open("a") as file:
            file.writelines(self.line(age) for _ in range(count))

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    def follow(self, *options: str) -> Process:
        return bridge(self.sandbox, "follow", self.path, *options)

    def wait(self, missing: int = 0) -> None:
        wait_until(lambda: figures(self.daemon, "jvm.pause")["count"] >= self.n - missing)

    def assert_all_counted_once(self, statctl: Process) -> None:
        self.wait()
        assert stop(statctl).err == ""
        pause = figures(self.daemon, "jvm.pause")
        assert (pause["count"], pause["sum"]) == (self.n, self.n * (self.n + 1) // 2 * US)


@pytest.fixture
def log(sandbox: Sandbox, daemon: Daemon) -> Log:
    return Log(sandbox, daemon)


def rename(log: Log) -> None:
    log.path.rename(log.beside(".1"))
    log.path.touch()
    log.write(path=log.beside(".1"))  # The writer has yet to open the new one.


def rename_twice(log: Log) -> None:
    for suffix in ".1", ".0":
        time.sleep(0.02)  # Files are put in order by their times, whose clock ticks slowly.
        log.path.rename(log.beside(suffix))
        log.write(2)


def copy_and_truncate(log: Log) -> None:
    shutil.copy(log.path, log.beside("-20310517"))
    log.path.write_text("")


@pytest.mark.parametrize("rotate", [rename, rename_twice, copy_and_truncate])
@pytest.mark.parametrize("meanwhile", [signal.SIGSTOP, signal.SIGKILL])
def test_rotation(log: Log, daemon: Daemon, rotate: Callable[[Log], None], meanwhile: int) -> None:
    statctl = log.follow()
    log.write(3)
    log.wait()
    statctl.signal(meanwhile)
    if meanwhile == signal.SIGKILL:
        statctl.wait()
    log.write(2)
    rotate(log)
    log.write(9)  # The file is longer than it was.
    statctl.signal(signal.SIGCONT)
    log.assert_all_counted_once(statctl if meanwhile == signal.SIGSTOP else log.follow())
    assert (mmu(daemon)["pauses"], mmu(daemon)["exact"]) == (log.n, True)


def test_rotation_behind_links(sandbox: Sandbox, log: Log) -> None:
    link = sandbox.root / "links/app.log"
    link.parent.mkdir()
    link.symlink_to("other.log")
    link.with_name("other.log").symlink_to(log.path)
    statctl = bridge(sandbox, "follow", link)
    log.write(3)
    log.wait()
    stop(statctl)
    log.write(2)
    rename_twice(log)
    log.assert_all_counted_once(bridge(sandbox, "follow", link))


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress])
def test_a_compressed_log_is_refused(log: Log, compress: Callable[[bytes], bytes]) -> None:
    log.path.write_bytes(compress(log.line().encode()))
    result = log.follow().wait()
    assert result.status == 1 and "is compressed" in result.err


def test_truncation_with_no_copy_and_half_a_line(log: Log) -> None:
    statctl = log.follow()
    log.write(5)
    line = log.line()
    with log.path.open("a", buffering=1) as file:
        print(line[:-4], end="", file=file, flush=True)
        log.wait(missing=1)
        stop(statctl)
        statctl = log.follow()
        file.write(line[-4:])
    log.wait()
    log.path.write_text("")
    log.write(2)
    log.assert_all_counted_once(statctl)


def test_java_8_names_its_current_file(log: Log) -> None:
    log.path.unlink()
    log.write(2, log.beside(".0.current"))
    statctl = log.follow()
    log.wait()
    log.beside(".0.current").rename(log.beside(".0"))
    log.write(2, log.beside(".1.current"))
    log.assert_all_counted_once(statctl)


def test_old_pauses_are_not_taken_for_new(log: Log, daemon: Daemon) -> None:
    log.write(4, age=3600)
    statctl = log.follow()
    wait_until(lambda: "left out 4 pauses" in statctl.log())
    assert "another statctl" in log.follow().wait().err
    log.write(1)
    log.wait(missing=4)
    assert figures(daemon, "jvm.pause")["sum"] == 5 * US


def test_a_hole_makes_the_mmu_inexact(log: Log, daemon: Daemon) -> None:
    statctl = log.follow()
    log.write(2)
    log.wait()
    assert mmu(daemon)["exact"]
    log.n += 10
    log.write(1)
    log.wait(missing=10)
    assert "missing" in stop(statctl).err and not mmu(daemon)["exact"]


def test_a_pause_and_its_safepoint_are_one(sandbox: Sandbox, daemon: Daemon, log: Log) -> None:
    pause = log.line()
    stamp = pause[: pause.index("]") + 1]
    safepoint = f'{stamp} Safepoint "G1Collect", Reaching safepoint: 7000 ns, Total: 9000 ns\n'
    for app, options in ("with", []), ("without", ["--no-safepoints"]):
        sandbox.statctl("follow", "-", "--app", app, *options, stdin=(pause + safepoint).encode())
    assert (mmu(daemon, app="with")["pauses"], mmu(daemon, app="with")["paused_ns"]) == (1, 9 * US)
    assert daemon.total("jvm.pause", app="with")["sum"] == 1 * US
    assert daemon.total("jvm.safepoint.reach")["sum"] == 7 * US
    assert mmu(daemon, app="without")["paused_ns"] == 1 * US


def test_rounded_stamps_and_lines_like_a_header_lose_nothing(
    sandbox: Sandbox, daemon: Daemon
) -> None:
    text = """2021-05-17T09:41:07.100+0000: [GC pause (G1 Evacuation Pause) (young)
 [G1Ergonomics (CSet Construction) start choosing CSet, time: 9 ms, target pause time: 9 ms]
, 0.0027000 secs]
2021-05-17T09:41:07.102+0000: [Full GC (Allocation Failure)  9M->2M(64M), 0.0050000 secs]
""".replace(
        "2021-05-17T09:41:07", time.strftime("%FT%T", time.gmtime(time.time() - 1))
    )
    assert sandbox.statctl("follow", "-", stdin=text.encode()).err == ""
    assert mmu(daemon)["paused_ns"] == total(read(sandbox, text))["paused_ns"] == 7700 * US


def test_what_cms_sweeps_was_allocated(sandbox: Sandbox, daemon: Daemon) -> None:
    text = """[0.1s] GC(0) CMS: 0K->8192K(43712K)
        [0.1s] GC(0) Pause Young (Allocation Failure) 20M->10M(61M) 1.000ms
        [0.2s] GC(1) CMS: 3072K->9216K(43712K)
        [0.2s] GC(1) Pause Young (Allocation Failure) 22M->11M(61M) 1.000ms
    """
    sandbox.statctl("follow", "-", stdin=text.encode())
    assert figures(daemon, "jvm.allocated")["sum"] == (20 + 22 - (10 - 5)) << 20


def test_a_table_keeps_its_header_across_a_restart(log: Log, daemon: Daemon) -> None:
    def add_row(text: str) -> None:
        with log.path.open("a") as file:
            file.write(f"{time.time_ns()},{text}\n")

    log.path.write_text("start_ns,duration_us,phase\n")
    for count in 1, 2:
        statctl = log.follow()
        add_row("5,Young gen")
        wait_until(lambda: figures(daemon, "pause")["count"] == count)
        stop(statctl)
    assert figures(daemon, "pause.young_gen")["sum"] == 10 * US and mmu(daemon)["exact"]
    add_row("five,x")
    assert "'five' is not a time" in log.follow("--for", "1ms").wait().err
    assert not mmu(daemon)["exact"]


def test_the_service_is_confined_and_its_command_works(sandbox: Sandbox, log: Log) -> None:
    template, unit = BUILD / "etc/statd-follow@.service", sandbox.root / "follow.service"
    analyze = need("systemd-analyze")
    if not template.exists() or "--offline" not in sandbox.run([analyze, "--help"]).out:
        pytest.skip("needs libsystemd, and systemd 250")
    unit.write_text(template.read_text().replace("%f", str(log.path)))
    sandbox.run([analyze, "security", "--offline=true", "--threshold=20", unit])
    (command,) = re.findall(r"^ExecStart=\S+ (.*) \$OPTIONS$", unit.read_text(), re.M)
    args = command.replace("/run/statd", str(sandbox.dir)).split()
    statctl = bridge(sandbox, *args, env={"STATE_DIRECTORY": str(sandbox.root / "kept")})
    log.write(2)
    log.assert_all_counted_once(statctl)
    assert len(list((sandbox.root / "kept").iterdir())) == 1


def test_go(sandbox: Sandbox, daemon: Daemon, tmp_path: Path) -> None:
    program = tmp_path / "churn"
    env = {"GOCACHE": str(tmp_path / "cache"), "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "0"}
    sandbox.run([need("go"), "build", "-o", program, TARGETS / "churn.go"], env=env)
    path = sandbox.root / "stderr"
    with path.open("w") as stderr:
        env = {"GODEBUG": "gctrace=1"}
        go = sandbox.spawn([program], env=env, stdin=subprocess.PIPE, stderr=stderr)
    statctl = bridge(sandbox, "follow", path, "--pid", go.pid)
    tell(go, 0)
    wait_until(lambda: figures(daemon, "go.pause")["count"])
    collections, paused = map(int, tell(go, 60).split())
    go.wait()
    assert statctl.wait().status == 0
    row = daemon.rows("get", "go.pause", by="process")[0]
    pause = row["over"]["total"]
    assert (row["app"], row["pid"], pause["count"]) == ("churn", go.pid, 2 * collections)
    # Go cuts each length to two digits, or to the µs.
    assert paused * 0.9 - pause["count"] * US <= pause["sum"] <= paused
    assert mmu(daemon)["exact"]


def test_node_through_a_pipe(sandbox: Sandbox, daemon: Daemon) -> None:
    flags = ["--trace-gc", "--max-semi-space-size=1", "--stress-incremental-marking"]
    text = sandbox.run([need("node"), *flags, TARGETS / "churn.js", "30"]).out
    result = sandbox.statctl("follow", "-", "--app", "node", stdin=text.encode())
    lengths = [round(float(ms) * 1e6) for ms in re.findall(r"([\d.]+) / [\d.]+ ms", text)]
    pause = figures(daemon, "v8.pause")
    assert (pause["count"], pause["sum"]) == (len(lengths), sum(lengths)) and lengths
    assert "--pid" in result.err and not mmu(daemon)["exact"]


def test_a_workers_pauses_do_not_stop_node(sandbox: Sandbox, daemon: Daemon) -> None:
    line = (
        "[41:0x{}] {} ms: Scavenge 4.1 (4.8) -> 3.5 (5.8) MB, {}.0 / 0.0 ms (+ 1.5 ms in 3 steps\n"
    )
    text = line.format("b", 10, 2) + line.format("a", 510, 1) + line.format("b", 20, 2)
    assert "4.5 ms more" in sandbox.statctl("follow", "-", stdin=text.encode()).err
    assert figures(daemon, "v8.pause")["count"] == mmu(daemon)["pauses"] == 1
    assert figures(daemon, "v8.worker_pause")["count"] == 2


def test_with_no_daemon_it_reports(sandbox: Sandbox) -> None:
    text = b"[0.010s][gc] GC(0) Pause Full 9M->2M(64M) 3.000ms\n"
    assert re.search(r"jvm\.pause .* 3 ms", sandbox.statctl("follow", "-", stdin=text).out)
    assert "No such file" in sandbox.statctl("follow", "absent/gc.log", status=1).err
    assert "Is a directory" in sandbox.statctl("follow", ".", status=1).err
