"""The program: its flags, signals, and what it tells systemd."""

import os
import re
import signal
import socket
from pathlib import Path
from typing import Any

import pytest

from support import BUILD, Client, Daemon, Puppet, Sandbox, built, wait_until
from support.host import PATIENCE

STATUS = {"op": "status"}


def needs_libsystemd() -> None:
    if "#define HAVE_SYSTEMD" not in (BUILD / "config.h").read_text():
        pytest.skip("built without libsystemd")


def test_help_and_version(sandbox: Sandbox) -> None:
    assert "--state-dir DIR" in sandbox.run([built("daemon/statd"), "--help"]).out
    assert re.fullmatch(r"statd [\d.]+\n", sandbox.run([built("daemon/statd"), "-V"]).out)
    assert not sandbox.dir.exists()


@pytest.mark.parametrize(
    "args, words",
    [
        (["--stat-dir=x"], "did you mean --state-dir?"),
        (["-x"], "unknown option -x"),
        (["--quiet=yes"], "--quiet takes no value"),
        (["--dir"], "--dir needs a value"),
        (["--dir="], "--dir needs a value"),
        (["status"], "statctl"),
        (["--http", "9464"], "expected ADDR:PORT"),
        (["--tick", "soon"], "--tick"),
        (["--tick", "100"], "--tick: expected a time such as 100ms"),
        (["--tick", "-1s"], "--tick"),
        (["--set", "tick"], "SECTION.KEY=VALUE"),
        (["--set", "tick=1s"], '"tick" in [daemon]'),
        (["--ready-fd", "99"], "not an open descriptor"),
        (["--tick", "1s", "--set", "daemon.tick=2s"], "another option sets daemon.tick"),
        (["--http", "off", "--set", "http.listen=off"], "another option sets http.listen"),
        (["--quiet", "--set", "daemon.log_level=debug"], "another option sets daemon.log_level"),
        (["--system", "--check-config", "--dir", "x"], "--dir cannot go with --system"),
    ],
)
def test_wrong_usage(sandbox: Sandbox, args: list[str], words: str) -> None:
    assert words in sandbox.run([built("daemon/statd"), *args], status=2).err
    assert not sandbox.dir.exists()


def test_no_option_is_accepted_and_ignored(sandbox: Sandbox) -> None:
    def refusal(*args: str) -> str:
        return sandbox.run([built("daemon/statd"), *args], status=2).err

    usage = sandbox.run([built("daemon/statd"), "--help"]).out
    options = dict(re.findall(r"^  (--\S+)(?: (\S+))?  ", usage, re.M))
    settings = {
        "--dir",
        "--config",
        "--http",
        "--set",
        "--tick",
        "--quiet",
        "--system",
        "--private",
    }
    assert settings < set(options)
    for name, value in options.items():
        option = [name, "1"] if value else [name]
        if name != "--set":
            assert f"{name} is given twice" in refusal(*option, *option)
        if name not in {"--setup", "--system", "--help", "--version"}:
            assert f"{name} cannot go with --setup" in refusal("--setup", *option)
        if name not in {"--check-config", "--help", "--version", *settings}:
            assert "cannot go with" in refusal("--check-config", *option)


def test_a_second_daemon_refuses_and_leaves_the_first_alone(daemon: Daemon) -> None:
    inode = daemon.socket_path.stat().st_ino
    assert str(daemon.dir) in daemon.sandbox.run([built("daemon/statd")], status=1).err
    assert daemon.socket_path.stat().st_ino == inode and daemon.status()["pid"] == daemon.pid


def test_the_socket_of_a_killed_daemon_is_replaced(daemon: Daemon) -> None:
    daemon.restart(kill=True)
    assert daemon.status()["pid"] == daemon.pid


def test_a_private_daemon_says_when_it_is_ready_and_ends_with_its_parent(sandbox: Sandbox) -> None:
    ready, ready_end = os.pipe()
    exit_end, lifeline = os.pipe()
    process = sandbox.spawn(
        [built("daemon/statd"), "--private", "--ready-fd", ready_end, "--exit-fd", exit_end],
        pass_fds=(ready_end, exit_end),
    )
    os.close(ready_end)
    os.close(exit_end)
    with open(ready, "rb") as pipe:
        assert pipe.read() == b"\n"
    with Client(sandbox.dir / "statd.sock") as client:
        assert client.request(STATUS)["state_dir"] is None
    os.close(lifeline)
    result = process.wait()
    assert (result.status, result.err) == (0, "")


