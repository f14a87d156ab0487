"""Real programs that treat the library roughly. Totals stay exact, and the host unharmed."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from building import HERE, HOST_SOURCES, SHARED, STATIC, compile_to, unsanitized
from support import (
    BUILD,
    SANITIZED,
    SOURCE,
    Daemon,
    Puppet,
    Result,
    Sandbox,
    built,
    need,
    needs_root,
    wait_until,
)

VALUE = 1000003


def host(sandbox: Sandbox, *args: str | int | Path, **run: object) -> Result:
    result = sandbox.run([built("tests/client/host"), *map(str, args)], **{"status": None, **run})
    if result.status == 77:
        pytest.skip(result.err)
    assert result.status == 0, result.err
    return result


def assert_counted(daemon: Daemon, writes: int) -> None:
    assert daemon.total("writes")["sum"] == writes
    samples = daemon.total("samples")
    assert (samples["count"], samples["sum"]) == (writes, writes * VALUE)


def dropped(daemon: Daemon) -> dict[str, int]:
    return {cause: count for cause, count in daemon.status()["dropped"].items() if count}


def test_eight_threads_lose_and_tear_nothing(sandbox: Sandbox) -> None:
    writes = 10**7 if SANITIZED else 10**8
    daemon = Daemon(sandbox, "[daemon]\ntick = 1ms\n").start()
    writer = sandbox.spawn([built("tests/client/host"), "eight-threads", str(writes)])
    while writer.alive():
        for row in daemon.rows("get", "samples", by="thread"):
            for over in row["over"].values():
                assert (over["sum"] or 0) == (over["count"] or 0) * VALUE
    assert writer.wait().status == 0
    assert_counted(daemon, writes)
    assert not dropped(daemon)


@pytest.mark.parametrize(
    "scenario",
    [
        "forks fork",
        "forks _Fork",
        "forks clone",
        "daemonises",
        "execs",
        "closes-all",
        "short-threads",
        pytest.param("is-jailed", marks=needs_root),
        pytest.param("locks-memory", marks=unsanitized),
        pytest.param("prepares", marks=unsanitized),
        pytest.param("prepares-in-locked-memory", marks=unsanitized),
    ],
)
def test_a_thousand_writes_survive(sandbox: Sandbox, scenario: str) -> None:
    daemon = Daemon(sandbox, "[daemon]\ntick = 5ms\n").start()
    host(sandbox, *scenario.split())
    assert_counted(daemon, 1000)
    assert not dropped(daemon)
    wait_until(lambda: not list((sandbox.dir / "clients").iterdir()), "the segments to go")


@pytest.mark.parametrize("scenario", ["handlers 2000", "destructors 300"])
def test_writes_from_odd_places_count(sandbox: Sandbox, scenario: str) -> None:
    daemon = Daemon(sandbox, "[daemon]\ntick = 1ms\n").start()
    made = int(host(sandbox, *scenario.split(), env={"STATD_MAX_THREADS": "4"}).out)
    assert_counted(daemon, made)
    assert not dropped(daemon)


@unsanitized
def test_a_cancelled_write_counts_whole_or_not_at_all(daemon: Daemon, sandbox: Sandbox) -> None:
    made = int(host(sandbox, "cancelled", 50, env={"STATD_MAX_THREADS": "2"}).out)
    samples = daemon.total("samples")
    assert made <= samples["count"] <= made + 50
    assert samples["sum"] == samples["count"] * VALUE


def test_a_killed_writer_leaves_no_half_sample(daemon: Daemon, sandbox: Sandbox) -> None:
    for _ in range(5):
        writer = sandbox.spawn([built("tests/client/host"), "plain", str(10**15)])
        wait_until(
            lambda: daemon.rows("get", "writes", pid=writer.pid, no_zeros=True, by="process")
        )
        writer.signal(signal.SIGKILL)
        writer.wait()
    samples = daemon.total("samples")
    assert samples["sum"] == samples["count"] * VALUE
    assert 0 <= daemon.total("writes")["sum"] - samples["count"] <= 5


def test_ten_thousand_threads_before_any_daemon(sandbox: Sandbox) -> None:
    host(sandbox, "short-threads", 10000)
    daemon = Daemon(sandbox).start()
    assert_counted(daemon, 10000)
    assert (
        sum(r["over"]["total"]["sum"] for r in daemon.rows("get", "writes", by="thread")) == 10000
    )


@unsanitized
def test_thousands_of_threads_at_once(daemon: Daemon, sandbox: Sandbox) -> None:
    host(sandbox, "many-threads", 4200)
    assert_counted(daemon, 4200)


def test_threads_past_the_limit_are_counted(daemon: Daemon, sandbox: Sandbox) -> None:
    host(sandbox, "many-threads", 10, env={"STATD_MAX_THREADS": "6"})
    assert_counted(daemon, 6)
    assert dropped(daemon) == {"thread_limit": 8}


def test_label_sets_past_the_limit_share_one_series(daemon: Daemon, sandbox: Sandbox) -> None:
    host(sandbox, "label-each", 100, env={"STATD_MAX_SERIES": "12"})
    assert daemon.total('each{overflow="true"}')["sum"] == 90
    assert daemon.total("each", without=["id", "overflow"])["sum"] == 100
    assert dropped(daemon) == {"client_series_limit": 90}


def test_the_totals_of_many_dead_processes_are_kept_in_little_room(sandbox: Sandbox) -> None:
    count = int(os.environ.get("STATD_CHILDREN", 200))
    env = {"STATD_LABELS": "pod=a"} | ({"STATD_MAX_DEAD": "64"} if count < 4096 else {})
    host(sandbox, "forks-many", count, env=env)
    sizes = sorted(path.stat().st_blocks * 512 for path in (sandbox.dir / "clients").iterdir())
    assert len(sizes) < count / 4
    # Only the parent's has the 10,000 series that it declared.
    assert sizes[-2] < 16 * os.sysconf("SC_PAGE_SIZE")
    daemon = Daemon(sandbox).start()
    assert_counted(daemon, count)
    row = daemon.row("get", "numbers")
    total = row["over"]["total"]
    assert row["labels"] == {"k": "\\\\\\xff", "pod": "a"}
    assert (total["min"], total["max"], total["sum"]) == (1, count, count * (count + 1) // 2)
    assert total["p50"] == pytest.approx(count / 2, rel=0.02)
    states = daemon.row("states", by="app", over="total")["over"]["total"]["counters"]
    assert states["work"]["entries"] == count
    assert not dropped(daemon)


def test_dead_files_that_cannot_be_added_up_stay_under_the_cap(sandbox: Sandbox) -> None:
    for i in range(40):
        host(sandbox, "plain", 1, env={"STATD_MAX_DEAD": "16", "STATD_LABELS": f"run={i}"})
    kept = len(list((sandbox.dir / "clients").iterdir()))
    assert 8 < kept <= 16
    daemon = Daemon(sandbox).start()
    assert daemon.total("writes", without=["run"])["sum"] == kept
    assert dropped(daemon) == {"dead_segments": 40 - kept}


def test_the_environment_names_and_labels(daemon: Daemon, sandbox: Sandbox) -> None:
    host(sandbox, "plain", env={"STATD_APP": "my app/1", "STATD_LABELS": "pod=a, env=p=q,bad"})
    row = daemon.row("get", "writes")
    assert (row["app"], row["labels"]) == ("my app/1", {"env": "p=q", "pod": "a"})
    assert dropped(daemon) == {"bad_environment": 1}


def test_a_place_that_will_not_do_is_explained(sandbox: Sandbox) -> None:
    said = host(sandbox, "everything", env={"STATD_DIR": "/dev/null/x"}).out
    assert said == "cannot make a segment in /dev/null/x: Not a directory\n"
    limited = host(sandbox, "everything", prefix=["prlimit", "--fsize=100000"]).out
    assert limited.endswith("ulimit -f is under 384 KiB\n")


def test_a_segment_at_its_limit_counts_what_it_drops(daemon: Daemon, sandbox: Sandbox) -> None:
    host(sandbox, "label-each", 5000, prefix=["prlimit", "--fsize=600000"])
    lost = dropped(daemon)["segment_full"]
    assert 0 < lost == 5000 - daemon.total("each", without=["id"])["sum"]


@needs_root
@pytest.mark.parametrize("size", ["8k", "1m"])
def test_a_full_file_system_is_no_sigbus(sandbox: Sandbox, size: str) -> None:
    if subprocess.run([need("unshare"), "-m", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    sandbox.dir.mkdir()
    mount = f'mount -t tmpfs -o size={size} none "$STATD_DIR" && exec "$@"'
    prefix = ["unshare", "-m", "sh", "-c", mount, "sh"]
    said = host(sandbox, "fills-the-disk", sandbox.dir / "filler", prefix=prefix).out
    assert "No space left on device" in said.splitlines()[-1]


@needs_root
def test_a_client_that_starts_on_a_full_file_system_counts_once_there_is_room(
    sandbox: Sandbox,
) -> None:
    if subprocess.run([need("unshare"), "-m", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    sandbox.dir.mkdir()
    mount = 'mount -t tmpfs -o size=4m none "$STATD_DIR" && exec "$@"'
    holder = Puppet.start(sandbox, prefix=["unshare", "-m", "sh", "-c", mount, "sh"])
    holder.now()
    inside = ["nsenter", "--mount", "--target", str(holder.pid)]
    there = Path(f"/proc/{holder.pid}/root{sandbox.dir}")
    daemon = Daemon(sandbox, prefix=inside)
    daemon.socket_path = there / daemon.socket_path.name
    daemon.start(wait=False)
    wait_until(lambda: "is serving" in daemon.log(), "the daemon")
    sandbox.run(["dd", "if=/dev/zero", f"of={there}/filler"], status=1)
    puppet = Puppet.start(sandbox, prefix=inside)
    counter = puppet.counter("late")
    puppet.add(counter, 5)
    (there / "filler").unlink()
    added = [5]

    def is_seen() -> bool:
        puppet.add(counter, 1)
        added.append(1)
        return bool(daemon.rows("get", "late"))

    wait_until(is_seen, "the client to move into the directory")
    assert daemon.total("late")["sum"] == sum(added)


@unsanitized
def test_many_plugins_with_the_library_inside_load_at_once(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path
) -> None:
    first = compile_to(sandbox, tmp_path / "p.so", "-shared", "-fPIC", HERE / "plugin.c", *STATIC)
    size = re.search(r"^ +TLS +(?:\S+ +){4}(\S+)", sandbox.run(["readelf", "-lW", first]).out, re.M)
    assert size and int(size[1], 16) <= 32
    plugins = [shutil.copy(first, tmp_path / f"p{i}.so") for i in range(10)]
    sandbox.run([compile_to(sandbox, tmp_path / "loader", HERE / "loader.c", "-ldl"), *plugins])
    assert_counted(daemon, 1000)


@unsanitized
def test_a_plugin_loads_on_musl(daemon: Daemon, sandbox: Sandbox, tmp_path: Path) -> None:
    musl = [need("musl-gcc"), "-std=gnu11", "-D_GNU_SOURCE", f"-I{SOURCE}", f"-I{SOURCE}/libclient"]
    # Debian's musl has no headers of the kernel's.
    for folder in Path("/usr/include"), *Path("/usr/include").glob(f"{os.uname().machine}-*"):
        musl += ["-idirafter", str(folder)]
    ask = "--eval=list:; @echo $(libclient_libstatclient_la_SOURCES) $(shm_libshm_la_SOURCES)"
    listed = sandbox.run(["make", "-s", "-C", BUILD, ask, "list"], env={"MAKEFLAGS": None}).out
    sources = [SOURCE / name for name in listed.split() if name.endswith(".c")]
    plugin = tmp_path / "p.so"
    library = ["-shared", "-fPIC", "-Werror=implicit-function-declaration", "-Wl,-z,defs"]
    sandbox.run([*musl, *library, "-o", plugin, HERE / "plugin.c", *sources])
    sandbox.run([*musl, "-o", tmp_path / "loader", HERE / "loader.c"])
    sandbox.run([tmp_path / "loader", plugin])
    assert_counted(daemon, 100)


@unsanitized
@pytest.mark.parametrize("compiler", ["CC", "CXX"])
def test_temporaries_and_addresses_arrive_as_fields_and_labels(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path, compiler: str
) -> None:
    flags = ["-xc" if compiler == "CC" else "-xc++", "-O2", "-Wall", "-Wextra", "-Werror"]
    program = compile_to(
        sandbox, tmp_path / "f", *flags, HERE / "fields.c", *SHARED, compiler=compiler
    )
    statctl, text = built("ctl/statctl"), "a name too long to fit inside the string, 7"
    sandbox.run([statctl, "trace", "--record", "fields"])
    sandbox.run([program], env={"MALLOC_PERTURB_": "1"})
    lines = sandbox.run([statctl, "trace", "-q", "--last", "1h"]).out.splitlines()
    assert json.loads(lines[-1])["fields"] == {"text": text, "addr": 0x1234}
    assert daemon.row("get", "labelled")["labels"] == {"a": text, "b": "xy"}


def test_a_field_may_be_text_with_no_nul(daemon: Daemon, sandbox: Sandbox, puppet: Puppet) -> None:
    sandbox.run([built("ctl/statctl"), "trace", "--record", "text"])
    puppet.emit(puppet.event("text", "a:str b:str"), "tt", "12345678x", "x")
    lines = sandbox.run([built("ctl/statctl"), "trace", "-q", "--last", "1h"]).out.splitlines()
    assert json.loads(lines[-1])["fields"] == {"a": "12345678", "b": ""}


def test_a_byte_and_its_escape_are_two_labels(daemon: Daemon, puppet: Puppet) -> None:
    base = puppet.counter("n")
    puppet.add(puppet.with_label(base, "k", b"\xff"), 1)
    puppet.add(puppet.with_label(base, "k", b"\\xff"), 2)
    sums = {row["labels"]["k"]: row["over"]["total"]["sum"] for row in daemon.rows("get", "n")}
    assert sums == {"\\xff": 1, "\\\\xff": 2}


def test_labels_past_the_limit_share_one_series(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet = Puppet.start(sandbox, env={"STATD_MAX_SERIES": "4"})
    base = puppet.counter("n")
    for value in "abcdeabcde":
        puppet.add(puppet.with_label(base, "k", value))
    rows = daemon.rows("get", "n")
    sums = {row["labels"].get("k", "overflow"): row["over"]["total"]["sum"] for row in rows}
    assert (len(rows), sums) == (4, {"a": 2, "b": 2, "c": 2, "overflow": 4})


def test_a_gauge_that_was_set_while_disabled_has_that_value(daemon: Daemon, puppet: Puppet) -> None:
    gauge = puppet.gauge("heap")
    puppet.set(gauge, 1)
    daemon.ask("disable", "heap")
    puppet.set(gauge, 2)
    daemon.ask("enable", "heap")
    assert daemon.row("get", "heap")["value"] == 2


def test_the_report_has_what_a_daemon_has_taken(daemon: Daemon, sandbox: Sandbox) -> None:
    puppet = Puppet.start(sandbox, env={"STATD_REPORT": "n,size"})
    counter, sampler = puppet.counter("n"), puppet.sampler("size")
    for round in 1, 2:
        puppet.add(counter, 10)
        puppet.sample(sampler, 1000 * round)
        assert daemon.total("n")["sum"] == 10 * round
    puppet.exit()
    assert puppet.process
    said = " ".join(puppet.process.log().split())
    assert "n 20 size 2 times, sum 3000, min 1000, avg 1500.0, max 2000" in said


@unsanitized
@pytest.mark.parametrize("library", [STATIC, SHARED], ids=["inside", "shared"])
def test_a_plugin_is_unloaded_before_its_thread_ends(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path, library: list[str]
) -> None:
    plugin = compile_to(
        sandbox, tmp_path / "p.so", "-O2", "-shared", "-fPIC", HERE / "plugin.c", *library
    )
    host(sandbox, "unloads", plugin)
    assert_counted(daemon, 1000)


@unsanitized
def test_a_fibre_writes_to_the_thread_that_runs_it(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path
) -> None:
    sandbox.run([compile_to(sandbox, tmp_path / "f", "-O2", "-flto", HERE / "fibres.c", *STATIC)])
    rows = daemon.rows("get", "turns", by="thread")
    assert {row["id"]: row["over"]["total"]["sum"] for row in rows} == {0: 1000, 1: 1000000}


@unsanitized
def test_thread_sanitizer_has_nothing_to_report(
    daemon: Daemon, sandbox: Sandbox, tmp_path: Path
) -> None:
    program = compile_to(sandbox, tmp_path / "t", "-fsanitize=thread", *HOST_SOURCES, *SHARED)
    assert sandbox.run([program, "everything"], prefix=["setarch", "-R"]).err == ""
    assert_counted(daemon, 800)


@unsanitized
def test_valgrind_has_nothing_to_report(daemon: Daemon, sandbox: Sandbox) -> None:
    valgrind = [need("valgrind"), "-q", "--leak-check=full"]
    assert host(sandbox, "everything", prefix=valgrind).err == ""
    assert_counted(daemon, 800)


def system_calls(sandbox: Sandbox, program: Path, **env: str) -> set[str]:
    log = sandbox.root / "strace"
    sandbox.run([program, "everything"], prefix=[need("strace"), "-fqq", "-o", log], env=env)
    return set(re.findall(r"^\d+ +(\w+)\(", log.read_text(), re.M)) - {"futex"}


@unsanitized
def test_its_system_calls_are_in_the_manual_and_stop_when_disabled(
    sandbox: Sandbox, tmp_path: Path
) -> None:
    without = compile_to(
        sandbox, tmp_path / "h", "-DSTATD_DISABLE", "-Wall", "-Werror", *HOST_SOURCES
    )
    baseline = system_calls(sandbox, without)
    assert system_calls(sandbox, built("tests/client/host"), STATD_DISABLE="1") == baseline
    assert not sandbox.dir.exists()
    ours = system_calls(sandbox, built("tests/client/host")) - baseline
    manual = (SOURCE / "man/libstatclient.3").read_text()
    assert "mremap" in ours or "flock" in ours
    assert [call for call in ours if f".Xr {call} 2" not in manual] == []


def test_a_program_reports_its_own_totals_with_no_directory(sandbox: Sandbox) -> None:
    env = {"STATD_DIR": "/dev/null/x", "STATD_REPORT": "steal, tries,gauge,writes"}
    lines = [
        " ".join(line.split()) for line in host(sandbox, "everything", env=env).err.splitlines()
    ]
    assert lines[1:] == [
        'gauge{k="v"} 2.5',
        "steal.attempt 3200",
        "steal.success 800 of 3200 (25.0 %)",
        "tries 4000 of 800 (500.0 %)",
        "writes 800",
    ]
    by_thread = host(
        sandbox, "everything", env={"STATD_REPORT": "writes", "STATD_REPORT_BY": "thread"}
    )
    assert (
        len(re.findall(r"thread \d+: worker 0, group group\n  writes +100\n", by_thread.err)) == 8
    )
    by_group = host(
        sandbox, "everything", env={"STATD_REPORT": "writes", "STATD_REPORT_BY": "group"}
    )
    assert re.search(r"group group\n  writes +800\n", by_group.err)


def test_a_thread_that_was_seen_with_no_type_can_take_one(daemon: Daemon, puppet: Puppet) -> None:
    counter, thread = puppet.counter("late"), puppet.thread("w")
    thread.add(counter, 1)
    assert daemon.total("late")["sum"] == 1
    thread.thread_set("worker", 3)
    thread.add(counter, 10)
    rows = daemon.rows("get", "late", by="type")
    assert {row["type"]: row["over"]["total"]["sum"] for row in rows} == {None: 1, "worker": 10}


def test_a_level_stays_right_through_a_disable(daemon: Daemon, puppet: Puppet) -> None:
    level = puppet.level("depth")
    puppet.level_add(level, 6)
    daemon.ask("disable", "depth")
    puppet.level_add(level, -5)
    daemon.ask("enable", "depth")
    assert daemon.row("get", "depth")["value"] == 1


def test_pauses_with_no_room_are_counted(sandbox: Sandbox) -> None:
    host(sandbox, "pauses", 300000)
    daemon = Daemon(sandbox).start()
    total = daemon.row("mmu")["over"]["total"]
    assert not total["exact"] and daemon.total("pause")["count"] == 300000
    assert total["pauses"] + dropped(daemon)["pause_room"] == 300000
