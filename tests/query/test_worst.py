"""The worst samples and the open timers of real clients."""

import signal
import time

import pytest
from support import Daemon, Json, Puppet, built, wait_until

MS = 1_000_000
SLOW_TAG = 4242424242


def parts_of(row: Json, kind: str) -> dict[str, Json]:
    return {part["name"]: part for part in row["parts"] if part["kind"] == kind}


def let_pass(puppet: Puppet, ns: int) -> None:
    start = puppet.now()
    wait_until(lambda: puppet.now() > start + ns)


@pytest.mark.parametrize("tags", ["", "all"])
def test_a_rare_slow_request_among_millions_is_taken_apart(daemon: Daemon, tags: str) -> None:
    out = daemon.sandbox.run([built("tests/query/requests"), tags]).out
    whole, parsed, queried = map(int, out.split())
    for kill in True, False, False:
        total = daemon.total("request")
        assert total["count"] > 1_000_000
        assert daemon.rows("worst", "request")[0]["value"] == total["max"]
        row = daemon.row("worst", "request", tag=SLOW_TAG, explain=True)
        assert (row["value"], row["tid"]) == (whole, row["pid"])
        # The other thread overwrites its tagged phases, of which one might have had this tag.
        assert row["complete"] or tags
        phases = {name: part["ns"] for name, part in parts_of(row, "phase").items()}
        assert phases == {"parse": parsed, "query": queried}
        assert 250 * MS <= parts_of(row, "state")["waiting"]["ns"] <= queried
        assert sum(p["ns"] for p in row["parts"] if p["kind"] == "state") == whole
        daemon.restart(kill=kill)


def test_a_request_is_followed_through_a_queue(daemon: Daemon, puppet: Puppet) -> None:
    request, queue, work = map(puppet.phase, ("request", "queue", "work"))
    pause = puppet.phase("gc", "pause")
    worker, writer = puppet.thread("worker"), puppet.thread("writer")
    daemon.status()
    whole, queued = puppet.begin(request), puppet.begin(queue)
    worker.end_tagged(worker.begin(work), 6)
    writer.end_tagged(writer.begin(work), 8)
    let_pass(puppet, 5 * MS)
    waited = worker.end_tagged(queued, 7)
    working = worker.begin(work)
    paused = puppet.end(puppet.begin(pause))
    worked = worker.end_tagged(working, 7)
    daemon.status()  # The parts are harvested before the whole.
    value = writer.end_tagged(whole, 7)

    row = daemon.row("worst", "request", explain=True)
    assert (row["value"], row["tag"], row["tid"], row["complete"]) == (value, 7, writer.tid(), True)
    assert [(p["name"], p["ns"], p["tid"]) for p in row["parts"] if p["kind"] != "state"] == [
        ("queue", waited, worker.tid()),
        ("work", worked, worker.tid()),
        ("gc", paused, None),
    ]


def test_tagged_samples_wait_for_a_stopped_daemon(daemon: Daemon, puppet: Puppet) -> None:
    size = puppet.sampler("size")
    puppet.sample(size, 5)
    daemon.status()
    daemon.signal(signal.SIGSTOP)
    for value, tag in (70, 1), (90, 2**64 - 1), (80, 3):
        puppet.sample_tagged(size, value, tag)
    puppet.kill()
    daemon.signal(signal.SIGCONT)
    first = daemon.rows("worst")[0]
    assert (first["value"], first["tag"], first["pid"]) == (90, str(2**64 - 1), puppet.pid)


@pytest.mark.parametrize("kind", ["concurrent", "pause", "stall"])
def test_an_open_timer_shows_until_it_ends(daemon: Daemon, puppet: Puppet, kind: str) -> None:
    def check(status: int, limit: str) -> None:
        daemon.sandbox.statctl("check", limit, status=status)

    phase = puppet.phase("stuck", kind)
    puppet.end(puppet.begin(phase))
    began = puppet.now()
    timers = [puppet.thread(name).begin(phase) for name in "ab"]
    let_pass(puppet, 30 * MS)
    daemon.restart(kill=True)
    row = daemon.row("get", "stuck")
    assert row["open"] == 2 and 30 * MS <= row["oldest_open_ns"] <= puppet.now() - began
    text = daemon.sandbox.statctl("get", "--format", "prometheus").out
    assert '\nstuck_open{app="app"' in text and "\nstuck_oldest_open_seconds{" in text
    longest = row["over"]["total"]["max"] + 20 * MS
    let_pass(puppet, longest)
    check(2, "stuck:oldest < 20ms")
    check(0 if kind == "concurrent" else 2, f"stuck:max < {longest}ns")

    puppet.end(timers[0])
    assert daemon.row("get", "stuck")["open"] == 1
    puppet.cancel(timers[1])
    row = daemon.row("get", "stuck")
    assert (row["open"], row["oldest_open_ns"]) == (0, None)


