"""`statctl backup`, and a daemon that starts from its file."""

import contextlib
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest
from harness import await_ticks, faulty, past_sum, sum_of, writer

from support import Daemon, Sandbox, User, needs_root, wait_until


def minutes_in(path: Path) -> int:
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return int(db.execute("SELECT count(*) FROM blocks").fetchone()[0])


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_backup_restores_figures_rules_and_history(sandbox: Sandbox, end: str) -> None:
    daemon, file = Daemon(sandbox, **faulty()).start(), sandbox.root / "backup"
    puppet, counter = writer(sandbox, 5)
    puppet.counter("off")
    daemon.ask("disable", "off")
    # The minute ends, so the first write goes to the history's file. The second stays in memory.
    daemon.signal(signal.SIGUSR1)
    await_ticks(daemon, 2)
    puppet.add(counter, 20)
    wait_until(lambda: sandbox.statctl("backup", file) and minutes_in(file), "a minute on disk")
    assert file.stat().st_mode & 0o77 == 0
    puppet.add(counter, 100)
    puppet.exit()
    daemon.ask("enable", "off")
    assert sum_of(daemon) == 125
    getattr(daemon, end)()
    shutil.copyfile(file, sandbox.dir / "state/statd.db")
    daemon.start()
    assert daemon.status()["lost"] and not daemon.status()["problems"]
    assert (sum_of(daemon), past_sum(daemon)) == (25, 25)
    assert daemon.row("list", "off")["enabled"] is False
    assert (sandbox.dir / "state/history.db.replaced.1").exists()
    writer(sandbox, 1)[0].exit()
    daemon.restart()
    assert (sum_of(daemon), past_sum(daemon)) == (26, 26)


def test_a_caller_that_leaves_costs_nothing(daemon: Daemon, sandbox: Sandbox) -> None:
    with daemon.connect() as client:
        assert client.request({"op": "backup"})["ok"]

    def try_again() -> bool:
        with daemon.connect() as client:
            return bool(client.request({"op": "backup"})["ok"] and client.receive()["size"])

    wait_until(try_again, "a second backup")
    assert not list((sandbox.dir / "state").glob("backup*"))


def test_a_failed_backup_leaves_the_last_one(sandbox: Sandbox) -> None:
    folder = sandbox.root / "backups"
    folder.mkdir()
    (folder / "file").write_text("earlier")
    daemon = Daemon(sandbox).start()
    (sandbox.dir / "state/backup.next").mkdir(parents=True)
    assert "cannot be copied" in sandbox.statctl("backup", folder / "file", status=1).err
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]
    assert not daemon.status()["problems"]


@needs_root
def test_a_backup_is_only_for_those_who_see_all(sandbox: Sandbox) -> None:
    sandbox.share()
    reply = Daemon(sandbox).start().request({"op": "backup"}, User(60001))
    assert reply["error"]["code"] == "denied"
