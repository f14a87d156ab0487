"""A test's private directory, and the processes that it starts."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence, Union

from support.host import BUILD, PATIENCE, User, built, wait_until

Arg = Union[str, int, Path]
Env = Optional[Mapping[str, Optional[str]]]

_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|\d: runtime error: ")


def assert_no_sanitizer_report(who: object, text: str) -> None:
    assert not _SANITIZER_REPORT.search(text), f"{who} has a sanitizer report:\n{text}"


def wait_until_stopped(pid: int) -> None:
    """SIGSTOP takes effect some time after kill() returns, and thread by thread."""

    def state(task: Path) -> str:
        try:
            return (task / "stat").read_text(errors="replace").rpartition(") ")[2][:1]
        except OSError:
            return "Z"

    tasks = Path(f"/proc/{pid}/task")
    wait_until(lambda: all(state(task) in "TtZ" for task in tasks.iterdir()), f"{pid} to stop")


@dataclass(frozen=True)
class Result:
    """What a program did. A negative status is the signal that ended it."""

    status: int
    out: str
    err: str

    def json(self) -> Any:
        return json.loads(self.out)


class Process:
    """A running program that leads its own process group. Its stderr goes to a file."""

    def __init__(self, popen: "subprocess.Popen[bytes]", log: Path) -> None:
        self.popen = popen
        self.pid = popen.pid
        self._log = log

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def alive(self) -> bool:
        return self.popen.poll() is None

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)
        if number == signal.SIGSTOP:
            wait_until_stopped(self.pid)

    def readline(self) -> str:
        """The next line of stdout, or "" at its end."""
        assert self.popen.stdout
        return self.popen.stdout.readline().decode(errors="surrogateescape")

    def wait(self, stdin: Optional[bytes] = None, timeout: float = PATIENCE) -> Result:
        """Waits for the exit. The result has what readline() has not taken."""
        out, _ = self.popen.communicate(stdin, timeout)
        err = self.log()
        assert_no_sanitizer_report(self.popen.args, err)
        return Result(self.popen.returncode, (out or b"").decode(errors="surrogateescape"), err)

    def reap(self) -> None:
        """Kills the process and its children, if they still run."""
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        for pipe in self.popen.stdin, self.popen.stdout:
            if pipe:
                with contextlib.suppress(OSError):
                    pipe.close()


class Sandbox:
    """
    `root` is a scratch directory on tmpfs. `dir`, inside it, is the STATD_DIR of every program
    started here; as for a user, whoever comes first makes it.
    """

    def __init__(self) -> None:
        tmpfs = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self.root = Path(tempfile.mkdtemp(prefix="statd-test.", dir=tmpfs))
        self.dir = self.root / "run"
        self.cleanup = contextlib.ExitStack()
        self.cleanup.callback(self._remove_root)
        self._copies: Optional[Path] = None
        self._started = 0

    def _remove_root(self) -> None:
        # A test may have taken our own permissions away.
        for parent, folders, _ in os.walk(self.root):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    with contextlib.suppress(OSError):
                        folder.chmod(0o700)
        shutil.rmtree(self.root, ignore_errors=True)

    def share(self) -> None:
        """Lets every user in, as the system service's directory does."""
        self.root.chmod(0o755)
        for folder, mode in (self.dir, 0o755), (self.dir / "clients", 0o1777):
            folder.mkdir(exist_ok=True)
            folder.chmod(mode)

    def public(self, program: Path) -> Path:
        """A copy that any user can run: the build tree may be closed, and tmpfs may be noexec."""
        if self._copies is None:
            self._copies = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
            self._copies.chmod(0o755)
        copy = self._copies / program.name
        if not copy.exists():
            shutil.copyfile(program, copy)
            copy.chmod(0o755)
        return copy

    def environment(self, changes: Env = None) -> dict[str, str]:
        """Ours with STATD_DIR set and no other setting of statd. A value of None unsets."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STATD_")}
        merged: dict[str, Optional[str]] = {
            **inherited,
            "STATD_DIR": str(self.dir),
            "NOTIFY_SOCKET": None,
            "JOURNAL_STREAM": None,
            "LC_ALL": "C.UTF-8",
            **(changes or {}),
        }
        return {key: value for key, value in merged.items() if value is not None}

    def spawn(
        self,
        argv: Sequence[Arg],
        *,
        env: Env = None,
        user: Optional[User] = None,
        prefix: Sequence[Arg] = (),
        **popen: Any,
    ) -> Process:
        """Starts a program, behind `prefix` (unshare, strace). It ends with the test."""
        program = argv[0]
        if user:
            self.root.chmod(0o755)
            if Path(str(program)).is_relative_to(BUILD):
                program = self.public(Path(str(program)))
            gid = user.uid if user.gid is None else user.gid
            popen.update(user=user.uid, group=gid, extra_groups=list(user.groups))
        self._started += 1
        log = self.root / f"stderr.{self._started}"
        with log.open("ab") as stderr:
            defaults: dict[str, Any] = {
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": stderr,
                "cwd": self.root,
                "start_new_session": True,
                "bufsize": 0,  # So that readline() keeps nothing from wait().
            }
            child = subprocess.Popen(
                [str(arg) for arg in (*prefix, program, *argv[1:])],
                env=self.environment(env),
                **{**defaults, **popen},
            )
        process = Process(child, log)
        self.cleanup.callback(lambda: assert_no_sanitizer_report(argv, process.log()))
        self.cleanup.callback(process.reap)
        return process

    def run(
        self,
        argv: Sequence[Arg],
        *,
        status: Optional[int] = 0,
        stdin: Optional[bytes] = None,
        **spawn: Any,
    ) -> Result:
        """Runs a program to its end, and checks its status unless that is None."""
        if stdin is not None:
            spawn["stdin"] = subprocess.PIPE
        result = self.spawn(argv, **spawn).wait(stdin)
        assert status in (None, result.status), f"{argv} gave {result.status}:\n{result.err}"
        return result

    def statctl(self, *args: Arg, **run: Any) -> Result:
        return self.run([built("ctl/statctl"), *args], **run)
