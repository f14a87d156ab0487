"""Each example, against a real daemon: what it says it did is what the daemon counted."""

import re
import sys
from pathlib import Path

import pytest
from support import BUILD, SANITIZED, SOURCE, Daemon, Json, Puppet, Sandbox, built, wait_until


def numbers(text: str) -> list[int]:
    return [int(word) for word in text.split() if word.isdigit()]


def states_of(row: Json) -> Json:
    return {name: s for name, s in row["over"]["total"]["counters"].items() if s["entries"]}


@pytest.fixture
def collector() -> Path:
    if not (BUILD / "examples/collector").exists():
        pytest.skip("needs libgc-dev")
    return built("examples/collector")


def test_collector_reports_every_byte_and_pause(
    sandbox: Sandbox, daemon: Daemon, collector: Path
) -> None:
    # A small heap, so that threads are often stopped in the middle of a write.
    result = sandbox.run([collector, "0.4", 4], env={"GC_FREE_SPACE_DIVISOR": "20"})
    allocated, collections = numbers(result.out)

    assert daemon.total("gc.allocated")["sum"] == allocated
    pauses, marks = daemon.total("gc.pause"), daemon.total("gc.pause.mark")
    assert pauses["count"] == marks["count"] == collections > 0
    assert daemon.total("gc.reclaim")["count"] == collections
    assert 0 < marks["sum"] + daemon.total("gc.pause.stop")["sum"] <= pauses["sum"]
    assert daemon.row("get", "gc.heap.size", by="process")["value"] > 0

    mmu = daemon.row("mmu")["over"]["total"]
    assert (mmu["pauses"], mmu["exact"]) == (collections, True)
    assert all(0 <= window["value"] < 1 for window in mmu["mmu"])


def test_collector_sizes_its_heap_by_the_predicted_rate(
    sandbox: Sandbox, daemon: Daemon, collector: Path
) -> None:
    sandbox.spawn([collector, 600, 1])

    def steered() -> bool:
        gauges = {row["name"]: row["value"] for row in daemon.rows("get", "gc.heap")}
        return bool(0 < (gauges.get("gc.heap.goal") or 0) <= (gauges.get("gc.heap.size") or 0))

    wait_until(steered, "a heap as large as its goal")


def test_pool_runs_each_task_that_it_makes(sandbox: Sandbox, daemon: Daemon) -> None:
    (tasks,) = numbers(sandbox.run([built("examples/pool"), "0.3", 4, 50]).out)
    local, stolen = (daemon.total(f"ready.pop.{how}.success")["sum"] for how in ("local", "steal"))

    assert daemon.total("ready.push")["sum"] == local + stolen == tasks
    assert daemon.row("get", "ready.waiting", by="process")["value"] == 0
    assert daemon.total("ready.loot")["count"] == stolen
    declared, automatic = daemon.total("ready.stolen"), daemon.total("ready.pop.steal.ratio")
    assert (declared["numerator"], declared["denominator"]) == (stolen, tasks)
    assert automatic["denominator"] == daemon.total("ready.pop.steal.attempt")["sum"]

    by_group = daemon.rows("get", "ready.push", by="group")
    assert sum(row["over"]["total"]["sum"] for row in by_group) == tasks
    workers = {row["id"]: row for row in daemon.rows("states", type="worker")}
    assert {id: row["group"] for id, row in workers.items()} == {
        id: f"cluster{id // 2}" for id in range(4)
    }
    assert {"work", "steal"} <= set(states_of(workers[0]))


def test_vm_accounts_for_all_of_its_time(sandbox: Sandbox, daemon: Daemon) -> None:
    (served,) = numbers(sandbox.run([built("examples/vm"), "0.2"]).out)
    schedulers = daemon.row("states", by="type", type="scheduler")
    states = states_of(schedulers)

    assert daemon.total("vm.request")["count"] == served > 0
    assert states["emulator"]["entries"] == served + states["gc"]["entries"]
    assert states["check_io"]["entries"] == states["port"]["entries"] > served
    for thread in daemon.rows("states"):
        total = thread["over"]["total"]
        spent = sum(state["ns"] for state in total["counters"].values())
        assert spent == pytest.approx(total["seconds"] * 1e9, rel=0.001)


@pytest.mark.parametrize("example", ["pool", "vm"])
def test_a_duration_that_is_no_number_is_refused(sandbox: Sandbox, example: str) -> None:
    result = sandbox.run([built(f"examples/{example}"), "soon"], status=2)
    assert "usage:" in result.err and "soon is not a number" in result.err


@pytest.mark.skipif(SANITIZED, reason="Python cannot load a library built with ASan")
def test_python_writes_through_ctypes(sandbox: Sandbox, daemon: Daemon) -> None:
    env = {"LD_LIBRARY_PATH": str(built("libclient/.libs"))}
    (naps,) = numbers(
        sandbox.run([sys.executable, SOURCE / "examples/writer.py", "0.05"], env=env).out
    )

    row = daemon.row("get", "naps.taken")
    assert (row["app"], row["labels"]) == ("writer", {"length": "short"})
    assert row["over"]["total"]["sum"] == daemon.total("naps.overslept")["count"] == naps


def test_python_queries_the_socket(sandbox: Sandbox, daemon: Daemon, puppet: Puppet) -> None:
    query = [sys.executable, str(SOURCE / "examples/query.py")]
    puppet.add(puppet.counter("jobs.done"), 42)
    puppet.sample(puppet.sampler("other"), 5, times=2)

    assert sandbox.run(query).out.splitlines() == [
        '"app" jobs.done {} sum=42',
        '"app" other {} count=2 sum=10 avg=5.0',
    ]
    assert sandbox.run([*query, "0.1", "jobs"]).out == '"app" jobs.done {} sum=0\n'
    daemon.stop()
    assert re.search("cannot connect to .*statd.sock", sandbox.run(query, status=1).err)
