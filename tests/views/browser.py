"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import re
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
        ready = "location.href != 'about:blank' && document.readyState == 'complete'"
        wait_until(lambda: bool(self.evaluate(ready)), url)
        self.settle()

    def settle(self) -> None:
        """Waits until the page has drawn the view that its URL names."""
        drawn = "new Promise(r => setTimeout(() => r(!document.body.hasAttribute('aria-busy'))))"
        wait_until(lambda: bool(self.evaluate(drawn)), "the page to be drawn")

    def go(self, **view: str) -> None:
        self.evaluate(f"choose({json.dumps(view)})")
        self.settle()

    def wait_for(self, selector: str, text: str = "") -> str:
        wait_until(
            lambda: bool(self.each(selector)) and text in self.text(selector),
            f"{text!r} in {selector}",
        )
        return self.text(selector)

    def each(self, selector: str, expression: str = "e.textContent") -> list[Any]:
        """The expression's value for each element `e`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{elements}.map(e => {expression})"))

    def text(self, selector: str) -> str:
        return "\n".join(self.each(selector, "e.innerText ?? e.textContent"))

    def point(self, selector: str, across: float = 0.5) -> dict[str, float]:
        """Brings the first such element into view. The point is at that fraction of its width."""
        box = self.evaluate(
            f"{{ const e = document.querySelector({json.dumps(selector)});"
            "e.scrollIntoView({block: 'center'}); e.getBoundingClientRect().toJSON() }"
        )
        return {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}

    def mouse(self, kind: str, selector: str, across: float = 0.5) -> None:
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=kind, **self.point(selector, across), **button)

    def click(self, selector: str, across: float = 0.5) -> None:
        self.mouse("mousePressed", selector, across)
        self.mouse("mouseReleased", selector, across)
        self.settle()

    def drag(self, selector: str, start: float, end: float) -> None:
        self.mouse("mousePressed", selector, start)
        self.mouse("mouseReleased", selector, end)
        self.settle()

    def touch(self, selector: str, *across: float) -> None:
        for i, fraction in enumerate(across):
            points = [self.point(selector, fraction)]
            self.call(
                "Input.dispatchTouchEvent",
                type="touchMove" if i else "touchStart",
                touchPoints=points,
            )
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()

    def press(self, key: str, shift: bool = False) -> None:
        code = {"Tab": 9, "Enter": 13}.get(key, 0)
        keys = {"key": key, "windowsVirtualKeyCode": code, "modifiers": 8 * shift}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **keys)
        self.call("Input.dispatchKeyEvent", type="keyUp", **keys)
        self.settle()

    def type(self, selector: str, text: str) -> None:
        self.each(selector, "(e.focus(), e.select())")
        self.call("Input.insertText", text=text)
        self.settle()

    def table(self, card: str) -> list[dict[str, str]]:
        """The rows of a card's table, by heading."""
        headings = self.each(f"{card} th")
        rows = self.each(f"{card} tbody tr", "[...e.cells].map(cell => cell.textContent)")
        return [dict(zip(headings, cells)) for cells in rows]

    def tiles(self) -> dict[str, str]:
        return dict(zip(self.each(".tile > span"), self.each(".tile > b")))

    def assert_sound(self) -> None:
        drawn = "".join(self.each("header, main", "e.innerHTML"))
        junk = re.search(
            r'.{,60}(NaN|Infinity|undefined|\bnull\b|[^"]false\b|\[object).{,20}', drawn
        )
        assert not junk, junk and junk[0]
        assert self.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert self.faults == [], self.faults

    def hover(self, selector: str, across: float = 0.5) -> str:
        """The tip that it brings up."""
        self.mouse("mouseMoved", selector, across)
        return wait_until(lambda: self.text("#tip:not([hidden])"), f"a tip for {selector}")

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