def test_past_what_a_thread_tracks_only_the_age_is_unknown(daemon: Daemon, puppet: Puppet) -> None:
    phase = puppet.phase("request")
    timers = [puppet.begin(phase) for _ in range(300)]
    row = daemon.row("get", "request")
    assert (row["open"], row["oldest_open_ns"]) == (300, None)
    for timer in timers[1:]:
        puppet.thread("other").end(timer)
    row = daemon.row("get", "request")
    assert row["open"] == 1 and row["oldest_open_ns"] > 0
    puppet.kill()
    wait_until(lambda: daemon.row("get", "request")["open"] == 0)


@pytest.mark.parametrize("kind", ["pause", "stall"])
def test_dropped_timers_hide_no_pause_or_stall(daemon: Daemon, puppet: Puppet, kind: str) -> None:
    request = puppet.phase("request")
    for _ in range(100):
        puppet.begin(request)
    began = puppet.now()
    puppet.begin(puppet.phase("stuck", kind))
    let_pass(puppet, 30 * MS)
    row = daemon.row("get", "stuck")
    assert row["open"] == 1 and 29 * MS <= row["oldest_open_ns"] <= puppet.now() - began
    daemon.sandbox.statctl("check", "stuck:max < 20ms", status=2)


@pytest.mark.parametrize("away", [False, True])
def test_the_first_row_is_the_max_at_any_rate(daemon: Daemon, away: bool) -> None:
    if away:
        daemon.kill()
    out = daemon.sandbox.run([built("tests/query/flood")]).out
    if away:
        daemon.start()
    # Of each thread: the value, tag, pid and tid of its largest.
    largest = sorted((tuple(map(int, line.split())) for line in out.splitlines()), reverse=True)
    assert daemon.total("size")["count"] == len(largest) * 1_000_000
    assert daemon.total("size")["max"] == largest[0][0]

    def worst(**keys: int) -> list[tuple[int, ...]]:
        rows = daemon.rows("worst", "size", **keys)
        return [(row["value"], row["tag"], row["pid"], row["tid"]) for row in rows]

    assert worst()[0] == worst(since=0)[0] == largest[0]
    for pid in {sample[2] for sample in largest}:
        assert worst(pid=pid)[0] == next(sample for sample in largest if sample[2] == pid)


def test_a_base_handle_has_no_row(daemon: Daemon, puppet: Puppet) -> None:
    base = puppet.counter("jobs")
    daemon.status()
    puppet.add(puppet.with_label(base, "tenant", "a"), 5)
    for kill in True, False:
        for keys in {}, {"since": 0}:
            assert daemon.row("get", "jobs", **keys)["labels"] == {"tenant": "a"}
        daemon.restart(kill=kill)
    puppet.add(base)
    assert len(daemon.rows("get", "jobs")) == 2


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_pause_or_stall_that_ends_with_its_process_is_a_sample(
    daemon: Daemon, puppet: Puppet, end: str
) -> None:
    began = puppet.now()
    for kind in "concurrent", "pause", "stall":
        puppet.thread(kind).begin(puppet.phase(kind, kind))
    let_pass(puppet, 30 * MS)
    for _ in range(2):  # A kill is dated to the last sign of life.
        daemon.status()
    getattr(puppet, end)()
    wait_until(lambda: not daemon.row("get", "pause")["alive"])
    assert daemon.total("concurrent")["count"] == 0
    for kind in "pause", "stall":
        total = daemon.total(kind)
        assert total["count"] == 1 and 30 * MS <= total["max"] <= time.monotonic_ns() - began
        assert daemon.row("worst", kind)["value"] == total["max"]
    assert daemon.row("mmu")["over"]["total"]["paused_ns"] == daemon.total("pause")["max"]
