"""What survives a reboot, and what happens when the saved files or their disk go wrong."""

import contextlib
import os
import shutil
import signal
import sqlite3
import struct
from pathlib import Path
from typing import Callable

import pytest
from harness import (
    RESTLESS,
    SLEEPY,
    await_checkpoint,
    clock_ahead,
    faulty,
    fill,
    health,
    problem,
    start_with_small_tmpfs,
    sum_of,
    warning,
    writer,
)

from support import Daemon, Sandbox, built, wait_until


def with_state(sandbox: Sandbox, config: str = "") -> tuple[Daemon, Path]:
    """A daemon whose store is outside its directory, and that store."""
    state = sandbox.root / "var/state"
    return Daemon(sandbox, config, ["--state-dir", state]), state / "statd.db"


def saved(sandbox: Sandbox) -> tuple[Daemon, Path]:
    """The same, stopped, with 5 in the counter "n"."""
    daemon, store = with_state(sandbox)
    writer(sandbox, 5)[0].exit()
    daemon.start().stop()
    return daemon, store


def sql(store: Path, statements: str) -> list[list[object]]:
    with contextlib.closing(sqlite3.connect(store, timeout=60, isolation_level=None)) as db:
        return [db.execute(statement).fetchall() for statement in statements.split(";")]


def overwrite(path: Path, offset: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def flip_bit(path: Path, offset: int) -> None:
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 1]))


@pytest.mark.parametrize("end", ["shutdown", "power cut"])
def test_history_and_settings_survive_a_reboot(sandbox: Sandbox, end: str) -> None:
    daemon, _ = with_state(sandbox, RESTLESS)
    # The clock of the first boot is far ahead of the second's.
    first_boot = clock_ahead(86400)
    began = daemon.start(prefix=first_boot).status()["time"]
    puppet, _ = writer(sandbox, 5, prefix=first_boot)
    puppet.set(puppet.gauge("heap"), 1)
    puppet.counter("off")
    daemon.ask("disable", "off")
    if end == "shutdown":
        daemon.stop()
    else:
        await_checkpoint(daemon)
        daemon.kill()
    puppet.kill()
    shutil.rmtree(sandbox.dir)
    daemon.start()
    assert daemon.status()["clients"] == 0
    assert all(row["value"] is None for row in daemon.rows("get", "heap"))
    puppet, _ = writer(sandbox, 2)
    puppet.add(puppet.counter("off"))
    over = daemon.row("get", "n")["over"]
    assert (over["total"]["sum"], over["10h"]["sum"], sum_of(daemon, "off")) == (7, 7, 0)
    assert 0 < over["total"]["seconds"] < 3600
    status = daemon.status()
    assert [(rule["match"], rule["enabled"]) for rule in status["rules"]] == [(["off"], False)]
    assert ("the figures from" in sandbox.statctl("status").out) == (end == "power cut")
    if end == "shutdown":
        assert status["lost"] is None
    else:
        assert began <= status["lost"]["from"] <= status["lost"]["to"] <= status["time"]
    daemon.restart(kill=True)
    assert daemon.status()["lost"] == status["lost"]


def test_the_files_shrink_when_series_are_forgotten(sandbox: Sandbox) -> None:
    daemon, store = with_state(sandbox)
    puppet, _ = writer(sandbox, 5)
    for i in range(200):
        puppet.add(puppet.counter(f"c.{i}", help=f"{i} " + "x" * 4000))
    puppet.exit()
    daemon.start().stop()
    daemon.start(**faulty())
    saved_files = store, sandbox.dir / "journal/snapshot"
    assert all(file.stat().st_size > 800_000 for file in saved_files)
    daemon.ask("forget", "c.*")
    daemon.signal(signal.SIGUSR1)  # Until its minute ends, their history waits in the snapshot.
    wait_until(lambda: all(file.stat().st_size < 50_000 for file in saved_files), "small files")
    daemon.kill()
    shutil.rmtree(sandbox.dir)
    assert sum_of(daemon.start()) == 5


def test_a_large_state_is_not_rewritten_for_a_small_change(sandbox: Sandbox) -> None:
    daemon, store = with_state(sandbox, "[daemon]\ntick = 10s\ncheckpoint = 100ms\n")
    puppet, counter = writer(sandbox, 5)
    for i in range(50):
        puppet.counter(f"c.{i}", help=f"{i} " + "x" * 4000)
    daemon.start().restart()
    wait_until(
        lambda: bool(daemon.status()["harvest"]["checkpoint_age_ns"]), "the first checkpoint"
    )
    before = sql(store, "SELECT token FROM checkpoint")
    puppet.add(counter, 2)
    await_checkpoint(daemon)
    assert sql(store, "SELECT token FROM checkpoint") == before
    daemon.kill()
    shutil.rmtree(sandbox.dir)
    assert sum_of(daemon.start()) == 7


def test_after_a_clean_stop_the_store_is_all_there_is(sandbox: Sandbox) -> None:
    daemon, store = saved(sandbox)
    store.unlink()
    assert not daemon.start().rows("get")


