"""Options, help, and what statctl says when it cannot do its job."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from ctl_support import server, statctl
from support import Daemon, Sandbox, User, need, needs_root


def test_every_command_has_help_that_fits_a_terminal(sandbox: Sandbox) -> None:
    overview = sandbox.statctl("--help").out
    commands = re.findall(r"^  ([a-z]+)  +[A-Z]", overview, re.M)
    assert {"run", "status", "list", "get", "states", "mmu", "history", "trace"} <= set(commands)
    assert {"enable", "disable", "reset", "forget", "watch", "check", "dump"} <= set(commands)
    for command in commands:
        text = sandbox.statctl(command, "--help").out
        assert text == sandbox.statctl("help", command).out
        assert text.startswith(f"usage: statctl {command}")
        above, examples = text.split("\nExamples:\n")
        assert f"statctl {command}" in examples
        assert max(map(len, (overview + above).splitlines())) <= 80


def test_version(sandbox: Sandbox) -> None:
    assert re.fullmatch(r"statctl \d+\.\d+\.\d+\n", sandbox.statctl("--version").out)


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "usage: statctl"),
        (["stauts"], "unknown command 'stauts'; did you mean 'status'?"),
        (["get", "--exlude", "a"], "unknown option '--exlude'; did you mean '--exclude'?"),
        (["--dri", "/x", "get"], "did you mean '--dir'?"),
        (["get", "-app", "db"], "did you mean '--app'?"),
        (["--dir", "", "forget", "*"], "--dir is empty"),
        (["watch", "--json", "--format", "csv"], "only one of"),
        (["get", "--by"], "--by needs a value: LEVEL"),
        (
            ["get", "--by", "host"],
            "expected thread, type, group, process, app or service, not 'host'",
        ),
        (["get", "--over", "2m"], "expected 1s, 10s, 1m, 10m, 1h, 10h, total or all, not '2m'"),
        (["get", "--for", "soon"], "--for: expected a time"),
        (["get", "--for", "0"], "--for: expected a time above 0"),
        (["get", "--for", "1s", "--over", "1m"], "--for does not go with --over"),
        (["get", "--pid", "12x"], "--pid: expected a whole number"),
        (["get", "--limit", "-1"], "--limit: expected a whole number"),
        (["get", "--sort", "speed"], "--sort: expected name, a percentile such as p95, value"),
        (["get", "--exc", "a"], "did you mean '--exclude'?"),
        (["diff", "a", "b", "--dir", "x"], "--dir needs --after"),
        (["help", "--dir", "x"], "unknown option '--dir'"),
        (["diff", "--before", "-1h", "--after", "-1m.."], "expected FROM..TO"),
        (["run", "--trace-where", "a > 1", "true"], "--trace-where needs --trace"),
        (["report", "--file", "a", "--without", "k"], "--file does not go with --without"),
        (["get", "--csv=yes"], "--csv takes no value"),
        (["get", "--csv", "--json"], "--csv does not go with --json"),
        (["get", "--app", "a", "--app", "b"], "--app is given twice"),
        (["get", "--format", "prometheus", "--by", "thread"], "does not go with"),
        (["get", "a{b"], "bad pattern 'a{b'"),
        (["get", "\udcff"], "'\\xff'"),
        (["status", "now"], "status has no use for 'now'"),
        (["reset"], "reset needs PATTERN"),
        (["run"], "run needs PROGRAM"),
        (["run", "-o", "--", "true"], "--output needs a value"),
        (["run", "--check", "fast", "true"], "bad expression 'fast'"),
        (["diff", "one.json"], "diff needs A.json B.json"),
        (["watch", "--fields", "speed"], "--fields: expected"),
        (["history", "a", "--over", "1s,1m"], "one horizon"),
    ],
)
def test_wrong_usage_needs_no_daemon(sandbox: Sandbox, args: list[str], message: str) -> None:
    result = sandbox.statctl(*args, status=2)
    assert message in result.err and "usage: statctl" in result.err
    assert result.out == ""


def test_options_come_before_or_after_the_command(sandbox: Sandbox, daemon: Daemon) -> None:
    forms = [
        ["--dir", str(daemon.dir), "--json", "--by", "thread", "get", "status"],
        ["get", "status", f"--dir={daemon.dir}", "-bthread", "--json"],
        ["--app", "top", "--json", "--dir", str(daemon.dir), "get"],
        ["--json", "get", "--dir", str(daemon.dir), "--", "--odd"],
    ]
    for form in forms:
        assert sandbox.statctl(*form, env={"STATD_DIR": "/nowhere"}).json()["rows"] == []


def test_with_no_daemon_it_says_where_it_looked(sandbox: Sandbox) -> None:
    for args in ["status"], ["get", "--json"], ["states"], ["watch"], ["reset", "a"]:
        result = sandbox.statctl(*args, status=1)
        assert f"no daemon is running at {sandbox.dir}/statd.sock" in result.err
        assert f"statd --dir {sandbox.dir}" in result.err
        assert result.out == ""
    assert not sandbox.dir.exists()


def test_the_socket_of_a_killed_daemon_is_no_daemon(sandbox: Sandbox, daemon: Daemon) -> None:
    daemon.kill()
    assert "no daemon is running" in sandbox.statctl("status", status=1).err


def test_a_directory_too_long_for_a_socket_address(sandbox: Sandbox, daemon: Daemon) -> None:
    long_name = sandbox.root / ("d" * 150)
    long_name.symlink_to(daemon.dir)
    assert sandbox.statctl("--dir", long_name, "status", "--json").json()["pid"] == daemon.pid


@needs_root
@pytest.mark.parametrize(
    "plant", ["mkdir -m 777 $d", "mkdir -m 700 $d && chown 60002 $d", "ln -s /dev/shm $d"]
)
def test_a_planted_user_directory_is_refused(sandbox: Sandbox, plant: str) -> None:
    # In a mount namespace, so that the machine's own directories are out of reach.
    unshare = [need("unshare"), "--mount", "sh", "-ec"]
    if subprocess.run([*unshare, "mount -t tmpfs none /run"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    program = sandbox.public(statctl())
    script = f"""
        mount -t tmpfs none /run; mount -t tmpfs none /dev/shm; d=/dev/shm/statd-0; {plant}
        {program} status || {program} dump"""
    result = sandbox.run([*unshare, script], env={"STATD_DIR": None}, status=1)
    assert result.err.count("refusing /dev/shm/statd-0") == 2


@needs_root
def test_a_closed_directory_is_told_from_no_daemon(sandbox: Sandbox, daemon: Daemon) -> None:
    daemon.dir.chmod(0o700)
    result = sandbox.statctl("status", user=User(60001), status=1)
    assert "Permission denied" in result.err and "run as a user who" in result.err


@needs_root
def test_an_account_that_sees_only_its_own_is_told_so(sandbox: Sandbox) -> None:
    sandbox.share()
    Daemon(sandbox).start()
    sandbox.run([server()])
    assert "only your own" not in sandbox.statctl("status").out
    assert "only your own programs" in sandbox.statctl("status", user=User(60001)).out
    for command in "get", "list", "states", "mmu":
        assert "only your own programs" in sandbox.statctl(command, user=User(60001)).err


def test_a_full_disk_is_a_failure(sandbox: Sandbox) -> None:
    with Path("/dev/full").open("wb") as full:
        assert "No space left" in sandbox.statctl("--help", stdout=full, status=1).err


@pytest.mark.parametrize("restore_signals", [True, False])
def test_a_closed_pipe_is_quiet(sandbox: Sandbox, restore_signals: bool) -> None:
    read_end, write_end = os.pipe()
    os.close(read_end)
    expected = -signal.SIGPIPE if restore_signals else 0
    result = sandbox.statctl(
        "--help", stdout=write_end, restore_signals=restore_signals, status=expected
    )
    os.close(write_end)
    assert result.err == ""
