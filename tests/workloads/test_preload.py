"""The preload library in a program that knows nothing of it, beside a real daemon."""

import lzma
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path
from typing import Optional

import pytest
from support import (
    BUILD,
    SANITIZED,
    SOURCE,
    Daemon,
    Json,
    Process,
    Sandbox,
    built,
    need,
    wait_until,
)

# The subject's name for a call, and the state that it waits in.
WAITS = {
    "mutex": "mutex",
    "rwlock": "mutex",
    "cond": "condition",
    "sem": "semaphore",
    "futex": "futex",
    "join": "join",
    "poll": "poll",
    "select": "poll",
    "epoll": "poll",
    "sleep": "sleep",
    "nanosleep": "sleep",
    "pause": "signal",
    "read": "read",
    "fgets": "read",
    "write": "write",
    "fwrite": "write",
    "flock": "file_lock",
    "fcntl": "file_lock",
    "ofd": "file_lock",
    "lockf": "file_lock",
    "open": "open",
    "openat": "open",
    "fopen": "open",
    "msgrcv": "read",
}


def preloaded(**more: str) -> dict[str, str]:
    return {
        "LD_PRELOAD": str(built("preload/.libs/libstatd-preload.so")),
        "ASAN_OPTIONS": "allocator_may_return_null=1:detect_leaks=0",
        **more,
    }


def start(sandbox: Sandbox, *args: str) -> Process:
    subject = built("tests/workloads/subject")
    return sandbox.spawn([subject, *args], env=preloaded(), stdin=subprocess.PIPE)


def times(daemon: Daemon) -> dict[str, dict[str, int]]:
    """For the live threads of each type, the ns in each state."""
    return {
        row["type"]: {name: state["ns"] for name, state in row["over"]["total"]["counters"].items()}
        for row in daemon.rows("states")
        if row["alive"]
    }


def present_states(daemon: Daemon) -> dict[str, list[str]]:
    """For each type, the states whose time grows."""
    before, after = times(daemon), times(daemon)
    return {
        type: [name for name, ns in states.items() if ns > before.get(type, {}).get(name, 0)]
        for type, states in after.items()
    }


def test_a_blocked_thread_shows_in_the_state_of_its_call(sandbox: Sandbox, daemon: Daemon) -> None:
    subject = start(sandbox, "block", *WAITS)
    assert subject.readline() == "ready\n"
    expected = {call: [state] for call, state in {"main": "read", **WAITS}.items()}

    def unexpected() -> Json:
        present = present_states(daemon)
        return {type: present.get(type) for type in expected if present.get(type) != expected[type]}

    wait_until(lambda: not unexpected(), f"each thread to block; at first not {unexpected()}")
    assert subject.wait(b"\n").status == 0


def test_a_wait_that_no_wrapper_sees_is_not_running(sandbox: Sandbox, daemon: Daemon) -> None:
    subject = start(sandbox, "block", "raw")
    wait_until(lambda: times(daemon).get("raw", {}).get("other_wait", 0) > 200e6, "the wait")
    row = daemon.row("states", type="raw")
    assert subject.wait(b"\n").status == 0

    # The daemon leaves 10 ms unmoved, since the kernel counts in steps.
    running = row["over"]["total"]["counters"]["running"]["ns"]
    assert running < row["cpu_ns"] + row["cpu_wait_ns"] + 100e6


def test_a_wait_after_exit_was_called_is_part_of_the_life(sandbox: Sandbox, daemon: Daemon) -> None:
    subject = start(sandbox, "linger")
    wait_until(lambda: times(daemon).get("main", {}).get("other_wait", 0) > 200e6, "the wait")
    before = daemon.row("states")["over"]["total"]
    assert subject.wait().status == 0

    after = daemon.row("states")["over"]["total"]
    assert after["thread_seconds"] == pytest.approx(after["seconds"])
    assert after["seconds"] >= before["seconds"] and after["counters"]["running"]["ns"] > 0


def test_only_a_lock_that_is_held_is_a_wait(sandbox: Sandbox, daemon: Daemon) -> None:
    subject = start(sandbox, "contend")
    wait_until(lambda: times(daemon).get("mutex", {}).get("mutex"), "the waiter to block")
    wait_until(lambda: bool(daemon.total("libc.lock.contended")["sum"]), "its count")
    before, after = (times(daemon)["mutex"]["mutex"] for _ in range(2))
    assert subject.wait(b"\n").status == 0

    wait = daemon.total("libc.lock.wait")
    state = daemon.row("states", type="mutex")["over"]["total"]["counters"]["mutex"]
    assert wait["count"] == daemon.total("libc.lock.contention")["numerator"] == 1
    assert (after - before) / 2 < wait["sum"] <= state["ns"] * 1.001


