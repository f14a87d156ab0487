"""The series that the daemon makes for each app from what the kernel says."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import faulty, files, start_storm, sum_of, unshare, writer

from support import Daemon, Puppet, Sandbox, built, wait_until


def start(sandbox: Sandbox, prefix: tuple[str, ...] = ()) -> Daemon:
    options = faulty()
    options["prefix"] = [*prefix, *options["prefix"]]
    return Daemon(sandbox, os_series=True, **options).start()


def await_round(daemon: Daemon, puppet: Puppet) -> None:
    """Until a round that began after this call has read the puppet, which shows in its CPU time."""

    def cpu() -> int:
        daemon.signal(signal.SIGUSR1)  # A new second, with no need to wait for it.
        return sum_of(daemon, "os.cpu", pid=puppet.pid)

    for _ in range(2):
        before = cpu()
        wait_until(lambda: puppet.now() and cpu() > before, "a reading")  # noqa: B023


def cpu_of(puppet: Puppet) -> int:
    return time.clock_gettime_ns(~puppet.pid << 3 | 2)  # As clock_getcpuclockid() gives it.


def test_cpu_time_is_counted_once_through_a_restart(sandbox: Sandbox) -> None:
    daemon = start(sandbox)
    puppet, counter = writer(sandbox, 1)
    await_round(daemon, puppet)
    counted, used = daemon.total("os.cpu")["sum"], cpu_of(puppet)
    daemon.kill()
    while cpu_of(puppet) < used + 50_000_000:
        puppet.add(counter, times=1_000_000)
    await_round(daemon.start(), puppet)
    assert daemon.total("os.cpu")["sum"] - counted == pytest.approx(cpu_of(puppet) - used, abs=1e7)
    assert daemon.total("os.cpu")["rate_max"] < 1.5e9  # It has one thread.
    assert daemon.total("os.exits")["sum"] == daemon.total("os.crashes")["sum"] == 0
    pages = int(Path(f"/proc/{puppet.pid}/stat").read_text().split()[23])
    resident = pages * os.sysconf("SC_PAGESIZE")
    assert daemon.row("get", "os.resident")["value"] == pytest.approx(resident, rel=0.2)
    assert not daemon.rows("get", "os.cpu", by="thread") and len(daemon.rows("states")) == 1
    # They are ordinary series, with a past.
    past = daemon.row("get", "os.cpu", since=0, until=2**32)["over"]["range"]
    assert counted < past["sum"] <= cpu_of(puppet)


def test_work_before_the_first_call_is_no_spike(sandbox: Sandbox) -> None:
    daemon = start(sandbox)
    await_round(daemon, writer(sandbox, 1, "early")[0])
    work = "import os, sys, time\nwhile time.process_time() < 0.2: pass\n"
    work += "os.execv(sys.argv[1], sys.argv[1:])"
    puppet, _ = writer(sandbox, 1, prefix=[sys.executable, "-c", work])
    await_round(daemon, puppet)
    assert sum_of(daemon, "os.cpu", app="app") < cpu_of(puppet) - 200_000_000


def test_exits_and_crashes_are_counted_and_crashes_logged(sandbox: Sandbox) -> None:
    daemon = start(sandbox)
    puppets = [writer(sandbox, 1)[0] for _ in range(4)]
    daemon.status()
    puppets[0].exit()
    puppets[1].kill()
    daemon.status()
    daemon.kill()
    puppets[2].kill()
    daemon.start()
    assert (sum_of(daemon, "os.exits"), sum_of(daemon, "os.crashes")) == (3, 2)
    logged = [f"process {puppet.pid} of the app app" in daemon.log() for puppet in puppets]
    assert logged == [False, True, True, False]
    lives = daemon.row("history", apps=True)["points"]
    ends = [sum(life[key] for life in lives) for key in ("started", "exited", "crashed")]
    assert ends == [4, 1, 2]


def test_a_storm_of_crashes_does_not_flood_the_log(sandbox: Sandbox) -> None:
    daemon = start(sandbox)
    assert int(start_storm(sandbox, 60, 0).readline()) == 60
    assert sum_of(daemon, "os.crashes") == 60
    assert 10 <= daemon.log().count("without calling exit") <= 20


def test_the_dead_count_each_though_their_segments_were_added_up(sandbox: Sandbox) -> None:
    storm = [built("tests/source/storm"), 100, 0]
    sandbox.spawn(storm, stdin=subprocess.PIPE, env={"STATD_MAX_DEAD": "16"}).readline()
    assert len(files(sandbox)) <= 16
    daemon = start(sandbox)
    for _ in range(2):
        assert (sum_of(daemon, "os.exits"), sum_of(daemon, "os.crashes")) == (100, 100)
        lives = daemon.row("history", apps=True)["points"]
        ends = [sum(life[key] for life in lives) for key in ("started", "exited", "crashed")]
        assert ends == [100, 0, 100]
        daemon.restart(kill=True)


def fake_cgroup(root: Path) -> Path:
    """The folder below `root` that stands for this process's cgroup of version 2."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = [line[3:] for line in lines if line.startswith("0::")]
    if not paths:
        pytest.skip("needs cgroup v2")
    folder = root / ("unified" if len(lines) > 1 else "") / paths[0].lstrip("/")
    folder.mkdir(parents=True)
    return folder


def test_a_cgroup_counts_once_for_each_app_in_it(sandbox: Sandbox) -> None:
    root = sandbox.root / "cgroup"
    folder = fake_cgroup(root)

    def set_totals(us: int) -> None:
        for name, text in {
            "cpu.stat": f"usage_usec 1\nnr_throttled 2\nthrottled_usec {us}\n",
            "io.pressure": f"some avg10=0.00 total={3 * us}\nfull avg10=0.00 total=4\n",
        }.items():
            (folder / "next").write_text(text)
            (folder / "next").rename(folder / name)

    def totals() -> dict[tuple[str, str], int]:
        rows = daemon.rows("get", "os.throttled", "os.pressure")
        return {(row["app"], row["name"]): row["over"]["total"]["sum"] for row in rows}

    set_totals(1000)
    mount = ["sh", "-c", f'mount --bind {root} /sys/fs/cgroup && exec "$@"', "sh"]
    puppets = [writer(sandbox, 1, app)[0] for app in ("a", "a", "b")]
    daemon = start(sandbox, (*unshare("--mount"), *mount))
    for us in 0, 7, 20:
        set_totals(1000 + us)
        await_round(daemon, puppets[1])
        assert totals() == {
            (app, name): us * ns
            for app in "ab"
            for name, ns in (("os.throttled", 1000), ("os.pressure", 3000))
        }
        if us == 7:
            puppets[0].exit()
            daemon.restart(kill=True)
