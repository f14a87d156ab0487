"""A real statd."""

import signal
import subprocess
from typing import Any, Optional, Sequence

from support.client import Client, Json
from support.host import User, built, wait_until
from support.sandbox import Arg, Process, Sandbox


class Daemon:
    """
    Runs on the sandbox's directory, once started. `config` is the text of its statd.conf, and
    `spawn` goes to Sandbox.spawn(). The test fails if the daemon dies unasked, or does not end
    cleanly on SIGTERM. Unless `os_series` is set, the only series are those that clients make.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        config: str = "",
        args: Sequence[Arg] = (),
        os_series: bool = False,
        **spawn: Any,
    ) -> None:
        self.sandbox = sandbox
        self.dir = sandbox.dir
        self.socket_path = sandbox.dir / "statd.sock"
        self.config_path = sandbox.root / "statd.conf"
        self.args = [*args] if os_series else ["--set", "metrics.os=no", *args]
        self.spawn = spawn
        self._runs: list[Process] = []
        self._running = False
        self.configure(config)

    @property
    def process(self) -> Process:
        return self._runs[-1]

    @property
    def pid(self) -> int:
        return self.process.pid

    def configure(self, config: str) -> None:
        """Takes effect at the next start or SIGHUP."""
        self.config_path.write_text(config)
        self.config_path.chmod(0o644)

    def log(self) -> str:
        """All that it wrote to stderr, over every restart."""
        return "".join(run.log() for run in self._runs)

    def start(self, wait: bool = True, **spawn: Any) -> "Daemon":
        """Returns when it answers. `spawn` holds for this run alone."""
        assert not self._running
        argv: list[Arg] = [built("daemon/statd"), "--dir", self.dir, "--config", self.config_path]
        options: dict[str, Any] = {"stdout": subprocess.DEVNULL, **self.spawn, **spawn}
        self._runs.append(self.sandbox.spawn([*argv, *self.args], **options))
        self._running = True
        self.sandbox.cleanup.callback(self._stop_if_running)
        if wait:
            wait_until(self._answers, "the daemon's first reply")
        return self

    def _answers(self) -> bool:
        if not self.process.alive():
            raise AssertionError(f"statd exited with {self.wait()}:\n{self.process.log()}")
        try:
            return bool(self.request({"op": "status"}))
        except (OSError, EOFError):
            return False

    def _stop_if_running(self) -> None:
        if self._running:
            self.stop()

    def signal(self, number: int) -> None:
        self.process.signal(number)

    def wait(self) -> int:
        """Waits for an exit that the test has arranged, and returns its status."""
        self._running = False
        return self.process.wait().status

    def stop(self) -> None:
        self.signal(signal.SIGCONT)
        self.signal(signal.SIGTERM)
        status = self.wait()
        assert status == 0, f"statd ended with {status}:\n{self.process.log()}"

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        status = self.wait()
        assert status == -signal.SIGKILL, f"statd ended with {status}:\n{self.process.log()}"

    def restart(self, kill: bool = False) -> None:
        if kill:
            self.kill()
        else:
            self.stop()
        self.start()

    def connect(self, caller: Optional[User] = None) -> Client:
        client = Client(self.socket_path, caller)
        self.sandbox.cleanup.callback(client.close)
        return client

    def request(self, request: Json | bytes, caller: Optional[User] = None) -> Json:
        """The reply to exactly this request, whether or not it is ok."""
        with Client(self.socket_path, caller) as client:
            return client.request(request)

    def ask(self, op: str, *match: str, caller: Optional[User] = None, **keys: Any) -> Json:
        """A fresh reply that must be ok. Write the key "for" as for_."""
        request = {"op": op, "fresh": True, **{k.rstrip("_"): v for k, v in keys.items()}}
        if match:
            request["match"] = list(match)
        reply = self.request(request, caller)
        assert reply["ok"], f"{request} gave {reply}"
        return reply

    def rows(self, op: str, *match: str, **keys: Any) -> list[Json]:
        return list(self.ask(op, *match, **keys)["rows"])

    def row(self, op: str, *match: str, **keys: Any) -> Json:
        rows = self.rows(op, *match, **keys)
        assert len(rows) == 1, f"expected one row of {op} {match} {keys}, got {rows}"
        return rows[0]

    def total(self, name: str, **keys: Any) -> Json:
        """The horizon "total" of the one row of `get` that has exactly this name."""
        rows = [row for row in self.rows("get", name, **keys) if name.split("{")[0] == row["name"]]
        assert len(rows) == 1, f"expected one row named {name}, got {rows}"
        return dict(rows[0]["over"]["total"])

    def status(self, caller: Optional[User] = None) -> Json:
        return self.ask("status", caller=caller)
