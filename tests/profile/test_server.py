"""The example server: explain names each planted cause, and --profile adds what the kernel saw."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from support import SANITIZED, Daemon, Json, Sandbox, built, need, wait_until

MS = 1_000_000
# By the request's tag: the kind and the name of the part that makes it slow.
CAUSES = {
    200: ("pause", "gc"),
    400: ("phase", "request.queue"),
    600: ("stall", "request.lock"),
    800: ("phase", "request.render"),
}
# Has a seccomp filter refuse perf_event_open, as a container's does, and starts the program.
REFUSER = """
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) ||
        execv(argv[1], argv + 1);
}
"""


def time_in(row: Json, kind: str, name: str | None = None) -> int:
    return sum(p["ns"] for p in row["parts"] if (p["kind"], p["name"]) == (kind, name or kind))


def request(daemon: Daemon, tag: int) -> Json:
    """The slowest that has the tag. It has no parts if it is not among the worst."""
    rows = daemon.rows("worst", "request", tag=tag, explain=True)
    return next((row for row in rows if row["name"] == "request"), {"parts": [], "value": 1})


def stands_out(daemon: Daemon, tag: int) -> bool:
    row = request(daemon, tag)
    return bool(time_in(row, *CAUSES[tag]) > 0.7 * row["value"])


def samples_in(row: Json, *frames: str) -> int:
    def has_frames(stack: Json) -> bool:
        return f" {' '.join(frames)} " in f" {' '.join(stack['frames'])} "

    return sum(stack["samples"] for stack in row.get("stacks", []) if has_frames(stack))


def skip_if_refused(err: str) -> None:
    if "there will be no profile" in err:
        pytest.skip("needs perf_event_open")


def test_explain_names_each_planted_cause(sandbox: Sandbox, daemon: Daemon) -> None:
    # A busy machine adds delays of its own, so the planted ones grow until they stand out.
    for slow_ms in 50, 200, 800, 3200:
        assert sandbox.run([built("examples/server"), 0.8, slow_ms]).out == "served 800 requests\n"
        if all(stands_out(daemon, tag) for tag in CAUSES):
            break
    for tag, (kind, name) in CAUSES.items():
        text = sandbox.statctl("explain", "request", "--tag", tag).out
        assert text.splitlines()[-1].startswith(f"Main cause: the {kind} {name}, "), text
        assert request(daemon, tag)["complete"]
    assert "Main cause: the phase gc.mark, " in sandbox.statctl("explain", "gc").out


@pytest.mark.skipif(SANITIZED, reason="a sanitized library cannot be preloaded")
def test_preload_names_the_held_lock_and_its_caller(sandbox: Sandbox, daemon: Daemon) -> None:
    env = {"LD_PRELOAD": str(built("preload/.libs/libstatd-preload.so"))}
    for slow_ms in 50, 200, 800, 3200:
        sandbox.run([built("examples/server"), 0.6, slow_ms], env=env)
        if stands_out(daemon, 600):
            break
    wait = 'libc.lock.long_wait{caller="handle",lock="table_lock"}'
    assert wait in sandbox.statctl("explain", "request", "--tag", 600).out
    assert wait in sandbox.statctl("worst", "libc.lock.long_wait").out


def test_attach_adds_waits_and_stacks(sandbox: Sandbox, daemon: Daemon) -> None:
    on_one_core = [need("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    server = sandbox.spawn([built("examples/server"), 1000, 100], prefix=on_one_core)
    wait_until(lambda: daemon.rows("get", "request"))
    statctl = sandbox.spawn([built("ctl/statctl"), "attach", "--profile", server.pid])
    sandbox.spawn([sys.executable, "-c", "while True: pass"], prefix=on_one_core)

    def profiled(cause: int) -> list[Json]:
        skip_if_refused(statctl.log())
        rows = daemon.rows("worst", "request", explain=True, limit=100)
        rows = [r for r in rows if r["name"] == "request" and r["tag"] % 1000 == cause]
        return [row for row in rows if "stacks" in row]

    # The spinner shares the core, so the slow function is both sampled and preempted.
    slow = "compress_large_reply", "handle", "work"
    wait_until(lambda: any(samples_in(r, *slow) and time_in(r, "preempted") for r in profiled(800)))
    wait_until(lambda: any(time_in(row, "blocked") > 50 * MS for row in profiled(600)))
    assert not any(samples_in(row, slow[0]) for row in profiled(600))
    for row in profiled(600) + profiled(800):
        assert time_in(row, "blocked") + time_in(row, "preempted") <= row["value"]
    assert len(daemon.rows("states", by="thread")) == 3
    statctl.signal(signal.SIGINT)
    assert (statctl.wait().status, statctl.log()) == (0, "")


def test_run_profiles_from_the_start(sandbox: Sandbox) -> None:
    args = ["run", "--profile", "--json", "-o", "r", "--", built("examples/server"), "0.2", "200"]
    skip_if_refused(sandbox.statctl(*args).err)
    rows = json.loads((sandbox.root / "r").read_text())["worst"]["rows"]
    assert samples_in(next(row for row in rows if row["name"] == "gc"), "main")


def test_a_refusal_names_the_setting_and_the_rest_is_shown(
    sandbox: Sandbox, tmp_path: Path
) -> None:
    sandbox.run([need("cc"), "-xc", "-", "-o", tmp_path / "refuser"], stdin=REFUSER.encode())
    args = ["run", "--profile", "--", built("examples/server"), "0.01"]
    result = sandbox.statctl(*args, prefix=[tmp_path / "refuser"])
    assert re.search(r"no profile: .*kernel\.perf_event_paranoid", result.err)
    assert "request.render" in result.out + result.err


def test_a_program_with_no_phases_is_said_to_have_no_profile(sandbox: Sandbox) -> None:
    err = sandbox.statctl("run", "--profile", "--", need("true")).err
    skip_if_refused(err)
    assert "nothing was profiled" in err
