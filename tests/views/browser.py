"""Uses a page in headless Chromium as a reader would."""

import base64
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from support import SOURCE, Sandbox, need, wait_until
from support.host import PATIENCE

sys.path.append(str(SOURCE / "bench"))
from devtools import PIPES, Tab, flags  # noqa: E402


class Browser(Tab):
    def __init__(self, sandbox: Sandbox) -> None:
        argv = [shutil.which("chromium-browser") or need("chromium"), *flags(sandbox.root)]
        home = {"HOME": str(sandbox.root), "TMPDIR": str(sandbox.root)}
        process = sandbox.spawn(argv, prefix=PIPES, stdin=subprocess.PIPE, env=home).popen
        assert process.stdin and process.stdout
        super().__init__(process.stdin, process.stdout, PATIENCE)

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
