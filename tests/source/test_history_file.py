"""A real daemon's history through a power cut, a full or stuck disk, and damage."""

import os
import shutil
import signal
from pathlib import Path
from typing import Any

import pytest
from harness import (
    await_checkpoint,
    end_minute,
    faulty,
    fill,
    past_sum,
    problem,
    start_with_small_tmpfs,
    sum_of,
    warning,
    writer,
)

from support import Daemon, Sandbox, User, needs_root, wait_until


def with_state(sandbox: Sandbox, config: str = "", **options: Any) -> tuple[Daemon, Path]:
    state = sandbox.root / "state"
    config = "[daemon]\ntick = 10ms\n" + config
    return Daemon(sandbox, config, ["--state-dir", state], **options), state / "history.db"


def write_minute(daemon: Daemon) -> None:
    """Until the file has all that was written before this call."""
    end_minute(daemon)
    # The history's thread takes turns between reads and its own work.
    for _ in range(4):
        past_sum(daemon)
    assert daemon.status()["history"]["bytes"] > 0


@pytest.mark.parametrize("newer", ["history", "checkpoint"])
def test_a_power_cut_loses_only_the_last_minute(sandbox: Sandbox, newer: str) -> None:
    daemon, file = with_state(sandbox, "checkpoint = 100ms\n", **faulty())
    store, older = file.with_name("statd.db"), sandbox.root / "older"
    daemon.start()
    puppet, counter = writer(sandbox, 5)
    await_checkpoint(daemon)
    daemon.stop()
    shutil.copyfile(store, older)
    daemon.start()
    puppet.add(counter, 20)
    write_minute(daemon)
    puppet.add(counter, 100)
    await_checkpoint(daemon)
    daemon.kill()
    puppet.kill()
    shutil.rmtree(sandbox.dir)
    if newer == "history":
        store.with_name("statd.db-journal").unlink(missing_ok=True)
        shutil.copyfile(older, store)
    daemon.start()
    assert (sum_of(daemon), past_sum(daemon)) == ((5, 25) if newer == "history" else (125, 125))


def test_a_disk_that_is_stuck_delays_no_tick(sandbox: Sandbox) -> None:
    daemon, _ = with_state(sandbox, "checkpoint = 100ms\n")
    daemon.start(**faulty(slow="disk"))
    puppet, counter = writer(sandbox, 5)
    try:
        for added in 10, 20, 30:
            end_minute(daemon)
            puppet.add(counter, 10)
            assert sum_of(daemon) == 5 + added
        status = daemon.status()
        assert (status["history"]["bytes"], status["harvest"]["checkpoint_age_ns"]) == (0, None)
    finally:
        daemon.signal(signal.SIGURG)
    write_minute(daemon)
    daemon.restart()
    assert past_sum(daemon) == 35


def test_with_a_full_disk_the_past_waits_in_memory(sandbox: Sandbox) -> None:
    daemon, file = with_state(sandbox)
    filler = start_with_small_tmpfs(daemon, file.parent, **faulty())
    puppet, counter = writer(sandbox, 5)
    write_minute(daemon)
    fill(filler)
    puppet.add(counter, 20)
    end_minute(daemon)
    assert "full" in wait_until(lambda: warning(daemon, "cannot write history.db"), "the warning")
    assert past_sum(daemon) == 25 and daemon.status()["history"]["bytes"] > 0
    filler.unlink()
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: not warning(daemon, "history.db"), "the warning to go")
    assert past_sum(daemon) == 25 and not daemon.status()["problems"]


@pytest.mark.parametrize("damage", ["text", "cut", "removed"])
def test_a_ruined_history_costs_no_total(sandbox: Sandbox, damage: str) -> None:
    daemon, file = with_state(sandbox, **faulty())
    daemon.start()
    puppet, counter = writer(sandbox, 5)
    write_minute(daemon)
    daemon.stop()
    if damage == "text":
        file.write_text("not a database\n" * 100)
    elif damage == "cut":
        os.truncate(file, 20000)
    else:
        file.unlink()
    daemon.start()
    puppet.add(counter, 20)
    write_minute(daemon)
    assert (sum_of(daemon), past_sum(daemon)) == (25, 20)
    assert ("set aside" in problem(daemon, "history.db.damaged.1")) == (damage != "removed")


def test_status_says_how_far_back_each_resolution_reaches(sandbox: Sandbox) -> None:
    daemon, _ = with_state(sandbox, "[history]\nseconds = 1s\n", **faulty())
    began = daemon.start().status()["time"]
    assert set(daemon.status()["history"]["since"].values()) == {None}
    puppet, _ = writer(sandbox, 5)

    def without_the_first_seconds() -> Any:
        end_minute(daemon)
        since = daemon.status()["history"]["since"]
        return since if since["seconds"] > since["minutes"] else None

    since = wait_until(without_the_first_seconds, "seconds to expire")
    assert began - 1 <= since["hours"] == since["minutes"] < began + 60
    points = daemon.row("history", "n", since=0, step=1, no_zeros=True)["points"]
    first = next(point for point in points if point["sum"])
    assert (first["sum"], (first["time"] - first["from"]) % 60) == (5, 0)


@needs_root
def test_the_reach_is_of_ones_own_past(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = with_state(sandbox, **faulty())[0].start()
    writer(sandbox, 5)
    write_minute(daemon)
    nothing = {"bytes": 0, "since": {"seconds": None, "minutes": None, "hours": None}}
    assert daemon.status(User(60001))["history"] == nothing
