"""Drives tests/support/puppet.c. Each method returns once the library's call has."""

import contextlib
import os
import select
import signal
import socket
from typing import Any, Mapping, Optional, Union
from urllib.parse import quote, unquote

from support.host import PATIENCE, built
from support.sandbox import Process, Sandbox, wait_until_stopped

Text = Union[str, bytes, None]
Word = Union[Text, int, float]
Labels = Optional[Mapping[Any, Text]]

PHASE_KINDS = ("concurrent", "pause", "stall")
MERGES = ("sum", "max", "min")


class PuppetError(Exception):
    """A call failed: its errno, and statd_error() as the message."""

    def __init__(self, errno: int, message: str) -> None:
        super().__init__(message)
        self.errno = errno


def _encode(word: Word) -> str:
    if word is None:
        return "%null"
    if isinstance(word, (int, float)):
        return repr(word)
    return quote(word, errors="surrogateescape") if isinstance(word, str) else quote(word)


def _pairs(labels: Labels) -> list[Word]:
    return [word for pair in (labels or {}).items() for word in pair]


class PuppetThread:
    """A thread, started by its first call. Handles are numbers, valid in every thread."""

    def __init__(self, channel: socket.socket, name: str) -> None:
        self._channel = channel
        self.name = name

    def call(self, *words: Word) -> str:
        """Any command of the tables in puppet.c and calls.c."""
        self._channel.sendall(" ".join(map(_encode, (self.name, *words))).encode() + b"\n")
        line = b""
        while not line.endswith(b"\n"):
            data = self._channel.recv(65536)
            if not data:
                raise EOFError(f"the puppet ended in {words}")
            line += data
        errno, _, text = line.decode().rstrip("\n").partition(" ")
        if errno != "0":
            raise PuppetError(int(errno), unquote(text))
        return unquote(text)

    def _new(self, kind: str, name: Text, unit: Text, help: Text, labels: Labels) -> int:
        return int(self.call(f"{kind}_new", name, unit, help, *_pairs(labels)))

    def counter(
        self, name: Text, unit: Text = None, help: Text = None, labels: Labels = None
    ) -> int:
        return self._new("counter", name, unit, help, labels)

    def level(self, name: Text, unit: Text = None, help: Text = None, labels: Labels = None) -> int:
        return self._new("level", name, unit, help, labels)

    def gauge(self, name: Text, unit: Text = None, help: Text = None, labels: Labels = None) -> int:
        return self._new("gauge", name, unit, help, labels)

    def sampler(
        self, name: Text, unit: Text = None, help: Text = None, labels: Labels = None
    ) -> int:
        return self._new("sampler", name, unit, help, labels)

    def phase(
        self, name: Text, kind: str = "concurrent", help: Text = None, labels: Labels = None
    ) -> int:
        return int(self.call("phase_new", name, PHASE_KINDS.index(kind), help, *_pairs(labels)))

    def state(self, name: Text) -> int:
        return int(self.call("state_new", name))

    def event(self, name: Text, fields: Text) -> int:
        return int(self.call("event_new", name, fields))

    def ratio(self, name: Text, numerator: Text, denominator: Text, help: Text = None) -> None:
        self.call("ratio_new", name, numerator, denominator, help)

    def gauge_merge(self, gauge: int, merge: str) -> None:
        self.call("gauge_merge", gauge, MERGES.index(merge))

    def with_label(self, handle: int, key: Text, value: Text) -> int:
        return int(self.call("with", handle, key, value))

    def init(self, app: Text) -> None:
        self.call("init", app)

    def add(self, counter: int, n: int = 1, times: int = 1) -> None:
        self.call("repeat", times, "add", counter, n)

    def level_add(self, level: int, n: int, times: int = 1) -> None:
        self.call("repeat", times, "level_add", level, n)

    def set(self, gauge: int, value: float) -> None:
        self.call("set", gauge, float(value))

    def set_int(self, gauge: int, value: int) -> None:
        self.call("set_int", gauge, value)

    def sample(self, sampler: int, value: int, times: int = 1) -> None:
        self.call("repeat", times, "sample", sampler, value)

    def sample_tagged(self, sampler: int, value: int, tag: int) -> None:
        self.call("sample_tagged", sampler, value, tag)

    def begin(self, phase: int) -> int:
        """A timer that any thread can end or cancel."""
        return int(self.call("begin", phase))

    def end(self, timer: int) -> int:
        return int(self.call("end", timer))

    def end_tagged(self, timer: int, tag: int) -> int:
        return int(self.call("end_tagged", timer, tag))

    def cancel(self, timer: int) -> None:
        self.call("cancel", timer)

    def record(self, phase: int, start_ns: int, end_ns: int) -> None:
        self.call("phase_record", phase, start_ns, end_ns)

    def now(self) -> int:
        return int(self.call("now"))

    def timers_disable(self) -> None:
        self.call("timers_disable")

    def timers_enable(self) -> None:
        self.call("timers_enable")

    def thread_set(self, type: Text, id: int = 0, group: Text = None) -> None:
        self.call("thread_set", type, id, group)

    def enter(self, state: int) -> int:
        return int(self.call("enter", state))

    def emit(self, event: int, types: str, *values: Word, times: int = 1) -> None:
        """`types` has a letter for each value: i, u, f, s, or t for text less its last byte."""
        self.call("repeat", times, "emit", event, types, *values)

    def prepare(self, handle: int) -> None:
        self.call("prepare", handle)

    def release(self, handle: int) -> None:
        self.call("release", handle)

    def read(self, counter: int) -> dict[str, float]:
        """The fields of struct statd_reading."""
        fields = (field.split("=") for field in self.call("read", counter).split())
        return {key: int(value) if value.isdigit() else float(value) for key, value in fields}

    def error(self) -> str:
        return self.call("error")

    def tid(self) -> int:
        return int(self.call("tid"))

    def spin(self, *words: Word, gap_ns: int = 0) -> None:
        """Repeats a command, such as ("add", counter, 1), in the background until halt()."""
        self.call("spin", gap_ns, *words)

    def halt(self) -> int:
        """Ends spin(), and returns how often the command ran."""
        return int(self.call("halt"))

    def join(self) -> None:
        """Ends the thread, and waits until its destructors have run."""
        self.call("join")


