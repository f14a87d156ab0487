"""Ranges of the past, from a real daemon, against what was written in each second."""

import random
import time
from dataclasses import dataclass, field
from typing import Iterator

import pytest
from support import Daemon, Json, Puppet, Sandbox, User, needs_root, wait_until

MS = 1_000_000
SECONDS = 3


@dataclass
class Past:
    """An app that wrote early in each of a few seconds, and has ended since."""

    daemon: Daemon
    seconds: list[int] = field(default_factory=list)
    jobs: list[dict[str, int]] = field(default_factory=list)
    sizes: list[list[int]] = field(default_factory=list)

    def get(self, name: str, first: int, last: int, **keys: object) -> Json:
        since, until = self.seconds[first], self.seconds[last] + 1
        return dict(self.daemon.row("get", name, since=since, until=until, **keys)["over"]["range"])


def start_second(daemon: Daemon, after: int) -> int:
    """Returns once a harvest has begun a later second, with most of it still to come."""
    wait_until(lambda: int(time.time()) > after and 0.15 < time.time() % 1 < 0.5)
    second = int(time.time())
    daemon.status()
    return second


@pytest.fixture(scope="module")
def past() -> Iterator[Past]:
    sandbox, draw = Sandbox(), random.Random(1)
    with sandbox.cleanup:
        past, puppet = Past(Daemon(sandbox).start()), Puppet.start(sandbox)
        puppet.thread_set("worker")
        puppet.enter(puppet.state("run"))
        puppet.ratio("share", "jobs", "jobs+jobs")
        pause, heap = puppet.phase("gc", "pause"), puppet.gauge("heap")
        for n in range(SECONDS):
            past.seconds.append(start_second(past.daemon, past.seconds[-1] if n else 0))
            past.jobs.append({shard: draw.randrange(1, 1000) for shard in "ab"})
            past.sizes.append([int(draw.lognormvariate(10 + n, 1)) for _ in range(50)])
            for shard, amount in past.jobs[n].items():
                puppet.add(puppet.counter("jobs", labels={"shard": shard}), amount)
            for i, size in enumerate(past.sizes[n]):
                puppet.sample(puppet.sampler("size", labels={"half": str(i % 2)}), size)
            puppet.set_int(heap, 10 * (n + 1))
            now = puppet.now()
            puppet.record(pause, now - (n + 1) * 10 * MS, now)
            past.daemon.status()
        puppet.kill()
        past.daemon.ask("reset")
        past.daemon.restart()
        yield past


def test_ranges_that_meet_within_a_second_do_not_share_it(past: Past) -> None:
    border = f"@{past.seconds[1] + 0.5}"
    words = "--before", f"@1..{border}", "--after", f"{border}..now"
    result = past.daemon.sandbox.statctl("diff", "--json", *words).json()
    assert result["range_a"]["to"] == result["range_b"]["from"] == past.seconds[1]


def test_worst_says_which_seconds_it_covers(past: Past) -> None:
    words = "--since", f"@{past.seconds[0]}", "--until", f"@{past.seconds[0] + 1}"
    assert past.daemon.sandbox.statctl("worst", "size", *words).out.endswith(" (1 s).\n")