def test_a_long_wait_names_the_lock_and_its_caller(sandbox: Sandbox, daemon: Daemon) -> None:
    subject = start(sandbox, "contend")
    wait_until(lambda: times(daemon).get("mutex", {}).get("mutex", 0) > 2e6, "a long wait")
    assert subject.wait(b"\n").status == 0
    row = daemon.row("get", "libc.lock.long_wait")
    assert row["labels"]["lock"] == "held" and row["labels"]["caller"].startswith("block")
    assert row["over"]["total"]["sum"] == daemon.total("libc.lock.wait")["sum"]


def test_allocations_and_free_locks_are_counted_exactly(sandbox: Sandbox, daemon: Daemon) -> None:
    for rounds in "0", "1000":
        argv = [str(built("tests/workloads/subject")), "allocate", rounds]
        sandbox.run(argv, env=preloaded(STATD_APP=f"of{rounds}"))

    def more(name: str) -> int:
        return int(daemon.total(name, app="of1000")["sum"] - daemon.total(name, app="of0")["sum"])

    assert (more("libc.alloc.count"), more("libc.alloc.bytes")) == (6000, 2_184_000)
    assert (more("libc.lock.calls"), more("libc.lock.contended")) == (1000, 0)


def test_threads_are_typed_by_their_names(sandbox: Sandbox, daemon: Daemon) -> None:
    start(sandbox, "name")

    def threads() -> set[tuple[str, Optional[int]]]:
        rows = (row for row in daemon.rows("states") if row["alive"])
        return {(row["type"], None if row["type"] == "sha256" else row["id"]) for row in rows}

    expected = {("main", 0), ("pool", 7), ("pool", 12), ("io", 3), ("sha256", None)}
    wait_until(lambda: threads() == expected, "each thread to have its name")
    assert len(daemon.rows("states")) == len(expected)


def test_a_jump_out_of_a_wait_ends_it(sandbox: Sandbox, daemon: Daemon) -> None:
    subject = start(sandbox, "jump")
    wait_until(lambda: present_states(daemon) == {"main": ["read"]}, "the read")
    subject.signal(signal.SIGUSR1)
    wait_until(lambda: present_states(daemon) == {"main": ["running"]}, "the jump")


@pytest.mark.parametrize("setting", [{}, {"STATD_DISABLE": "1"}, {"STATD_DIR": "/dev/null/no"}])
def test_results_errno_signals_and_cancellation_are_the_programs_own(
    sandbox: Sandbox, setting: dict[str, str]
) -> None:
    argv = [str(built("tests/workloads/subject")), "results"]
    plain = sandbox.run(argv, env={**preloaded(), "LD_PRELOAD": None})
    assert "steps : -1 = 1\n" in plain.out
    assert sandbox.run(argv, env=preloaded(**setting)) == plain


@pytest.mark.parametrize("call", ["prctl", "seccomp"])
def test_a_seccomp_filter_stops_the_measuring_and_not_the_program(
    sandbox: Sandbox, daemon: Daemon, call: str
) -> None:
    argv = [built("tests/workloads/subject"), "confine", call]
    assert sandbox.run(argv, env=preloaded()).out == "alive\n"
    assert daemon.total("libc.seccomp")["sum"] == 1


@pytest.mark.skipif(SANITIZED, reason="ASan cannot be loaded into any program")
def test_only_a_child_that_cannot_load_the_library_loses_it(
    sandbox: Sandbox, tmp_path: Path
) -> None:
    def seen_by(child: str) -> list[str]:
        argv = [str(built("tests/workloads/subject")), "child", child]
        return sandbox.run(argv, env=preloaded(LD_PRELOAD=libraries)).out.splitlines()

    libraries = f"{preloaded()['LD_PRELOAD']}:libm.so.6"
    # This printenv passes for a program of musl by its loader's name alone.
    loader = tmp_path / "ld-musl-test.so"
    loader.symlink_to(next(host_libc().parent.glob("ld-linux*")))
    source = b"int puts(const char *); char *getenv(const char *);"
    source += b"int main(int n, char **v) { puts(getenv(v[1])); }"
    compiler = [*shlex.split(os.environ.get("CC", "cc")), f"-Wl,--dynamic-linker={loader}"]
    sandbox.run([*compiler, "-xc", "-", "-o", tmp_path / "musl"], stdin=source)

    assert seen_by(need("printenv")) == [libraries] * 9
    assert seen_by(str(tmp_path / "musl")) == ["libm.so.6"] * 9


def host_libc() -> Path:
    with open("/proc/self/maps") as maps:
        return Path(next(line.split()[-1] for line in maps if "/libc.so" in line))


def old_glibc() -> list[str]:
    """The start of a command that runs a program on the glibc that scripts/test has installed."""
    root = Path(os.environ.get("OLD_GLIBC", SOURCE / "build-tools/old-glibc"))
    for loader in root.glob("*/sysroot/lib64/ld-linux-*"):
        return [str(loader), "--library-path", f"{loader.parent}:{host_libc().parent}"]
    pytest.skip("needs glibc 2.34")


