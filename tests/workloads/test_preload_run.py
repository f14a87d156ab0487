"""statctl run --preload, on real programs and on those that it must refuse."""

import json
import lzma
import os
import random
import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

import pytest
from support import SANITIZED, Json, Result, Sandbox, built, need, needs_root, wait_until

real_program = pytest.mark.skipif(SANITIZED, reason="ASan cannot be loaded into any program")


class Report:
    def __init__(self, path: Path) -> None:
        self.replies = json.loads(path.read_text())

    def total(self, name: str) -> Json:
        (row,) = (row for row in self.replies["get"]["rows"] if row["name"] == name)
        return dict(row["over"]["total"])

    def states(self, type: str) -> set[str]:
        rows = (row for row in self.replies["states"]["rows"] if row["type"] == type)
        counters = (item for row in rows for item in row["over"]["total"]["counters"].items())
        return {name for name, state in counters if state["ns"]}


def measure(sandbox: Sandbox, *argv: str, **run: Any) -> tuple[Result, Report]:
    path = sandbox.root / "report.json"
    result = sandbox.statctl("run", "--preload", "--json", "-o", path, "--", *argv, **run)
    return result, Report(path)


def some_lines() -> bytes:
    chance = random.Random(1)
    return b"".join(b"%d\n" % chance.randrange(10**6) for _ in range(150_000))


@real_program
def test_output_and_status_are_the_programs_own(sandbox: Sandbox) -> None:
    result, report = measure(
        sandbox, "sh", "-c", "cat; echo err >&2; exit 9", stdin=b"in", status=9
    )
    assert (result.out, result.err) == ("in", "err\n")
    assert {row["app"] for row in report.replies["states"]["rows"]} == {"sh", "cat"}


@real_program
def test_a_program_that_is_killed_is_reported(sandbox: Sandbox) -> None:
    result, report = measure(sandbox, "sh", "-c", "kill -KILL $$", status=None)
    assert result.status in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert report.total("libc.alloc.count")["sum"] > 0


@real_program
def test_another_preloaded_library_stays(sandbox: Sandbox) -> None:
    result, _ = measure(sandbox, "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert result.out == f"{built('preload/.libs/libstatd-preload.so')}:libm.so.6\n"


@real_program
def test_xz(sandbox: Sandbox) -> None:
    result, report = measure(
        sandbox, need("xz"), "-T2", "-0", "--block-size=256K", stdin=some_lines()
    )
    assert lzma.decompress(result.out.encode(errors="surrogateescape")) == some_lines()
    assert {"running", "condition"} <= report.states("xz")
    assert {"read", "write", "condition"} <= report.states("main")
    assert report.total("libc.alloc.bytes")["sum"] > 256 * 1024


@real_program
def test_sort(sandbox: Sandbox) -> None:
    result, report = measure(sandbox, "sort", "--parallel=2", "-S", "50M", stdin=some_lines())
    assert result.out.encode().splitlines() == sorted(some_lines().splitlines())
    assert {"running", "read", "write"} <= report.states("main")
    assert report.total("libc.lock.calls")["sum"] > 0


@real_program
def test_python(sandbox: Sandbox) -> None:
    script = "import threading, time; threading.Thread(target=time.sleep, args=(0.01,)).start()"
    _, report = measure(sandbox, sys.executable, "-c", script)
    assert "sleep" in report.states(Path(sys.executable).name)


@real_program
def test_guile_has_pauses_and_an_mmu(sandbox: Sandbox) -> None:
    program = "(gc) (gc) (display (assq-ref (gc-stats) 'gc-times))"
    result, report = measure(sandbox, need("guile"), "-c", program)
    (process,) = report.replies["mmu"]["rows"]
    pauses = report.total("libgc.pause")["count"]
    assert process["over"]["total"]["pauses"] == pauses >= int(result.out) >= 2


@real_program
def test_redis(sandbox: Sandbox) -> None:
    path, report = sandbox.root / "redis.sock", sandbox.root / "report.json"
    # This tool is the server when it has the server's name, and its package starts no service.
    (sandbox.root / "redis-server").symlink_to(need("redis-check-rdb"))
    server = [sandbox.root / "redis-server", "--port", "0", "--unixsocket", str(path), "--save", ""]
    run = sandbox.spawn(
        [built("ctl/statctl"), "run", "--preload", "--json", "-o", report, "--", *server]
    )
    client = [need("redis-cli"), "-s", str(path)]
    wait_until(lambda: sandbox.run([*client, "ping"], status=None).out == "PONG\n", "redis")

    assert sandbox.run([*client, "-r", 100, "incr", "n"]).out.split()[-1] == "100"
    sandbox.run([*client, "shutdown"])
    assert run.wait().status == 0
    assert {"running", "poll", "read", "write"} <= Report(report).states("main")
    assert Report(report).total("libc.alloc.count")["sum"] > 100


def refusal(sandbox: Sandbox, program: Path, **run: Any) -> str:
    result = sandbox.statctl("run", "--preload", "--", program, status=None, **run)
    assert result.status != 0 and result.out == ""
    return result.err


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program_is_refused(sandbox: Sandbox, tmp_path: Path, flag: str) -> None:
    program, script = tmp_path / "still", tmp_path / "script"
    compiler = shlex.split(os.environ.get("CC", "cc"))
    source = b'int puts(const char *); int main(void) { return puts("ran") < 0; }'
    if sandbox.run([*compiler, flag, "-xc", "-", "-o", program], stdin=source, status=None).status:
        pytest.skip(f"needs a compiler that can link with {flag}")
    script.write_text(f"#! {program} -x\n")
    script.chmod(0o755)

    assert f"{program} is statically linked" in refusal(sandbox, program)
    assert "is statically linked" in refusal(sandbox, Path("still"), env={"PATH": f"/x:{tmp_path}"})
    assert f"{program}, which runs {script}, is statically linked" in refusal(sandbox, script)


@needs_root
@pytest.mark.parametrize("mode, word", [(0o4755, "setuid"), (0o2755, "setgid")])
def test_a_program_that_changes_identity_is_refused(
    sandbox: Sandbox, tmp_path: Path, mode: int, word: str
) -> None:
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs a temporary directory that honours setuid")
    program = Path(shutil.copy(need("true"), tmp_path))
    os.chown(program, 60001, 60001)
    program.chmod(mode)
    assert f"{program} is {word}" in refusal(sandbox, program)


def test_a_program_of_another_architecture_is_refused(sandbox: Sandbox, tmp_path: Path) -> None:
    image = bytearray(Path(need("true")).read_bytes())
    image[18] ^= 0x55  # e_machine
    program = tmp_path / "foreign"
    program.write_bytes(image)
    program.chmod(0o755)
    assert "another architecture" in refusal(sandbox, program)


def test_a_library_that_cannot_be_used_is_named(sandbox: Sandbox) -> None:
    program, spaced = Path(need("true")), sandbox.root / "a b.so"
    assert f"cannot find {spaced}" in refusal(sandbox, program, env={"STATD_PRELOAD": str(spaced)})
    spaced.touch()
    assert "space or colon" in refusal(sandbox, program, env={"STATD_PRELOAD": str(spaced)})
