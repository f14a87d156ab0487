"""A tab of headless Chromium, driven over its DevTools pipe. The page's tests use it too."""

import json
import os
import select
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]

# Chromium takes its commands on descriptor 3, and answers on 4.
PIPES = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh"]


def flags(folder: Path) -> list[str]:
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    return [*FLAGS, f"--user-data-dir={folder}/profile", *sandbox]


class Tab:
    """`faults` has each exception, log entry and dialog, and `requests` each URL asked for."""

    def __init__(self, commands: IO[Any], answers: IO[Any], patience: float) -> None:
        self._commands, self._answers = commands.fileno(), answers.fileno()
        self._patience = patience
        self._unread = b""
        self._serial = 0
        self._session: Json = {}
        self.faults: list[Json] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def _receive(self) -> Json:
        while b"\0" not in self._unread:
            assert select.select([self._answers], [], [], self._patience)[0], "Chromium is silent"
            data = os.read(self._answers, 1 << 20)
            assert data, "Chromium has ended"
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        message: Json = json.loads(text)
        method = message.get("method")
        if method in ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"):
            self.faults.append(message["params"])
        elif method == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **params: Any) -> Json:
        self._serial += 1
        command = {"id": self._serial, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._serial:
            pass
        assert "error" not in message, message
        return dict(message["result"])

    def evaluate(self, script: str) -> Any:
        result = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")