def test_places_follow_from_the_directory(sandbox: Sandbox) -> None:
    config = sandbox.root / "statd" / "statd.conf"
    config.parent.mkdir()
    config.write_text("not to be read")
    process = sandbox.spawn(
        [built("daemon/statd"), "--dir", "run"], env={"XDG_CONFIG_HOME": str(sandbox.root)}
    )
    wait_until((sandbox.dir / "statd.sock").exists)
    with Client(sandbox.dir / "statd.sock") as client:
        status = client.request(STATUS)
    assert (status["dir"], status["state_dir"]) == (str(sandbox.dir), str(sandbox.dir / "state"))
    process.signal(signal.SIGINT)
    assert process.wait().status == 0
    assert "no file would be read" in sandbox.run([built("daemon/statd"), "--check-config"]).out


def test_harvesting_flat_out_still_leaves_time_for_callers(sandbox: Sandbox) -> None:
    daemon = Daemon(sandbox, args=["--tick", "0"]).start()
    puppet = Puppet.start(sandbox)
    puppet.add(puppet.counter("c"), 3)
    assert daemon.total("c")["sum"] == 3 and daemon.status()["tick_ns"] == 0


def test_the_summary_is_logged_and_text_stays_text(sandbox: Sandbox) -> None:
    puppet = Puppet.start(sandbox)
    puppet.set(puppet.gauge("heap", "bytes", labels={"k": "a\nb\x9b"}), 2048)
    puppet.counter("other")
    daemon = Daemon(sandbox, "[summary]\ninterval = 100ms\nmatch = heap").start()
    wait_until(lambda: "over 1s: value 2 KiB, min 2 KiB" in daemon.log())
    assert 'heap{"k":"a\\nb\\xc2\\x9b"}' in daemon.log()
    assert "summary: 1 client, 2 series, 0 dropped\n" in daemon.log()
    assert "other" not in daemon.log()


class Manager:
    """Takes systemd's place at $NOTIFY_SOCKET."""

    def __init__(self, sandbox: Sandbox) -> None:
        needs_libsystemd()
        self.socket = sandbox.cleanup.enter_context(
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        )
        self.socket.bind(str(sandbox.root / "notify"))
        self.socket.settimeout(PATIENCE)
        self.env = {"NOTIFY_SOCKET": str(sandbox.root / "notify")}

    def expect(self, start: str) -> tuple[str, list[int]]:
        while True:
            message, ancillary, _, _ = self.socket.recvmsg(4096, 64)
            if message.decode().startswith(start):
                return message.decode(), [memoryview(a[2]).cast("i")[0] for a in ancillary]


def passing(fd: int, name: str) -> dict[str, Any]:
    """Passes a descriptor as systemd does."""
    script = f'LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES={name} exec "$@" 3<&0 </dev/null'
    return {"prefix": ["sh", "-c", script, "sh"], "stdin": fd}


def test_systemd_is_kept_informed(sandbox: Sandbox) -> None:
    manager = Manager(sandbox)
    daemon = Daemon(sandbox, env={**manager.env, "WATCHDOG_USEC": "600000"}).start(wait=False)
    manager.expect("READY=1")
    assert daemon.status()["ok"]
    manager.expect("STATUS=0 clients, 0 series, 0 dropped")
    manager.expect("WATCHDOG=1")
    daemon.signal(signal.SIGHUP)
    manager.expect("RELOADING=1")
    manager.expect("READY=1")
    daemon.signal(signal.SIGTERM)
    manager.expect("STOPPING=1")
    assert daemon.wait() == 0


def test_the_descriptor_store_saves_an_unlinked_segment(sandbox: Sandbox, puppet: Puppet) -> None:
    manager = Manager(sandbox)
    counter = puppet.counter("c")
    daemon = Daemon(sandbox, env=manager.env).start()
    message, (fd,) = manager.expect("FDSTORE=1")
    sandbox.cleanup.callback(os.close, fd)
    name = message.partition("FDNAME=")[2]
    daemon.kill()
    for segment in (sandbox.dir / "clients").iterdir():
        segment.unlink()
    puppet.add(counter, 9)
    puppet.exit()
    daemon.start(**passing(fd, name))
    assert daemon.total("c")["sum"] == 9
    manager.expect(f"FDSTOREREMOVE=1\nFDNAME={name}")


@pytest.mark.parametrize("file_is_there", [True, False])
def test_socket_activation(sandbox: Sandbox, file_is_there: bool) -> None:
    needs_libsystemd()
    sandbox.dir.mkdir()
    path = Path(sandbox.dir, "statd.sock")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        with Client(path) as early:
            early.send(STATUS)
            if not file_is_there:
                path.unlink()
            daemon = Daemon(sandbox).start(**passing(listener.fileno(), "statd.socket"))
            if file_is_there:
                assert early.receive()["pid"] == daemon.pid
        daemon.stop()
    assert path.exists() == file_is_there, "only a socket of its own is the daemon's to remove"
