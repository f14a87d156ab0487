"""Who the clients are, how many there may be, and when they end. STATD_PROCESSES=10000 is the
full storm."""

import contextlib
import os
import resource
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
from harness import (
    SLEEPY,
    assert_storm_is_counted,
    clock_ahead,
    files,
    problem,
    set_word,
    setting,
    start_storm,
    sum_of,
    unshare,
    writer,
)

from support import BUILD, Daemon, Json, Puppet, Sandbox, User, needs_root, wait_until

ALICE, BOB, SERVICE = User(60001), User(60002), User(60003)


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def descriptors(daemon: Daemon) -> int:
    """Less those of the state directory, which other threads open in their own time."""
    count = 0
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "/state/" not in str(link.readlink())
    return count


def schedstat(pid: int, tid: int) -> list[int]:
    path = Path(f"/proc/{pid}/task/{tid}/schedstat")
    if not path.exists():
        pytest.skip("the kernel has no schedstat")
    return [int(number) for number in path.read_text().split()[:2]]


def test_a_storm_of_short_processes(daemon: Daemon, sandbox: Sandbox) -> None:
    count, before = setting("STATD_PROCESSES", 500), descriptors(daemon)
    assert int(start_storm(sandbox, count, 0).readline()) == count
    assert_storm_is_counted(daemon, count)
    assert not files(sandbox) and daemon.status()["clients"] == 0
    wait_until(lambda: descriptors(daemon) <= before, "the descriptors to be closed")


@pytest.mark.parametrize("limit", [64, 4096])
def test_a_backlog_of_the_dead_is_in_the_first_reply(sandbox: Sandbox, limit: int) -> None:
    limit = min(limit, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    daemon = Daemon(sandbox, SLEEPY, prefix=["prlimit", f"--nofile={limit}"]).start()
    daemon.signal(signal.SIGSTOP)
    assert int(start_storm(sandbox, 300, 0).readline()) == 300
    client = daemon.connect()
    client.send({"op": "get", "match": "storm.runs", "fresh": True})
    daemon.signal(signal.SIGCONT)
    assert client.receive()["rows"][0]["over"]["total"]["sum"] == 300
    assert not any(daemon.status()["dropped"].values())


def test_clients_wait_for_descriptors_and_lose_nothing(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, prefix=["prlimit", "--nofile=52"]).start()
    puppets = [writer(sandbox, 1)[0] for _ in range(7)]
    status = daemon.status()
    assert (status["clients"], status["dropped"]["processes"]) == (4, 3)
    assert "RLIMIT_NOFILE" in status["problems"][0]["why"]
    for puppet in puppets[:3]:
        puppet.exit()
    wait_until(lambda: sum_of(daemon) == 7, "those that waited")
    assert not daemon.status()["problems"]


def test_with_no_descriptor_left_the_harvest_goes_on(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[daemon]\ncheckpoint = 100ms\n").start()
    client = daemon.connect()

    def total() -> int:
        reply = client.request({"op": "get", "match": "n", "fresh": True})
        return int(reply["rows"][0]["over"]["total"]["sum"])

    early, counter = writer(sandbox, 1)
    assert total() == 1
    soft, hard = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, hard))
    early.add(counter, 10)
    writer(sandbox, 100)
    assert total() == 11
    wait_until(lambda: bool(client.request({"op": "status"})["warnings"]), "a checkpoint to fail")
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (soft, hard))
    wait_until(lambda: total() == 111 and not daemon.status()["warnings"], "the recovery")
    daemon.restart(kill=True)
    assert sum_of(daemon) == 111


def test_a_process_over_the_limit_is_counted_when_it_ends(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, "[limits]\nprocesses = 1\n").start()
    writer(sandbox, 1)
    late, _ = writer(sandbox, 10)
    assert sum_of(daemon) == 1
    assert "limits.processes is 1" in daemon.status()["problems"][0]["why"]
    late.exit()
    assert (sum_of(daemon), daemon.status()["dropped"]["processes"]) == (11, 1)