@pytest.mark.parametrize("first, last", [(0, 0), (1, 1), (0, 1), (1, 2), (0, 2)])
def test_a_range_has_just_its_own_seconds(past: Past, first: int, last: int) -> None:
    jobs, sizes = past.jobs[first : last + 1], sorted(sum(past.sizes[first : last + 1], []))
    figures = past.get('jobs{shard="a"}', first, last)
    assert (figures["from"], figures["to"]) == (past.seconds[first], past.seconds[last] + 1)
    assert figures["sum"] == sum(second["a"] for second in jobs)
    total = sum(sum(second.values()) for second in jobs)
    assert past.get("jobs", first, last, without="shard")["sum"] == total
    ratio = past.get("share", first, last, without="shard")
    assert (ratio["numerator"], ratio["denominator"], ratio["value"]) == (total, 2 * total, 0.5)

    figures = past.get("size", first, last, without="half", percentiles=[80], buckets=True)
    assert [figures[key] for key in ("count", "sum", "min", "max")] == [
        len(sizes),
        sum(sizes),
        sizes[0],
        sizes[-1],
    ]
    assert figures["p80"] == pytest.approx(sizes[len(sizes) * 4 // 5 - 1], rel=0.01)
    assert sum(count for _, _, count in figures["buckets"]) == len(sizes)
    assert past.get("heap", first, last)["max"] == 10 * (last + 1)

    keys = {"since": past.seconds[first], "until": past.seconds[last] + 1}
    mmu = past.daemon.row("mmu", windows=[100 * MS], **keys)["over"]["range"]
    assert mmu["pauses"] == last + 1 - first
    assert mmu["mmu"][0]["value"] == pytest.approx(1 - (last + 1) / 10)
    assert (int(mmu["mmu"][0]["worst_time"] + 0.1), mmu["mmu"][0]["worst_phase"]) == (
        past.seconds[last],
        "gc",
    )


def test_points_are_the_seconds(past: Past) -> None:
    since = past.seconds[0]
    points = past.daemon.row("history", "jobs", without="shard", since=since)["points"]
    assert {(p["from"], p["time"]): p["sum"] for p in points if p["sum"]} == {
        (second, second + 1): sum(jobs.values()) for second, jobs in zip(past.seconds, past.jobs)
    }
    points = past.daemon.row("mmu", since=since, step=1)["points"]
    assert [p["paused_ns"] for p in points if p["pauses"]] == [10 * MS, 20 * MS, 30 * MS]
    coarse = past.daemon.row("history", "size", without="half", over="1m", step=2)["points"]
    assert sum(p["count"] for p in coarse) == 50 * SECONDS
    assert all(p["time"] % 2 == 0 for p in coarse[:-1])


def test_states_and_processes_have_a_past(past: Past) -> None:
    keys = {"since": past.seconds[1], "until": past.seconds[1] + 1}
    row = past.daemon.row("states", type="worker", **keys)
    figures = row["over"]["range"]
    assert not row["alive"] and figures["counters"]["run"]["share"] == 1
    assert figures["thread_seconds"] == pytest.approx(figures["seconds"])
    rows = past.daemon.rows("history", "run", no_zeros=True, **keys)
    assert [(r["kind"], r["type"], r["points"][0]["ns"]) for r in rows] == [
        ("state", "worker", figures["counters"]["run"]["ns"])
    ]
    points = past.daemon.row("history", apps=True)["points"]
    assert sum(p["started"] for p in points) == sum(p["exited"] + p["crashed"] for p in points) == 1


def test_a_time_in_which_no_app_ran_has_no_rows(past: Past) -> None:
    for op in "get", "history", "states", "mmu":
        assert past.daemon.rows(op, until=past.seconds[0] - 3600) == []
        assert past.daemon.rows(op, since=past.seconds[-1] + 3600) == []


def test_the_present_second_is_in_a_range(daemon: Daemon, puppet: Puppet) -> None:
    for n in range(3000):
        puppet.add(puppet.counter("jobs", labels={"n": str(n)}), n)
    assert len(daemon.rows("get", since=0)) == 3000
    assert daemon.row("get", since=0, without="n")["over"]["range"]["sum"] == sum(range(3000))
    for _ in range(20):  # Callers that leave while the history is at work.
        client = daemon.connect()
        client.send({"op": "history", "since": 0})
        client.close()
    assert daemon.row("get", since=0, limit=1)["alive"]


@needs_root
def test_users_see_only_their_own_past(sandbox: Sandbox) -> None:
    sandbox.share()
    daemon = Daemon(sandbox).start()
    for uid in 60001, 60002:
        puppet = Puppet.start(sandbox, user=User(uid))
        puppet.add(puppet.counter("jobs"), uid)
        puppet.ratio("share", "jobs", "jobs")
    for keys in {"caller": User(60001)}, {"user": "60001"}:
        jobs, share = daemon.rows("get", since=0, **keys)
        assert jobs["over"]["range"]["sum"] == share["over"]["range"]["numerator"] == 60001
