"""What the end-to-end tests share. The fixtures that hand these out are in tests/conftest.py."""

from support.client import Client, Json
from support.daemon import Daemon
from support.host import (
    BUILD,
    SANITIZED,
    SOURCE,
    User,
    built,
    free_port,
    need,
    needs_root,
    wait_until,
)
from support.puppet import Puppet, PuppetError, PuppetThread
from support.sandbox import Process, Result, Sandbox

__all__ = [
    "BUILD",
    "SANITIZED",
    "SOURCE",
    "Client",
    "Daemon",
    "Json",
    "Process",
    "Puppet",
    "PuppetError",
    "PuppetThread",
    "Result",
    "Sandbox",
    "User",
    "built",
    "free_port",
    "need",
    "needs_root",
    "wait_until",
]