class Puppet(PuppetThread):
    """A client process. Its own methods run on the main thread, which cannot spin()."""

    def __init__(
        self, sandbox: Sandbox, channel: socket.socket, pid: int, process: Optional[Process]
    ) -> None:
        super().__init__(channel, "main")
        channel.settimeout(PATIENCE)
        self.sandbox = sandbox
        self.pid = pid
        self.process = process
        self._pidfd = os.pidfd_open(pid)
        sandbox.cleanup.callback(self._close)

    @staticmethod
    def start(sandbox: Sandbox, app: Optional[str] = "app", **spawn: Any) -> "Puppet":
        """Sets STATD_APP, unless `app` is None. `spawn` goes to Sandbox.spawn()."""
        ours, theirs = socket.socketpair()
        env = {"STATD_APP": app, **spawn.pop("env", {})}
        with theirs:
            program = built("tests/support/puppet")
            process = sandbox.spawn([program], env=env, stdin=theirs, stdout=theirs, **spawn)
        return Puppet(sandbox, ours, process.pid, process)

    def _close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)
        os.close(self._pidfd)
        self._channel.close()

    def thread(self, name: str) -> PuppetThread:
        return PuppetThread(self._channel, name)

    def fork(self) -> "Puppet":
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("")  # The kernel picks an abstract name.
            listener.listen()
            listener.settimeout(PATIENCE)
            pid = int(self.call("fork", listener.getsockname()[1:]))
            return Puppet(self.sandbox, listener.accept()[0], pid, None)

    def signal(self, number: int) -> None:
        signal.pidfd_send_signal(self._pidfd, number)
        if number == signal.SIGSTOP:
            wait_until_stopped(self.pid)

    def _wait(self) -> Optional[int]:
        if self.process:
            return self.process.wait().status
        ended = select.poll()
        ended.register(self._pidfd, select.POLLIN)
        assert ended.poll(PATIENCE * 1000), "the puppet did not end"
        return None

    def exit(self) -> None:
        """Returns from main(), and waits until the process is gone."""
        self._channel.shutdown(socket.SHUT_WR)
        status = self._wait()
        assert not status, f"the puppet ended with {status}"

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self._wait()
