"""The directory: who may have it, what may lie in it, and its going away."""

import fcntl
import os
import random
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import Callable

import pytest
from harness import (
    SLEEPY,
    faulty,
    files,
    health,
    mapped,
    offset,
    problem,
    set_word,
    sum_of,
    unshare,
    warning,
    word,
    writer,
)

from support import Daemon, Sandbox, User, built, needs_root, wait_until


def contents(folder: Path) -> dict[Path, tuple[int, int, bytes]]:
    def start_of(path: Path) -> bytes:
        with path.open("rb") as file:
            return file.read(1 << 20)

    return {
        path: (
            path.stat().st_ino,
            path.stat().st_ctime_ns,
            start_of(path) if path.is_file() else b"",
        )
        for path in folder.rglob("*")
    }


def test_a_second_daemon_touches_nothing(daemon: Daemon, sandbox: Sandbox) -> None:
    writer(sandbox, 5)
    daemon.status()
    daemon.signal(signal.SIGSTOP)
    writer(sandbox, 2)[0].exit()
    before = contents(sandbox.dir)
    result = sandbox.run([built("daemon/statd"), "--dir", sandbox.dir], status=1)
    assert f"another statd is already running in {sandbox.dir}" in result.err
    assert contents(sandbox.dir) == before
    daemon.signal(signal.SIGCONT)
    assert sum_of(daemon) == 7


def test_a_readers_lock_keeps_no_daemon_out(daemon: Daemon, sandbox: Sandbox) -> None:
    daemon.kill()
    with (sandbox.dir / "statd.lock").open() as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH)
        daemon.start()
        sandbox.run([built("daemon/statd"), "--dir", sandbox.dir], status=1)


@needs_root
def test_a_journal_that_another_user_made_is_refused(sandbox: Sandbox) -> None:
    sandbox.share()
    (sandbox.dir / "journal").mkdir()
    os.chown(sandbox.dir / "journal", 60001, 60001)
    result = sandbox.run([built("daemon/statd"), "--dir", sandbox.dir], status=1)
    assert "journal belongs to another user" in result.err


