"""What the tests of statctl share."""

import csv
import fcntl
import io
import os
import pty
import re
import select
import struct
import termios
from pathlib import Path
from typing import Any

from support import BUILD, Daemon, Sandbox, built, wait_until
from support.host import PATIENCE
from support.sandbox import Arg, Process

HAS_CURSES = "#define HAVE_CURSES 1" in (BUILD / "config.h").read_text()


def statctl() -> Path:
    return built("ctl/statctl")


def server() -> Path:
    return built("tests/ctl/server")


def commands(sandbox: Sandbox) -> list[str]:
    return re.findall(r"^  ([a-z]+)  +[A-Z]", sandbox.statctl("--help").out, re.M)


def options_of(sandbox: Sandbox, command: str) -> dict[str, tuple[str, str]]:
    """By "--name", what --help calls each option's value, and says of it."""
    text = sandbox.statctl(command, "--help").out.partition("\nOptions:\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^  (?:-., |    )(--[a-z-]+) ?(\S*)(.*(?:\n {8}.*)*)", text, re.M)
    return {name: (value, " ".join(rest.split())) for name, value, rest in entries}


def records(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def line_with(text: str, word: str) -> str:
    """The one line that has the word, with each run of blanks made one."""
    lines = [" ".join(line.split()) for line in text.splitlines() if word in line.split()]
    assert len(lines) == 1, f"expected one line with {word}:\n{text}"
    return lines[0]


def start_server(sandbox: Sandbox, daemon: Daemon) -> Process:
    """The app "db", which keeps writing."""
    read_end, write_end = os.pipe()
    sandbox.cleanup.callback(os.close, write_end)
    process = sandbox.spawn([server(), "stay"], env={"STATD_APP": "db"}, stdin=read_end)
    os.close(read_end)
    wait_until(lambda: daemon.rows("list", "carrier.create"), "the server's first round")
    return process


class Terminal:
    """statctl with its output on a terminal."""

    def __init__(self, sandbox: Sandbox, *args: Arg, columns: int = 80, **env: Any) -> None:
        self._ours, theirs = pty.openpty()
        sandbox.cleanup.callback(os.close, self._ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        env = {"TERM": "xterm", "NO_COLOR": None, **env}
        streams: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        self.process = sandbox.spawn([statctl(), *args], env=env, **streams)
        os.close(theirs)
        self._shown = b""

    def _read(self) -> bool:
        assert select.select([self._ours], [], [], PATIENCE)[0], f"stuck after {self._shown!r}"
        try:
            self._shown += os.read(self._ours, 65536)
        except OSError:
            return False
        return True

    def expect(self, text: str) -> None:
        while text.encode() not in self._shown:
            assert self._read(), f"no {text!r} in {self._shown!r}"

    def finish(self) -> str:
        while self._read():
            pass
        assert self.process.wait().status == 0, self._shown
        return self._shown.decode().replace("\r\n", "\n")
