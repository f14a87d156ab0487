"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from support import Json, Sandbox, need, wait_until
from support.host import PATIENCE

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


class Browser:
    """One tab. `faults` has each exception, log entry and dialog since the page was opened."""

    def __init__(self, sandbox: Sandbox) -> None:
        program = shutil.which("chromium-browser") or need("chromium")
        flags = [*FLAGS, f"--user-data-dir={sandbox.root}/profile"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        home = {"HOME": str(sandbox.root), "TMPDIR": str(sandbox.root)}
        process = sandbox.spawn([program, *flags], prefix=PIPES, stdin=subprocess.PIPE, env=home)
        assert process.popen.stdin and process.popen.stdout
        self._commands, self._answers = process.popen.stdin, process.popen.stdout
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
            assert select.select([self._answers], [], [], PATIENCE)[0], "Chromium is silent"
            data = os.read(self._answers.fileno(), 1 << 20)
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
        self._commands.write(json.dumps(command).encode() + b"\0")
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

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def open(self, page: Path | str, width: int = 1200, height: int = 900) -> None:
        url = page.as_uri() if isinstance(page, Path) else page
        self.resize(width, height)
        self.call("Page.navigate", url="about:blank")
        self.faults, self.requests = [], []
        self.call("Page.navigate", url=url)
        ready = f"location.href == {json.dumps(url)} && document.readyState == 'complete'"
        wait_until(lambda: bool(self.evaluate(ready)), url)

    def each(self, selector: str, expression: str = "e.textContent") -> list[Any]:
        """The expression's value for each element `e`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{elements}.map(e => {expression})"))

    def text(self, selector: str) -> str:
        return "\n".join(self.each(selector, "e.innerText ?? e.textContent"))

    def mouse(self, kind: str, selector: str, across: float = 0.5) -> None:
        """A real event, at that fraction of the first such element's width."""
        box = self.evaluate(
            f"{{ const e = document.querySelector({json.dumps(selector)});"
            "e.scrollIntoView({block: 'center'}); e.getBoundingClientRect().toJSON() }"
        )
        x, y = box["x"] + across * box["width"], box["y"] + box["height"] / 2
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **button)

    def click(self, selector: str, across: float = 0.5) -> None:
        self.mouse("mousePressed", selector, across)
        self.mouse("mouseReleased", selector, across)

    def hover(self, selector: str, across: float = 0.5) -> str:
        """The tip that it brings up."""
        self.mouse("mouseMoved", selector, across)
        return wait_until(lambda: self.text("#tip:not([hidden])"), f"a tip for {selector}")

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