@needs_root
def test_others_cannot_read_what_is_saved(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = Daemon(sandbox, umask=0).start()
    daemon.restart()
    for name in "journal/snapshot", "journal/records", "state/statd.db":
        assert (sandbox.dir / name).exists()
        sandbox.run(["test", "-r", sandbox.dir / name], user=User(60001), status=1)


def test_a_directory_that_cannot_be_made_is_named(sandbox: Sandbox) -> None:
    (sandbox.root / "file").touch()
    result = sandbox.run([built("daemon/statd"), "--dir", sandbox.root / "file/run"], status=1)
    assert "file/run: Not a directory" in result.err


def dead_segment(sandbox: Sandbox) -> Path:
    """Lies outside the directory, and has 1,000 in the counter "n"."""
    elsewhere = sandbox.root / "elsewhere"
    writer(sandbox, 1000, env={"STATD_DIR": str(elsewhere)})[0].exit()
    return next((elsewhere / "clients").iterdir())


def of_segment(damage: Callable[[Path], object]) -> Callable[[Sandbox, Path], object]:
    def make(sandbox: Sandbox, path: Path) -> None:
        segment = dead_segment(sandbox)
        damage(segment)
        segment.rename(path)

    return make


def make_sparse(sandbox: Sandbox, path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(1 << 40)


def make_socket(sandbox: Sandbox, path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))


BAD_FILES: dict[str, tuple[Callable[[Sandbox, Path], object], str]] = {
    "fifo": (lambda _, path: os.mkfifo(path), "FIFO"),
    "socket": (make_socket, "not a regular file"),
    "directory": (lambda _, path: path.mkdir(), "directory"),
    "symlink": (lambda box, path: path.symlink_to(dead_segment(box)), "symbolic link"),
    "hard link": (lambda box, path: os.link(dead_segment(box), path), "hard link"),
    "empty": (lambda _, path: path.touch(), "empty"),
    "text": (lambda _, path: path.write_text("hello\n" * 100_000), ""),
    "sparse": (make_sparse, ""),
    "cut in its header": (of_segment(lambda path: os.truncate(path, 100)), ""),
    "cut in its heap": (of_segment(lambda path: os.truncate(path, offset("heap") + 100)), ""),
    "future": (of_segment(lambda path: set_word(path, "version", 99)), "99"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_skipped_counted_once_and_named(sandbox: Sandbox, kind: str) -> None:
    make, words = BAD_FILES[kind]
    puppet, counter = writer(sandbox, 5)
    early, late = sandbox.dir / "clients/early", sandbox.dir / "clients/late"
    make(sandbox, early)
    outside = contents(sandbox.root / "elsewhere")
    # With no inotify, each harvest lists the directory again.
    daemon = Daemon(sandbox, **faulty(deny="inotify")).start()
    assert (sum_of(daemon), daemon.status()["dropped"]["bad_files"]) == (5, 1)
    assert contents(sandbox.root / "elsewhere") == outside
    daemon.stop()
    daemon.start(env={})
    make(sandbox, late)
    puppet.add(counter, 2)
    assert (sum_of(daemon), daemon.status()["dropped"]["bad_files"]) == (7, 2)
    for path in early, late:
        why = problem(daemon, f"clients/{path.name}")
        assert why and words in why and os.path.lexists(path)
    late.rename(sandbox.root / "gone")
    assert not problem(daemon, "clients/late")


@pytest.mark.parametrize("alive", [True, False])
def test_a_segment_of_layout_1_is_named_and_left_alone(sandbox: Sandbox, alive: bool) -> None:
    puppet, _ = writer(sandbox, 5)
    (segment,) = files(sandbox)
    set_word(segment, "version", 1)
    if not alive:
        puppet.kill()
    before = contents(segment.parent)
    daemon = Daemon(sandbox).start()
    assert "rebuild" in problem(daemon, segment.name) and not daemon.rows("get")
    daemon.stop()
    assert contents(segment.parent) == before


def test_on_overlayfs_the_locks_hold(sandbox: Sandbox) -> None:
    layers = {name: sandbox.root / name for name in ("lowerdir", "upperdir", "workdir")}
    for path in sandbox.dir, *layers.values():
        path.mkdir(exist_ok=True)
    options = ",".join(f"{name}={path}" for name, path in layers.items())
    mount = ["sh", "-c", f'mount -t overlay -o {options} x {sandbox.dir} && exec "$@"', "sh"]
    daemon = Daemon(sandbox, "[daemon]\ntick = 5ms\n", prefix=[*unshare("--mount"), *mount])
    daemon.start(wait=False)
    daemon.socket_path = Path(f"/proc/{daemon.pid}/root{daemon.socket_path}")
    wait_until(lambda: "is serving" in daemon.log(), "the daemon")
    inside = ["nsenter", "--mount", "--target", str(daemon.pid)]
    second = sandbox.run([*inside, built("daemon/statd"), "--dir", sandbox.dir], status=1)
    assert "another statd is already running" in second.err
    puppet, counter = writer(sandbox, 0, prefix=inside)
    for i in 1, 2, 3:
        puppet.add(counter)
        assert (sum_of(daemon), daemon.status()["clients"]) == (i, 1)
    puppet.kill()
    assert (sum_of(daemon), daemon.status()["clients"]) == (3, 0)


def test_a_file_with_an_odd_name_breaks_no_reply(daemon: Daemon, sandbox: Sandbox) -> None:
    Path(os.fsdecode(bytes(sandbox.dir) + b'/clients/a\xff"\n\x1b[2J')).touch()
    assert problem(daemon, 'a\\xff"\n\x1b[2J')
    assert "\x1b" not in daemon.log()


def scribble(segment: Path) -> None:
    size = word(segment, "used") - offset("heap")
    with mapped(segment) as memory:
        memory.seek(offset("heap"))
        memory.write(random.Random(1).randbytes(size))
    set_word(segment, "news", 1)


@pytest.mark.parametrize("damage", [scribble, lambda path: os.truncate(path, 0)])
def test_a_live_segment_that_is_damaged_is_set_aside(
    daemon: Daemon, sandbox: Sandbox, damage: Callable[[Path], None]
) -> None:
    bad, _ = writer(sandbox, 5, "bad")
    (segment,) = files(sandbox)
    good, counter = writer(sandbox, 1)
    assert sum_of(daemon) == 6
    bad.signal(signal.SIGSTOP)
    daemon.signal(signal.SIGSTOP)
    damage(segment)
    daemon.signal(signal.SIGCONT)
    for i in 1, 2:
        good.add(counter)
        assert sum_of(daemon) == 6 + i
        status = daemon.status()
        assert (status["clients"], status["dropped"]["bad_files"]) == (1, 1)
        assert problem(daemon, segment.name)
        daemon.restart(kill=True)


def test_a_copy_of_a_live_segment_is_not_counted(sandbox: Sandbox) -> None:
    writer(sandbox, 5)
    (segment,) = files(sandbox)
    sandbox.run(["cp", "--sparse=always", segment, sandbox.root / "copy"])
    daemon = Daemon(sandbox).start()
    daemon.status()
    (sandbox.root / "copy").rename(segment.with_name("copy"))
    assert sum_of(daemon) == 5 and "a copy" in problem(daemon, "copy")


def test_a_segment_that_is_renamed_is_the_same(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet, counter = writer(sandbox, 5)
    daemon.status()
    files(sandbox)[0].rename(sandbox.dir / "clients/renamed")
    puppet.add(counter, 2)
    assert daemon.row("get", "n", by="process")["over"]["total"]["sum"] == 7
    puppet.exit()
    assert not daemon.status()["problems"] and not files(sandbox)


def test_what_a_killed_client_left_unfinished_goes(sandbox: Sandbox) -> None:
    sandbox.share()
    old, new = sandbox.dir / "clients/.new-old", sandbox.dir / "clients/.new-new"
    old.touch()
    os.utime(old, (0, 0))
    new.touch()
    daemon = Daemon(sandbox).start()
    assert not daemon.status()["problems"] and not old.exists()


def test_without_inotify_clients_are_found_and_seen_to_end(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY, **faulty(deny="inotify")).start()
    puppet, _ = writer(sandbox, 5)
    assert sum_of(daemon) == 5 and warning(daemon, "cannot watch")
    puppet.kill()
    assert daemon.status()["clients"] == 0 and not files(sandbox)


def test_a_client_is_found_though_the_kernels_queue_overflowed(sandbox: Sandbox) -> None:
    events = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if events > 100_000:
        pytest.skip("the inotify queue is too long to fill")
    daemon = Daemon(sandbox, SLEEPY).start()
    daemon.signal(signal.SIGSTOP)
    noise = sandbox.dir / "clients/noise"
    for _ in range(events // 2 + 1):
        os.symlink("nowhere", noise)
        os.unlink(noise)
    writer(sandbox, 5)
    daemon.signal(signal.SIGCONT)
    assert sum_of(daemon) == 5 and not daemon.status()["problems"]


def test_an_unlinked_segment_is_still_read(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet, counter = writer(sandbox, 5)
    daemon.status()
    shutil.rmtree(sandbox.dir / "clients")
    puppet.add(counter, 2)
    writer(sandbox, 10)
    assert (sum_of(daemon), daemon.status()["clients"]) == (17, 2)
    puppet.add(counter, 1)
    puppet.kill()
    assert (sum_of(daemon), daemon.status()["clients"]) == (18, 1)


def test_a_client_whose_segment_was_removed_comes_back(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet, counter = writer(sandbox, 5)
    daemon.stop()
    puppet.add(counter, 20)
    shutil.rmtree(sandbox.dir / "clients")
    daemon.start()
    adder = puppet.thread("adder")
    adder.spin("add", counter, 1, gap_ns=1000)
    wait_until(lambda: bool(daemon.status()["clients"]), "the client")
    adds = adder.halt()
    assert sum_of(daemon) == 25 + adds


@pytest.mark.parametrize("how", ["removed", "replaced"])
def test_a_wiped_directory_is_made_again(daemon: Daemon, sandbox: Sandbox, how: str) -> None:
    puppet, counter = writer(sandbox, 5)
    daemon.status()
    daemon.signal(signal.SIGSTOP)
    if how == "removed":
        shutil.rmtree(sandbox.dir)
    else:
        sandbox.dir.rename(sandbox.root / "old")
        sandbox.dir.mkdir()
    daemon.signal(signal.SIGCONT)
    puppet.add(counter, 2)
    wait_until(daemon.socket_path.exists, "the socket")
    writer(sandbox, 10)
    assert sum_of(daemon) == 17
    sandbox.run([built("daemon/statd"), "--dir", sandbox.dir], status=1)
    for name in "journal/records", "state/statd.db":
        wait_until((sandbox.dir / name).exists, name)
    assert health(daemon)["journal_bytes"]
    daemon.restart(kill=True)
    assert sum_of(daemon) == 17


def test_a_daemon_whose_place_was_taken_steps_back(daemon: Daemon, sandbox: Sandbox) -> None:
    daemon.signal(signal.SIGSTOP)
    shutil.rmtree(sandbox.dir)
    successor = Daemon(sandbox).start()
    writer(sandbox, 5)
    daemon.signal(signal.SIGCONT)
    assert daemon.wait() == 1 and "another statd has taken it" in daemon.log()
    assert sum_of(successor) == 5
    successor.restart(kill=True)
    assert sum_of(successor) == 5


def test_a_directory_on_disk_works_with_a_warning(sandbox: Sandbox) -> None:
    def is_on_tmpfs(path: object) -> bool:
        return sandbox.run(["stat", "-f", "-c%T", str(path)]).out.strip() == "tmpfs"

    if is_on_tmpfs("/var/tmp") or not is_on_tmpfs(sandbox.root):
        pytest.skip("needs both a disk and a tmpfs")
    daemon = Daemon(sandbox).start()
    assert not daemon.status()["warnings"]
    daemon.stop()
    sandbox.dir = Path(sandbox.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
    daemon = Daemon(sandbox).start()
    writer(sandbox, 5)
    assert sum_of(daemon) == 5 and warning(daemon, "not on tmpfs")
    assert "not on tmpfs" in daemon.log()
