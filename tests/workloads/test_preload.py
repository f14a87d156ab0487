"""The preload library in a program that knows nothing of it, beside a real daemon."""

import signal
import subprocess
from typing import Optional

import pytest
from support import BUILD, SANITIZED, Daemon, Json, Process, Sandbox, built, need, wait_until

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
    assert start(sandbox, "block", *WAITS).readline() == "ready\n"
    expected = {call: [state] for call, state in {"main": "read", **WAITS}.items()}

    def unexpected() -> Json:
        present = present_states(daemon)
        return {type: present.get(type) for type in expected if present.get(type) != expected[type]}

    wait_until(lambda: not unexpected(), f"each thread to block; at first not {unexpected()}")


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
    # The one that is named by another may have waited first. No other has a row under its old name.
    assert len([row for row in daemon.rows("states") if row["type"]]) <= len(expected) + 1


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


def test_programs_built_for_old_condition_variables_keep_them(sandbox: Sandbox) -> None:
    def versions(library: str) -> set[str]:
        symbols = sandbox.run([need("nm"), "--dynamic", "--defined-only", library]).out.split()
        return {symbol for symbol in symbols if symbol.partition("@")[0] == "pthread_cond_wait"}

    with open("/proc/self/maps") as maps:
        libc = versions(next(line.split()[-1] for line in maps if "/libc.so" in line))
    if len(libc) < 2:
        pytest.skip("this libc has one kind of condition variable")
    assert versions(preloaded()["LD_PRELOAD"]) == {symbol for symbol in libc if "@@" in symbol}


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
