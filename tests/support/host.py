"""The build tree and the machine that the tests run on."""

import os
import shutil
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, TypeVar

import pytest

T = TypeVar("T")

SOURCE = Path(os.environ.get("STATD_SOURCE") or Path(__file__).parents[2]).resolve()
BUILD = Path(os.environ.get("STATD_BUILD") or SOURCE / "build").resolve()

# Only a test that fails waits this long, so it can be generous to a crowded machine.
PATIENCE = 60.0

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def _build_is_sanitized() -> bool:
    if "STATD_SANITIZE" in os.environ:
        return bool(os.environ["STATD_SANITIZE"])
    makefile = BUILD / "Makefile"
    return makefile.exists() and "\nSANITIZE = -" in makefile.read_text()


SANITIZED = _build_is_sanitized()


@dataclass(frozen=True)
class User:
    """Credentials to run a program with. The UID needs no account."""

    uid: int
    gid: Optional[int] = None
    groups: tuple[int, ...] = ()


def built(name: str) -> Path:
    """A file of the build tree, such as "ctl/statctl"."""
    path = BUILD / name
    assert path.exists(), f"{path} is not built: run make check, or set STATD_BUILD"
    return path


def need(tool: str) -> str:
    """The path of an optional tool. Skips the test without it."""
    path = shutil.which(tool) or shutil.which(tool, path="/usr/sbin:/sbin")
    if path is None:
        pytest.skip(f"needs {tool}")
    return path


def free_port() -> int:
    """A TCP port of 127.0.0.1 that was free just now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until(
    condition: Callable[[], Optional[T]], what: str = "the condition", timeout: float = PATIENCE
) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    gap = 0.001
    while True:
        value = condition()
        if value:
            return value
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}; last: {value!r}"
        time.sleep(gap)
        gap = min(gap * 1.5, 0.05)