DAMAGE: dict[str, Callable[[Path], object]] = {
    "empty": lambda store: os.truncate(store, 0),
    "text": lambda store: store.write_text("not a database\n" * 100),
    "cut": lambda store: os.truncate(store, store.stat().st_size // 2),
    "page": lambda store: overwrite(store, 4096, b"\xff" * 8192),
    "one bit": lambda store: flip_bit(store, store.read_bytes().index(b"statdsnp") + 70),
    "no rows": lambda store: sql(store, "DELETE FROM pieces"),
    "no table": lambda store: sql(store, "DROP TABLE checkpoint"),
    "huge": lambda store: sql(store, "UPDATE checkpoint SET snapshot_size = -1"),
    "foreign": lambda store: sql(store, "PRAGMA application_id = 7; PRAGMA user_version = 9"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_is_set_aside(sandbox: Sandbox, kind: str) -> None:
    daemon, store = saved(sandbox)
    earlier = store.with_name("statd.db.damaged.1")
    earlier.write_text("earlier")
    DAMAGE[kind](store)
    damaged = store.read_bytes()
    daemon.start()
    assert "set aside as statd.db.damaged.2" in problem(daemon, "statd.db")
    assert "damaged" in daemon.log()
    writer(sandbox, 2)
    daemon.restart()
    assert sum_of(daemon) == 2
    assert store.with_name("statd.db.damaged.2").read_bytes() == damaged
    assert earlier.read_text() == "earlier"


def test_a_store_that_is_damaged_in_use_is_set_aside(sandbox: Sandbox) -> None:
    daemon, store = saved(sandbox)
    daemon.start()
    wait_until(lambda: bool(health(daemon)["checkpoint_age_ns"]), "the first checkpoint")
    store.write_text("damage")
    daemon.restart()
    assert sum_of(daemon) == 5
    assert store.with_name("statd.db.damaged.1").read_text() == "damage"


def test_a_newer_store_is_refused_untouched(sandbox: Sandbox) -> None:
    daemon, store = saved(sandbox)
    sql(store, "PRAGMA user_version = 99")
    before = store.read_bytes(), store.stat().st_mtime_ns, sorted(store.parent.iterdir())
    assert daemon.start(wait=False).wait() == 1
    assert f"{store} was written by a newer statd" in daemon.log()
    assert (store.read_bytes(), store.stat().st_mtime_ns, sorted(store.parent.iterdir())) == before


@pytest.mark.parametrize("name", ["snapshot", "records"])
def test_a_newer_journal_is_refused_untouched(daemon: Daemon, name: str) -> None:
    daemon.kill()
    file = daemon.dir / "journal" / name
    overwrite(file, 8, struct.pack("<Q", 99))
    before = file.read_bytes()
    assert daemon.start(wait=False).wait() == 1
    assert f"{file} was written by a newer statd" in daemon.log()
    assert file.read_bytes() == before


def test_the_store_stands_in_for_a_damaged_snapshot(sandbox: Sandbox) -> None:
    daemon, _ = saved(sandbox)
    daemon.configure(SLEEPY)
    daemon.start()
    wait_until(lambda: bool(health(daemon)["checkpoint_age_ns"]), "the first checkpoint")
    writer(sandbox, 2)
    assert sum_of(daemon) == 7
    daemon.kill()
    overwrite(sandbox.dir / "journal/snapshot", 60, b"damage")
    assert sum_of(daemon.start()) == 7
    assert "damaged" in problem(daemon, "journal/snapshot")
    assert daemon.status()["lost"] is None


def test_a_damaged_journal_is_read_up_to_the_damage(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, SLEEPY).start()
    puppet, counter = writer(sandbox, 5)
    sound = daemon.status()["harvest"]["journal_bytes"]
    puppet.add(counter, 20)
    daemon.status()
    daemon.kill()
    overwrite(sandbox.dir / "journal/records", sound + 8, b"damage")
    puppet.add(counter, 2)
    assert sum_of(daemon.start()) == 7
    assert "recent writes may be lost" in problem(daemon, "journal/records")
    assert daemon.status()["lost"]


def test_two_daemons_cannot_share_a_state_directory(sandbox: Sandbox) -> None:
    daemon, store = with_state(sandbox)
    daemon.start()
    argv = [built("daemon/statd"), "--dir", sandbox.root / "other", "--state-dir", store.parent]
    assert "another statd keeps its state there" in sandbox.run([*map(str, argv)], status=1).err


def test_a_state_directory_that_cannot_be_made_stops_only_checkpoints(sandbox: Sandbox) -> None:
    (sandbox.root / "var").touch()
    daemon = with_state(sandbox)[0].start()
    writer(sandbox, 5)
    assert "Not a directory" in warning(daemon, "cannot save checkpoints")
    daemon.restart()
    assert sum_of(daemon) == 5


def test_a_full_disk_stops_only_the_checkpoints(sandbox: Sandbox) -> None:
    daemon, store = with_state(sandbox, RESTLESS)
    filler = start_with_small_tmpfs(daemon, store.parent)
    puppet, counter = writer(sandbox, 5)
    await_checkpoint(daemon)

    def is_full() -> str:
        fill(filler)
        return warning(daemon, "cannot save checkpoints")

    assert "full" in wait_until(is_full, "the warning")
    puppet.add(counter, 2)
    assert sum_of(daemon) == 7
    filler.unlink()
    await_checkpoint(daemon)
    assert not daemon.status()["warnings"] and not daemon.status()["problems"]


def test_with_no_room_for_the_journal_checkpoints_go_on(sandbox: Sandbox) -> None:
    daemon, _ = with_state(sandbox, RESTLESS)
    filler = start_with_small_tmpfs(daemon, sandbox.dir / "journal")
    puppet, counter = writer(sandbox, 5)

    def is_full() -> str:
        fill(filler)
        puppet.counter(f"c.{os.urandom(8).hex()}", help=os.urandom(2000).hex())
        return warning(daemon, "cannot write the journal")

    assert "No space" in wait_until(is_full, "the warning")
    puppet.add(counter, 2)
    await_checkpoint(daemon)
    daemon.restart(kill=True)
    puppet.add(counter, 1)
    assert sum_of(daemon) == 8
