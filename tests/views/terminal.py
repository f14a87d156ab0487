"""statctl top in a pty, whose screen tmux keeps."""

import re
import shlex
from typing import Callable

import pytest
from support import BUILD, Sandbox, built, need, wait_until
from support.sandbox import assert_no_sanitizer_report

HAS_CURSES = "#define HAVE_CURSES 1" in (BUILD / "config.h").read_text()


class Top:
    """When top ends, the screen says "exit STATUS", and "restored" if the pty's modes are."""

    def __init__(self, sandbox: Sandbox, *args: str, env: str = "") -> None:
        if not HAS_CURSES:
            pytest.skip("statctl was built without ncursesw")
        self._sandbox = sandbox
        socket = sandbox.root / "tmux.sock"
        self._tmux = [need("tmux"), "-u", "-f", "/dev/null", "-S", str(socket)]
        self.errors = sandbox.root / "top.err"
        top = shlex.join([str(built("ctl/statctl")), "top", "--interval", "50ms", *args])
        script = f"""
            trap : INT
            modes=$(stty -g)
            env -u NO_COLOR TERM=screen {env} {top} 2>"{self.errors}"
            echo "exit $?"
            [ "$modes" = "$(stty -g)" ] && echo restored
            read -r line
        """
        sandbox.spawn([*self._tmux, "-D"])
        wait_until(socket.exists, "tmux")
        sandbox.cleanup.callback(self._close)
        self.tmux("new-session", "-d", "-x", "120", "-y", "30", "sh", "-c", script)

    def _close(self) -> None:
        self.tmux("kill-server")
        assert_no_sanitizer_report("top", self.errors.read_text())

    def tmux(self, *args: str) -> str:
        return self._sandbox.run([*self._tmux, *args]).out

    def screen(self, attributes: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *["-e"] * attributes)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def resize(self, columns: int, lines: int) -> None:
        self.tmux("resize-window", "-x", str(columns), "-y", str(lines))

    def until(self, condition: Callable[[str], object]) -> str:
        """The first screen that meets the condition."""
        screen = ""

        def is_met() -> bool:
            nonlocal screen
            screen = self.screen()
            return bool(condition(screen))

        try:
            wait_until(is_met)
        except AssertionError:
            pytest.fail(f"the screen stayed at:\n{screen}\n{self.errors.read_text()}")
        return screen

    def shows(self, *patterns: str, but_not: str = r"(?!)") -> str:
        return self.until(
            lambda screen: all(re.search(pattern, screen, re.M) for pattern in patterns)
            and not re.search(but_not, screen, re.M)
        )