@needs_root
def test_one_user_cannot_crowd_out_another(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = Daemon(sandbox, "[limits]\nprocesses_per_user = 2\n").start()
    for _ in range(4):
        writer(sandbox, 1, user=ALICE)
    writer(sandbox, 10, user=BOB)
    assert (sum_of(daemon, caller=ALICE), sum_of(daemon, caller=BOB)) == (2, 10)
    assert daemon.status(ALICE)["dropped"]["processes"] == 2
    assert "processes_per_user" in problem(daemon, "", caller=ALICE)
    assert not problem(daemon, "", caller=BOB)


@needs_root
def test_a_claim_to_anothers_pid_is_not_believed(sandbox: Sandbox) -> None:
    sandbox.share()
    alice, _ = writer(sandbox, 1, user=ALICE)
    (segment,) = files(sandbox)
    bob, _ = writer(sandbox, 10, user=BOB)
    alice.enter(alice.state("work"))
    set_word(segment, "pid", bob.pid)
    daemon = Daemon(sandbox).start()
    row = daemon.row("states", caller=ALICE)
    assert row["uid"] == ALICE.uid and row["cpu_ns"] is None
    assert sum_of(daemon, caller=BOB) == 10


@needs_root
def test_a_file_that_the_daemon_may_not_read_or_remove(sandbox: Sandbox) -> None:
    sandbox.share()
    os.chown(sandbox.dir, SERVICE.uid, SERVICE.uid)
    writer(sandbox, 5, user=ALICE)[0].exit()
    (segment,) = files(sandbox)
    segment.chmod(0o600)
    daemon = Daemon(sandbox, user=SERVICE).start()
    assert "Permission denied" in problem(daemon, segment.name)
    segment.chmod(0o666)
    for _ in range(2):
        daemon.restart(kill=True)
        assert "cannot be removed" in problem(daemon, segment.name)
        assert (sum_of(daemon), len(daemon.rows("get", "n", by="process"))) == (5, 1)


def test_two_clients_that_are_both_pid_1(daemon: Daemon, sandbox: Sandbox) -> None:
    container = unshare("--pid", "--kill-child", "--mount-proc")
    puppets = [writer(sandbox, n, prefix=container)[0] for n in (1, 10)]
    assert [puppet.tid() for puppet in puppets] == [1, 1]
    rows = daemon.rows("get", "n", by="process")
    expected = {children(puppet.pid)[0]: n for puppet, n in zip(puppets, (1, 10))}
    assert {row["pid"]: row["over"]["total"]["sum"] for row in rows} == expected
    puppets[0].exit()
    for n in 100, 1000:
        daemon.kill()
        writer(sandbox, n, prefix=container)[0].exit()
        daemon.start()
    assert (sum_of(daemon), len(daemon.rows("get", "n", by="process"))) == (1111, 4)
    assert daemon.status()["clients"] == 1


@pytest.mark.parametrize("contained", [False, True])
def test_threads_have_the_kernels_figures(sandbox: Sandbox, contained: bool) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet = Puppet.start(sandbox, prefix=unshare("--pid", "--kill-child") if contained else [])
    thread = puppet.thread("worker")
    thread.thread_set("worker")
    thread.enter(puppet.state("work"))
    pid = children(puppet.pid)[0] if contained else puppet.pid
    tid = max(int(task.name) for task in Path(f"/proc/{pid}/task").iterdir())
    daemon.status()
    start = schedstat(pid, tid)[0]
    thread.add(puppet.counter("n"), times=3_000_000)
    before = schedstat(pid, tid)
    row = daemon.row("states", type="worker")
    after = schedstat(pid, tid)
    assert (row["pid"], row["tid"]) == (pid, tid)
    assert start < before[0] <= row["cpu_ns"] <= after[0]
    assert before[1] <= row["cpu_wait_ns"] <= after[1]


def test_cpu_time_is_unknown_if_the_last_of_it_was_not_read(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet, counter = writer(sandbox, 1)
    row = daemon.row("states")
    assert row["cpu_ns"] > 0
    until = time.monotonic() + row["over"]["total"]["seconds"]
    while time.monotonic() < until + 0.01:
        puppet.add(counter, times=100_000)
    puppet.kill()
    row = daemon.row("states")
    assert (row["cpu_ns"], row["over"]["total"]["cpu_ns"]) == (None, None)


def test_a_thread_that_is_renamed_shows_its_new_name(daemon: Daemon, sandbox: Sandbox) -> None:
    script = (
        "import ctypes, sys; lib = ctypes.CDLL(sys.argv[1]); lib.statd_thread_set(b't', 0, None)\n"
        "for name in sys.stdin: open('/proc/self/comm', 'w').write(name.strip()); print(flush=True)"
    )
    library = BUILD / "libclient/.libs/libstatclient.so"
    if not library.exists() or b"libasan" in library.read_bytes():
        pytest.skip("needs the shared library, with no sanitizer")
    process = sandbox.spawn([sys.executable, "-c", script, library], stdin=-1)
    assert process.popen.stdin
    for name in "first", "second":
        process.popen.stdin.write(f"{name}\n".encode())
        process.readline()
        assert daemon.row("states")["thread"] == name


def test_a_client_a_day_off_has_its_pauses_in_place(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet = Puppet.start(sandbox, prefix=[*clock_ahead(86400), "--kill-child"])
    phase = puppet.phase("gc", "pause")
    before = time.monotonic_ns()
    assert puppet.now() > before + 86000 * 10**9
    puppet.end(puppet.begin(phase))
    after = time.monotonic_ns()
    row = daemon.row("mmu", pauses=True)
    (pause,) = row["pause_list"]
    assert before - 10**6 <= pause["start"] <= pause["end"] <= after + 10**6
    assert row["over"]["total"]["exact"]


def time_in(row: Json, state: str) -> float:
    return float(row["over"]["total"]["counters"][state]["ns"] / 1e9)


def test_a_killed_process_ends_when_it_was_killed(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet = Puppet.start(sandbox)
    state = puppet.state("work")
    began = time.monotonic()
    puppet.enter(state)
    daemon.status()
    time.sleep(0.1)
    puppet.kill()
    for _ in range(2):  # With that, it has heard of the death, but not harvested.
        daemon.request({"op": "status"})
    lived = time.monotonic() - began
    time.sleep(0.1)
    assert 0.1 <= time_in(daemon.row("states"), "work") <= lived


def test_a_process_does_not_live_on_while_the_daemon_is_down(
    daemon: Daemon, puppet: Puppet
) -> None:
    state = puppet.state("work")
    began = time.monotonic()
    puppet.enter(state)
    seen = time_in(daemon.row("states"), "work")
    daemon.kill()
    puppet.kill()
    lived = time.monotonic() - began
    time.sleep(0.2)
    assert seen <= time_in(daemon.start().row("states"), "work") <= lived


def test_nor_while_the_daemon_stands_still(daemon: Daemon, puppet: Puppet) -> None:
    state = puppet.state("work")
    began = time.monotonic()
    puppet.enter(state)
    seen = time_in(daemon.row("states"), "work")
    daemon.signal(signal.SIGSTOP)
    puppet.kill()
    lived = time.monotonic() - began
    time.sleep(0.3)
    daemon.signal(signal.SIGCONT)
    assert seen <= time_in(daemon.row("states"), "work") <= lived


def test_a_client_that_restarts_keeps_its_sum_and_not_its_gauge(
    daemon: Daemon, sandbox: Sandbox
) -> None:
    for i, value in enumerate([7, 3], 1):
        puppet, _ = writer(sandbox, 5)
        puppet.set(puppet.gauge("heap"), value)
        assert (sum_of(daemon), daemon.row("get", "heap")["value"]) == (5 * i, value)
        puppet.kill()


def test_a_client_can_be_named_after_it_was_seen(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet = Puppet.start(sandbox, app=None)
    counter = puppet.counter("n")
    daemon.status()
    puppet.init("named")
    puppet.add(counter, 5)
    for _ in range(2):
        assert (daemon.row("get", "n")["app"], sum_of(daemon)) == ("named", 5)
        daemon.restart(kill=True)


class Manager:
    """As much of systemd's descriptor store as the daemon uses."""

    PASS = (
        "import os, sys; os.dup2(int(sys.argv[1]), 3); os.environ['LISTEN_PID'] = str(os.getpid());"
        "os.execv(sys.argv[2], sys.argv[2:])"
    )

    def __init__(self, sandbox: Sandbox) -> None:
        self.path = str(sandbox.root / "notify")
        self.socket = sandbox.cleanup.enter_context(
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        )
        self.socket.bind(self.path)
        self.socket.settimeout(60)

    def await_message(self, key: str) -> tuple[str, list[int]]:
        while True:
            data, fds, _, _ = socket.recv_fds(self.socket, 4096, 1)
            fields = dict(line.split("=", 1) for line in data.decode().splitlines())
            if key in fields:
                return fields["FDNAME"], fds


def test_an_unlinked_segment_comes_back_from_systemd(sandbox: Sandbox) -> None:
    if "#define HAVE_SYSTEMD" not in (BUILD / "config.h").read_text():
        pytest.skip("built without libsystemd")
    manager = Manager(sandbox)
    daemon = Daemon(sandbox).start(env={"NOTIFY_SOCKET": manager.path})
    puppet, counter = writer(sandbox, 5)
    name, (fd,) = manager.await_message("FDSTORE")
    sandbox.cleanup.callback(os.close, fd)
    daemon.kill()
    files(sandbox)[0].unlink()
    puppet.add(counter, 2)
    daemon.start(
        env={"NOTIFY_SOCKET": manager.path, "LISTEN_FDS": "1", "LISTEN_FDNAMES": name},
        prefix=[sys.executable, "-c", Manager.PASS, fd],
        pass_fds=[fd],
    )
    puppet.exit()
    assert manager.await_message("FDSTOREREMOVE")[0] == name
    assert (sum_of(daemon), len(daemon.rows("get", "n", by="process"))) == (7, 1)