@pytest.mark.skipif(SANITIZED, reason="cannot be combined with ASan")
@pytest.mark.parametrize("act", ["hand-over", "results"])
def test_a_program_behaves_the_same_on_an_older_glibc(sandbox: Sandbox, act: str) -> None:
    loader, env = old_glibc(), preloaded()
    argv = [str(built("tests/workloads/subject")), act, "no-cancel"]
    library = env.pop("LD_PRELOAD")
    plain = sandbox.run([*loader, *argv], env=env)
    assert sandbox.run([*loader, "--preload", library, *argv], env=env) == plain


@pytest.mark.skipif(SANITIZED, reason="ASan cannot be loaded into any program")
def test_xz_is_measured_on_an_older_glibc(sandbox: Sandbox, daemon: Daemon) -> None:
    loader = [*old_glibc(), "--preload", preloaded()["LD_PRELOAD"]]
    data = bytes(range(256)) * 4096
    result = sandbox.run([*loader, need("xz"), "-T2", "-0", "--block-size=64K"], stdin=data)

    assert lzma.decompress(result.out.encode(errors="surrogateescape")) == data
    assert daemon.row("states", by="app")["over"]["total"]["counters"]["condition"]["entries"] > 0


def test_programs_built_for_another_version_of_a_function_keep_it(sandbox: Sandbox) -> None:
    def addresses(library: str) -> dict[str, str]:
        lines = sandbox.run([need("nm"), "--dynamic", "--defined-only", library]).out.splitlines()
        return {line.split()[-1]: line.split()[0] for line in lines}

    libc = addresses(str(host_libc()))
    wrappers = addresses(preloaded()["LD_PRELOAD"])
    assert "read" in wrappers
    for wrapper in wrappers:
        name = wrapper.partition("@")[0]
        versions = {symbol: at for symbol, at in libc.items() if symbol.startswith(name + "@")}
        if len(set(versions.values())) > 1:
            assert "@@" in wrapper and wrapper in versions
        else:
            assert wrapper == name


@pytest.mark.skipif(SANITIZED, reason="ASan cannot be loaded into any program")
def test_children_are_followed_through_fork_and_exec(sandbox: Sandbox, daemon: Daemon) -> None:
    sandbox.run(["sh", "-c", "sleep 0.02; (sleep 0.02; :); :"], env=preloaded())
    rows = daemon.rows("states", by="process", app="sleep")

    assert len({row["pid"] for row in rows}) == 2
    assert all(row["over"]["total"]["counters"]["sleep"]["ns"] >= 19e6 for row in rows)
    shell = daemon.row("states", by="app", app="sh")["over"]["total"]["counters"]
    assert shell["join"]["entries"] >= 3


def test_a_collector_is_heard_beside_the_programs_own_listener(
    sandbox: Sandbox, daemon: Daemon
) -> None:
    if not (BUILD / "examples/collector").exists():
        pytest.skip("needs libgc-dev")
    result = sandbox.run([built("examples/collector"), "0.2", 3], env=preloaded())
    allocated, collections = (int(word) for word in result.out.split() if word.isdigit())

    assert daemon.total("gc.pause")["count"] == collections
    # The collection in GC_init() comes before the program listens.
    assert daemon.total("libgc.pause")["count"] - collections in (0, 1)
    assert daemon.total("libgc.allocated")["sum"] >= allocated


def test_a_collector_that_a_plugin_loads_is_heard(sandbox: Sandbox, daemon: Daemon) -> None:
    plugin = BUILD / "tests/workloads/.libs/libgc_plugin.so"
    if not plugin.exists():
        pytest.skip("needs libgc-dev")
    heard = int(
        sandbox.run([built("tests/workloads/subject"), "plugin", plugin], env=preloaded()).out
    )

    assert daemon.total("libgc.pause")["count"] == heard >= 5
    assert daemon.row("mmu")["over"]["total"]["pauses"] == heard


def test_two_plugins_keep_a_collector_each(sandbox: Sandbox, daemon: Daemon) -> None:
    plugin = BUILD / "tests/workloads/.libs/libgc_plugin.so"
    if not plugin.exists():
        pytest.skip("needs libgc-dev")
    # A copy of the plugin, which needs a copy of the collector under another name.
    (libgc,) = re.findall(r"=> (\S*/libgc\.so\S*)", sandbox.run(["ldd", plugin]).out)
    for source, name in (plugin, "second.so"), (Path(libgc), "libGC.so.1"):
        (sandbox.root / name).write_bytes(source.read_bytes().replace(b"libgc.so", b"libGC.so"))
    argv = [built("tests/workloads/subject"), "plugin", plugin, sandbox.root / "second.so"]
    result = sandbox.run(argv, env=preloaded(LD_LIBRARY_PATH=str(sandbox.root)))
    first, second = (int(line) for line in result.out.split())

    assert daemon.total("libgc.pause")["count"] == first >= 5 and second >= 5
